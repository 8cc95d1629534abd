package relay

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// record is what the relay knows of a bundle that has passed the checks. It is kept as a JSON file,
// and outlasts the bundle's bytes in the cache. The fields before Taken never change.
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

	// Taken is when it last came into the cache, and Cached says that it is there.
	Taken  time.Time `json:"taken"`
	Cached bool      `json:"held,omitempty"`
	// LastSeen is when it was last in a box, to within a day.
	LastSeen time.Time `json:"sighted"`
	// Originals lists the files in which the relay found it, each as a visit's location.
	Originals []string `json:"found,omitempty"`
	// CopiedTo lists the ids of the boxes that have had a copy.
	CopiedTo []string `json:"given,omitempty"`
	// ReplacedBy is the name of the later bundle that supersedes it, if there is one.
	ReplacedBy string `json:"by,omitempty"`
	// Done is when it, or that bundle, was delivered.
	Done time.Time `json:"done,omitzero"`

	// wanted says that a box lacks it, so it is worth fetching again.
	wanted bool
}

func newRecord(label wire.Label, sum [sha256.Size]byte, size int64, recovered bool) *record {
	stem := layout.Stem(label.Keys.Owner().Name, label.To.Name)
	if recovered {
		stem += layout.Recovered
	}
	suffix := transport.Suffix
	if label.Files {
		suffix = layout.FilesSuffix
	}
	return &record{
		Name:     layout.Name(stem, label.Serial, sum, suffix),
		Route:    layout.RouteFor(label),
		Size:     size,
		Sum:      sum[:],
		Serial:   label.Serial,
		Invites:  label.Keys.Invites(),
		Replaces: label.Replaces,
	}
}

// recordKey returns the key in Relay.records for a file's name. It ignores case, which a drive may change.
func recordKey(file string) string { return strings.ToLower(file) }

// live reports whether the bundle is still to be delivered.
func (rec *record) live() bool { return rec.ReplacedBy == "" && rec.Done.IsZero() }

// passedOn reports whether some box has a copy from the relay.
func (rec *record) passedOn() bool { return len(rec.CopiedTo) > 0 }

// recovered reports whether the bundle is one that its sender cannot make anew. If it is lost, the
// same bytes come again, so having delivered it once does not prove that it arrived.
func (rec *record) recovered() bool { return isRecovered(rec.Name) }

func isRecovered(file string) bool {
	return strings.Contains(strings.ToLower(file), layout.Stem("", wire.CentralName)+layout.Recovered)
}

// replaces reports whether rec supersedes o. Its label must name o, and both must come from the same
// sender, or one unit could make the relay drop another's bundles.
func (rec *record) replaces(o *record) bool {
	if rec == o || rec.Route != o.Route || !slices.Contains(rec.Replaces, wire.Tag(o.Sum)) {
		return false
	}
	return slices.EqualFunc(rec.Invites, o.Invites, func(a, b ed25519.PublicKey) bool { return a.Equal(b) })
}

func (rec *record) event(outcome Outcome, box string) Event {
	e := Event{
		Outcome: outcome,
		Box:     box,
		File:    rec.Name,
		From:    rec.Route.Unit,
		To:      wire.CentralName,
		Bytes:   rec.Size,
		SHA256:  hex.EncodeToString(rec.Sum),
	}
	if rec.Route.Way == layout.Down {
		e.From, e.To = e.To, e.From
	}
	return e
}
