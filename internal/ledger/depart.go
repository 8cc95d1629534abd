package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A removal is not a delete. A row that leaves a unit's part stays there for as
// long as an unacknowledged edit needs it.

// Depart notes that central no longer sends a row.
func (l *Ledger) Depart(ly *Layer, id string) {
	ly.Departures = true
	l.state.put(keyDeparted+ly.key+id, present)
}

// Return notes that central has sent a row whole, or deleted it.
func (l *Ledger) Return(ly *Layer, id string) {
	if ly.Departures {
		l.state.put(keyDeparted+ly.key+id, "")
	}
}

// DepartAll starts a snapshot of part of a layer: a row that is not in it may
// be deleted, or may only be elsewhere.
func (d *Draft) DepartAll(ly *Layer) {
	for ids := range d.l.ids(keyBase + ly.key) {
		for _, id := range ids {
			d.l.Depart(ly, id)
		}
	}
}

// Strand follows an answer, which may be from a restored central. Rows that are
// kept through such a restart may be ones that central has lost.
func (l *Ledger) Strand(restored bool) {
	l.Meta.Stranded = (l.Meta.Stranded || restored) &&
		slices.ContainsFunc(l.layers, func(ly *Layer) bool { return ly.Departures && !ly.Paused() })
}

// footing is what a new revision is made on. With stranded rows that is no state that central ever had.
func (l *Ledger) footing() wire.Position {
	if l.Meta.Stranded {
		return wire.Position{Seq: l.Position().Seq}
	}
	return l.Position()
}

// release takes the departed rows that nothing needs out of the draft, and the
// others out of the figures that are compared with central's.
func (d *Draft) release() (kept *Set) {
	l := d.l
	kept = l.NewSet()
	for again := true; again; {
		again = false
		for _, ly := range slices.Backward(l.layers) {
			if ly.Departures && !ly.Paused() {
				for ids := range l.ids(keyDeparted + ly.key) {
					again = d.keepNeeded(ly, ids, kept) || again
				}
			}
		}
	}
	for _, ly := range l.layers {
		if !ly.Departures || ly.Paused() {
			continue
		}
		ly.Departures = false
		for id := range l.state.pairs(keyDeparted + ly.key) {
			if _, ok := kept.Get(ly, id); ok {
				ly.Departures = true
			} else {
				d.Put(ly, id, nil)
				l.state.put(keyDeparted+ly.key+id, "")
			}
		}
	}
	return kept
}

// keepNeeded reports whether it found another row to keep.
func (d *Draft) keepNeeded(ly *Layer, ids []string, kept *Set) (found bool) {
	l := d.l
	l.Breathe()
	l.Prefetch(ly, ids)
	needed := func(ly *Layer, id string) bool {
		_, ok := kept.Get(ly, id)
		return ok || l.Record(ly, id).Seq > l.Meta.Acked
	}
	keep := func(id string) {
		if _, ok := kept.Get(ly, id); !ok {
			kept.Put(ly, id, Tuple{})
			found = true
		}
	}
	for _, id := range ids {
		if needed(ly, id) {
			keep(id)
		}
	}
	for _, k := range ly.Inbound {
		byTarget, targets := map[string]string{}, []string(nil)
		for _, id := range ids {
			if target := k.Offers(d.Row(ly, id)); target != "" {
				byTarget[target], targets = id, append(targets, target)
			}
		}
		// The base has the children as edited, and the draft as central knows them.
		for children := range l.matches(keyLink+k.key, targets) {
			l.Prefetch(k.Child, matchIDs(children))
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
