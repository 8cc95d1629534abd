package demo

import (
	"context"
	"errors"
	"fmt"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

// divide gives each unit half of the data's extent, to show on the console's map,
// unless the data has no place on Earth. No layer goes by area, so both get every feature.
func divide(ctx context.Context, central string) error {
	var extent sf.Envelope
	err := withDatabase(ctx, central, store.Read, func(db *replica.DB) error {
		for _, ly := range db.Layers.Synced() {
			column := ly.Geometry()
			if column < 0 {
				continue
			}
			if pen := area.FrameFor(crs.LonLat).Pen(ly.Columns[column].Spatial.CRS); pen != nil {
				for _, r := range db.Base.All(ly) {
					if r.Row != nil {
						extent = extent.ExpandToIncludeEnvelope(pen(r.Row[column]).Envelope())
					}
				}
			}
		}
		return nil
	})
	low, high, ok := extent.MinMaxXYs()
	onEarth := low.X >= -180 && high.X <= 180 && low.Y >= -90 && high.Y <= 90
	if err != nil || !ok || !onEarth {
		return err
	}
	n, err := node.Open(central)
	if err != nil {
		return err
	}
	const margin = 0.001
	set := func(unit string, bottom, top float64) error {
		west := max(low.X-margin, -180)
		east := min(high.X+margin, 180)
		box := fmt.Sprintf("%.4f,%.4f,%.4f,%.4f", west, max(bottom, -90), east, min(top, 90))
		return n.SetUnit(ctx, unit, node.UnitSettings{Area: &box})
	}
	middle := (low.Y + high.Y) / 2
	return errors.Join(set("north", middle, high.Y+margin), set("south", low.Y-margin, middle), n.Close())
}
