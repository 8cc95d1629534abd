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
	layer := &wire.Layer{ID: 1, Name: "wells", Key: []int{0}, Numbered: true, Columns: []wire.Column{
		{Name: "fid", Type: wire.TypeInt64},
		{Name: "geom", Type: wire.TypeGeometry, Spatial: &wire.Spatial{Type: "POINT", Indexed: true, CRS: wire.CRS{ID: 4326, Authority: "EPSG", Code: 4326}}},
		{Name: "condition", Type: wire.TypeText},
		{Name: "depth_m", Type: wire.TypeInt64},
	}}
	var rows []wire.Row
	for i := range int64(40) {
		point := []byte{1, 1, 0, 0, 0}
		for _, ordinate := range []int64{3500 + i*37%100, 200 + i*61%100} {
			point = binary.LittleEndian.AppendUint64(point, math.Float64bits(float64(ordinate)/100))
		}
		condition := []string{"working", "needs repair", "dry"}[i%3]
		rows = append(rows, wire.Row{wire.IntValue(i + 1), {Kind: wire.Geometry, Data: string(point)}, wire.TextValue(condition), wire.IntValue(12 + i*7%30)})
	}
	return gpkg.Report(ctx, path, []gpkg.Sheet{{Layer: layer, Rows: slices.Values([][]wire.Row{rows})}})
}
