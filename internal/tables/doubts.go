package tables

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// An editor that was open while a number moved still takes it for the row that had
// it. Unless no editor was open, the next edit that uses that number is set aside.

// doubtDays is how long an editor is believed to stay open with unsaved work.
const doubtDays = 14

func (ts *Tables) doubtNumber(ly *ledger.Layer, number int64) {
	if !ts.tx.Alone() {
		ly.DoubtSince(ts.Meta.Age)
		ts.state.Put(state.KeyDoubt+ly.Prefix+state.Num(number), state.Tuple{Nums: []uint64{uint64(ts.Meta.Age)}}.Encode())
	}
}

// doubtedLayers returns those in which some number is in doubt, and ends the doubts that are old.
func (ts *Tables) doubtedLayers() map[wire.LayerID]*ledger.Layer {
	doubted := map[wire.LayerID]*ledger.Layer{}
	for _, ly := range ts.Layers.Synced() {
		switch {
		case ly.Doubted == 0:
		case ts.Since(ly.Doubted) > doubtDays*ledger.Day:
			ly.DoubtSince(0)
			ts.state.Clear(state.KeyDoubt + ly.Prefix)
		default:
			doubted[ly.ID] = ly
		}
	}
	return doubted
}

// usesDoubted reports whether an edit names, by its row's key or in a reference that it sets, a number in doubt.
func (s *survey) usesDoubted(ly *ledger.Layer, seen, now, patch wire.Row) (uses bool) {
	if len(s.doubted) == 0 {
		return false
	}
	cells := now
	if seen != nil {
		cells = ly.KeyOf(seen).Patched(patch)
	}
	for i, v := range cells {
		for _, parent := range s.doubted {
			known := s.Layers.KeysIn(ly, i) == parent.ID
			if !known && !ly.Unexplained(i) {
				continue
			}
			numbers := ledger.NumbersIn(v)
			// A provisional number is that of a row made here since.
			if v.Kind == wire.Birth && s.Numbers.Lookup(parent, v).Final {
				numbers = []int64{s.Numbers.Lookup(parent, v).Key}
			}
			for _, n := range numbers {
				if s.isDoubted(parent, n) && s.Suspects.MayHoldKeys(ledger.PlainNumber{Suspicion: ledger.Suspicion{Child: ly, Parent: parent, Column: i}, Cell: v, Number: n}, s.verdicts) {
					s.used.Add(parent, state.Num(n))
					uses = true
				}
			}
		}
	}
	return uses
}

func (ts *Tables) isDoubted(ly *ledger.Layer, number int64) bool {
	since := ts.state.Get(state.KeyDoubt + ly.Prefix + state.Num(number))
	return since != "" && ts.Since(int64(ts.state.Tuple(since, 1, 0).Nums[0])) <= doubtDays*ledger.Day
}

// endDoubts follows a seal. An editor that has saved has read its rows again.
func (s *survey) endDoubts() {
	for ly, items := range s.used.All() {
		for _, it := range items {
			s.state.Put(state.KeyDoubt+ly.Prefix+it.ID, "")
		}
	}
}
