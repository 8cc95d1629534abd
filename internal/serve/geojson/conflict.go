package geojson

import (
	"context"
	"encoding/json"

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
		crs := spatial(ly).CRS
		frame := area.FrameFor(crs)
		for _, row := range []wire.Row{c.Base, c.Unit, central} {
			if row == nil || frame.Flat {
				continue
			}
			// A geometry may have a coordinate system of its own, or coordinates that do not fit the layer's.
			ownSystem := row[column].Num != 0
			if ownSystem || !onEarth(frame.Pen(crs)(row[column])) {
				frame = area.FrameFor(wire.CRS{})
			}
		}
		pen := frame.Pen(crs)
		if frame.Flat {
			pen = area.FrameFor(wire.CRS{}).Pen(wire.CRS{})
		}
		draw := func(row wire.Row) json.RawMessage {
			if row == nil {
				return nil
			}
			return JSON(pen(row[column]))
		}
		shapes = Shapes{Flat: frame.Flat, Base: draw(c.Base), Unit: draw(c.Unit), Central: draw(central)}
		return nil
	})
	return shapes, err
}

// onEarth reports whether a web map, which stops short of the poles, can show g.
func onEarth(g sf.Geometry) bool {
	low, high, ok := g.Envelope().MinMaxXYs()
	return !ok || low.X >= -360 && high.X <= 360 && low.Y > -85 && high.Y < 85
}
