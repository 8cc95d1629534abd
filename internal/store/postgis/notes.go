package postgis

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// NoteTimes implements [store.Tx].
func (t *tx) NoteTimes(l *wire.Layer, fn func(int64, string)) error {
	query := "SELECT DISTINCT at, role FROM satchel_sync.notes WHERE layer = $1 AND op != " + noteTruncated + " ORDER BY at, role"
	var at int64
	var role string
	return t.forEach(query, []param{number(int64(l.ID))}, []any{orZero(&at), orEmpty(&role)}, func() { fn(at, role) })
}

// Pulse implements [store.Tx].
func (t *tx) Pulse() (pulse string, err error) {
	_, err = t.scanRow("SELECT concat(count(*), ' ', max(at)) FROM satchel_sync.notes", nil, &pulse)
	return pulse, err
}

// Notes implements [store.Tx]. In a seal's snapshot the delete removes only
// the notes that were read; in a write, no one else can add any.
func (t *tx) Notes(l *wire.Layer, fn func([]store.Note) error) error {
	id := number(int64(l.ID))
	if noted, err := t.exists("SELECT FROM satchel_sync.notes WHERE layer = $1", id); !noted {
		return err
	}
	// A number is read without the table, which a held layer may lack.
	keyColumns := []*column{{kind: wire.TypeInt64}}
	key := "n"
	if !l.Numbered {
		tb, err := t.tableOf(l)
		if err != nil {
			return err
		}
		keyColumns = tb.key(l)
	}
	if len(keyColumns) > 1 || !keyColumns[0].isInteger() {
		key = store.Join(l.Key, ", ", func(n, _ int) string { return "key[" + strconv.Itoa(n+1) + "]" })
	}
	var notes []store.Note
	batch := min(store.BatchRows, store.BatchBytes/32/len(l.Columns))
	query := fmt.Sprintf(`SELECT string_agg((at * 4 + least(op, 3))::text, ','), string_agg(editor::text, ','), %s
		FROM satchel_sync.notes WHERE layer = $1 AND op != %s GROUP BY %[1]s ORDER BY %[1]s`, key, noteTruncated)
	var unreadable error
	err := t.cursor(query, []param{id}, nil, &batch, func(r rawRow) {
		stamps, err := store.ParseStamps(r.text(0))
		unreadable = cmp.Or(unreadable, err)
		n := store.Note{Key: make(wire.Row, len(l.Columns)), Stamps: stamps}
		if r[1] != nil {
			n.Editors = strings.Split(r.text(1), ",")
		}
		for place, i := range l.Key {
			n.Key[i] = wire.Value{Kind: wire.Null}
			if r[2+place] != nil {
				n.Key[i] = keyColumns[place].parse(r.text(2 + place))
			}
		}
		notes = append(notes, n)
	}, func() error {
		full := notes
		notes = nil
		if unreadable != nil {
			return unreadable
		}
		return fn(full)
	})
	if err == nil {
		_, err = t.exec("DELETE FROM satchel_sync.notes WHERE layer = $1", id)
	}
	return err
}
