package state

import (
	"context"
	"errors"
	"iter"
	"os"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
)

// scratchCache is how much the working sets hold before they go to a file.
const scratchCache = 20 << 20

// Scratch is an ordered map for working sets. It is in memory until it grows large.
type Scratch struct {
	pages pager
	cells *cells
}

// Get returns "" for a key that does not exist.
func (s *Scratch) Get(key string) string { return s.pages.get(key).value }

// Put sets a key, or with an empty value deletes it.
func (s *Scratch) Put(key, value string) {
	s.cells.putInScratch(value)
	s.pages.set(s.pages.pageOf(key), entry{key: key, value: value})
}

// Scan is as for a [Map].
func (s *Scratch) Scan(prefixes ...string) iter.Seq[[]store.Pair] {
	return batches(spansOf(prefixes), func(spans []store.Span) ([]store.Pair, bool) {
		return s.pages.batch(spans, func(e entry) store.Pair { return store.Pair{Key: e.key, Value: e.value} })
	})
}

// Pairs is as for a [Map].
func (s *Scratch) Pairs(prefix string) iter.Seq2[string, string] {
	return oneByOne(prefix, s.Scan(prefix))
}

// scratchFile is a [store.State] that lasts until Close.
type scratchFile struct {
	lite.State
	path string
}

// openScratch makes a scratch file in dir.
func openScratch(dir string) (*scratchFile, error) {
	f, err := os.CreateTemp(dir, "scratch-*")
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil {
		return nil, err
	}
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), 1<<30), f.Name())
	if err != nil {
		return nil, errors.Join(err, os.Remove(f.Name()))
	}
	s := &scratchFile{State: lite.State{Conn: lite.Wrap(conn), Table: "scratch"}, path: f.Name()}
	err = conn.Exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 32768; PRAGMA cache_size = -1024; BEGIN")
	if err == nil {
		err = s.Install()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close deletes the file.
func (s *scratchFile) Close() error { return errors.Join(s.Conn.Close(), os.Remove(s.path)) }
