package gpkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// writer applies one batch.
type writer struct {
	*tx
	layer *wire.Layer
	table *table
	op    wire.Op
	done  written
	// strict overrides a table's own ON CONFLICT clause, under which a write
	// would be dropped, or would delete another row, with no error.
	strict bool
	// blob is scratch space for encoding geometries.
	blob []byte
}

// Apply implements [store.Tx].
func (t *tx) Apply(l *wire.Layer, op wire.Op, rows []wire.Row) error {
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	if tb.view {
		return &store.RefusedError{Reason: "it is a view; edit the tables that it reads"}
	}
	done, ok := t.written[l.ID]
	if !ok {
		done = unwritten(l)
	}
	w := writer{tx: t, layer: l, table: tb, op: op, done: done, strict: tb.onConflict}
	w.done.counted = w.done.counted || op != wire.Update
	exact, err := w.storesExactly(rows)
	var noted wire.Value // the rowid of the last note from before this write
	if exact {
		noted, err = t.conn.One("SELECT coalesce(max(rowid), 0) FROM " + notesTable)
	}
	if err != nil {
		return err
	}
	for len(rows) > 0 {
		columns := w.columns(rows[0])
		n := 1
		for n < len(rows) && (op != wire.Update || slices.Equal(w.columns(rows[n]), columns)) {
			n++
		}
		if err := w.run(columns, rows[:n]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	t.written[l.ID] = w.done
	if exact {
		return t.conn.Run("DELETE FROM "+notesTable+" WHERE rowid > ?", noted)
	}
	return nil
}

// Insert implements [store.Tx]. A trigger can change a row only once it is in, so each is read back by its rowid.
func (t *tx) Insert(l *wire.Layer, rows []wire.Row) (stored []wire.Row, err error) {
	tb, err := t.tableOf(l)
	if err != nil {
		return nil, err
	}
	if tb.withoutRowid {
		return rows, t.Apply(l, wire.Insert, rows)
	}
	in := t.newRowReader(l)
	for n := range rows {
		if err := t.Apply(l, wire.Insert, rows[n:n+1]); err != nil {
			return nil, err
		}
		stored = append(stored, rows[n])
		err := t.conn.Each(in.query+" WHERE _rowid_ = ?", wire.Row{num(t.conn.LastInsertRowID())}, func(s *sqlite3.Stmt) error {
			stored[n] = in.row(s)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// Rekey implements [store.Tx].
func (t *tx) Rekey(l *wire.Layer, key, cells wire.Row) error {
	var set []string
	var values wire.Row
	for i, v := range cells {
		if v.Kind != wire.Unset {
			set = append(set, columnSQL(l, i)+" = ?")
			values = append(values, v)
		}
	}
	sql := "UPDATE OR ABORT " + ident(tableName(l)) + " SET " + strings.Join(set, ", ") + " WHERE " + keyMatch(l)
	return t.refusal(t.conn.Run(sql, append(values, keyValues(l, key)...)...))
}

// columns lists what the statement for row sets.
func (w *writer) columns(row wire.Row) (columns []int) {
	for i, v := range row {
		if w.op == wire.Insert || w.op == wire.Update && v.Kind != wire.Unset && !w.layer.IsKey(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// statement returns the SQL for one row, and the layer's column for each of its parameters.
// It never uses REPLACE or UPSERT: the first skips delete triggers, and
// the second breaks the rtree triggers of versions before 1.4.
func (w *writer) statement(columns []int) (sql string, params []int) {
	l := w.layer
	table := ident(w.table.name)
	or := ""
	if w.strict {
		or = "OR ABORT "
	}
	switch w.op {
	case wire.Insert:
		names := store.Join(columns, ", ", func(_, i int) string { return columnSQL(l, i) })
		return "INSERT " + or + "INTO " + table + " (" + names + ") VALUES (" + placeholders(len(columns)) + ")", columns
	case wire.Update:
		set := store.Join(columns, ", ", func(_, i int) string { return columnSQL(l, i) + " = ?" })
		return "UPDATE " + or + table + " SET " + set + " WHERE " + keyMatch(l), slices.Concat(columns, l.Key)
	}
	return "DELETE FROM " + table + " WHERE " + keyMatch(l), l.Key
}

// run writes rows that all set the same columns.
func (w *writer) run(columns []int, rows []wire.Row) error {
	sql, params := w.statement(columns)
	reshapes := w.op != wire.Update || slices.Contains(columns, places(w.layer, []string{w.table.geometry})[0])
	w.done.reshaped = w.done.reshaped || reshapes
	each := func(s *sqlite3.Stmt) error {
		for _, row := range rows {
			if w.strict && reshapes && w.op == wire.Update {
				if err := w.unindex(row); err != nil {
					return err
				}
			}
			if err := w.one(s, params, row); err != nil {
				return err
			}
		}
		return nil
	}
	if err := w.allowBrokenForeignKeys(sql); err != nil {
		return err
	}
	// A cascade within the table would make the count of deletes come out short.
	toItself := func(r wire.Reference) bool { return r.Layer == w.layer.ID }
	mayCascade := w.op == wire.Delete && slices.ContainsFunc(w.layer.References, toItself)
	if !w.strict && !mayCascade && w.rollbacks[inBulk] == "" && len(params)*bulkRows < maxParams {
		for ; len(rows) >= bulkRows && batchSize(rows[:bulkRows]) < store.BatchBytes; rows = rows[bulkRows:] {
			if err := w.bulk(columns, params, rows[:bulkRows]); err != nil {
				return w.refusal(err)
			}
		}
	}
	return w.refusal(w.conn.With(sql, each))
}

// allowBrokenForeignKeys turns enforcement off for a table whose foreign key
// names no unique column or no table. SQLite would refuse every write to it,
// and GDAL, which enforces none, makes such files without complaint.
func (t *tx) allowBrokenForeignKeys(sql string) error {
	if err := t.conn.With(sql, func(*sqlite3.Stmt) error { return nil }); !errors.Is(err, sqlite3.ERROR) {
		return err
	}
	_, err := t.conn.Config(sqlite3.DBCONFIG_ENABLE_FKEY, false)
	return err
}

// unindex removes a row's entry from the rtree before its geometry changes. The rtree's trigger would
// replace the entry, but the statement's OR ABORT overrides the trigger's OR REPLACE too.
func (w *writer) unindex(row wire.Row) error {
	if w.table.rtree == "" {
		return nil
	}
	return w.conn.Run(fmt.Sprintf(`DELETE FROM %s WHERE id = (SELECT _rowid_ FROM %s WHERE %s)
		AND EXISTS (SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE)`,
		ident(w.table.rtree), ident(w.table.name), keyMatch(w.layer)),
		append(keyValues(w.layer, row), text(w.table.rtree+"_update1"))...)
}

// one writes a single row with a prepared statement.
func (w *writer) one(s *sqlite3.Stmt, params []int, row wire.Row) error {
	name := func() string { return fmt.Sprint(w.layer.ID, w.op, w.layer.Hash(row, true)) }
	if len(w.rollbacks) > 0 && w.rollbacks[name()] != "" {
		return &store.RefusedError{Reason: w.rollbacks[name()]}
	}
	for n, i := range params {
		if err := w.bind(s, n+1, i, row[i]); err != nil {
			return err
		}
	}
	err := s.Exec()
	if errors.Is(err, sqlite3.CONSTRAINT) && w.conn.GetAutocommit() {
		w.rollbacks[name()] = reason(err)
		return errRolledBack
	}
	if err != nil || w.conn.Changes() == 1 {
		return err
	}
	if w.op == wire.Delete {
		// A cascade may have got there first.
		there, err := w.conn.One("SELECT 1 FROM "+ident(w.table.name)+" WHERE "+keyMatch(w.layer), keyValues(w.layer, row)...)
		if there.Num == 0 {
			return err
		}
	}
	return &store.RefusedError{Reason: "a trigger ignored the edit, or the row is missing from the table"}
}

func (w *writer) bind(s *sqlite3.Stmt, param, column int, v wire.Value) error {
	if double, ok := w.table.asDouble(&w.layer.Columns[column], v); ok && !w.layer.IsKey(column) {
		v = double
	}
	if v.Kind == wire.Text && showsLocalTime(w.layer, column) {
		v.Data = localTime(w.layer.Columns[column].Type, toMilliseconds(w.layer, column, v.Data), w.zone)
	}
	if v.Kind != wire.Geometry {
		return lite.Bind(s, param, v)
	}
	c := &w.layer.Columns[column]
	srs := w.table.srs
	main := sameName(c.Name, w.table.geometry)
	if !main && c.Spatial != nil {
		srs = c.Spatial.CRS.ID
	}
	wkb, _ := w.systems.inColumnSystem(c, v)
	blob, outline, err := appendBlob(w.blob[:0], wkb, srs)
	if err != nil {
		return &store.RefusedError{Reason: fmt.Sprintf("column %s: %v", c.Name, err)}
	}
	w.blob = blob
	if main {
		w.done.add(outline)
	}
	return s.BindBlob(param, blob)
}

// refusal tells a database's objection to a row from its failure. A plain ERROR
// is a user's trigger or CHECK that cannot run.
func (t *tx) refusal(err error) error {
	if errors.Is(err, sqlite3.CONSTRAINT) || errors.Is(err, sqlite3.MISMATCH) || errors.Is(err, sqlite3.ERROR) {
		return &store.RefusedError{Reason: reason(err)}
	}
	return err
}

// reason is SQLite's message without its prefixes.
func reason(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sqlite3: "), "constraint failed: ")
}

// Check implements [store.Tx].
func (t *tx) Check() error {
	open, _, err := t.conn.Status(sqlite3.DBSTATUS_DEFERRED_FKS, false)
	if open != 0 {
		return &store.RefusedError{Reason: "FOREIGN KEY constraint failed"}
	}
	return err
}
