// Package site is an open node: its folder, its keys and its database. The
// package node gives it to programs; export and importer work on it.
package site

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/progress"
	"github.com/satchel-sync/satchel/internal/setup"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/store"
)

// Site has no exported field, since node.Node is the same struct.
type Site struct {
	dir    string
	config config
	keys   atomic.Pointer[Keys]
	// keyFile is the signing file as it was when the keys were read.
	keyFile os.FileInfo
	store   store.Store
	now     func() time.Time
	random  io.Reader
	place   shelf.Place
	// mu guards the store, which runs one transaction at a time, and rescanned.
	mu        sync.Mutex
	rescanned time.Time
}

// Open opens the node in dir.
func Open(dir string) (*Site, error) {
	c, err := nodeConfig(dir)
	if err != nil {
		return nil, err
	}
	return open(dir, c)
}

func nodeConfig(dir string) (config, error) {
	c, err := readConfig(filepath.Join(dir, configFile))
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s is not a satchel node; name the node's folder with -C, or make one with `satchel init` or `satchel join`", shown(dir))
	}
	return c, err
}

// Relocate points the node in dir at its database's new place.
func Relocate(ctx context.Context, dir, database string) error {
	c, err := nodeConfig(dir)
	if err != nil {
		return err
	}
	if c.Database, err = locate(dir, database); err != nil {
		return err
	}
	s, err := open(dir, c)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Do(ctx, store.Read, func(*ledger.Ledger) error { return nil }), s.Close()); err != nil {
		return err
	}
	return writeJSON(s.Path(configFile), c)
}

func shown(dir string) string {
	if dir == "." {
		return "the current folder"
	}
	return dir
}

func open(dir string, c config) (s *Site, err error) {
	s = &Site{dir: dir, config: c, now: time.Now, random: rand.Reader, place: placeOf(dir, c)}
	if err := s.loadKeys(); err != nil {
		return nil, err
	}
	s.Exposed()
	if s.store, err = openStore(c.database(dir)); err != nil {
		return nil, err
	}
	return s, nil
}

// Close closes the database.
func (s *Site) Close() error { return s.store.Close() }

// Database names the node's database for people.
func (s *Site) Database() string { return s.config.shown(s.dir) }

// Simulate replaces the clock and the source of ids. Keys stay truly random.
func (s *Site) Simulate(now func() time.Time, random io.Reader) { s.now, s.random = now, random }

// Keys returns the node's private keys.
func (s *Site) Keys() *Keys { return s.keys.Load() }

// IsCentral reports whether the node judges.
func (s *Site) IsCentral() bool { return s.Keys().Chain.Owner().ID == 0 }

// Path returns the path of a file in the node's folder.
func (s *Site) Path(name string) string { return filepath.Join(s.dir, name) }

// ErrDryRun, returned by the function given to Do, undoes its work and is no error.
var ErrDryRun = errors.New("dry run")

// Do runs fn in one transaction. fn may be run again from the start.
func (s *Site) Do(ctx context.Context, level store.Level, fn func(*ledger.Ledger) error) error {
	after, err := s.do(ctx, level, fn)
	if errors.Is(err, store.ErrNeedsWrite) {
		after, err = s.do(ctx, store.Write, fn)
	}
	switch {
	case errors.Is(err, ErrDryRun):
		return nil
	case errors.Is(err, store.ErrNotInstalled):
		return fmt.Errorf("%s holds no satchel state, so it is not this node's database; put the node's own database back", s.Database())
	case err != nil || level == store.Read:
		return err
	}
	if after.journal {
		s.keepJournal(ctx)
	}
	if after.files {
		s.shelve(ctx)
	}
	if after.conflicts {
		s.mapConflicts(ctx)
	}
	return nil
}

// outdated says which of the folder's copies a transaction has left behind.
type outdated struct{ journal, conflicts, files bool }

func (s *Site) do(ctx context.Context, level store.Level, fn func(*ledger.Ledger) error) (after outdated, err error) {
	env, err := s.env(ctx, level)
	if err != nil {
		return after, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.loadKeys(); err != nil {
		return after, err
	}
	var reached mark
	rescanned := false
	env.Rescan = time.Since(s.rescanned) > rescanEvery
	err = s.store.Do(ctx, store.Access{Level: level, Judge: s.IsCentral()}, func(tx store.Tx) error {
		l, err := ledger.Open(tx, env)
		if err != nil {
			return err
		}
		if l.Meta.Network != s.Keys().Chain.Network() || l.Meta.Node != s.Keys().Chain.Owner() {
			return l.Close(fmt.Errorf("%s belongs to node %s of network %s, not to this one; put this node's own database back",
				s.Database(), l.Meta.Node.Name, l.Meta.Network))
		}
		if level != store.Read {
			s.checkMark(l)
			l.Meta.KeyCount = max(l.Meta.KeyCount, s.Keys().Chain.Len())
		}
		if err = fn(l); err == nil && level != store.Read && !l.IsCentral() && !l.Detached() {
			_, spent, current := s.journal(l)
			after.journal = spent != nil || !current
		}
		after.conflicts = l.ConflictsChanged && !l.Detached()
		if rescanned = l.Rescanned; level != store.Read && !l.Detached() {
			after.files = l.FilesChanged
			// The map of conflicts says where their files are.
			after.conflicts = after.conflicts || after.files && l.CountOpenConflicts() > 0
			reached = mark{l.Meta.Serial, l.Meta.Head.Seq}
		}
		return l.Close(err)
	})
	if err == nil {
		if s.setMark(reached); rescanned {
			s.rescanned = time.Now()
		}
	}
	return after, err
}

func (s *Site) env(ctx context.Context, level store.Level) (ledger.Env, error) {
	env := ledger.Env{Level: level, Spool: s.Path(spoolDir), Now: s.now(), Random: s.random, Progress: progress.From(ctx), Grow: setup.Grow, Place: s.place}
	env.Backup = func(l *ledger.Ledger, ly *ledger.Layer) (string, error) { return s.backUp(ctx, l, ly) }
	return env, os.MkdirAll(env.Spool, 0o700)
}
