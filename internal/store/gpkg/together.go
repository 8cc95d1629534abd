package gpkg

import (
	"errors"
	"strings"
)

// SQLite reads through its whole catalogue for each CREATE TRIGGER, and a layer has over a dozen. So those of many layers are
// put straight into the catalogue, in the way that its manual gives under ALTER TABLE, and it is read once.

// waitingTrigger is one that is yet to be put there.
type waitingTrigger struct{ name, table, sql string }

// TrackTogether implements [store.Tx].
func (t *tx) TrackTogether(fn func() error) error {
	t.waiting = []waitingTrigger{}
	err := fn()
	waiting := t.waiting
	if t.waiting = nil; err != nil || len(waiting) == 0 {
		return err
	}
	return t.meta.editSchema(func() (err error) {
		for _, w := range waiting {
			const insert = "INSERT INTO sqlite_master VALUES ('trigger', ?, ?, 0, ?)"
			err = errors.Join(err, t.conn.Run(insert, text(w.name), text(w.table), text(w.sql)))
		}
		return err
	})
}

// createOn makes a trigger or an index on a table.
func (t registrar) createOn(table, name, sql string) error {
	if t.waiting == nil || !strings.HasPrefix(sql, "CREATE TRIGGER ") {
		return t.conn.Run(sql)
	}
	// Compiling it finds any fault in it, and a name that is taken.
	compiled, _, err := t.conn.Prepare(sql)
	if err != nil {
		return err
	}
	t.waiting = append(t.waiting, waitingTrigger{name: name, table: table, sql: sql})
	return compiled.Close()
}
