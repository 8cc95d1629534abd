package gpkg

import (
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// NoteTimes implements [store.Tx].
func (t *tx) NoteTimes(l *wire.Layer, fn func(int64)) error {
	query := "SELECT DISTINCT at FROM " + notesTable + " WHERE layer = ? ORDER BY at"
	return t.conn.Each(query, wire.Row{num(int64(l.ID))}, func(s *sqlite3.Stmt) error {
		fn(s.ColumnInt64(0))
		return nil
	})
}

// Notes implements [store.Tx].
func (t *tx) Notes(l *wire.Layer, fn func([]store.Note) error) error {
	keys, id := strings.Join(keyColumns(len(l.Key)), ", "), num(int64(l.ID))
	query := fmt.Sprintf("SELECT group_concat(at * 4 + op), %s FROM %s WHERE layer = ? GROUP BY %[1]s", keys, notesTable)
	var notes []store.Note
	found := false
	err := t.conn.Each(query, wire.Row{id}, func(s *sqlite3.Stmt) error {
		stamps, err := store.ParseStamps(s.ColumnText(0))
		if err != nil {
			return err
		}
		n := store.Note{Key: make(wire.Row, len(l.Columns)), Stamps: stamps}
		for place, i := range l.Key {
			n.Key[i] = lite.Column(s, 1+place)
		}
		notes = append(notes, n)
		found = true
		if len(notes) < store.BatchRows && len(notes)*len(n.Key) < store.BatchBytes/32 {
			return nil
		}
		full := notes
		notes = nil
		return fn(full)
	})
	if err == nil && notes != nil {
		err = fn(notes)
	}
	if err != nil || !found {
		return err
	}
	return t.conn.Run("DELETE FROM "+notesTable+" WHERE layer = ?", id)
}

// Rows implements [store.Tx].
func (t *tx) Rows(l *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error {
	// Qualified, a column that is gone is an error, and not the text of its name.
	query := "SELECT " + store.Join(l.Columns, ", ", func(i int, _ wire.Column) string { return "t." + columnSQL(l, i) }) +
		" FROM " + ident(tableName(l)) + " AS t"
	batch := store.Batcher{To: fn}
	var buffer []byte
	add := func(s *sqlite3.Stmt) error {
		row := make(wire.Row, len(l.Columns))
		for i := range row {
			if l.Columns[i].Spatial != nil && s.ColumnType(i) == sqlite3.BLOB {
				row[i] = geometryValue(s.ColumnRawBlob(i), &buffer)
			} else {
				row[i] = lite.Column(s, i)
			}
		}
		return batch.Add(row)
	}
	if keys == nil {
		if err := t.conn.Each(query, nil, add); err != nil {
			return err
		}
	}
	query += " WHERE " + keyMatch(l)
	for _, key := range keys {
		if err := t.conn.Each(query, keyValues(l, key), add); err != nil {
			return err
		}
	}
	return batch.Flush()
}
