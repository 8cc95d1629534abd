package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Lost finds, at a unit, the versions that a restored central no longer has and that
// the unit's own revisions will not bring back. The draft holds central's snapshots of
// the layers, and acked is the last revision that central had acknowledged before.
// partial marks the layers of which the unit gets only some rows, and hadColumns has the columns of
// those that the answer has redefined. The result is for [Log.OfferLost].
func (d *Draft) Lost(
	layers []*Layer, partial map[*Layer]bool, hadColumns map[wire.LayerID][]wire.Column, acked uint64,
) *Set[Versions] {
	l := d.ledger
	// expected is what central will have once it has judged the unit's revisions again, and had is what it once had.
	expected := d.Copy()
	had := l.NewDraft()
	lost := NewSet(l.Layers, VersionsCodec)
	for _, ly := range layers {
		had.Rewind(ly)
		for id := range l.state.Pairs(state.KeyDeparted + ly.Prefix) {
			expected.Put(ly, id, nil)
		}
	}
	for r := range l.Log.After(l.Meta.Acked) {
		if r.Seq <= acked && !r.Parked {
			expected.redo(r)
		}
	}
	for _, ly := range layers {
		for ids := range l.state.Suffixes(state.KeyBase + ly.Prefix) {
			l.TrimCaches()
			l.Base.Prefetch(ly, ids)
			for _, id := range ids {
				before, after := expected.Row(ly, id), had.Row(ly, id)
				if columns := hadColumns[ly.ID]; columns != nil && before != nil && after != nil {
					// The unit has no version of a column that it has only just been given.
					width := commonWidth(columns, ly.Columns)
					after = slices.Concat(after[:width], before[width:])
				}
				// A row that a unit with part of a layer lacks may only have left that part.
				if ly.differs(before, after) && (after != nil || !partial[ly]) {
					lost.Put(ly, id, Versions{Before: before, After: ly.withoutDropped(after, before)})
				}
			}
		}
	}
	return lost
}

// redo applies those of a revision's edits that went in.
func (d *Draft) redo(r *Revision) {
	for entries := range d.ledger.Log.Entries(r.Seq, r.Seq) {
		for _, e := range entries {
			if d.ledger.Conflicts.Get(ConflictID(r.ID, e.Layer, e.ID)) == nil {
				d.Put(e.Layer, e.ID, e.Redo(d.Row(e.Layer, e.ID)))
			}
		}
	}
}

// differs reports whether two versions of a row differ, apart from dropped columns and edit stamps. Either may be nil.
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
