package ledger

import "github.com/satchel-sync/satchel/internal/wire"

// An editor that was open while a number moved still takes it for the row that had
// it. Unless no editor was open, the next edit that uses that number is set aside.

// doubtDays is how long an editor is believed to stay open with unsaved work.
const doubtDays = 14

func (l *Ledger) doubtNumber(ly *Layer, number int64) {
	if !l.Tx.Alone() {
		ly.Doubted = l.Meta.Age
		l.state.put(keyDoubt+ly.key+be64(number), Tuple{Nums: []uint64{uint64(l.Meta.Age)}}.encode())
	}
}

// doubtedLayers returns those in which some number is in doubt, and ends the doubts that are old.
func (l *Ledger) doubtedLayers() map[wire.LayerID]*Layer {
	doubted := map[wire.LayerID]*Layer{}
	for _, ly := range l.layers {
		switch {
		case ly.Doubted == 0:
		case l.Since(ly.Doubted) > doubtDays*day:
			ly.Doubted = 0
			l.state.clear(keyDoubt + ly.key)
		default:
			doubted[ly.ID] = ly
		}
	}
	return doubted
}

// usesDoubted reports whether an edit names, by its row's key or in a reference that it sets, a number in doubt.
func (s *survey) usesDoubted(ly *Layer, seen, now, patch wire.Row) (uses bool) {
	if len(s.doubted) == 0 {
		return false
	}
	cells := now
	if seen != nil {
		cells = ly.KeyOf(seen).Patched(patch)
	}
	for i, v := range cells {
		for _, parent := range s.doubted {
			known := s.keysIn(ly, i) == parent.ID
			if !known && !ly.Unexplained(i) {
				continue
			}
			numbers := numbersIn(v)
			// A provisional number is that of a row made here since.
			if v.Kind == wire.Birth && s.number(parent, v).final {
				numbers = []int64{s.number(parent, v).key}
			}
			for _, n := range numbers {
				if s.isDoubted(parent, n) && s.mayHoldKeys(plainNumber{suspicion{ly, parent, i}, v, n}, s.verdicts) {
					s.used.Put(parent, be64(n), Tuple{})
					uses = true
				}
			}
		}
	}
	return uses
}

func (l *Ledger) isDoubted(ly *Layer, number int64) bool {
	since := l.state.get(keyDoubt + ly.key + be64(number))
	return since != "" && l.Since(int64(l.tuple(since, 1, 0).Nums[0])) <= doubtDays*day
}

// endDoubts follows a seal. An editor that has saved has read its rows again.
func (s *survey) endDoubts() {
	for ly, items := range s.used.All() {
		for _, it := range items {
			s.state.put(keyDoubt+ly.key+it.ID, "")
		}
	}
}
