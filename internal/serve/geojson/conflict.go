package geojson

import (
	"context"
	"encoding/json"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/ledger"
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

// Versions returns the shapes of the conflict with this id, and of the others in its group. While it is open, Central is
// the features as they are now.
func Versions(ctx context.Context, dir *nodedir.Dir, id string) (shapes Shapes, err error) {
	err = dir.Do(ctx, store.Read, func(db *replica.DB) error {
		c := db.Conflicts.Get(id)
		if c == nil {
			return nil
		}
		records := []*ledger.Conflict{c}
		for _, other := range db.Conflicts.Groups().Of(c) {
			if other != id && len(records) < maxChanges {
				records = append(records, db.Conflicts.Get(other))
			}
		}
		shapes = drawVersions(db, records)
		return nil
	})
	return shapes, err
}

func drawVersions(db *replica.DB, records []*ledger.Conflict) Shapes {
	var sides [3][]sf.Geometry
	var frame *area.Frame
	pens := map[*ledger.Layer]pen{}
	for _, c := range records {
		ly := db.Layers.Get(c.Layer)
		if ly.Geometry() < 0 {
			continue
		}
		if c.Resolution == "" {
			c.Central = db.Conflicts.Current(c)
		}
		var values [3]wire.Value
		for side, row := range []wire.Row{c.Base, c.Unit, c.Central} {
			if row != nil {
				values[side] = row[ly.Geometry()]
			}
		}
		if frame == nil {
			frame = new(frameFor(spatial(ly).CRS, values[:]...))
		}
		if pens[ly] == nil {
			pens[ly] = frame.Pen(spatial(ly).CRS)
		}
		for side, v := range values {
			if v.Kind == wire.Geometry && pens[ly] != nil {
				sides[side] = append(sides[side], pens[ly](v))
			}
		}
	}
	draw := func(shapes []sf.Geometry) json.RawMessage {
		if len(shapes) == 1 {
			return JSON(shapes[0])
		}
		return JSON(sf.NewGeometryCollection(shapes).AsGeometry())
	}
	return Shapes{Flat: frame != nil && frame.Flat, Base: draw(sides[0]), Unit: draw(sides[1]), Central: draw(sides[2])}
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
