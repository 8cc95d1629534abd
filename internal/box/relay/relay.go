// Package relay passes bundles between boxes, with no key but the network's id.
//
// A relay copies, and leaves the original, so that its sender does not write it
// again. When a copy is taken, the relay deletes the original, as the recipient
// would have. So it never leaves standing a bundle that it will not deliver.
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
	// logDir is swept as a node's is.
	logDir = "logs"
)

// The limits of a cache that are used unless others are given. A round trip can take a month.
const (
	DefaultMaxAge  = 90 * 24 * time.Hour
	DefaultMaxSize = 10e9
)

// Config is how a relay works. Every field but Units must be set.
type Config struct {
	Network string
	// Units, unless empty, are those that it serves.
	Units   []string
	MaxAge  time.Duration
	MaxSize int64
	Now     func() time.Time
	// Tell may be called from several visits at once, and must not call the relay.
	Tell func(Event)
}

// Outcome is what became of a bundle.
type Outcome string

// The outcomes. Their names are a promise, since they label metrics.
const (
	Taken     Outcome = "taken"
	Published Outcome = "published"
	// Delivered is a bundle whose copy was taken from where the relay put it.
	Delivered  Outcome = "delivered"
	Repeated   Outcome = "repeated"
	Superseded Outcome = "superseded"
	Evicted    Outcome = "evicted"
	// Incomplete is a bundle on a drive with a part missing.
	Incomplete Outcome = "incomplete"

	Forged  Outcome = "forged"
	Foreign Outcome = "foreign"
	Revoked Outcome = "revoked"
	// Misplaced is a bundle in another's folder, or from one unit to another.
	Misplaced Outcome = "misplaced"
	Oversized Outcome = "oversized"
)

// Refusals are the outcomes that a person should hear of, and Outcomes are all.
var (
	Refusals = []Outcome{Forged, Foreign, Revoked, Misplaced, Oversized}
	Outcomes = append([]Outcome{Taken, Published, Delivered, Repeated, Superseded, Evicted, Incomplete}, Refusals...)
)

// Event is one step in a bundle's way through the relay.
type Event struct {
	Outcome Outcome `json:"outcome"`
	Box     string  `json:"box,omitempty"`
	File    string  `json:"file"`
	From    string  `json:"from,omitempty"`
	To      string  `json:"to,omitempty"`
	Bytes   int64   `json:"bytes"`
	Reason  string  `json:"reason,omitempty"`
	SHA256  string  `json:"sha256,omitempty"`
	// Link is where the relay's own copy is, once taken or published.
	Link string `json:"link,omitempty"`
}

// Relay is an open relay. Different boxes may be visited at once.
type Relay struct {
	Config
	dir   string
	spool disk.Spool
	lock  *flock.Flock

	// mu guards the rest, and is never held while a box is used.
	mu      sync.Mutex
	records map[string]*record
	notices []revoked.Notice
	revoked revoked.List
	// changes counts what may give another box's visit something to do.
	changes uint64
	swept   time.Time
}

// Exists reports whether dir is a relay's folder.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, configFile))
	return err == nil
}

// Open opens the relay in dir, which it makes if need be. The caller must call Close.
func Open(dir string, c Config) (_ *Relay, err error) {
	r := &Relay{Config: c, dir: dir, spool: disk.Spool(filepath.Join(dir, spoolDir)), lock: flock.New(filepath.Join(dir, "lock"))}
	for _, folder := range []string{cacheDir, incomingDir, recordDir, noticeDir, spoolDir} {
		if err := os.MkdirAll(r.Path(folder), 0o700); err != nil {
			return nil, err
		}
	}
	if free, err := r.lock.TryLock(); err != nil {
		return nil, err
	} else if !free {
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

// Changes grows whenever the boxes are worth another visit.
func (r *Relay) Changes() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changes
}

// Serves reports whether the relay carries a unit's bundles.
func (r *Relay) Serves(unit string) bool {
	return len(r.Units) == 0 || slices.ContainsFunc(r.Units, func(u string) bool { return strings.EqualFold(u, unit) })
}

// Tour visits the boxes until nothing is left to carry. One that fails does not stop the others.
func (r *Relay) Tour(ctx context.Context, boxes []*Box) (failures error) {
	visited := map[*Box]uint64{}
	for left, busy := slices.Clone(boxes), true; busy && ctx.Err() == nil; {
		busy = false
		left = slices.DeleteFunc(left, func(b *Box) bool {
			if at, before := visited[b]; before && at == r.Changes() {
				return false
			}
			err := r.Visit(ctx, b)
			if err != nil && !strings.HasPrefix(err.Error(), b.Name) {
				err = fmt.Errorf("%s: %w", b.Name, err)
			}
			visited[b], busy, failures = r.Changes(), true, errors.Join(failures, err)
			return err != nil
		})
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(failures, r.Tidy())
}
