// Package relay passes bundles between boxes, with no key but the network's id.
//
// A relay copies, and leaves the original, so that its sender does not write it
// again. When a copy is taken, the relay deletes the original, as the recipient
// would have. A sender therefore never waits on a bundle that the relay has finished with.
//
// Each bundle that passes the checks gets a record, and its bytes go in the cache. [Relay.Visit]
// does all the work for one box, and [Relay.Tour] visits several. docs/relays.md has the rules.
package relay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/system/disk"
)

// Folder is the name of a relay's folder.
const Folder = "relay"

// What is in that folder.
const (
	configFile  = "relay.json"
	cacheDir    = "cache"
	incomingDir = "incoming"
	recordDir   = "records"
	noticeDir   = "revocations"
	spoolDir    = "spool"
	// logDir holds logs, which are deleted when they are as old as a node's would be.
	logDir = "logs"
)

// The limits of a cache that are used unless others are given. The age is long because
// a bundle and its answer can take a month to travel.
const (
	DefaultMaxAge  = 90 * 24 * time.Hour
	DefaultMaxSize = 10e9
)

// Config is how a relay works. Every field but Units must be set.
type Config struct {
	// Network is the id of the only network whose bundles it carries.
	Network string
	// Units, unless empty, are the only units whose bundles it carries.
	Units []string
	// MaxAge and MaxSize, in bytes, are the limits of the cache.
	MaxAge  time.Duration
	MaxSize int64
	Now     func() time.Time
	// Tell is given each event. It may be called from several visits at once, and must not call the relay.
	Tell func(Event)
}

// Relay is an open relay. Different boxes may be visited at once.
type Relay struct {
	Config
	dir   string
	spool disk.Spool
	lock  *flock.Flock

	// mu guards the rest, and is never held while a box is used.
	mu sync.Mutex
	// records holds the known bundles by the recordKey of their names.
	records map[string]*record
	// notices are central's lists of revocations, and revoked is their sum.
	notices []revoked.Notice
	revoked revoked.List
	// changes counts what may give another box's visit something to do.
	changes uint64
	// swept is when Tidy last did its hourly work.
	swept time.Time
}

// Exists reports whether dir is a relay's folder.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, configFile))
	return err == nil
}

// Open opens the relay in dir, which it makes if need be. The caller must call Close.
func Open(dir string, c Config) (_ *Relay, err error) {
	r := &Relay{
		Config: c,
		dir:    dir,
		spool:  disk.Spool(filepath.Join(dir, spoolDir)),
		lock:   flock.New(filepath.Join(dir, "lock")),
	}
	for _, folder := range []string{cacheDir, incomingDir, recordDir, noticeDir, spoolDir} {
		if err := os.MkdirAll(r.Path(folder), 0o700); err != nil {
			return nil, err
		}
	}
	locked, err := r.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another relay is running in %s; stop it, or give this one a folder of its own with -C", dir)
	}
	if err := r.load(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.spool.Sweep(0)
	return r, nil
}

// Close lets go of the folder.
func (r *Relay) Close() error { return r.lock.Unlock() }

// Path returns the path of something in the relay's folder.
func (r *Relay) Path(name string) string { return filepath.Join(r.dir, name) }

// Spool returns the folder for working files.
func (r *Relay) Spool() disk.Spool { return r.spool }

// Changes returns a count that grows whenever the boxes are worth another visit.
func (r *Relay) Changes() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changes
}

// Serves reports whether the relay carries a unit's bundles.
func (r *Relay) Serves(unit string) bool {
	return len(r.Units) == 0 || slices.ContainsFunc(r.Units, func(u string) bool { return strings.EqualFold(u, unit) })
}

// Tour visits the boxes in rounds, until nothing is left to carry. A box that fails is not visited
// again, and does not stop the others.
func (r *Relay) Tour(ctx context.Context, boxes []*Box) (failures error) {
	changesSeen := map[*Box]uint64{}
	failed := map[*Box]bool{}
	for again := true; again && ctx.Err() == nil; {
		again = false
		for _, b := range boxes {
			seen, visited := changesSeen[b]
			upToDate := visited && seen == r.Changes()
			if upToDate || failed[b] {
				continue
			}
			err := r.Visit(ctx, b)
			if err != nil && !strings.HasPrefix(err.Error(), b.Name) {
				err = fmt.Errorf("%s: %w", b.Name, err)
			}
			failures = errors.Join(failures, err)
			failed[b] = err != nil
			changesSeen[b] = r.Changes()
			again = true
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(failures, r.Tidy())
}
