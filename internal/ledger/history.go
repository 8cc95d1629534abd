package ledger

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Each entry names the revision that changed its row before, so a row's history can be read backwards from its record
// in the base.

// History yields the entries of a row, newest first, as far as they are kept.
func (lg *Log) History(ly *Layer, id string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for seq := lg.base.Get(ly, id).Seq; seq != 0; {
			e, ok := lg.Entry(seq, ly, id)
			if !ok || !yield(e) {
				return
			}
			seq = e.Prev
		}
	}
}

// RowAfter returns a row as one of this node's revisions left it.
func (lg *Log) RowAfter(seq uint64, ly *Layer, id string) wire.Row {
	row := lg.base.Get(ly, id).Row
	for e := range lg.History(ly, id) {
		if e.Seq <= seq {
			break
		}
		row = e.Undo(row)
	}
	return row
}

// HadSinceRestore reports whether central's row has had, at some time since it
// was restored, each value that a unit offers as lost. A nil patch offers a delete.
func (lg *Log) HadSinceRestore(ly *Layer, id string, patch wire.Row) bool {
	lacking := slices.Clone(patch)
	wasGone := false
	// crossOff takes the cells that a version has out of lacking.
	crossOff := func(version wire.Row) {
		wasGone = wasGone || version == nil
		// A file that has come back may have got another name.
		former := version.Patched(FormerNames(version))
		for i := range min(len(version), len(lacking)) {
			if c := &ly.Columns[i]; c.Dropped || c.Latest || c.Same(version[i], lacking[i]) || c.Same(former[i], lacking[i]) {
				lacking[i] = wire.Value{}
			}
		}
	}
	crossOff(lg.base.Get(ly, id).Row)
	for e := range lg.History(ly, id) {
		if e.Seq <= max(lg.Meta.RestoredAt, ly.FirstSealed) {
			break
		}
		crossOff(e.Before)
		crossOff(e.After)
	}
	if patch == nil {
		return wasGone
	}
	return !slices.ContainsFunc(lacking, func(v wire.Value) bool { return v.Kind != wire.Unset })
}

// madeIn returns the revision that first had a row, or nil if that is older than the history. known is false if the
// row has never existed here.
func (lg *Log) madeIn(ly *Layer, id string) (r *Revision, known bool) {
	for e := range lg.History(ly, id) {
		if e.Prev == 0 && e.Op() == wire.Insert {
			return lg.Get(e.Seq), true
		}
	}
	return nil, lg.base.Get(ly, id).Known()
}
