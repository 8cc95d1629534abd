// Package gpkg is the store for GeoPackage files, versions 1.0 to 1.4.
package gpkg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Engine is this store's name in a layer's origin.
const Engine = "gpkg"

// lockWait is how long an editor's save may keep satchel waiting.
const lockWait = 15 * time.Second

// Store is an open GeoPackage.
type Store struct {
	path string
	conn *lite.Conn
	// known holds each table as last inspected.
	known  map[string]table
	listed listing
	// file is the one that conn has open. mu keeps rest from closing that under a transaction.
	file os.FileInfo
	mu   sync.Mutex
	rest *time.Timer
}

// Open opens a GeoPackage that exists.
func Open(path string) (*Store, error) {
	s, err := open(path)
	if err == nil {
		s.doze()
	}
	return s, err
}

// open leaves the file connected until Close.
func open(path string) (*Store, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the GeoPackage %s does not exist; check the path, and that its drive is connected", path)
	}
	s, err := connect(path)
	if err != nil {
		return nil, err
	}
	ok, err := s.newTx(nil).hasTable("gpkg_contents")
	if errors.Is(err, sqlite3.NOTADB) || err == nil && !ok {
		err = errors.New("it is not a GeoPackage; convert it with `ogr2ogr -f GPKG`")
	}
	if err != nil {
		return nil, errors.Join(s.explain(fmt.Errorf("%s: %w", path, err)), s.Close())
	}
	return s, nil
}

// Vacant reports whether path holds nothing, so that Create may use it. The size does
// not tell: a Create that was killed leaves pages, which SQLite takes back as it reads.
func Vacant(path string) bool {
	if _, err := os.Stat(path); err != nil {
		return true
	}
	s, err := connect(path)
	if err != nil {
		return false // Open says why
	}
	pages, err := s.conn.One("PRAGMA page_count")
	return errors.Join(err, s.Close()) == nil && pages.Num == 0
}

// Create makes an empty GeoPackage.
func Create(path string) (*Store, error) {
	s, err := connect(path)
	if err != nil {
		return nil, err
	}
	if err := s.conn.Exec(emptyGeoPackage); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
	}
	return s, nil
}

func connect(path string) (*Store, error) {
	// An absolute path cannot be taken for ":memory:" or a URI.
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	c, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), 1<<30), abs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Files in use have "text" for 'text' in defaults, views and triggers, and
	// their triggers must be allowed to write to the rtree.
	for _, option := range []sqlite3.DBConfig{sqlite3.DBCONFIG_DQS_DDL, sqlite3.DBCONFIG_DQS_DML, sqlite3.DBCONFIG_TRUSTED_SCHEMA} {
		_, failure := c.Config(option, true)
		err = errors.Join(err, failure)
	}
	if err = errors.Join(err, c.BusyTimeout(lockWait), rtree.Register(c), registerFunctions(c), registerCell(c)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	s := &Store{path: path, conn: lite.Wrap(c), known: map[string]table{}}
	s.file, _ = os.Stat(path) // one that is being made has nothing to compare
	return s, nil
}

// errRolledBack asks Do to start again: a user's trigger ended the transaction.
var errRolledBack = errors.New("a trigger rolled the transaction back")

// Do implements [store.Store].
func (s *Store) Do(ctx context.Context, a store.Access, fn func(store.Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	alone := a.Level == store.Write && s.openNowhere()
	if err := s.wake(); err != nil {
		return err
	}
	defer s.doze()
	fatal := map[string]string{}
	for {
		known := len(fatal)
		t := s.newTx(fatal)
		t.alone = alone
		old := s.conn.SetInterrupt(ctx)
		err := t.run(a, fn)
		s.conn.SetInterrupt(old)
		if !s.conn.GetAutocommit() {
			err = errors.Join(err, s.conn.Exec("ROLLBACK"))
		}
		if err != nil {
			if s.listed = (listing{}); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		if len(fatal) == known {
			return s.explain(err)
		}
	}
}

func (s *Store) explain(err error) error {
	switch {
	case errors.Is(err, sqlite3.BUSY):
		return fmt.Errorf("another program keeps %s locked; nothing was changed; save or close it there, and run this again", s.path)
	case errors.Is(err, sqlite3.READONLY):
		return fmt.Errorf("%s is read-only; nothing was changed; make the file and its folder writable", s.path)
	case errors.Is(err, sqlite3.FULL):
		return fmt.Errorf("the disk is full while writing %s; nothing was changed; free some space, and run this again", s.path)
	}
	return err
}

type tx struct {
	lite.State
	conn    *lite.Conn
	known   map[string]table
	listed  *listing
	tables  map[wire.LayerID]*table
	written map[wire.LayerID]written
	// shared says that another program has the file open, and alone that none has. Often neither is known.
	shared, alone bool
	// uninstalled says that satchel's tables are gone.
	uninstalled bool
	// fatal remembers, across tries, the writes on which a trigger rolled back.
	fatal map[string]string
}

func (s *Store) newTx(fatal map[string]string) *tx {
	return &tx{
		State: lite.State{Conn: s.conn, Table: stateTable}, conn: s.conn, known: s.known, listed: &s.listed,
		tables: map[wire.LayerID]*table{}, written: map[wire.LayerID]written{}, fatal: fatal,
	}
}

func (t *tx) run(a store.Access, fn func(store.Tx) error) error {
	if err := t.begin(a); err != nil {
		return err
	}
	if err := fn(t); err != nil || a.Level == store.Read {
		return err
	}
	if err := t.updateCatalog(); err != nil {
		return err
	}
	if a.Level == store.Write && !t.uninstalled {
		if err := t.conn.Run("DELETE FROM " + markerTable); err != nil {
			return err
		}
	}
	return t.conn.Exec("COMMIT")
}

func (t *tx) begin(a store.Access) (err error) {
	if a.Level == store.Write {
		if t.shared, err = t.openElsewhere(); err != nil {
			return err
		}
	}
	begin := "BEGIN IMMEDIATE"
	if a.Level == store.Read {
		begin = "BEGIN"
	}
	// Setting either option makes SQLite compile every statement again.
	if enforced, err := t.conn.Config(sqlite3.DBCONFIG_ENABLE_FKEY); err != nil {
		return err
	} else if enforced != a.Judge {
		begin = fmt.Sprintf("PRAGMA foreign_keys = %t; %s", a.Judge, begin)
	}
	if a.Judge && a.Level == store.Write {
		begin += "; PRAGMA defer_foreign_keys = true"
	}
	err = t.conn.Exec("PRAGMA cache_size = -16384; " + begin)
	if err != nil {
		return err
	}
	installed, err := t.hasTable(stateTable)
	switch {
	case err != nil:
		return err
	case installed && a.Install:
		return store.ErrInstalled
	case a.Install:
		err = t.install()
	case !installed:
		return store.ErrNotInstalled
	}
	if err != nil || a.Level != store.Write {
		return err
	}
	// The lock triggers yield to this row, which no other connection ever sees.
	return t.conn.Run("INSERT INTO " + markerTable + " VALUES (1)")
}

// openElsewhere finds an editor by its lock. QGIS puts a file in WAL mode while
// it edits, and in that mode even an idle connection holds one.
func (t *tx) openElsewhere() (bool, error) {
	mode, err := t.conn.One("PRAGMA journal_mode")
	if err != nil || mode.Data != "wal" {
		return false, err
	}
	// A connection whose first read is exclusive can never go back to sharing.
	if _, err := t.hasTable(stateTable); err != nil {
		return false, err
	}
	if err := t.conn.BusyTimeout(0); err != nil {
		return false, err
	}
	probe := t.conn.Exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT")
	err = errors.Join(t.conn.BusyTimeout(lockWait), t.conn.Exec("PRAGMA locking_mode = NORMAL"))
	if errors.Is(probe, sqlite3.BUSY) {
		return true, err
	}
	t.alone = probe == nil
	return false, errors.Join(probe, err)
}

// Alone implements [store.Tx].
func (t *tx) Alone() bool { return t.alone }

// Savepoint implements [store.Tx].
func (t *tx) Savepoint(fn func() error) error {
	if err := t.conn.Run("SAVEPOINT satchel"); err != nil {
		return err
	}
	written := maps.Clone(t.written)
	err := fn()
	if err != nil {
		if t.conn.GetAutocommit() {
			return err
		}
		t.written, *t.listed = written, listing{}
		if undo := t.conn.Run("ROLLBACK TO satchel"); undo != nil {
			return undo
		}
	}
	if release := t.conn.Run("RELEASE satchel"); release != nil {
		return release
	}
	return err
}

// Attribute implements [store.Tx]. SQLite has no session settings for a trigger to read.
func (t *tx) Attribute(string) error { return nil }

// CopyTo writes a consistent copy of the file, with what its write-ahead log holds.
func (s *Store) CopyTo(path string) error {
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.wake(); err != nil {
		return err
	}
	defer s.doze()
	return s.explain(s.conn.Backup("main", abs))
}
