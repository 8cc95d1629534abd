package gpkg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// keyHolder is a column, as SQL, that holds the keys of a numbered layer.
type keyHolder struct{ table, column string }

// Renumber implements [store.Tx].
func (t *tx) Renumber(l *wire.Layer, holders []store.Holder, moves []store.Move) error {
	const prepare = "CREATE TEMP TABLE IF NOT EXISTS satchel_moves (old INTEGER PRIMARY KEY, new INTEGER); DELETE FROM temp.satchel_moves"
	if err := t.conn.Exec(prepare); err != nil {
		return err
	}
	for _, m := range moves {
		if err := t.conn.Run("INSERT INTO temp.satchel_moves VALUES (?, ?)", num(m.From), num(m.To)); err != nil {
			return err
		}
	}
	columns, err := t.declaredHolders(l)
	if err != nil {
		return err
	}
	for _, h := range holders {
		columns = append(columns, keyHolder{table: tableName(h.Layer), column: columnSQL(h.Layer, h.Column)})
	}
	// The key moves last, so that ON UPDATE SET NULL finds nothing to clear.
	own := keyHolder{table: tableName(l), column: columnSQL(l, l.Key[0])}
	for _, h := range append(slices.DeleteFunc(columns, func(h keyHolder) bool { return h == own }), own) {
		if err := t.move(h); err != nil {
			return fmt.Errorf("renumbering rows of %q: %w", h.table, err)
		}
	}
	return nil
}

// move changes the keys in one column as temp.satchel_moves says.
func (t *tx) move(h keyHolder) error {
	tb, err := t.meta.inspect(h.table)
	if errors.Is(err, store.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	set := fmt.Sprintf("%s = (SELECT m.new FROM temp.satchel_moves AS m WHERE m.old = %s.%[1]s)", h.column, ident(tb.name))
	if tb.rtree != "" {
		// Up to version 1.2.0, the rtree's triggers follow a key only if the geometry is set too.
		set += fmt.Sprintf(", %s = %[1]s", ident(tb.geometry))
	}
	sql := fmt.Sprintf("UPDATE %s SET %s WHERE %s IN (SELECT old FROM temp.satchel_moves)", ident(tb.name), set, h.column)
	if err := t.allowBrokenForeignKeys(sql); err != nil {
		return err
	}
	return t.withoutGuards(tb, func() error {
		if err := t.conn.Run(sql); err != nil || !t.shared || t.conn.Changes() == 0 {
			return err
		}
		return store.ErrInUse
	})
}

// withoutGuards runs fn without the user's triggers that can refuse an update.
// Central has accepted these rows, so a rule against editing them must not stop their keys.
func (t *tx) withoutGuards(tb *table, fn func() error) error {
	rows, err := t.conn.All(`SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE
		AND sql LIKE '%UPDATE%RAISE%' AND substr(name, 1, ?) != ?`, text(tb.name), num(int64(len(prefix))), text(prefix))
	guards := make([]trigger, len(rows))
	for i, r := range rows {
		unpack(r, &guards[i].name, &guards[i].sql)
		err = errors.Join(err, t.conn.Run("DROP TRIGGER "+ident(guards[i].name)))
	}
	if err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err
	}
	for _, g := range guards {
		if err := t.conn.Run(g.sql); err != nil {
			return err
		}
	}
	return nil
}

// declaredHolders finds the foreign keys to a layer's key, in any table.
func (t *tx) declaredHolders(l *wire.Layer) ([]keyHolder, error) {
	rows, err := t.conn.All(`SELECT m.name, f."from" FROM sqlite_master m, pragma_foreign_key_list(m.name) f
		WHERE m.type = 'table' AND f."table" = ? COLLATE NOCASE AND (f."to" IS NULL OR f."to" = ? COLLATE NOCASE)`,
		text(tableName(l)), text(l.Columns[l.Key[0]].Name))
	var holders []keyHolder
	for _, r := range rows {
		var table, column string
		unpack(r, &table, &column)
		holders = append(holders, keyHolder{table: table, column: ident(column)})
	}
	return holders, err
}

// Advance implements [store.Tx].
func (t *tx) Advance(l *wire.Layer, next int64) (int64, error) {
	tb, err := t.tableOf(l)
	if err != nil {
		return 0, err
	}
	top, err := t.conn.One(fmt.Sprintf("SELECT max(%s) FROM %s", columnSQL(l, l.Key[0]), ident(tb.name)))
	last := max(next-1, top.Num, 0)
	if err != nil || !tb.autoincrement {
		return store.After(last), err
	}
	seq, err := t.conn.One("SELECT seq FROM sqlite_sequence WHERE name = ?", text(tb.name))
	switch {
	case err != nil || seq.Num >= last:
	case seq.Kind == wire.Unset:
		err = t.conn.Run("INSERT INTO sqlite_sequence VALUES (?, ?)", text(tb.name), num(last))
	default:
		err = t.conn.Run("UPDATE sqlite_sequence SET seq = ? WHERE name = ?", num(last), text(tb.name))
	}
	return store.After(max(last, seq.Num)), err
}
