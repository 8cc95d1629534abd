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

	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/protocol/central"
	"github.com/satchel-sync/satchel/internal/protocol/unit"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
)

// Dir is an open node. It has no exported field, since the public node.Node is the same struct.
type Dir struct {
	path   string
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
	if _, noRelay := os.Stat(filepath.Join(dir, "relay", "relay.json")); noRelay == nil && errors.Is(err, os.ErrNotExist) {
		return c, fmt.Errorf("%s is a relay's folder, and a relay has no layers; `satchel relay --once` says what it carries, "+
			"and a running one has its log in relay/logs and its figures at --metrics", folderName(dir))
	}
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s is not a satchel node; name the node's folder with -C, "+
			"or make one with `satchel init` or `satchel join`",
			folderName(dir))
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
	d, err := open(dir, c)
	if err != nil {
		return err
	}
	if err := errors.Join(d.Do(ctx, store.Read, func(*replica.DB) error { return nil }), d.Close()); err != nil {
		return err
	}
	return writeJSON(d.Path(configFile), c)
}

// folderName names a node's folder in a message.
func folderName(dir string) string {
	if dir == "." {
		return "the current folder"
	}
	return dir
}

func open(dir string, c config) (d *Dir, err error) {
	d = &Dir{path: dir, config: c, now: time.Now, random: rand.Reader, place: placeOf(dir, c)}
	if err := d.loadKeys(); err != nil {
		return nil, err
	}
	d.Exposed()
	d.store, err = openStore(c.database(dir))
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Close closes the database.
func (d *Dir) Close() error { return d.store.Close() }

// Database names the node's database for people.
func (d *Dir) Database() string { return d.config.displayName(d.path) }

// Address returns the path of the node's GeoPackage, or its URL, which may hold a password.
func Address(d *Dir) string { return d.config.database(d.path) }

// Simulate replaces the clock and the source of ids. Keys stay truly random.
func (d *Dir) Simulate(now func() time.Time, random io.Reader) {
	d.now = now
	d.random = random
}

// LimitBlocks bounds the blocks of numbers that central reserves, so that a simulation uses them up.
func (d *Dir) LimitBlocks(largest int64) { d.largestBlock = largest }

// Keys returns the node's private keys.
func (d *Dir) Keys() *Keys { return d.keys.Load() }

// IsCentral reports whether the node is its network's central.
func (d *Dir) IsCentral() bool { return d.Keys().Chain.Owner().ID == 0 }

// Path returns the path of a file in the node's folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Role returns the half of the protocol that the node speaks.
func (d *Dir) Role() protocol.Role {
	if d.IsCentral() {
		return central.Role{}
	}
	return unit.Role{HasStrays: d.Journal().HasStrays, HasDamagedStrays: d.Journal().HasDamagedStrays}
}

// Recipient returns the role and the keys with which the node takes in a bundle.
func (d *Dir) Recipient() protocol.Recipient {
	keys := d.Keys()
	return protocol.Recipient{Role: d.Role(), Keys: keys.Chain, Decrypters: keys.Decrypters()}
}
