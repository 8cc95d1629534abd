package gpkg

import (
	"fmt"
	"math"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// boxSearch finds a table's rows by their bounds. It finds none without a spatial index.
type boxSearch struct {
	conn  *lite.Conn
	layer *wire.Layer
	table *table
}

// same implements [store.Table.SameBox].
func (b boxSearch) same(wkb string) (keys []wire.Row, err error) {
	const condition = "minx BETWEEN ?1 AND ?2 AND maxx BETWEEN ?3 AND ?4 AND miny BETWEEN ?5 AND ?6 AND maxy BETWEEN ?7 AND ?8 LIMIT 32"
	err = b.each(wkb, condition, func(key wire.Row) { keys = append(keys, key) })
	return keys, err
}

// around implements [store.Table.Around].
func (b boxSearch) around(wkb string, fn func(key wire.Row)) error {
	return b.each(wkb, "maxx >= ?1 AND minx <= ?4 AND maxy >= ?5 AND miny <= ?8", fn)
}

// each gives a condition two parameters for each edge of a geometry's box, just below and just above it, since the index rounds.
func (b boxSearch) each(wkb, condition string, fn func(key wire.Row)) error {
	outline, err := geom.Measure(nocopy.Bytes(wkb))
	if err != nil || b.table.rtree == "" || outline.Box.Empty() {
		return err
	}
	var bounds wire.Row
	for _, edge := range []float64{outline.Box.MinX, outline.Box.MaxX, outline.Box.MinY, outline.Box.MaxY} {
		slack := math.Abs(edge) * 3e-7
		bounds = append(bounds, wire.FloatValue(edge-slack), wire.FloatValue(edge+slack))
	}
	columns := store.Join(b.layer.Key, ", ", func(_, i int) string { return columnSQL(b.layer, i) })
	query := fmt.Sprintf("SELECT %s FROM %s WHERE rowid IN (SELECT id FROM %s WHERE %s)",
		columns, ident(b.table.name), ident(b.table.rtree), condition)
	return b.conn.Each(query, bounds, func(s *sqlite3.Stmt) error {
		key := make(wire.Row, len(b.layer.Key))
		for i := range key {
			key[i] = lite.Column(s, i)
		}
		fn(key)
		return nil
	})
}
