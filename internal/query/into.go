package query

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Save writes a result to a new GeoPackage, as a layer with the file's name.
func Save(ctx context.Context, path string, result *wire.Sheet) error {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if lower := strings.ToLower(name); name == "" || strings.HasPrefix(lower, "gpkg") || strings.HasPrefix(lower, "sqlite_") {
		name = "result"
	}
	// A result may have a feature's id more than once, so its rows get their own.
	fid := "fid"
	for slices.ContainsFunc(result.Columns, func(c wire.Column) bool { return strings.EqualFold(c.Name, fid) }) {
		fid = "result_" + fid
	}
	def := &wire.Layer{ID: 1, Name: name, Key: []int{0}, Numbered: true}
	def.Columns = append([]wire.Column{{Name: fid, Type: wire.TypeInt64}}, result.Columns...)
	rows := func(yield func([]wire.Row) bool) {
		var id int64
		for batch := range slices.Chunk(result.Rows, store.BatchRows) {
			numbered := make([]wire.Row, len(batch))
			for n, row := range batch {
				id++
				numbered[n] = append(wire.Row{wire.IntValue(id)}, ofOneType(result, row)...)
			}
			if !yield(numbered) {
				return
			}
		}
	}
	return gpkg.Publish(ctx, path, []gpkg.Sheet{{Layer: def, Rows: rows}}, nil)
}

// ofOneType gives a row's geometries the types of their columns, since QGIS makes a layer of each type that it finds.
func ofOneType(result *wire.Sheet, row wire.Row) wire.Row {
	row = slices.Clone(row)
	for i, v := range row {
		if s := result.Columns[i].Spatial; s != nil && v.Kind == wire.Geometry {
			if wkb, ok := geom.Recast([]byte(v.Data), geom.Code(s.Type)); ok {
				row[i].Data = string(wkb)
			}
		}
	}
	return row
}

// deliver writes a result to the file that was named when its query was asked. The result is kept, so a failure loses nothing.
func deliver(ctx context.Context, d *nodedir.Dir, q *book.Query) error {
	var results []*wire.Sheet
	err := d.Do(ctx, store.Read, func(db *replica.DB) error {
		results = db.Queries.Sheets(q, book.Result)
		return nil
	})
	for _, result := range results {
		if failure := Save(ctx, q.Into, result); failure != nil {
			slog.WarnContext(ctx, "a result was not saved, which `satchel query show "+q.ID+" --into FILE` does", "error", failure)
		}
	}
	return cmp.Or(err, d.Do(ctx, store.Seal, func(db *replica.DB) error {
		if q := db.Queries.Get(q.Asker, q.ID); q != nil {
			q.Into = ""
			db.Queries.Put(q)
		}
		return nil
	}))
}
