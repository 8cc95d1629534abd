package node

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/policy"
)

// Unit is what central knows of a unit.
type Unit struct {
	Name string `json:"name"`
	// Joined says that the unit has announced keys of its own.
	Joined bool `json:"joined"`
	// LastSync is when its last bundle was imported, and is nil if none was.
	LastSync *time.Time `json:"last_sync"`
	// Freshness is "fresh", "late", "stale", "failed" or "never".
	Freshness string `json:"freshness"`
	// Unsent and Unacknowledged count others' edits that the unit was not sent,
	// or has not confirmed.
	Unsent         int64 `json:"unsent"`
	Unacknowledged int64 `json:"unacknowledged"`
	// The rest is as the unit last reported.
	Version   string   `json:"version,omitempty"`
	Conflicts int      `json:"conflicts"`
	Held      []string `json:"held,omitempty"`
	Drift     []string `json:"drift,omitempty"`
	LastError string   `json:"last_error,omitempty"`
}

// UnitOptions describe a new unit.
type UnitOptions struct {
	// Invite is the file to write. It must not exist.
	Invite string
}

// AddUnit makes a unit known to central, and writes its invite. The invite is a
// secret, and should travel apart from the bundles.
func (n *Node) AddUnit(ctx context.Context, name string, opts UnitOptions) error {
	if !n.site().IsCentral() {
		return errNotCentral
	}
	name = norm.NFC.String(name)
	if err := bundle.CheckName(name); err != nil {
		return err
	}
	if _, err := os.Stat(opts.Invite); err == nil {
		return fmt.Errorf("%s exists already; name another file for the invite", opts.Invite)
	}
	keys := n.site().Keys()
	wrote := false
	err := n.site().Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		// Names end up in file names, where case may not count.
		if strings.EqualFold(name, bundle.CentralName) || slices.ContainsFunc(l.Peers(), func(p *ledger.Peer) bool { return strings.EqualFold(p.Name, name) }) {
			return fmt.Errorf("the name %s is taken; choose another", name)
		}
		unit := bundle.Peer{ID: bundle.NodeID(binary.BigEndian.Uint64(l.RandomBytes(8)) | 1), Name: name}
		first, err := keys.Grant(unit)
		if err != nil {
			return err
		}
		peer := l.NewPeer(first.Chain, first.Recipient())
		peer.Invited = peer.KeyCount
		l.PutPeer(peer)
		if err := (&site.Invite{Keys: first, Central: keys.Chain, Recipient: keys.Recipient()}).Write(opts.Invite); err != nil {
			return fmt.Errorf("writing the invite %s: %w", opts.Invite, err)
		}
		wrote = true
		return nil
	})
	if err != nil && wrote {
		_ = os.Remove(opts.Invite) // it names a unit that does not exist
	}
	return err
}

// Units lists central's units by name.
func (n *Node) Units(ctx context.Context) ([]Unit, error) {
	if !n.site().IsCentral() {
		return nil, errNotCentral
	}
	return read(ctx, n, func(l *ledger.Ledger) ([]Unit, error) { return describeUnits(l), nil })
}

func describeUnits(l *ledger.Ledger) []Unit {
	peers := l.Peers()
	units := make([]Unit, len(peers))
	// reached is the revision that each unit is known to have.
	reached := make([]uint64, len(peers))
	oldest := l.Meta.Head.Seq
	for i, p := range peers {
		units[i] = describeUnit(l, p)
		if l.Has(p.Report.Position) {
			reached[i] = p.Report.Position.Seq
			oldest = min(oldest, reached[i])
		}
		for _, ly := range l.Layers() {
			if ly.Added > reached[i] {
				units[i].count(p, ly.Added, ly.Rows)
			}
		}
	}
	for r := range l.Revisions(oldest) {
		for i, p := range peers {
			if reached[i] != 0 && r.Seq > reached[i] && r.Author != p.ID {
				units[i].count(p, r.Seq, r.Counts.Total())
			}
		}
	}
	return units
}

func (u *Unit) count(p *ledger.Peer, seq uint64, rows int64) {
	if seq > p.Sent.Head {
		u.Unsent += rows
	} else {
		u.Unacknowledged += rows
	}
}

func describeUnit(l *ledger.Ledger, p *ledger.Peer) Unit {
	u := Unit{
		Name: p.Name, Joined: p.KeyCount > p.Invited, LastSync: moment(p.Heard),
		Version: p.Report.Version, Conflicts: p.Report.Conflicts, LastError: p.Report.Error,
	}
	var last time.Time
	if u.LastSync != nil {
		last = *u.LastSync
	}
	u.Freshness = policy.Freshness(l.Now, last, 0, u.LastError != "")
	for _, report := range p.Report.Layers {
		if ly := l.Layer(report.ID); ly != nil && report.Held != "" {
			u.Held = append(u.Held, ly.Name)
		} else if ly != nil && report.Drift {
			u.Drift = append(u.Drift, ly.Name)
		}
	}
	return u
}

func moment(unix int64) *time.Time {
	if unix == 0 {
		return nil
	}
	t := time.Unix(unix, 0).UTC()
	return &t
}
