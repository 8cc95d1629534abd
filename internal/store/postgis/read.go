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

// cursor runs a query in batches of *size rows. It calls each for every row, and flush after every batch.
// flush may change *size and use the session; each may not.
func (s *session) cursor(query string, params []param, formats []int16, size *int, each func(rawRow), flush func() error) error {
	s.cursors++
	name := fmt.Sprintf("satchel_%d", s.cursors)
	if _, err := s.exec("DECLARE "+name+" NO SCROLL CURSOR FOR "+query, params...); err != nil {
		return err
	}
	for {
		asked := int64(*size)
		got, err := s.each(fmt.Sprintf("FETCH %d FROM %s", asked, name), nil, formats, each)
		if err == nil && got > 0 {
			err = flush()
		}
		if err != nil {
			return err
		}
		if got < asked {
			return s.script("CLOSE " + name)
		}
	}
}

// Rows implements [store.Tx].
func (t *tx) Rows(l *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error {
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	formats := make([]int16, len(tb.synced))
	query := "SELECT " + store.Join(tb.synced, ", ", func(i int, c *column) string {
		if c.isBinary() {
			formats[i] = pgtype.BinaryFormatCode
		}
		return c.selected("t." + ident(c.name))
	}) + " FROM " + tb.sql() + " AS t"
	var params []param
	if keys != nil {
		var from string
		from, params, err = tb.unnest(l, l.Key, keys)
		if err != nil {
			return err
		}
		query += " JOIN " + from + " ON " + tb.keyMatch(l)
	}
	var rows []wire.Row
	var buffer []byte
	var size int
	var unreadable error
	tb.fetch = cmp.Or(tb.fetch, firstFetch)
	return t.cursor(query, params, formats, &tb.fetch, func(r rawRow) {
		values := make(wire.Row, len(r))
		for i, c := range tb.synced {
			size += len(r[i]) + 32
			switch {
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
		rows = nil
		size = 0
		if unreadable != nil {
			return unreadable
		}
		return fn(full)
	})
}
