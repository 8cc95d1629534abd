// Package nodedir is an open node: its folder, its keys and its database. The
// package node gives it to programs; export and importer work on it.
package nodedir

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

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/protocol/central"
	"github.com/satchel-sync/satchel/internal/protocol/unit"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

// Dir has no exported field, since node.Node is the same struct.
type Dir struct {
	dir    string
	config config
	keys   atomic.Pointer[Keys]
	// keyFile is the signing file as it was when the keys were read.
	keyFile      os.FileInfo
	store        store.Store
	now          func() time.Time
	random       io.Reader
	place        filedir.Place
	largestBlock int64
	// mu guards the store, which runs one transaction at a time, and rescanned.
	mu        sync.Mutex
	rescanned time.Time
}

// Open opens the node in dir.
func Open(dir string) (*Dir, error) {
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
	c.Database, err = locate(dir, database)
	if err != nil {
		return err
	}
	s, err := open(dir, c)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Do(ctx, store.Read, func(*replica.DB) error { return nil }), s.Close()); err != nil {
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

func open(dir string, c config) (s *Dir, err error) {
	s = &Dir{dir: dir, config: c, now: time.Now, random: rand.Reader, place: placeOf(dir, c)}
	if err := s.loadKeys(); err != nil {
		return nil, err
	}
	s.Exposed()
	s.store, err = openStore(c.database(dir))
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close closes the database.
func (s *Dir) Close() error { return s.store.Close() }

// Database names the node's database for people.
func (s *Dir) Database() string { return s.config.shown(s.dir) }

// Simulate replaces the clock and the source of ids. Keys stay truly random.
func (s *Dir) Simulate(now func() time.Time, random io.Reader) { s.now, s.random = now, random }

// LimitBlocks bounds the blocks of numbers that central reserves, so that a simulation uses them up.
func (s *Dir) LimitBlocks(largest int64) { s.largestBlock = largest }

// Keys returns the node's private keys.
func (s *Dir) Keys() *Keys { return s.keys.Load() }

// IsCentral reports whether the node judges.
func (s *Dir) IsCentral() bool { return s.Keys().Chain.Owner().ID == 0 }

// Path returns the path of a file in the node's folder.
func (s *Dir) Path(name string) string { return filepath.Join(s.dir, name) }

// Role returns the half of the protocol that the node speaks.
func (s *Dir) Role() protocol.Role {
	if s.IsCentral() {
		return central.Role{}
	}
	return unit.Role{}
}

// Recipient returns the node as one that takes a bundle.
func (s *Dir) Recipient() protocol.Recipient {
	keys := s.Keys()
	return protocol.Recipient{Role: s.Role(), Keys: keys.Chain, Decrypters: keys.Decrypters()}
}
