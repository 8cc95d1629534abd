package peers

import (
	"cmp"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Census returns how each unit stands: now at central, and as last heard at an admin unit.
func (ps *Peers) Census() map[wire.NodeID]wire.Census {
	all := map[wire.NodeID]wire.Census{}
	if !ps.IsCentral() {
		for _, value := range ps.state.Pairs(state.KeyCensus) {
			c := state.Decode[wire.Census](ps.state, value)
			all[c.ID] = *c
		}
		return all
	}
	for _, c := range ps.takeCensus() {
		all[c.ID] = c
	}
	return all
}

// takeCensus works out, at central, what each unit has reported and how many rows it still lacks.
func (ps *Peers) takeCensus() []wire.Census {
	peers := ps.All()
	rows := make([]wire.Census, len(peers))
	// owe counts the edits of central's revision seq among those that peers[i] lacks.
	owe := func(i int, seq uint64, edits int64) {
		if seq > peers[i].Sent.Head.Seq {
			rows[i].Unsent += edits
		} else {
			rows[i].Unacknowledged += edits
		}
	}
	// reached is the revision that each unit is known to have.
	reached := make([]uint64, len(peers))
	oldest := ps.Meta.Head.Seq
	for i, p := range peers {
		rows[i] = ps.reported(p)
		if p.Revoked {
			continue
		}
		if ps.Log.Has(p.Report.Position) {
			reached[i] = max(p.Report.Position.Seq, p.UpToDateAt)
			oldest = min(oldest, reached[i])
		}
		for ly := range ps.Layers.Subscribed(p.Unit) {
			switch share := p.Share(ly); {
			case share == nil || share.Ended != 0:
				rows[i].Unsent += ly.Rows
			case share.Since > reached[i] && share.Filtered != 0:
				owe(i, share.Since, share.Rows)
			case share.Since > reached[i]:
				owe(i, share.Since, ly.Rows)
			}
		}
	}
	for r := range ps.Log.After(oldest) {
		for i, p := range peers {
			if reached[i] != 0 && r.Seq > reached[i] && r.Author != p.ID {
				owe(i, r.Seq, r.Counts.Total())
			}
		}
	}
	return rows
}

// reported returns the part of a unit's census that its record gives directly.
func (ps *Peers) reported(p *Peer) wire.Census {
	c := wire.Census{
		ID:        p.ID,
		Joined:    p.KeyCount > p.Invited,
		Heard:     p.Heard,
		Sent:      p.Sent.Made,
		Equal:     p.Proven,
		Proof:     p.Proof.Seq,
		Proved:    p.Proof.Made,
		Version:   clip(p.Report.Version, 80),
		Conflicts: p.Report.Conflicts,
		Error:     clip(cmp.Or(p.Failure, p.Report.Error), 500),
	}
	for _, r := range p.Report.Layers[:min(len(p.Report.Layers), 2*len(ps.Layers.All()))] {
		if ly := ps.Layers.Get(r.ID); ly != nil && r.Held != "" {
			c.Held = append(c.Held, ly.Name)
		} else if ly != nil && r.Drift {
			c.Drift = append(c.Drift, ly.Name)
		}
	}
	return c
}

// clip cuts text to n bytes, so that what a faulty unit says cannot swell the admin units' answers.
func clip(text string, n int) string { return strings.ToValidUTF8(text[:min(len(text), n)], "") }

// PutCensus stores what an admin unit has heard of a unit.
func (ps *Peers) PutCensus(c *wire.Census) { state.Save(ps.state, state.KeyCensus+state.Num(c.ID), c) }

// Grade returns the [Freshness] of a unit at a time, by its census.
func Grade(at time.Time, u wire.Unit, c wire.Census) string {
	var last time.Time
	if c.Heard != 0 {
		last = time.Unix(c.Heard, 0)
	}
	return Freshness(at, last, time.Duration(u.Every)*time.Second, c.Error != "")
}
