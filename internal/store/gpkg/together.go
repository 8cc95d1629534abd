package gpkg

import (
	"errors"
	"fmt"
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
	version, err := t.conn.One("PRAGMA schema_version")
	if err = errors.Join(err, t.conn.Exec("PRAGMA writable_schema = ON")); err != nil {
		return err
	}
	for _, w := range waiting {
		const insert = "INSERT INTO sqlite_master VALUES ('trigger', ?, ?, 0, ?)"
		err = errors.Join(err, t.conn.Run(insert, text(w.name), text(w.table), text(w.sql)))
	}
	// The query fails if SQLite cannot read the result.
	const reload = "PRAGMA schema_version = %d; PRAGMA writable_schema = RESET; SELECT 1 FROM sqlite_master LIMIT 1"
	return errors.Join(err, t.conn.Exec(fmt.Sprintf(reload, version.Num+1)))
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
