// Package gpkg is the store for GeoPackage files, versions 1.0 to 1.4.
package gpkg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/store/lite/shared"
)

// Engine is this store's name in a layer's origin.
const Engine = "gpkg"

// lockWait is how long an editor's save may keep satchel waiting.
const lockWait = 15 * time.Second

// briefWait is how long it may keep a page waiting.
const briefWait = 400 * time.Millisecond

// Store is an open GeoPackage.
type Store struct {
	path string
	conn *lite.Conn
	// known holds each table as last inspected.
	known  map[string]table
	listed listing
	// file is the one that conn has open.
	file os.FileInfo
	// lastLook is what lookForOthers has found, where it keeps that.
	lastLook others
	// mu keeps idleTimer from closing the connection during a transaction.
	mu        sync.Mutex
	idleTimer *time.Timer
}

// Open opens a GeoPackage that exists.
func Open(path string) (*Store, error) {
	s, err := open(path, lockWait)
	if err == nil {
		s.release()
	}
	return s, err
}

// open leaves the file connected until Close.
func open(path string, wait time.Duration) (*Store, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the GeoPackage %s does not exist; check the path, and that its drive is connected", path)
	}
	s, err := openLocking(path, wait, "NORMAL")
	// Windows before version 1803 cannot map the index of a WAL. A connection that has the file to itself needs none.
	if errors.Is(err, sqlite3.IOERR_SHMMAP) {
		s, err = openLocking(path, wait, "EXCLUSIVE")
	}
	return s, explain(path, err)
}

// openLocking connects in one of SQLite's locking modes, and checks that the file is a GeoPackage.
func openLocking(path string, wait time.Duration, mode string) (*Store, error) {
	s, err := connect(path)
	if err != nil {
		return nil, err
	}
	_ = s.conn.BusyTimeout(wait) // it fails only on a closed connection
	ok := false
	if err = s.conn.Exec("PRAGMA locking_mode = " + mode); err == nil {
		ok, err = s.newTx(nil).meta.hasTable("gpkg_contents")
	}
	if errors.Is(err, sqlite3.NOTADB) || err == nil && !ok {
		err = errors.New("it is not a GeoPackage; convert it with `ogr2ogr -f GPKG`")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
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
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	c, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), 1<<30), shared.URI(abs))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Files in use have "text" for 'text' in defaults, views and triggers, and
	// their triggers must be allowed to write to the rtree.
	for _, option := range []sqlite3.DBConfig{sqlite3.DBCONFIG_DQS_DDL, sqlite3.DBCONFIG_DQS_DML, sqlite3.DBCONFIG_TRUSTED_SCHEMA} {
		_, failure := c.Config(option, true)
		err = errors.Join(err, failure)
	}
	err = errors.Join(err, c.BusyTimeout(lockWait), rtree.Register(c), registerFunctions(c), registerCell(c))
	if err != nil {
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
	var seen others
	if a.Level != store.Read {
		seen = s.lookForOthers()
	}
	wait := lockWait
	if store.IsImpatient(ctx) {
		wait = briefWait
		// A page that keeps asking must not keep the file open.
		defer func() { _ = s.disconnect() }()
	}
	if err := s.reconnect(wait); err != nil {
		return err
	}
	defer s.release()
	rollbacks := map[string]string{}
	for {
		known := len(rollbacks)
		t := s.newTx(rollbacks)
		t.alone = seen.none
		t.others = seen
		t.wait = wait
		t.allSaved = store.IsAllSaved(ctx)
		old := s.conn.SetInterrupt(ctx)
		err := t.run(a, fn)
		s.conn.SetInterrupt(old)
		if !s.conn.GetAutocommit() {
			err = errors.Join(err, s.conn.Exec("ROLLBACK"))
		}
		if err != nil {
			s.listed = listing{}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		// Try again only if this try found another write that a trigger rolls back. The next will refuse that write itself.
		if len(rollbacks) == known {
			return explain(s.path, err)
		}
	}
}

// explain rewords the errors that a person can do something about.
func explain(path string, err error) error {
	switch {
	case errors.Is(err, sqlite3.BUSY):
		return fmt.Errorf("another program keeps %s %w; nothing was changed; save or close it there, and run this again",
			path, store.ErrLocked)
	case errors.Is(err, sqlite3.READONLY):
		return fmt.Errorf("%s is read-only; nothing was changed; make the file and its folder writable", path)
	case errors.Is(err, sqlite3.CORRUPT):
		return fmt.Errorf("%s is damaged or cut short, as by a copy that did not finish (%w); nothing was changed; "+
			"put a whole copy in its place, or for `join` name a new file", path, sqlite3.CORRUPT)
	case errors.Is(err, sqlite3.IOERR_SHMMAP):
		return fmt.Errorf("%s is in WAL mode, which satchel cannot share on this system or drive, as on Windows before version 1803; "+
			"nothing was changed; close it in QGIS, and run this again", path)
	case errors.Is(err, sqlite3.FULL):
		return fmt.Errorf("the disk is full while writing %s; nothing was changed; free some space, and run this again", path)
	}
	return err
}

// CopyTo writes a consistent copy of the file, with what its write-ahead log holds.
func (s *Store) CopyTo(path string) error {
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reconnect(lockWait); err != nil {
		return err
	}
	defer s.release()
	return explain(s.path, s.conn.Backup("main", abs))
}
