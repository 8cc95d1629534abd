package geojson

import (
	"context"
	"encoding/json"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Shapes holds the geometry of each version of a conflict's feature, or nil where a version has none.
type Shapes struct {
	// Flat says that the coordinates are on a plane, and are not longitude and latitude.
	Flat    bool            `json:"flat"`
	Base    json.RawMessage `json:"base"`
	Unit    json.RawMessage `json:"unit"`
	Central json.RawMessage `json:"central"`
}

// Versions returns the shapes of the conflict with this id. While the conflict is open, Central is the feature as it is now.
func Versions(ctx context.Context, dir *nodedir.Dir, id string) (shapes Shapes, err error) {
	err = dir.Do(ctx, store.Read, func(db *replica.DB) error {
		c := db.Conflicts.Get(id)
		if c == nil {
			return nil
		}
		ly := db.Layers.Get(c.Layer)
		column := ly.Geometry()
		if column < 0 {
			return nil
		}
		central := c.Central
		if c.Resolution == "" {
			central = db.Conflicts.Current(c)
		}
		shape := func(row wire.Row) (v wire.Value) {
			if row != nil {
				v = row[column]
			}
			return v
		}
		crs := spatial(ly).CRS
		frame := frameFor(crs, shape(c.Base), shape(c.Unit), shape(central))
		draw := pen(frame.Pen(crs)).json
		shapes = Shapes{Flat: frame.Flat, Base: draw(shape(c.Base)), Unit: draw(shape(c.Unit)), Central: draw(shape(central))}
		return nil
	})
	return shapes, err
}

// frameFor returns longitude and latitude if some geometries of a system can be drawn so, and else that system's plane.
func frameFor(system wire.CRS, shapes ...wire.Value) area.Frame {
	frame := area.FrameFor(system)
	frame.Flat = frame.Flat || !pen(frame.Pen(system)).suitsWebMap(shapes...)
	return frame
}

// pen brings a geometry into a frame.
type pen func(wire.Value) sf.Geometry

func (p pen) json(v wire.Value) json.RawMessage {
	if v.Kind != wire.Geometry {
		return nil
	}
	return JSON(p(v))
}

// suitsWebMap reports false if a geometry has a coordinate system of its own, or coordinates that do not fit the layer's.
func (p pen) suitsWebMap(shapes ...wire.Value) bool {
	return !slices.ContainsFunc(shapes, func(v wire.Value) bool { return v.Kind == wire.Geometry && (v.Num != 0 || !onEarth(p(v))) })
}

// onEarth reports whether a web map, which stops short of the poles, can show g.
func onEarth(g sf.Geometry) bool {
	low, high, ok := g.Envelope().MinMaxXYs()
	return !ok || low.X >= -360 && high.X <= 360 && low.Y > -85 && high.Y < 85
}
