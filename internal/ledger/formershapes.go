package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// To keep a unit's side of a conflict may mean undoing what others have done to the feature's neighbours since. Central
// finds that in its log. A unit logs only its own edits, so it keeps the rows that answers have reshaped, for as long as an
// earlier edit of its own is unacknowledged or in conflict.

// KeepFormerShapes calls apply, which brings a unit's base up to date with an answer, and keeps what is needed of the rows before.
func (l *Ledger) KeepFormerShapes(apply func() error) error {
	oldest := l.Meta.Acked + 1
	for _, ly := range l.Layers.Synced() {
		for c := range l.Conflicts.Open(ly) {
			oldest = min(oldest, c.Revision.Seq)
		}
	}
	l.state.ClearBelow(state.KeyFormerShape, oldest)
	if oldest > l.Meta.Head.Seq {
		return apply()
	}
	w := l.Watch()
	w.shapes = true
	if err := apply(); err != nil {
		return err
	}
	for ly, items := range w.Before.All() {
		keys := state.Prefixed(state.KeyFormerShape+state.Num(l.Meta.Head.Seq)+ly.Prefix, IDs(items))
		l.state.Prefetch(keys)
		for i, key := range keys {
			if l.state.Get(key) == "" {
				l.state.Put(key, l.state.Pack(RowCodec.Encode(items[i].Value)))
			}
		}
	}
	return nil
}

// ReshapedSince returns the rows whose shapes may have changed since the last edit in a record was made, as its author had
// them but for its rejected edits. It reports false if the log does not tell.
func (l *Ledger) ReshapedSince(c *Conflict) (*Set[wire.Row], bool) {
	rows := NewSet(l.Layers, RowCodec)
	v := c.LastVantage()
	switch {
	case !l.IsCentral() && l.Log.Has(c.Revision):
		l.reshapedHere(c.Revision.Seq, rows)
		return rows, true
	// A record of the first release, or of an edit on a state that central has lost, names no position.
	case !l.IsCentral() || v.On == 0 || l.Log.Forgotten(v.On):
		return rows, false
	}
	for entries := range l.Log.Entries(v.On+1, l.Meta.Head.Seq) {
		l.Base.Prefetch(entries[0].Layer, EntryIDs(entries))
		for _, e := range entries {
			if e.Reshapes() && !rows.Contains(e.Layer, e.ID) {
				row, _ := l.Log.AsSeen(e.Layer, e.ID, v)
				rows.Put(e.Layer, e.ID, row)
			}
		}
	}
	return rows, true
}

// FormerShapes calls each with the rows that answers reshaped while seq was a unit's latest revision, as they were before.
func (l *Ledger) FormerShapes(seq uint64, each func(ly *Layer, id string, before wire.Row)) {
	for pairs := range l.state.Scan(state.KeyFormerShape + state.Num(seq)) {
		for _, p := range pairs {
			_, layer, id := splitNumberedKey(p.Key[len(state.KeyFormerShape)-1:])
			if ly := l.Layers.Get(layer); ly != nil {
				each(ly, id, ly.Widen(l.state.Tuple(p.Value, 0, 1).Rows[0]))
			}
		}
	}
}

// reshapedHere undoes, latest first, what answers and a unit's own editors have done to shapes after one of its revisions.
func (l *Ledger) reshapedHere(since uint64, rows *Set[wire.Row]) {
	for seq := l.Meta.Head.Seq; seq >= since; seq-- {
		l.FormerShapes(seq, rows.Put)
		if seq == since {
			return
		}
		for entries := range l.Log.Entries(seq, seq) {
			l.Base.Prefetch(entries[0].Layer, EntryIDs(entries))
			for _, e := range slices.DeleteFunc(entries, func(e Entry) bool { return !e.Reshapes() }) {
				row, changed := rows.Get(e.Layer, e.ID)
				if !changed {
					row = l.Base.Get(e.Layer, e.ID).Row
				}
				rows.Put(e.Layer, e.ID, e.Undo(row))
			}
		}
	}
}
