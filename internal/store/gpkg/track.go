package gpkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Track implements [store.Tx].
func (t *tx) Track(l *wire.Layer, g store.Guard) (store.Table, error) {
	w := t.written[l.ID]
	if w.fresh {
		if err := t.finish(l); err != nil {
			return store.Table{}, err
		}
	}
	delete(t.tables, l.ID)
	tb, err := t.tableOf(l)
	if errors.Is(err, store.ErrNoTable) {
		const message = "its table %q is gone; put it back under that name, or have `satchel layer discard` make it again"
		return store.Table{}, &store.UnfitError{Reason: fmt.Sprintf(message, tableName(l))}
	}
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		return store.Table{}, unfit
	}
	if err != nil {
		return store.Table{}, err
	}
	if w.fresh {
		if err := t.register.updateExtent(tb, w); err != nil {
			return store.Table{}, err
		}
		w.fresh = false
		t.written[l.ID] = w
	}
	facts, err := tb.facts(l)
	if err != nil {
		return facts, err
	}
	facts.Cascades = func() (bool, error) { return t.meta.cascades(tb, wire.Delete) }
	facts.InOwnSystem = t.systems.inOwnSystem
	facts.InColumnSystem = t.systems.inColumnSystem
	search := boxSearch{conn: t.conn, layer: l, table: tb}
	facts.SameBox = search.same
	facts.Around = search.around
	facts.Holds = func(c *wire.Column, exact, stored wire.Value) bool {
		return tb.holds(c, exact, stored) || stored == null && isSkipped(c, exact, t.zone)
	}
	for _, i := range localColumns(l) {
		facts.Cut = append(facts.Cut, l.Columns[i].Name)
	}
	facts.Rules = func() (uint64, error) { return t.meta.rulesSum(tb) }
	facts.Rewrites = func() ([]int, error) { return t.rewrites(l, tb) }
	switch {
	case g.Derived:
		facts.Capture, err = t.trackView(l, tb)
		return facts, err
	case tb.view:
		return facts, &store.UnfitError{Reason: "a view has taken its table's name; give the view another"}
	}
	facts.Capture, err = t.installTriggers(l, tb, g)
	if err != nil {
		return facts, err
	}
	// No trigger can find the rows that REPLACE deletes through a partial or expression index.
	if facts.Capture == store.Intact && slices.ContainsFunc(tb.indexes, func(x index) bool { return x.unique && x.opaque }) {
		noted, err := t.conn.One("SELECT 1 FROM "+notesTable+" WHERE layer = ? LIMIT 1", num(int64(l.ID)))
		if noted.Num == 1 {
			facts.Capture = store.Partial
		}
		return facts, err
	}
	return facts, nil
}

// cascades reports whether such a write to one of a table's rows may change others.
func (meta metadata) cascades(tb *table, op wire.Op) (bool, error) {
	v, err := meta.conn.One(`SELECT 1 FROM pragma_foreign_keys p, sqlite_master m, pragma_foreign_key_list(m.name) f
		WHERE p.foreign_keys AND m.type = 'table' AND f."table" = ? COLLATE NOCASE
		AND iif(? = ?, f.on_delete, f.on_update) != 'NO ACTION'`, text(tb.name), num(int64(op)), num(int64(wire.Delete)))
	return v.Num == 1, err
}

// facts checks that tb can hold the layer.
func (tb *table) facts(l *wire.Layer) (store.Table, error) {
	facts := store.Table{Reuses: !tb.autoincrement}
	unfit := func(reason string) (store.Table, error) { return facts, &store.UnfitError{Reason: reason} }
	for i, c := range l.Columns {
		if c.Hidden {
			facts.Declared = append(facts.Declared, "")
		} else if local := tb.column(c.Name); local != nil {
			facts.Declared = append(facts.Declared, strings.ToUpper(local.declared))
		} else {
			return facts, store.LostColumn(c.Name)
		}
		inUnique := func(x index) bool {
			if !x.unique {
				return false
			}
			return slices.Contains(places(l, x.columns), i) || x.opaque && strings.Contains(foldName(x.sql), foldName(c.Name))
		}
		if !l.IsKey(i) && slices.ContainsFunc(tb.indexes, inUnique) {
			facts.Unique = append(facts.Unique, i)
		}
	}
	for _, c := range tb.columns {
		localID := tb.keyIsRowid && c.name == tb.primary[0]
		if places(l, []string{c.name})[0] < 0 && !c.generated && !localID {
			facts.Extra = append(facts.Extra, c.name)
		}
	}
	switch {
	case len(l.Key) > maxKey:
		return unfit(fmt.Sprintf("its key has more than %d columns; give it a shorter one", maxKey))
	case !tb.view && !tb.hasKey(l):
		return facts, store.LostKey(l)
	}
	return facts, nil
}

// hasKey reports whether the table keeps a layer's key unique.
func (tb *table) hasKey(l *wire.Layer) bool {
	isKey := func(names []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(places(l, names))), slices.Sorted(slices.Values(l.Key)))
	}
	return l.Columns[l.Key[0]].Hidden && !tb.withoutRowid || tb.keyIsRowid && isKey(tb.primary) ||
		slices.ContainsFunc(tb.indexes, func(x index) bool { return x.unique && !x.opaque && isKey(x.columns) })
}

// fitTable returns a layer's table as it is now, or an error if that cannot hold the layer.
func (t *tx) fitTable(l *wire.Layer) (*table, error) {
	delete(t.tables, l.ID)
	tb, err := t.tableOf(l)
	if err == nil {
		_, err = tb.facts(l)
	}
	return tb, err
}

// Lock implements [store.Tx].
func (t *tx) Lock(l *wire.Layer, keys []wire.Row) error {
	if keys == nil {
		return t.conn.Run("DELETE FROM "+locksTable+" WHERE layer = ?", num(int64(l.ID)))
	}
	insert := fmt.Sprintf("INSERT INTO %s (layer, %s) VALUES (%d, %s)",
		locksTable, strings.Join(keyColumns(len(l.Key)), ", "), l.ID, placeholders(len(l.Key)))
	for _, key := range keys {
		if err := t.conn.Run(insert, keyValues(l, key)...); err != nil {
			return err
		}
	}
	return nil
}

func keyValues(l *wire.Layer, row wire.Row) wire.Row {
	values := make(wire.Row, len(l.Key))
	for n, i := range l.Key {
		values[n] = row[i]
	}
	return values
}

// dropAll drops every trigger, index and table whose name matches a GLOB pattern.
func (t *tx) dropAll(pattern string) error {
	found, err := t.conn.All("SELECT type, name FROM sqlite_master WHERE name GLOB ? ORDER BY type = 'table'", text(pattern))
	for _, r := range found {
		var kind, name string
		unpack(r, &kind, &name)
		err = errors.Join(err, t.conn.Run("DROP "+kind+" "+ident(name)))
	}
	return err
}

// Untrack implements [store.Tx].
func (t *tx) Untrack(l *wire.Layer) error {
	id := num(int64(l.ID))
	return errors.Join(t.dropAll(fmt.Sprintf("%s%08x_*", prefix, uint32(l.ID))),
		t.conn.Run("DELETE FROM "+notesTable+" WHERE layer = ?", id), t.conn.Run("DELETE FROM "+locksTable+" WHERE layer = ?", id))
}

// Unlink implements [store.Tx]. A unit enforces no foreign keys here.
func (t *tx) Unlink(*wire.Layer) error { return nil }
