package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Assign makes keys the final numbers of births. Rows that have other numbers
// move, and rows that sit on those numbers move out of the way. It returns how
// many of the births moved.
func (l *Ledger) Assign(ly *Layer, births []wire.Value, keys []int64) (moved int, err error) {
	var wanted []string
	for i, b := range births {
		wanted = append(wanted, numberKey(ly, b), ownerKey(ly, keys[i]))
	}
	l.state.prefetch(wanted)
	var taken []int64
	wanted = wanted[:0]
	for i, b := range births {
		h := l.holder(ly, keys[i])
		if h.final.Kind == wire.Birth && h.final != b {
			// Only a central restored from a backup gives a number out twice.
			l.setNumber(ly, h.final, keys[i], false)
			l.setHolder(ly, keys[i], holder{now: h.now})
		}
		if h.now.Kind == wire.Birth && h.now != b {
			taken = append(taken, keys[i])
		}
		if n := l.number(ly, b); n.known {
			wanted = append(wanted, ownerKey(ly, n.key))
		}
		ly.NextKey = max(ly.NextKey, store.After(keys[i]))
	}
	l.state.prefetch(wanted)
	if err := l.evict(ly, taken); err != nil {
		return 0, err
	}
	var moves []store.Move
	// A deleted row gets its number back from the one that sat on it, but no row in the tables has it then.
	left := map[int64]bool{}
	for i, b := range births {
		n := l.number(ly, b)
		if n.known && n.key != keys[i] && l.vacate(ly, b, n.key) && !left[n.key] {
			moves, left[n.key] = append(moves, store.Move{From: n.key, To: keys[i]}), true
			l.noteVacated(ly, b, n.key)
		}
		if n != (number{keys[i], true, true}) || l.holder(ly, keys[i]) != (holder{b, b}) {
			l.setNumber(ly, b, keys[i], true)
			l.setHolder(ly, keys[i], holder{b, b})
		}
	}
	return len(moves), l.renumber(ly, moves)
}

// vacate ends a birth's hold on a number, and reports whether the tables used
// that number for it.
func (l *Ledger) vacate(ly *Layer, birth wire.Value, key int64) bool {
	h := l.holder(ly, key)
	inUse := h.now == birth
	if h.final == birth {
		h.final = wire.Value{}
	}
	if inUse {
		h.now = h.final
	}
	l.setHolder(ly, key, h)
	return inUse
}

// evict gives fresh provisional numbers to the births that sit on keys.
func (l *Ledger) evict(ly *Layer, keys []int64) error {
	if keys = slices.Compact(slices.Sorted(slices.Values(keys))); len(keys) == 0 {
		return nil
	}
	free, err := l.free(ly, len(keys))
	if err != nil {
		return err
	}
	moves := make([]store.Move, len(keys))
	for i, key := range keys {
		moves[i] = store.Move{From: key, To: free[i]}
		birth := l.holder(ly, key).now
		l.vacate(ly, birth, key)
		l.setNumber(ly, birth, moves[i].To, false)
		l.setHolder(ly, moves[i].To, holder{now: birth})
		l.noteVacated(ly, birth, key)
		l.noteProvisional(ly, birth, moves[i])
	}
	return l.renumber(ly, moves)
}

// claim makes sure that each identity in rows, which are about to be written,
// has a number that means it and nothing else in the tables.
func (l *Ledger) claim(ly *Layer, rows []wire.Row) (err error) {
	l.PrefetchNumbers(ly, l.Local(ly, rows...))
	taken := map[*Layer][]int64{}
	l.numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		n := number{cell.Num, true, true}
		if cell.Kind == wire.Birth {
			n = l.number(of, *cell)
		} else if cell.Kind != wire.Int {
			return
		}
		h := l.holder(of, n.key)
		switch {
		case n.known && h.now == *cell || err != nil:
		case !n.final:
			var free []int64
			if free, err = l.free(of, 1); err == nil {
				l.occupy(of, *cell, free[0])
				l.noteProvisional(of, *cell, store.Move{From: noProposal, To: free[0]})
			}
		case h.now != h.final:
			taken[of] = append(taken[of], n.key)
		}
	})
	for _, of := range l.layers {
		if err == nil {
			err = l.evict(of, taken[of])
		}
	}
	return err
}

// keyLimits keep a stray huge number from using up a layer's keys for everyone.
var keyLimits = map[wire.Type]int64{wire.TypeInt16: 1 << 14, wire.TypeInt32: 1 << 30}

// noProposal is past every limit.
const noProposal = 1 << 52

// NewBirth returns an item for [Ledger.Number]. returned marks a row that central
// has lost, and that its sender need not have under the number that it was born with.
func NewBirth(birth wire.Value, returned bool) Tuple {
	if returned {
		return Tuple{Rows: []wire.Row{{birth}, nil}}
	}
	return Tuple{Rows: []wire.Row{{birth}}}
}

// Number gives, at central, a final number to each birth in the set that has
// none: the one that it was born with if that was never used and is in no other
// node's block, else a free one. Each item is a [NewBirth].
func (l *Ledger) Number(births *Set, by Vantage) error {
	// Those that can keep their number go first, so that no other takes it.
	for pass, choose := range []func(*Layer, []wire.Value, Vantage) ([]wire.Value, []int64, error){l.proposed, l.following} {
		for ly, items := range births.All() {
			values, wanted := make([]wire.Value, len(items)), make([]string, len(items))
			returned := map[wire.Value]bool{}
			for i, it := range items {
				values[i], wanted[i] = it.Rows[0][0], numberKey(ly, it.Rows[0][0])
				if len(it.Rows) > 1 {
					returned[values[i]] = true
				}
			}
			l.state.prefetch(wanted)
			unnumbered := slices.DeleteFunc(slices.Clone(values), func(b wire.Value) bool { return l.number(ly, b).final })
			chosen, keys, err := choose(ly, unnumbered, by)
			if err != nil {
				return err
			}
			if _, err := l.Assign(ly, chosen, keys); err != nil {
				return err
			}
			// Another copy of the unit's database may have brought the row first.
			for _, b := range values {
				if pass == 1 && l.number(ly, b).key != b.Num && b.Num < noProposal && !returned[b] {
					t := tenure{birth: b, from: by.Revision, fromID: by.ID, until: forever, told: l.open.Seq}
					l.addTenure(by.Author, ly, b.Num, t)
				}
			}
		}
	}
	return l.err
}

func (l *Ledger) proposed(ly *Layer, births []wire.Value, by Vantage) (chosen []wire.Value, keys []int64, err error) {
	limit, ok := keyLimits[ly.Columns[ly.Key[0]].Type]
	if !ok {
		limit = noProposal
	}
	limit = min(max(limit, l.aboveBlocks(ly)+limit/1024), noProposal)
	reserved := l.othersBlocks(ly, by.Author)
	proposals := make([]int64, len(births))
	for i, b := range births {
		proposals[i] = b.Num
		if t, ok := l.proposals.Get(ly, b.Data); ok && b.Num == noProposal {
			proposals[i] = int64(t.Nums[0])
		}
	}
	used := l.used(ly, proposals)
	for i, b := range births {
		key := proposals[i]
		h := l.holder(ly, key)
		if !used[key] && (h.now == b || h.now.Kind == wire.Unset && key < limit && !inBlocks(reserved, key)) {
			used[key] = true
			chosen, keys = append(chosen, b), append(keys, key)
		}
	}
	l.noteUsed(ly, by.Author, keys)
	return chosen, keys, nil
}

func (l *Ledger) following(ly *Layer, births []wire.Value, _ Vantage) ([]wire.Value, []int64, error) {
	keys, err := l.free(ly, len(births))
	return births, keys, err
}

// used finds the keys that a row of the layer's series has had, or that an orphan refers to.
func (l *Ledger) used(ly *Layer, keys []int64) map[int64]bool {
	used := map[int64]bool{}
	for _, o := range l.series(ly) {
		l.findUsed(o, keys, used)
	}
	return used
}

func (l *Ledger) findUsed(ly *Layer, keys []int64, used map[int64]bool) {
	ids, wanted := make([]string, len(keys)), make([]string, 0, 2*len(keys))
	byID := map[string]int64{}
	for i, key := range keys {
		ids[i] = ly.IdentityOf(ly.Key, wire.Row{wire.IntValue(key)}, []int{0})
		byID[ids[i]] = key
		wanted = append(wanted, ownerKey(ly, key), keyBase+ly.key+ids[i])
	}
	l.state.prefetch(wanted)
	for i, key := range keys {
		used[key] = used[key] || l.holder(ly, key).final.Kind == wire.Birth || l.state.get(keyBase+ly.key+ids[i]) != ""
	}
	for _, k := range ly.Inbound {
		if k.ToKey() {
			for found := range l.matches(keyLink+k.key, ids) {
				for _, m := range found {
					used[byID[m.Target]] = true
				}
			}
		}
	}
}
