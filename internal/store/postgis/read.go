package postgis

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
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
	search := rowSearch{tx: t, layer: l, table: tb}
	if keys == nil {
		return search.read("", nil, fn)
	}
	from, params, err := tb.unnest(l, l.Key, keys)
	if err != nil {
		return err
	}
	return search.read("JOIN "+from+" ON "+tb.keyMatch(l), params, fn)
}

// rowSearch reads some of a layer's rows.
type rowSearch struct {
	tx    *tx
	layer *wire.Layer
	table *table
}

// around implements [store.Table.Around].
func (s rowSearch) around(wkbs []string, fn func([]wire.Row) error) error {
	schema, err := s.tx.catalog.postgisSchema()
	if err != nil {
		return err
	}
	shapes := make([]pgtype.Text, len(wkbs))
	for i, wkb := range wkbs {
		shapes[i] = pgtype.Text{String: hex.EncodeToString(nocopy.Bytes(wkb)), Valid: true}
	}
	// The subquery has the shapes parsed once, and not for each row.
	c := s.table.synced[s.layer.Geometry()]
	clause := fmt.Sprintf("WHERE t.%s OPERATOR(%s.&&) ANY (ARRAY(SELECT unnest($1)::%s))", ident(c.name), schema, c.base)
	return s.read(clause, []param{texts(shapes)}, fn)
}

// read hands over the rows that a clause picks from the table, which it must call t.
func (s rowSearch) read(clause string, params []param, fn func([]wire.Row) error) error {
	t, tb := s.tx, s.table
	in := t.newRowReader(s.layer, tb)
	query := "SELECT " + in.selection() + " FROM " + tb.own() + " AS t " + clause
	tb.fetch = cmp.Or(tb.fetch, firstFetch)
	err := t.cursor(query, params, in.formats, &tb.fetch, in.add, func() error {
		full := in.rows
		tb.fetch = max(1, min(store.BatchRows, 8*tb.fetch, store.BatchBytes*len(full)/in.size))
		in.rows = nil
		in.size = 0
		if in.unreadable != nil {
			return in.unreadable
		}
		return fn(full)
	})
	if code(err) == untranslatable {
		return t.unreadable(err)
	}
	return err
}

// rowReader turns the results of a query into a layer's rows.
type rowReader struct {
	layer   *wire.Layer
	table   *table
	formats []int16
	// anyBytes says that the database takes any bytes for text.
	anyBytes bool

	rows []wire.Row
	// size is about how many bytes those take.
	size       int
	unreadable error
	buffer     []byte
}

func (t *tx) newRowReader(l *wire.Layer, tb *table) *rowReader {
	in := &rowReader{layer: l, table: tb, anyBytes: t.takesAnyBytes()}
	for _, c := range tb.synced {
		in.formats = append(in.formats, c.resultFormat())
	}
	return in
}

// selection lists the layer's columns, of a table that is called t.
func (in *rowReader) selection() string {
	return store.Join(in.table.synced, ", ", func(_ int, c *column) string { return c.selected("t." + ident(c.name)) })
}

func (in *rowReader) add(fields rawRow) {
	row := make(wire.Row, len(fields))
	for i, c := range in.table.synced {
		var err error
		row[i], err = c.value(fields[i], c.usualSRID(in.layer, i), &in.buffer)
		in.unreadable = cmp.Or(in.unreadable, err)
		in.size += len(fields[i]) + 32
	}
	if in.anyBytes && in.unreadable == nil {
		in.unreadable = in.checkText(row)
	}
	in.rows = append(in.rows, row)
}

// checkText refuses text in an unknown encoding, which would be shown as other letters at a unit.
func (in *rowReader) checkText(row wire.Row) error {
	i := slices.IndexFunc(row, func(v wire.Value) bool { return v.Kind == wire.Text && !utf8.ValidString(v.Data) })
	if i < 0 {
		return nil
	}
	key := store.Join(in.layer.Key, " AND ", func(_, k int) string {
		value := strconv.FormatInt(row[k].Num, 10)
		if row[k].Kind != wire.Int {
			value = quote(strings.ToValidUTF8(row[k].Data, "?"))
		}
		return ident(in.table.synced[k].name) + " = " + value
	})
	const reason = "its column %s has text that is not UTF-8, in the row with %s; type it again, or if it is Latin-1 run: " +
		"UPDATE %s SET %[1]s = convert_from(convert(convert_to(%[1]s, 'SQL_ASCII'), 'LATIN1', 'UTF8'), 'UTF8') WHERE %[2]s"
	return &store.UnfitError{Reason: fmt.Sprintf(reason, ident(in.table.synced[i].name), key, in.table.sql())}
}
