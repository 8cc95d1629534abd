package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Lost finds, at a unit, the versions that a restored central no longer has and that
// the unit's own revisions will not bring back. The draft holds central's snapshots of
// the layers, and acked is the last revision that central had acknowledged before.
// The result is for [Ledger.OfferLost].
func (d *Draft) Lost(layers []*Layer, partial map[*Layer]bool, acked uint64) *Set {
	l := d.l
	expected, had, lost := d.Copy(), l.NewDraft(), l.NewSet()
	for _, ly := range layers {
		had.Rewind(ly)
		for id := range l.state.pairs(keyDeparted + ly.key) {
			expected.Put(ly, id, nil)
		}
	}
	for r := range l.Revisions(l.Meta.Acked) {
		if r.Seq <= acked && !r.Parked {
			expected.redo(r)
		}
	}
	for _, ly := range layers {
		for ids := range l.ids(keyBase + ly.key) {
			l.Breathe()
			l.Prefetch(ly, ids)
			for _, id := range ids {
				before, after := expected.Row(ly, id), had.Row(ly, id)
				// A row that a unit with part of a layer lacks may only have left that part.
				if ly.differs(before, after) && (after != nil || !partial[ly]) {
					lost.Put(ly, id, Tuple{Rows: []wire.Row{before, ly.withoutDropped(after, before)}})
				}
			}
		}
	}
	return lost
}

// redo applies those of a revision's edits that went in.
func (d *Draft) redo(r *Revision) {
	for entries := range d.l.Entries(r.Seq, r.Seq) {
		for _, e := range entries {
			if d.l.Conflict(ConflictID(r.ID, e.Layer, e.ID)) == nil {
				d.Put(e.Layer, e.ID, e.Redo(d.Row(e.Layer, e.ID)))
			}
		}
	}
}

// differs leaves out dropped columns and edit stamps.
func (ly *Layer) differs(a, b wire.Row) bool {
	if a == nil || b == nil {
		return a != nil || b != nil
	}
	return ly.Hash(a, false) != ly.Hash(b, false)
}

// withoutDropped returns row with, in its dropped columns, the cells of like or else blanks.
func (ly *Layer) withoutDropped(row, like wire.Row) wire.Row {
	row = slices.Clone(row)
	for i := range row {
		if ly.Columns[i].Dropped && like != nil {
			row[i] = like[i]
		} else if ly.Columns[i].Dropped {
			row[i] = ly.Columns[i].Blank()
		}
	}
	return row
}

// HadSinceRestore reports whether central's row has had, at some time since it
// was restored, each value that a unit offers as lost. A nil patch offers a delete.
func (l *Ledger) HadSinceRestore(ly *Layer, id string, patch wire.Row) bool {
	lacking, wasGone := slices.Clone(patch), false
	meet := func(version wire.Row) {
		wasGone = wasGone || version == nil
		for i := range min(len(version), len(lacking)) {
			if c := &ly.Columns[i]; c.Dropped || c.Latest || c.Same(version[i], lacking[i]) {
				lacking[i] = wire.Value{}
			}
		}
	}
	meet(l.Record(ly, id).Row)
	for e := range l.History(ly, id) {
		if e.Seq <= l.Meta.RestoredAt {
			break
		}
		meet(e.Before)
		meet(e.After)
	}
	if patch == nil {
		return wasGone
	}
	return !slices.ContainsFunc(lacking, func(v wire.Value) bool { return v.Kind != wire.Unset })
}

// DateRestore moves the revision of the restore back past those that were made after a time at which central
// still had what it has lost. If its folder was restored too, it may have gone on for a while unaware.
func (l *Ledger) DateRestore(before int64) {
	for r := l.Revision(l.Meta.RestoredAt); before != 0 && r != nil && r.Made > before; r = l.Revision(l.Meta.RestoredAt) {
		l.Meta.RestoredAt--
	}
}
