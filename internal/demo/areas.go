package demo

import (
	"context"
	"fmt"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
)

// halves returns the flags that give each unit half of the data's extent, to show
// on the console's map. They are empty if the data has no place on Earth.
func halves(ctx context.Context, central string) (north, south string, err error) {
	var extent sf.Envelope
	err = within(ctx, central, store.Read, func(l *ledger.Ledger) error {
		for _, ly := range l.Layers() {
			column := area.Column(&ly.Layer)
			if column < 0 {
				continue
			}
			if pen := area.FrameFor(area.LonLat).Pen(ly.Columns[column].Spatial.CRS); pen != nil {
				for _, r := range l.Records(ly) {
					if r.Row != nil {
						extent = extent.ExpandToIncludeEnvelope(pen(r.Row[column]).Envelope())
					}
				}
			}
		}
		return nil
	})
	low, high, ok := extent.MinMaxXYs()
	if !ok || !(low.X >= -180 && high.X <= 180 && low.Y >= -90 && high.Y <= 90) {
		return "", "", err
	}
	const margin = 0.001
	box := func(bottom, top float64) string {
		return fmt.Sprintf(" --area=%.4f,%.4f,%.4f,%.4f", max(low.X-margin, -180), max(bottom, -90), min(high.X+margin, 180), min(top, 90))
	}
	middle := (low.Y + high.Y) / 2
	return box(middle, high.Y+margin), box(low.Y-margin, middle), err
}
