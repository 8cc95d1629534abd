package node

import (
	"cmp"
	"context"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/setup"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/policy"
)

// Unit is what central knows of a unit. An admin unit knows its set-up.
type Unit struct {
	Name    string `json:"name"`
	Admin   bool   `json:"admin"`
	Revoked bool   `json:"revoked"`
	// Layers is empty for a unit that gets every layer.
	Layers []string `json:"layers,omitempty"`
	// Area is the bounds of its area, as W,S,E,N.
	Area string `json:"area,omitempty"`
	// Every is how often it is expected, and Window at what time of day.
	Every  string `json:"every,omitempty"`
	Window string `json:"window,omitempty"`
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
	// Equal says that its last bundle proved its rows to be central's. EqualAsOf and
	// EqualRevision are the time and the revision of central's that the last proof was of.
	Equal         bool       `json:"equal"`
	EqualAsOf     *time.Time `json:"equal_as_of"`
	EqualRevision uint64     `json:"equal_revision,omitempty"`
	// The rest is as the unit last reported.
	Version   string   `json:"version,omitempty"`
	Conflicts int      `json:"conflicts"`
	Held      []string `json:"held,omitempty"`
	Drift     []string `json:"drift,omitempty"`
	LastError string   `json:"last_error,omitempty"`
}

// Units lists the network's units by name.
func (n *Node) Units(ctx context.Context) ([]Unit, error) {
	if !n.directs() {
		return nil, setup.ErrNotAdmin
	}
	return read(ctx, n, func(l *ledger.Ledger) ([]Unit, error) {
		if l.IsCentral() {
			return describeUnits(l), nil
		}
		units := []Unit{}
		for _, u := range setup.Units(l) {
			units = append(units, describeSetup(l, u))
		}
		return units, nil
	})
}

func describeSetup(l *ledger.Ledger, u bundle.Unit) Unit {
	out := Unit{Name: u.Name, Admin: u.Admin, Revoked: u.Revoked, Window: u.Window}
	for _, id := range u.Layers {
		if ly := l.Layer(id); ly != nil && !ly.Retired {
			out.Layers = append(out.Layers, ly.Name)
		}
	}
	if u.Area != nil {
		out.Area = area.Bounds(u.Area)
	}
	if u.Every != 0 {
		out.Every = spelling.Interval(time.Duration(u.Every) * time.Second)
	}
	return out
}

func describeUnits(l *ledger.Ledger) []Unit {
	peers := l.Peers()
	units := make([]Unit, len(peers))
	// reached is the revision that each unit is known to have.
	reached := make([]uint64, len(peers))
	oldest := l.Meta.Head.Seq
	for i, p := range peers {
		units[i] = describeUnit(l, p)
		if p.Revoked {
			continue
		}
		if l.Has(p.Report.Position) {
			reached[i] = max(p.Report.Position.Seq, p.Clear)
			oldest = min(oldest, reached[i])
		}
		for ly := range l.Subscribed(p.Unit) {
			switch share := p.Share(ly); {
			case share == nil || share.Ended != 0:
				units[i].Unsent += ly.Rows
			case share.Since > reached[i] && share.Filtered != 0:
				units[i].count(p, share.Since, share.Rows)
			case share.Since > reached[i]:
				units[i].count(p, share.Since, ly.Rows)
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
	if seq > p.Sent.Head.Seq {
		u.Unsent += rows
	} else {
		u.Unacknowledged += rows
	}
}

func describeUnit(l *ledger.Ledger, p *ledger.Peer) Unit {
	u := describeSetup(l, p.Unit)
	u.Joined, u.LastSync = p.KeyCount > p.Invited, moment(p.Heard)
	u.Version, u.Conflicts, u.LastError = p.Report.Version, p.Report.Conflicts, cmp.Or(p.Failure, p.Report.Error)
	u.Equal, u.EqualAsOf, u.EqualRevision = p.Proven, moment(p.Proof.Made), p.Proof.Seq
	var last time.Time
	if u.LastSync != nil {
		last = *u.LastSync
	}
	u.Freshness = policy.Freshness(l.Now, last, time.Duration(p.Every)*time.Second, u.LastError != "")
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
