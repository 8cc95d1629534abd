package tables

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// An editor that was open while a row was renumbered still takes the old number for that row. So the number is
// "in doubt", unless it is proven that no editor was open, and the next edit that uses it is set aside.

// doubtKey returns the state's key for a number in doubt. Its value is the node's age when the doubt began.
func doubtKey(ly *ledger.Layer, number int64) string {
	return state.KeyDoubt + ly.Prefix + state.Num(number)
}

func encodeAge(age int64) string { return state.Tuple{Nums: []uint64{uint64(age)}}.Encode() }

func decodeAge(s *state.State, value string) int64 { return int64(s.Tuple(value, 1, 0).Nums[0]) }

// doubtNumber puts in doubt a number that a row has just left.
func (nb *Numbering) doubtNumber(ly *ledger.Layer, number int64) {
	if !(unsaved{nb.tables}).presence().None {
		ly.DoubtSince(nb.Meta.Age)
		nb.state.Put(doubtKey(ly, number), encodeAge(nb.Meta.Age))
	}
}

// doubtedLayers returns the layers in which some number is in doubt, and ends the doubts that are old.
func (s *scan) doubtedLayers() map[wire.LayerID]*ledger.Layer {
	doubted := map[wire.LayerID]*ledger.Layer{}
	for _, ly := range s.Layers.Synced() {
		switch {
		case ly.NumberMovedAge == 0:
		case s.isPastSaving(ly.NumberMovedAge):
			ly.DoubtSince(0)
			s.state.Clear(state.KeyDoubt + ly.Prefix)
		default:
			doubted[ly.ID] = ly
		}
	}
	return doubted
}

// usesDoubted reports whether an edit names, by its row's key or in a reference that it sets, a number in doubt.
func (s *scan) usesDoubted(ly *ledger.Layer, seen, now, patch wire.Row) (uses bool) {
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
				number := ledger.PlainNumber{
					Suspicion: ledger.Suspicion{Child: ly, Parent: parent, Column: i},
					Cell:      v,
					Number:    n,
				}
				if s.isDoubted(parent, n) && s.Suspects.MayHoldKeys(number, s.verdicts) {
					s.usedDoubted.Add(parent, state.Num(n))
					uses = true
				}
			}
		}
	}
	return uses
}

// isPastSaving reports whether no editor is believed to have kept an edit unsaved since an age.
func (ts *Tables) isPastSaving(age int64) bool {
	return ts.Since(age) > ts.Meta.UnsavedFor()*ledger.Day/24
}

func (s *scan) isDoubted(ly *ledger.Layer, number int64) bool {
	since := s.state.Get(doubtKey(ly, number))
	return since != "" && !s.isPastSaving(decodeAge(s.state, since))
}

// endDoubts ends the doubt about each number that this seal's edits have used, since an editor that has saved has
// read its rows again.
func (s *scan) endDoubts() {
	for ly, items := range s.usedDoubted.All() {
		for _, it := range items {
			s.state.Put(state.KeyDoubt+ly.Prefix+it.ID, "")
		}
	}
}
