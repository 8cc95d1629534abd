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

// boxSearch finds a table's rows by their bounds.
type boxSearch struct {
	conn  *lite.Conn
	layer *wire.Layer
	table *table
}

// same implements [store.Table.SameBox].
func (b boxSearch) same(wkb string) (keys []wire.Row, err error) {
	const condition = "minx BETWEEN ?1 AND ?2 AND maxx BETWEEN ?3 AND ?4 AND miny BETWEEN ?5 AND ?6 AND maxy BETWEEN ?7 AND ?8 LIMIT 32"
	if b.table.rtree == "" {
		return nil, nil
	}
	outline, err := geom.Measure(nocopy.Bytes(wkb))
	if err != nil {
		return nil, err
	}
	err = b.each(outline.Box, condition, func(key wire.Row) error {
		keys = append(keys, key)
		return nil
	})
	return keys, err
}

// around implements [store.Table.Around].
func (b boxSearch) around(wkbs []string, fn func([]wire.Row) error) error {
	boxes, all := make([]geom.Box, len(wkbs)), geom.NoBox
	for i, wkb := range wkbs {
		outline, err := geom.Measure(nocopy.Bytes(wkb))
		if err != nil {
			return err
		}
		boxes[i], all = outline.Box, all.Union(outline.Box)
	}
	if b.table.rtree == "" {
		boxes = []geom.Box{all}
	}
	batch := store.Batcher{To: fn}
	for _, box := range boxes {
		if err := b.each(box, "maxx >= ?1 AND minx <= ?4 AND maxy >= ?5 AND miny <= ?8", batch.Add); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// each gives a condition two parameters for each edge of a box, just below and just above it, since the index rounds.
func (b boxSearch) each(box geom.Box, condition string, fn func(key wire.Row) error) error {
	if box.Empty() {
		return nil
	}
	var bounds wire.Row
	for _, edge := range []float64{box.MinX, box.MaxX, box.MinY, box.MaxY} {
		slack := math.Abs(edge) * 3e-7
		bounds = append(bounds, wire.FloatValue(edge-slack), wire.FloatValue(edge+slack))
	}
	columns := store.Join(b.layer.Key, ", ", func(_, i int) string { return columnSQL(b.layer, i) })
	return b.conn.Each("SELECT "+columns+" FROM "+b.rowsWhere(condition), bounds, func(s *sqlite3.Stmt) error {
		key := make(wire.Row, len(b.layer.Columns))
		for place, i := range b.layer.Key {
			key[i] = lite.Column(s, place)
		}
		return fn(key)
	})
}

// rowsWhere returns the SQL after FROM for the rows whose bounds meet a condition on the columns of an rtree.
func (b boxSearch) rowsWhere(condition string) string {
	table := ident(b.table.name)
	if b.table.rtree != "" {
		return fmt.Sprintf("%s WHERE _rowid_ IN (SELECT id FROM %s WHERE %s)", table, ident(b.table.rtree), condition)
	}
	const measured = "%s AS t WHERE EXISTS (SELECT 1 FROM " +
		"(SELECT ST_MinX(t.%s) AS minx, ST_MaxX(t.%[2]s) AS maxx, ST_MinY(t.%[2]s) AS miny, ST_MaxY(t.%[2]s) AS maxy) WHERE %s)"
	return fmt.Sprintf(measured, table, columnSQL(b.layer, b.layer.Geometry()), condition)
}
