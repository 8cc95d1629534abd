package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// SetAside makes a parked revision of a unit's, whose edits central records as
// conflicts with the cause why. Each item holds a row before and after its edit.
func (lg *Log) SetAside(why string, edits *Set[Versions]) Revision {
	lg.Begin(lg.Meta.Node.ID, wire.Position{})
	lg.open.Parked, lg.open.Why = true, why
	return lg.endWith(edits)
}

// OfferLost is SetAside for the versions that central has lost. The unit had them as of its revision had,
// from an answer that central made at the time answered.
func (lg *Log) OfferLost(versions *Set[Versions], had uint64, answered int64) {
	lg.Begin(lg.Meta.Node.ID, wire.Position{})
	lg.open.Parked, lg.open.Why = true, reason.Lost
	lg.open.Answered = answered
	lg.open.Explained, lg.open.NumberedAt = true, had
	lg.endWith(versions)
}

func (lg *Log) endWith(edits *Set[Versions]) Revision {
	for ly, items := range edits.All() {
		for _, it := range items {
			before, after := it.Value.Before, it.Value.After
			op := OpOf(before, after)
			if op == wire.Update {
				after = ly.KeyOf(before).Patched(ly.Diff(before, after))
			}
			lg.open.Counts.Add(op, 1)
			lg.state.Put(state.KeyEntry+state.Num(lg.open.Seq)+ly.Prefix+it.ID, state.Tuple{Nums: []uint64{0, 0}, Rows: []wire.Row{before, after}}.Encode())
		}
	}
	return lg.End(false)
}
