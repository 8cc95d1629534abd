package geojson

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// Drawing gathers the shapes of changes, as many as a browser draws with ease.
type Drawing struct {
	// Flat is as in [Shapes].
	Flat     bool    `json:"flat"`
	Features []Drawn `json:"features"`
	// Omitted counts the changes with a shape that is not among them.
	Omitted int `json:"omitted"`

	layers map[string]drawnLayer
	// frame is set by the first shape.
	frame *area.Frame
	bytes int
}

// Drawn is a change's geometry, with nil for a side that has none.
type Drawn struct {
	// Place is the change's among all that were added.
	Place  int             `json:"place"`
	Name   string          `json:"name"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

type drawnLayer struct {
	column string
	crs    wire.CRS
	pen    pen
}

// The limits of a drawing.
const (
	maxChanges     = 2000
	maxChangeBytes = 8 << 20
)

// NewDrawing returns an empty one for a node's layers.
func NewDrawing(ctx context.Context, dir *nodedir.Dir) (*Drawing, error) {
	d := &Drawing{layers: map[string]drawnLayer{}}
	return d, dir.Do(ctx, store.Read, func(db *replica.DB) error {
		// A synced layer comes before a removed one of its name, and must be the one that is kept.
		for _, ly := range slices.Backward(db.Layers.All()) {
			if i := ly.Geometry(); i >= 0 {
				d.layers[ly.Name] = drawnLayer{column: ly.Label(i), crs: spatial(ly).CRS}
			}
		}
		return nil
	})
}

// Add draws a change, and reports whether it is on the map.
func (d *Drawing) Add(place int, c node.Change) bool {
	ly := d.layers[c.Layer]
	shape := func(row node.Row) (v wire.Value) {
		if i := slices.IndexFunc(row, func(cell node.Cell) bool { return cell.Column == ly.column }); i >= 0 {
			v = row[i].Value
		}
		return v
	}
	before, after := shape(c.Before), shape(c.After)
	if before.Kind != wire.Geometry && after.Kind != wire.Geometry {
		return false
	}
	if d.frame == nil {
		d.frame = new(frameFor(ly.crs, before, after))
		d.Flat = d.frame.Flat
	}
	if ly.pen == nil {
		ly.pen = d.frame.Pen(ly.crs)
		d.layers[c.Layer] = ly
	}
	if len(d.Features) >= maxChanges || d.bytes > maxChangeBytes || ly.pen == nil || !d.Flat && !ly.pen.suitsWebMap(before, after) {
		d.Omitted++
		return false
	}
	drawn := Drawn{Place: place, Name: c.Layer + " " + c.Key, Before: ly.pen.json(before), After: ly.pen.json(after)}
	if drawn.Before == nil && drawn.After == nil {
		return false
	}
	d.bytes += len(drawn.Before) + len(drawn.After)
	d.Features = append(d.Features, drawn)
	return true
}
