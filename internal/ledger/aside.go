package ledger

import (
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// SetAside makes a parked revision at a unit: one whose edits are not to go in, and which central records as conflicts
// with the cause why. It changes neither the base nor the tables.
func (lg *Log) SetAside(why string, edits *Set[Versions]) Revision {
	lg.Begin(lg.Meta.Node.ID, wire.Position{})
	lg.open.Parked = true
	lg.open.Why = why
	return lg.endWith(edits)
}

// OfferLost is [Log.SetAside] for the versions that central has lost. The unit had them as of its revision had.
func (lg *Log) OfferLost(versions *Set[Versions], had uint64) {
	lg.Begin(lg.Meta.Node.ID, wire.Position{})
	lg.open.Parked = true
	lg.open.Why = reason.Lost
	lg.open.Explained = true
	lg.open.NumberedAt = had
	lg.endWith(versions)
}

// endWith writes the edits into the open revision, and closes it.
func (lg *Log) endWith(edits *Set[Versions]) Revision {
	for ly, items := range edits.All() {
		for _, it := range items {
			before, after := it.Value.Before, it.Value.After
			op := OpOf(before, after)
			if op == wire.Update {
				after = ly.KeyOf(before).Patched(ly.Diff(before, after))
			}
			lg.open.Counts.Add(op, 1)
			lg.state.Put(entryKey(lg.open.Seq, ly, it.ID), Entry{Before: before, After: after}.encode(lg.state))
		}
	}
	return lg.End(false)
}
