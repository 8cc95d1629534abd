package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
)

// A removal is not a delete. A row that leaves a unit's part stays there for as
// long as an unacknowledged edit needs it.

// Depart notes that central no longer sends a row.
func (us *Upstream) Depart(ly *Layer, id string) {
	ly.Departures = true
	for _, w := range us.watches {
		w.departed(ly, id)
	}
	us.state.Put(state.KeyDeparted+ly.Prefix+id, state.Present)
}

// Return notes that central has sent a row whole, or deleted it.
func (us *Upstream) Return(ly *Layer, id string) {
	if ly.Departures {
		us.state.Put(state.KeyDeparted+ly.Prefix+id, "")
	}
}

// DepartAll starts a snapshot of part of a layer: a row that is not in it may
// be deleted, or may only be elsewhere.
func (d *Draft) DepartAll(ly *Layer) {
	for ids := range d.ledger.state.Suffixes(state.KeyBase + ly.Prefix) {
		for _, id := range ids {
			d.ledger.Upstream.Depart(ly, id)
		}
	}
}

// NoteKeptRows works out [Meta.KeepsLostRows] after an answer. restored says that the answer is from a restored central:
// rows that are kept through such a restart may be ones that central has lost.
func (us *Upstream) NoteKeptRows(restored bool) {
	keepsRows := func(ly *Layer) bool { return ly.Departures && !ly.Paused() }
	us.Meta.KeepsLostRows = (us.Meta.KeepsLostRows || restored) && slices.ContainsFunc(us.layers.Synced(), keepsRows)
}

// release takes the departed rows that nothing needs out of the draft. It returns the others, which the caller must
// leave out of the figures that are compared with central's.
func (d *Draft) release() (kept *Marks) {
	l := d.ledger
	kept = l.Layers.NewMarks()
	// A row that is kept needs its parents, so this goes on until no more are found.
	for again := true; again; {
		again = false
		for _, ly := range slices.Backward(l.Layers.Synced()) {
			if ly.Departures && !ly.Paused() {
				for ids := range l.state.Suffixes(state.KeyDeparted + ly.Prefix) {
					again = d.keepNeeded(ly, ids, kept) || again
				}
			}
		}
	}
	for _, ly := range l.Layers.Synced() {
		if !ly.Departures || ly.Paused() {
			continue
		}
		ly.Departures = false
		for id := range l.state.Pairs(state.KeyDeparted + ly.Prefix) {
			if kept.Contains(ly, id) {
				ly.Departures = true
			} else {
				d.Put(ly, id, nil)
				l.state.Put(state.KeyDeparted+ly.Prefix+id, "")
			}
		}
	}
	return kept
}

// keepNeeded adds to kept those of the departed rows that have an unacknowledged edit, or a child that is needed. It
// reports whether it added any.
func (d *Draft) keepNeeded(ly *Layer, ids []string, kept *Marks) (found bool) {
	l := d.ledger
	l.TrimCaches()
	l.Base.Prefetch(ly, ids)
	needed := func(ly *Layer, id string) bool {
		return kept.Contains(ly, id) || l.Base.Get(ly, id).Seq > l.Meta.Acked
	}
	keep := func(id string) {
		if !kept.Contains(ly, id) {
			kept.Add(ly, id)
			found = true
		}
	}
	for _, id := range ids {
		if needed(ly, id) {
			keep(id)
		}
	}
	for _, k := range ly.Inbound {
		byTarget := map[string]string{}
		var targets []string
		for _, id := range ids {
			if target := k.Offers(d.Row(ly, id)); target != "" {
				byTarget[target] = id
				targets = append(targets, target)
			}
		}
		// The base has the children as edited, and the draft as central knows them.
		for children := range l.Base.matches(state.KeyLink+k.Prefix, targets) {
			l.Base.Prefetch(k.Child, MatchIDs(children))
			for _, child := range children {
				if needed(k.Child, child.ID) {
					keep(byTarget[child.Target])
				}
			}
		}
		for child := range d.Children(k, targets) {
			if needed(k.Child, child.ID) {
				keep(byTarget[child.Target])
			}
		}
	}
	return found
}
