package gpkg

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

const (
	bulkRows  = 64
	maxParams = 32766
	// inBulk is a key of tx.rollbacks. It says that a trigger rolled back a bulk statement, so that the
	// next try must write rows one by one to find which row it was.
	inBulk = "bulk"
)

func batchSize(rows []wire.Row) (size int) {
	for _, row := range rows {
		size += row.Size()
	}
	return size
}

// bulk writes bulkRows rows in one statement. SQLite journals each
// page that a statement with triggers touches, which costs more than the write.
func (w *writer) bulk(columns, params []int, rows []wire.Row) error {
	l := w.layer
	table := ident(w.table.name)
	values := "VALUES " + strings.Repeat(", ("+placeholders(len(params))+")", bulkRows)[2:]
	sql := "INSERT INTO " + table + " (" + store.Join(columns, ", ", func(_, i int) string { return columnSQL(l, i) }) + ") " + values
	if w.op == wire.Update {
		set := store.Join(columns, ", ", func(n, i int) string { return fmt.Sprintf("%s = satchel_new.column%d", columnSQL(l, i), n+1) })
		match := store.Join(l.Key, " AND ", func(n, i int) string {
			return fmt.Sprintf("%s.%s = satchel_new.column%d", table, columnSQL(l, i), len(columns)+n+1)
		})
		sql = "UPDATE " + table + " SET " + set + " FROM (" + values + ") AS satchel_new WHERE " + match
	}
	if w.op == wire.Delete {
		keys := "(" + store.Join(l.Key, ", ", func(_, i int) string { return columnSQL(l, i) }) + ")"
		sql = "DELETE FROM " + table + " WHERE " + keys + " IN (SELECT * FROM (" + values + "))"
	}
	return w.conn.With(sql, func(s *sqlite3.Stmt) error {
		for r, row := range rows {
			for n, i := range params {
				if err := w.bind(s, r*len(params)+n+1, i, row[i]); err != nil {
					return err
				}
			}
		}
		switch err := s.Exec(); {
		case errors.Is(err, sqlite3.CONSTRAINT) && w.conn.GetAutocommit():
			w.rollbacks[inBulk] = reason(err)
			return errRolledBack
		case err != nil || w.conn.Changes() == bulkRows:
			return err
		}
		// The caller halves the batch, until single rows show which it is.
		return &store.RefusedError{Reason: "a trigger ignored an edit, or a row is missing from the table"}
	})
}
