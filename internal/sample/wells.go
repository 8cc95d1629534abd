// Package sample holds made-up data for the demo and the examples.
package sample

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
)

// Wells writes a GeoPackage with a survey of 40 water points.
func Wells(ctx context.Context, path string) error {
	layer := &bundle.Layer{ID: 1, Name: "wells", Key: []int{0}, Numbered: true, Columns: []bundle.Column{
		{Name: "fid", Type: bundle.TypeInt64},
		{Name: "geom", Type: bundle.TypeGeometry, Spatial: &bundle.Spatial{Type: "POINT", Indexed: true, CRS: bundle.CRS{ID: 4326, Authority: "EPSG", Code: 4326}}},
		{Name: "condition", Type: bundle.TypeText},
		{Name: "depth_m", Type: bundle.TypeInt64},
	}}
	var rows []bundle.Row
	for i := range int64(40) {
		point := []byte{1, 1, 0, 0, 0}
		for _, ordinate := range []int64{3500 + i*37%100, 200 + i*61%100} {
			point = binary.LittleEndian.AppendUint64(point, math.Float64bits(float64(ordinate)/100))
		}
		condition := []string{"working", "needs repair", "dry"}[i%3]
		rows = append(rows, bundle.Row{bundle.IntValue(i + 1), {Kind: bundle.Geometry, Data: string(point)}, bundle.TextValue(condition), bundle.IntValue(12 + i*7%30)})
	}
	return gpkg.Report(ctx, path, []gpkg.Sheet{{Layer: layer, Rows: slices.Values([][]bundle.Row{rows})}})
}
