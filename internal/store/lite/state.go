package lite

import (
	"errors"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// State is a [store.State] in one table.
type State struct {
	Conn  *Conn
	Table string
}

// Install makes the table. It has a rowid, since SQLite reads whole rows to
// compare the keys of a table without one, and a value can hold a photo.
func (s State) Install() error {
	return s.Conn.Run("CREATE TABLE " + s.Table + " (k BLOB NOT NULL UNIQUE, v BLOB NOT NULL)")
}

// PageBytes spans several of SQLite's pages, since it fills all but the first.
const PageBytes = 16 << 10

// PageBytes implements [store.State].
func (State) PageBytes() int { return PageBytes }

// Get implements [store.State].
func (s State) Get(keys []string, found func(store.Pair)) error {
	return s.Conn.With("SELECT v FROM "+s.Table+" WHERE k = ?", func(q *sqlite3.Stmt) error {
		for _, k := range keys {
			if err := q.BindBlob(1, []byte(k)); err != nil {
				return err
			}
			if q.Step() {
				found(store.Pair{Key: k, Value: string(q.ColumnRawBlob(0))})
			}
			if err := q.Reset(); err != nil {
				return err
			}
		}
		return nil
	})
}

// Scan implements [store.State].
func (s State) Scan(spans []store.Span) (pairs []store.Pair, err error) {
	err = s.Conn.With("SELECT k, v FROM "+s.Table+" WHERE k >= ? AND k < ? ORDER BY k", func(q *sqlite3.Stmt) error {
		size := 0
		for _, span := range spans {
			if err := errors.Join(q.BindBlob(1, []byte(span.From)), q.BindBlob(2, []byte(span.To))); err != nil {
				return err
			}
			for q.Step() {
				p := store.Pair{Key: string(q.ColumnRawBlob(0)), Value: string(q.ColumnRawBlob(1))}
				pairs = append(pairs, p)
				size += len(p.Value)
				if len(pairs) == store.BatchRows || size >= store.BatchBytes {
					return nil
				}
			}
			if err := q.Reset(); err != nil {
				return err
			}
		}
		return nil
	})
	return pairs, err
}

// Above implements [store.State].
func (s State) Above(keys []string) (pairs []store.Pair, err error) {
	err = s.Conn.With("SELECT k, v FROM "+s.Table+" WHERE k > ? ORDER BY k LIMIT 1", func(q *sqlite3.Stmt) error {
		for size := 0; len(keys) > 0 && size < store.BatchBytes; {
			if err := q.BindBlob(1, []byte(keys[0])); err != nil || !q.Step() {
				return errors.Join(err, q.Err())
			}
			p := store.Pair{Key: string(q.ColumnRawBlob(0)), Value: string(q.ColumnRawBlob(1))}
			pairs, size = append(pairs, p), size+len(p.Value)
			passed, _ := slices.BinarySearch(keys, p.Key)
			keys = keys[passed:]
			if err := q.Reset(); err != nil {
				return err
			}
		}
		return nil
	})
	return pairs, err
}

// Put implements [store.State].
func (s State) Put(pairs []store.Pair) error {
	upsert := "INSERT INTO " + s.Table + " VALUES (?, ?) ON CONFLICT (k) DO UPDATE SET v = excluded.v"
	return s.Conn.With(upsert, func(put *sqlite3.Stmt) error {
		return s.Conn.With("DELETE FROM "+s.Table+" WHERE k = ?", func(remove *sqlite3.Stmt) error {
			for _, p := range pairs {
				q := remove
				if p.Value != "" {
					q = put
					if err := q.BindBlob(2, nocopy.Bytes(p.Value)); err != nil {
						return err
					}
				}
				if err := q.BindBlob(1, []byte(p.Key)); err != nil {
					return err
				}
				if err := q.Exec(); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
