// Package geojson turns a network's areas and layers into GeoJSON, for the console and for GIS.
package geojson

import (
	"context"
	"encoding/json"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// Collection is a GeoJSON feature collection of units.
type Collection struct {
	Type     string    `json:"type"`
	Features []Feature `json:"features"`
}

// Feature is a unit. Its geometry is null if it has no area that can be drawn.
type Feature struct {
	Type       string          `json:"type"`
	Geometry   json.RawMessage `json:"geometry"`
	Properties node.Unit       `json:"properties"`
}

// JSON returns a geometry as GeoJSON, or nil if it is empty or has an ordinate that is no number.
func JSON(g sf.Geometry) json.RawMessage {
	text, err := g.MarshalJSON()
	if g.IsEmpty() || err != nil || !json.Valid(text) {
		return nil
	}
	return text
}

// Units returns every unit with its whole area, in longitude and latitude.
func Units(ctx context.Context, n *node.Node, dir *nodedir.Dir) (Collection, error) {
	units, err := n.Units(ctx)
	if err != nil {
		return Collection{}, err
	}
	c := Collection{Type: "FeatureCollection", Features: make([]Feature, len(units))}
	err = dir.Do(ctx, store.Read, func(db *replica.DB) error {
		shapes := areas(db, area.FrameFor(crs.LonLat))
		for i, u := range units {
			c.Features[i] = Feature{Type: "Feature", Geometry: JSON(shapes[u.Name].ForceCCW()), Properties: u}
		}
		return nil
	})
	return c, err
}

// areas returns the units' areas by name, in the frame's coordinates. It leaves out any that cannot be converted.
func areas(db *replica.DB, frame area.Frame) map[string]sf.Geometry {
	shapes := map[string]sf.Geometry{}
	pens := map[wire.CRS]func(wire.Value) sf.Geometry{}
	for _, u := range orders.Units(db) {
		if u.Area == nil {
			continue
		}
		if pens[u.Area.CRS] == nil {
			pens[u.Area.CRS] = frame.Pen(u.Area.CRS)
		}
		if pen := pens[u.Area.CRS]; pen != nil {
			shapes[u.Name] = pen(wire.Value{Kind: wire.Geometry, Data: string(u.Area.Shape)})
		}
	}
	return shapes
}

// spatial describes a layer's geometry column. The layer must have one.
func spatial(ly *ledger.Layer) *wire.Spatial { return ly.Columns[ly.Geometry()].Spatial }
