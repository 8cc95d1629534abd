package postgis

import (
	"cmp"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// firstFetch is how many rows are asked for before their size is known.
const firstFetch = 16

// cursor runs a query in batches of *size rows, which flush may change. Unlike
// each, flush may use the transaction.
func (t *tx) cursor(query string, params []param, formats []int16, size *int, each func(row), flush func() error) error {
	t.cursors++
	name := fmt.Sprintf("satchel_%d", t.cursors)
	if _, err := t.exec("DECLARE "+name+" NO SCROLL CURSOR FOR "+query, params...); err != nil {
		return err
	}
	for {
		asked := int64(*size)
		got, err := t.each(fmt.Sprintf("FETCH %d FROM %s", asked, name), nil, formats, each)
		if err == nil && got > 0 {
			err = flush()
		}
		if err != nil {
			return err
		}
		if got < asked {
			return t.script("CLOSE " + name)
		}
	}
}

// Rows implements [store.Tx].
func (t *tx) Rows(l *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error {
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	formats := make([]int16, len(tb.of))
	query := "SELECT " + store.Join(tb.of, ", ", func(i int, c *column) string {
		if c.isBinary() {
			formats[i] = pgtype.BinaryFormatCode
		}
		return c.selected("t." + ident(c.name))
	}) + " FROM " + tb.sql() + " AS t"
	var params []param
	if keys != nil {
		var from string
		if from, params, err = tb.unnest(l, l.Key, keys); err != nil {
			return err
		}
		query += " JOIN " + from + " ON " + tb.keyMatch(l)
	}
	var rows []wire.Row
	var buffer []byte
	var size int
	var unreadable error
	tb.fetch = cmp.Or(tb.fetch, firstFetch)
	return t.cursor(query, params, formats, &tb.fetch, func(r row) {
		values := make(wire.Row, len(r))
		for i, c := range tb.of {
			switch size += len(r[i]) + 32; {
			case r[i] == nil:
				values[i].Kind = wire.Null
			case c.kind == wire.TypeGeometry:
				var err error
				values[i], err = geometryValue(r[i], c.usualSRID(l, i), &buffer)
				unreadable = cmp.Or(unreadable, err)
			case c.kind == wire.TypeBlob:
				values[i] = wire.Value{Kind: wire.Blob, Data: r.text(i)}
			default:
				values[i] = c.parse(r.text(i))
			}
		}
		rows = append(rows, values)
	}, func() error {
		full := rows
		tb.fetch = max(1, min(store.BatchRows, 8*tb.fetch, store.BatchBytes*len(rows)/size))
		if rows, size = nil, 0; unreadable != nil {
			return unreadable
		}
		return fn(full)
	})
}
