package gpkg

import (
	"fmt"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// NoteTimes implements [store.Tx].
func (t *tx) NoteTimes(l *wire.Layer, fn func(int64, string)) error {
	query := "SELECT DISTINCT at FROM " + notesTable + " WHERE layer = ? ORDER BY at"
	return t.conn.Each(query, wire.Row{num(int64(l.ID))}, func(s *sqlite3.Stmt) error {
		fn(s.ColumnInt64(0), "")
		return nil
	})
}

// Pulse implements [store.Tx].
func (t *tx) Pulse() (string, error) {
	v, err := t.conn.One("SELECT concat(max(rowid), ' ', (SELECT schema_version FROM pragma_schema_version)) FROM " + notesTable)
	return v.Data, err
}

// Notes implements [store.Tx].
func (t *tx) Notes(l *wire.Layer, fn func([]store.Note) error) error {
	keys, id := strings.Join(keyColumns(len(l.Key)), ", "), num(int64(l.ID))
	query := fmt.Sprintf("SELECT group_concat(at * 4 + op), %s FROM %s WHERE layer = ? GROUP BY %[1]s", keys, notesTable)
	var notes []store.Note
	anyone := []string{""}
	found := false
	err := t.conn.Each(query, wire.Row{id}, func(s *sqlite3.Stmt) error {
		stamps, err := store.ParseStamps(s.ColumnText(0))
		if err != nil {
			return err
		}
		n := store.Note{Key: make(wire.Row, len(l.Columns)), Stamps: stamps, Editors: anyone}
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
	in := t.newRowReader(l)
	batch := store.Batcher{To: fn}
	add := func(s *sqlite3.Stmt) error { return batch.Add(in.row(s)) }
	if keys == nil {
		if err := t.conn.Each(in.query, nil, add); err != nil {
			return err
		}
	}
	query := in.query + " WHERE " + keyMatch(l)
	for _, key := range keys {
		if err := t.conn.Each(query, keyValues(l, key), add); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// rowReader turns the results of its query into a layer's rows.
type rowReader struct {
	layer *wire.Layer
	query string
	zone  *time.Location
	// times lists the columns that show local time.
	times  []int
	buffer []byte
}

func (t *tx) newRowReader(l *wire.Layer) *rowReader {
	// Qualified, a column that is gone is an error, and not the text of its name.
	columns := store.Join(l.Columns, ", ", func(i int, _ wire.Column) string { return "t." + columnSQL(l, i) })
	return &rowReader{layer: l, query: "SELECT " + columns + " FROM " + ident(tableName(l)) + " AS t", zone: t.zone, times: localColumns(l)}
}

func (in *rowReader) row(s *sqlite3.Stmt) wire.Row {
	row := make(wire.Row, len(in.layer.Columns))
	for i := range row {
		if in.layer.Columns[i].Spatial != nil && s.ColumnType(i) == sqlite3.BLOB {
			row[i] = geometryValue(s.ColumnRawBlob(i), &in.buffer)
		} else {
			row[i] = lite.Column(s, i)
		}
	}
	for _, i := range in.times {
		if row[i].Kind == wire.Text {
			row[i].Data = wireTime(in.layer.Columns[i].Type, row[i].Data, in.zone)
		}
	}
	return row
}
