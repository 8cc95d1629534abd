package ledger

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// SetAside makes a parked revision of a unit's, whose edits central records as
// conflicts with the cause why. Each item holds a row before and after its edit.
func (l *Ledger) SetAside(why string, edits *Set) Revision {
	l.Begin(l.Meta.Node.ID, wire.Position{})
	l.open.Parked, l.open.Why = true, why
	return l.endWith(edits)
}

// OfferLost is SetAside for the versions that central has lost. The unit had them as of its revision had.
func (l *Ledger) OfferLost(versions *Set, had uint64) {
	l.Begin(l.Meta.Node.ID, wire.Position{})
	l.open.Parked, l.open.Why = true, reason.Lost
	l.open.Answered = l.Peer(0).Report.Made
	l.open.Explained, l.open.NumberedAt = true, had
	l.endWith(versions)
}

func (l *Ledger) endWith(edits *Set) Revision {
	for ly, items := range edits.All() {
		for _, it := range items {
			before, after := it.Rows[0], it.Rows[1]
			op := opOf(before, after)
			if op == wire.Update {
				after = ly.KeyOf(before).Patched(ly.Diff(before, after))
			}
			l.open.Counts.Add(op, 1)
			l.state.put(keyEntry+be64(l.open.Seq)+ly.key+it.ID, Tuple{[]uint64{0, 0}, []wire.Row{before, after}}.encode())
		}
	}
	return l.End(false)
}

// AwaitVerdict returns the record for an edit of this unit's that is not expected to go in.
func (l *Ledger) AwaitVerdict(r *Revision, e Entry, cause wire.Cause, central wire.Row) *Conflict {
	return &Conflict{Seen: r.On.Seq, Conflict: wire.Conflict{
		ID: ConflictID(r.ID, e.Layer, e.ID), Layer: e.Layer.ID, Author: l.Meta.Node.ID,
		Revision: r.Position, Made: r.Made, Cause: cause, Base: e.Before, Unit: e.Result(), Central: central,
	}}
}

// setAside keeps an edit out of the open revision, for endAside.
func (s *survey) setAside(why string, ly *Layer, id string, old Record, now, patch wire.Row) Record {
	before, after := old.Row, now
	if old.isOtherVersion() {
		before = old.Stored
	}
	if patch != nil {
		after = before.Patched(patch)
	}
	if s.aside[why] == nil {
		s.aside[why] = s.NewSet()
	}
	s.aside[why].Put(ly, id, Tuple{Rows: []wire.Row{before, after}})
	return old.apart(now)
}

// endAside turns the edits that a seal has set aside into conflicts, and takes them out of the tables.
func (s *survey) endAside() error {
	if len(s.aside) == 0 {
		return nil
	}
	if s.Level != store.Write {
		return store.ErrNeedsWrite
	}
	d := s.NewDraft()
	for _, why := range slices.Sorted(maps.Keys(s.aside)) {
		r := s.SetAside(why, s.aside[why])
		for entries := range s.Entries(r.Seq, r.Seq) {
			s.Prefetch(entries[0].Layer, EntryIDs(entries))
			for _, e := range entries {
				row := s.Record(e.Layer, e.ID).Row
				s.PutConflict(s.AwaitVerdict(&r, e, reason.New(why), row))
				d.Put(e.Layer, e.ID, row)
			}
		}
	}
	if err := d.mend(); err != nil {
		return err
	}
	return s.Relock()
}
