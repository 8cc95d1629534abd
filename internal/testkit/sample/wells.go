// Package sample holds made-up data for the demo and the examples.
package sample

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Wells writes a GeoPackage with a survey of 40 water points.
func Wells(ctx context.Context, path string) error {
	lonLat := wire.CRS{ID: 4326, Authority: "EPSG", Code: 4326}
	layer := &wire.Layer{ID: 1, Name: "wells", Key: []int{0}, Numbered: true, Columns: []wire.Column{
		{Name: "fid", Type: wire.TypeInt64},
		{Name: "geom", Type: wire.TypeGeometry, Spatial: &wire.Spatial{Type: "POINT", Indexed: true, CRS: lonLat}},
		{Name: "condition", Type: wire.TypeText},
		{Name: "depth_m", Type: wire.TypeInt64},
	}}
	var rows []wire.Row
	for i := range int64(40) {
		// The multipliers scatter the wells over one square degree, in the same way every time.
		lon := float64(3500+i*37%100) / 100
		lat := float64(200+i*61%100) / 100
		condition := []string{"working", "needs repair", "dry"}[i%3]
		depth := 12 + i*7%30
		rows = append(rows, wire.Row{wire.IntValue(i + 1), point(lon, lat), wire.TextValue(condition), wire.IntValue(depth)})
	}
	return gpkg.Report(ctx, path, []gpkg.Sheet{{Layer: layer, Rows: slices.Values([][]wire.Row{rows})}})
}

func point(x, y float64) wire.Value {
	wkb := []byte{1, 1, 0, 0, 0} // little-endian, and then the type: a point
	wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(x))
	wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(y))
	return wire.Value{Kind: wire.Geometry, Data: string(wkb)}
}
