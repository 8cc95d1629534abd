package relay

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// record is a bundle that has passed the checks. The fields before Taken never change.
type record struct {
	// Name is the file name that its sender gives it.
	Name   string       `json:"name"`
	Route  layout.Route `json:"route"`
	Size   int64        `json:"size"`
	Sum    []byte       `json:"sum"`
	Serial uint64       `json:"serial"`
	// Invites and Replaces are from its label.
	Invites  []ed25519.PublicKey `json:"invites,omitempty"`
	Replaces []wire.Tag          `json:"replaces,omitempty"`

	// Taken is when it last came into the cache, and Held says that it is there.
	Taken time.Time `json:"taken"`
	Held  bool      `json:"held,omitempty"`
	// Sighted is when it was last in a box, to within a day.
	Sighted time.Time `json:"sighted"`
	// Found lists the files that are its originals, and Given the boxes that have had a copy.
	Found []string `json:"found,omitempty"`
	Given []string `json:"given,omitempty"`
	// By is the name of the bundle that takes its place.
	By string `json:"by,omitempty"`
	// Done is when it, or that bundle, was delivered.
	Done time.Time `json:"done,omitzero"`

	// wanted says that a box lacks it, so it is worth fetching again.
	wanted bool
}

func newRecord(label wire.Label, sum [sha256.Size]byte, size int64, recovered bool) *record {
	stem, suffix := layout.Stem(label.Keys.Owner().Name, label.To.Name), transport.Suffix
	if recovered {
		stem += layout.Recovered
	}
	if label.Files {
		suffix = layout.FilesSuffix
	}
	return &record{
		Name: layout.Name(stem, label.Serial, sum, suffix), Route: layout.RouteFor(label), Size: size, Sum: sum[:], Serial: label.Serial,
		Invites: label.Keys.Invites(), Replaces: label.Replaces,
	}
}

// key allows for a drive that changes the case of a name.
func key(file string) string { return strings.ToLower(file) }

func (rec *record) live() bool { return rec.By == "" && rec.Done.IsZero() }

func (rec *record) passedOn() bool { return len(rec.Given) > 0 }

func (rec *record) recovered() bool { return isRecovered(rec.Name) }

func isRecovered(file string) bool {
	return strings.Contains(key(file), layout.Stem("", wire.CentralName)+layout.Recovered)
}

// replaces lets a sender speak only of its own bundles.
func (rec *record) replaces(o *record) bool {
	return rec != o && rec.Route == o.Route && slices.Contains(rec.Replaces, wire.Tag(o.Sum)) &&
		slices.EqualFunc(rec.Invites, o.Invites, func(a, b ed25519.PublicKey) bool { return a.Equal(b) })
}

func (rec *record) event(outcome Outcome, box string) Event {
	e := Event{Outcome: outcome, Box: box, File: rec.Name, From: rec.Route.Unit, To: wire.CentralName, Bytes: rec.Size, SHA256: hex.EncodeToString(rec.Sum)}
	if rec.Route.Way == layout.Down {
		e.From, e.To = e.To, e.From
	}
	return e
}

// format is the version of all that is in a relay's folder.
const format = 1

type config struct {
	Format  int    `json:"format"`
	Network string `json:"network"`
}

func writeJSON[T any](path string, v T) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return disk.Write(path, 0o600, bytes.NewReader(text))
}

func readJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (r *Relay) recordFile(rec *record) string {
	return filepath.Join(r.Path(recordDir), disk.Hashed(key(rec.Name))+".json")
}

func (r *Relay) save(rec *record) error { return writeJSON(r.recordFile(rec), rec) }

func (r *Relay) load() error {
	var c config
	switch err := readJSON(r.Path(configFile), &c); {
	case errors.Is(err, fs.ErrNotExist):
		if err := writeJSON(r.Path(configFile), config{format, r.Network}); err != nil {
			return err
		}
	case err != nil:
		return fmt.Errorf("%s cannot be read (%w); delete it, and the relay writes it anew", r.Path(configFile), err)
	case c.Format > format:
		return fmt.Errorf("%s is in format %d, which needs a newer satchel", r.dir, c.Format)
	case c.Network != r.Network:
		return fmt.Errorf("the relay in %s is that of network %s; check --network, and then delete that folder, or give this relay another with -C", r.dir, c.Network)
	}
	disk.Sweep(r.Path(recordDir))
	paths, err := fs.Glob(os.DirFS(r.Path(recordDir)), "*.json")
	r.records = map[string]*record{}
	for _, path := range paths {
		// Without its record a bundle is only carried once more.
		if rec := new(record); readJSON(filepath.Join(r.Path(recordDir), path), rec) == nil && len(rec.Sum) == sha256.Size {
			r.records[key(rec.Name)] = rec
		}
	}
	return errors.Join(err, r.loadNotices())
}
