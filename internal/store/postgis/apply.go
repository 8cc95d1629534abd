package postgis

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Apply implements [store.Tx]. It makes one statement of the rows that set the same columns.
func (t *tx) Apply(l *wire.Layer, op wire.Op, rows []wire.Row) error {
	if err := t.locks.need(l); err != nil {
		return err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	if tb.view {
		return &store.RefusedError{Reason: "it is a view; edit the tables that it reads"}
	}
	if op == wire.Delete {
		if err := t.forgetTold(); err != nil {
			return err
		}
		return t.refusal(t.delete(l, tb, rows))
	}
	write := t.insert
	if op == wire.Update {
		write = t.update
	}
	writeAll := func() error {
		for _, g := range tb.group(l, op, rows) {
			if err := write(l, tb, g.columns, g.rows); err != nil {
				return t.refusal(err)
			}
		}
		return nil
	}
	switch exact, err := tb.storesExactly(t, l, op, rows); {
	case err != nil:
		return err
	case exact:
		return t.withSetting(exactSetting, fmt.Sprint(l.ID), writeAll)
	}
	return writeAll()
}

// group is rows that set the same columns, with their places among those that were given.
type group struct {
	columns, places []int
	rows            []wire.Row
}

func (tb *table) group(l *wire.Layer, op wire.Op, rows []wire.Row) (groups []*group) {
	byShape := map[string]*group{}
	// A row's shape has a 1 for each column that the row sets.
	shape := make([]byte, len(tb.synced))
	for place, r := range rows {
		for i, v := range r {
			shape[i] = 0
			if tb.sets(l, op, i, v) {
				shape[i] = 1
			}
		}
		g := byShape[string(shape)]
		if g == nil {
			g = &group{}
			for i := range shape {
				if shape[i] == 1 {
					g.columns = append(g.columns, i)
				}
			}
			byShape[string(shape)] = g
			groups = append(groups, g)
		}
		g.rows = append(g.rows, r)
		g.places = append(g.places, place)
	}
	return groups
}

// Insert implements [store.Tx].
func (t *tx) Insert(l *wire.Layer, rows []wire.Row) ([]wire.Row, error) {
	if err := t.locks.need(l); err != nil {
		return nil, err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return nil, err
	}
	stored := make([]wire.Row, len(rows))
	for _, g := range tb.group(l, wire.Insert, rows) {
		from, params, err := tb.unnest(l, g.columns, g.rows)
		if err != nil {
			return nil, err
		}
		in := t.newRowReader(l, tb)
		values := store.Join(g.columns, ", ", func(_, i int) string { return fmt.Sprintf("v.c%d::%s", i, tb.synced[i].base) })
		// A statement that only reads arrays inserts, and returns, the rows in their order.
		sql := fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s RETURNING %s",
			tb.sql(), names(l, g.columns), values, from, in.selection())
		if _, err := t.each(sql, params, in.formats, in.add); err != nil {
			return nil, t.refusal(err)
		}
		if len(in.rows) != len(g.rows) {
			return nil, errIgnored
		}
		for n, place := range g.places {
			stored[place] = in.rows[n]
		}
	}
	return stored, nil
}

// Rekey implements [store.Tx].
func (t *tx) Rekey(l *wire.Layer, key, cells wire.Row) error {
	if err := t.locks.need(l); err != nil {
		return err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	from, params, err := tb.unnest(l, l.Key, []wire.Row{key})
	if err != nil {
		return err
	}
	var set []string
	for i, v := range cells {
		if v.Kind == wire.Unset {
			continue
		}
		value, err := tb.appendValue(nil, l, i, v)
		if err != nil {
			return err
		}
		params = append(params, text(string(value)))
		set = append(set, fmt.Sprintf("%s = $%d::%s", ident(tb.synced[i].name), len(params), tb.synced[i].base))
	}
	update := fmt.Sprintf("UPDATE %s AS t SET %s FROM %s WHERE %s", tb.own(), strings.Join(set, ", "), from, tb.keyMatch(l))
	_, err = t.exec(update, params...)
	return t.refusal(err)
}

// sets reports whether a write gives column i a value. A new row leaves out a
// required column that it has nothing for, if there is a default to fill it.
func (tb *table) sets(l *wire.Layer, op wire.Op, i int, v wire.Value) bool {
	if op == wire.Update {
		return v.Kind != wire.Unset && !l.IsKey(i)
	}
	c := tb.synced[i]
	hasDefault := c.defaultSQL != "" || c.sequence != ""
	leftToDefault := v.Kind == wire.Null && c.notNull && hasDefault && !l.Columns[i].NotNull && !l.IsKey(i)
	return !leftToDefault && v.Kind != wire.Unset
}

// appendValue appends the text from which PostgreSQL reads v, which is not NULL, into column i of the layer.
func (tb *table) appendValue(dst []byte, l *wire.Layer, i int, v wire.Value) (_ []byte, err error) {
	c := tb.synced[i]
	if c.kind == wire.TypeGeometry {
		dst, err = appendGeometry(dst, c.fitShape(v), c.usualSRID(l, i))
	} else {
		var s string
		s, err = c.format(v)
		dst = append(dst, s...)
	}
	if err != nil {
		return nil, misfit(c.name, err.Error())
	}
	return dst, nil
}

func misfit(column, reason string) error {
	return &store.RefusedError{Reason: fmt.Sprintf("the value does not fit column %s: %s", column, reason)}
}

var errIgnored = &store.RefusedError{Reason: "a trigger or a rule ignored the edit, or the row is missing from the table"}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// insert writes rows with COPY in text format, so that the server parses and checks each value, whatever
// the column's type. pgx's CopyFrom speaks only the binary format, which needs a Go codec for every type.
func (t *tx) insert(l *wire.Layer, tb *table, columns []int, rows []wire.Row) error {
	in := &copyText{layer: l, table: tb, columns: columns, rows: rows}
	tag, err := t.conn.CopyFrom(t.ctx, in, fmt.Sprintf("COPY %s (%s) FROM STDIN", tb.sql(), names(l, columns)))
	if err == nil && tag.RowsAffected() != int64(len(rows)) {
		return errIgnored
	}
	return cmp.Or(in.misfit, t.watch(err))
}

// copyText spells rows for COPY as they are read, so that the server works on the first meanwhile.
type copyText struct {
	layer   *wire.Layer
	table   *table
	columns []int
	rows    []wire.Row
	spelt   bytes.Buffer
	misfit  error
}

func (c *copyText) Read(p []byte) (int, error) {
	for ; len(c.rows) > 0 && c.spelt.Len() < len(p); c.rows = c.rows[1:] {
		var line []byte
		if line, c.misfit = c.appendRow(c.spelt.AvailableBuffer(), c.rows[0]); c.misfit != nil {
			return 0, c.misfit
		}
		_, _ = c.spelt.Write(line) // it cannot fail
	}
	return c.spelt.Read(p)
}

func (c *copyText) appendRow(data []byte, row wire.Row) (_ []byte, err error) {
	for _, i := range c.columns {
		if row[i].Kind <= wire.Null {
			data = append(data, `\N`+"\t"...)
			continue
		}
		start := len(data)
		if data, err = c.table.appendValue(data, c.layer, i, row[i]); err != nil {
			return nil, err
		}
		if row[i].Kind != wire.Geometry && bytes.ContainsAny(data[start:], "\\\t\n\r") {
			data = append(data[:start], copyEscapes.Replace(string(data[start:]))...)
		}
		data = append(data, '\t')
	}
	data[len(data)-1] = '\n'
	return data, nil
}

func (t *tx) update(l *wire.Layer, tb *table, columns []int, rows []wire.Row) error {
	run := func(columns []int) error {
		from, params, err := tb.unnest(l, slices.Concat(l.Key, columns), rows)
		if err != nil {
			return err
		}
		set := store.Join(columns, ", ", func(_, i int) string {
			return fmt.Sprintf("%s = v.c%d::%s", ident(tb.synced[i].name), i, tb.synced[i].base)
		})
		n, err := t.exec(fmt.Sprintf("UPDATE %s AS t SET %s FROM %s WHERE %s", tb.own(), set, from, tb.keyMatch(l)), params...)
		if err == nil && n != int64(len(rows)) {
			return errIgnored
		}
		return err
	}
	if len(rows) > 1 {
		return run(columns)
	}
	// The server does not say which column a bad value was for, so each is tried alone.
	err := t.Savepoint(func() error { return run(columns) })
	if !badValue(err) {
		return err
	}
	for _, i := range columns {
		if alone := t.Savepoint(func() error { return run([]int{i}) }); badValue(alone) {
			return misfit(tb.synced[i].name, message(alone))
		}
	}
	return err
}

// badValue reports whether a value is wrong for its type or its domain.
func badValue(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(e.Code, "22") || e.DataTypeName != "" || e.Code == internalError)
}

func (t *tx) delete(l *wire.Layer, tb *table, rows []wire.Row) error {
	from, params, err := tb.unnest(l, l.Key, rows)
	if err != nil {
		return err
	}
	n, err := t.exec(fmt.Sprintf("DELETE FROM %s AS t USING %s WHERE %s", tb.own(), from, tb.keyMatch(l)), params...)
	if err != nil || n == int64(len(rows)) {
		return err
	}
	// A cascade may have got there first.
	left, err := t.exists(fmt.Sprintf("SELECT FROM %s AS t JOIN %s ON %s", tb.own(), from, tb.keyMatch(l)), params...)
	if left {
		return errIgnored
	}
	return err
}

// Check implements [store.Tx].
func (t *tx) Check() error {
	return t.refusal(t.script("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"))
}
