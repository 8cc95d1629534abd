package ledger

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A row that was there when its layer was added is known by its number, which
// never changes. Any other is known by a birth id, and has a number here:
// provisional until central has assigned one.

type number struct {
	key          int64
	known, final bool
}

// holder is who has a number. Where numbers are reused, a provisional row can
// sit on the number of a deleted one, which keeps its claim.
type holder struct{ now, final wire.Value }

func numberKey(ly *Layer, birth wire.Value) string {
	return keyNumber + ly.key + birth.Data + be64(birth.Num)
}

func ownerKey(ly *Layer, key int64) string { return keyOwner + ly.key + be64(key) }

func (l *Ledger) number(ly *Layer, birth wire.Value) number {
	s := l.state.get(numberKey(ly, birth))
	t := l.tuple(s, 2, 0)
	return number{int64(t.Nums[0]), s != "", t.Nums[1] != 0}
}

func (l *Ledger) setNumber(ly *Layer, birth wire.Value, key int64, final bool) {
	ly.Births = true
	l.state.put(numberKey(ly, birth), Tuple{Nums: []uint64{uint64(key), flag(final)}}.encode())
}

func (l *Ledger) holder(ly *Layer, key int64) holder {
	if !ly.Births {
		return holder{}
	}
	if s := l.state.get(ownerKey(ly, key)); s != "" {
		if row := l.tuple(s, 0, 1).Rows[0]; len(row) == 2 {
			return holder{row[0], row[1]}
		}
	}
	return holder{}
}

func (l *Ledger) setHolder(ly *Layer, key int64, h holder) {
	value := ""
	if h.now.Kind != wire.Unset {
		value = Tuple{Rows: []wire.Row{{h.now, h.final}}}.encode()
	}
	l.state.put(ownerKey(ly, key), value)
}

// occupy gives a birth a provisional number.
func (l *Ledger) occupy(ly *Layer, birth wire.Value, key int64) {
	h := l.holder(ly, key)
	// Orphans may keep this number after the row is gone from the table.
	ly.NextFree = max(ly.NextFree, store.After(key))
	l.setNumber(ly, birth, key, false)
	l.setHolder(ly, key, holder{birth, h.final})
}

// Owner returns the identity of the row that has a number here.
func (l *Ledger) Owner(ly *Layer, key int64) wire.Value {
	if h := l.holder(ly, key); h.now.Kind == wire.Birth {
		return h.now
	}
	return wire.IntValue(key)
}

// numbered calls fn for each cell of the rows that holds a key of a numbered layer.
func (l *Ledger) numbered(ly *Layer, rows []wire.Row, fn func(of *Layer, cell *wire.Value)) {
	for i := range ly.Columns {
		if of := l.byID[ly.Columns[i].Numbers]; of != nil {
			for _, row := range rows {
				if row != nil {
					fn(of, &row[i])
				}
			}
		}
	}
}

// asInt reads a key from a column of any type, as a join would.
func asInt(v wire.Value) wire.Value {
	switch v.Kind {
	case wire.Float:
		if f := v.Float(); f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return wire.IntValue(int64(f))
		}
	case wire.Text:
		if n, err := strconv.ParseInt(v.Data, 10, 64); err == nil && strconv.FormatInt(n, 10) == v.Data {
			return wire.IntValue(n)
		}
	}
	return v
}

// PrefetchNumbers readies the numbers of rows, in either form.
func (l *Ledger) PrefetchNumbers(ly *Layer, rows []wire.Row) {
	var keys []string
	l.numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		if v := asInt(*cell); v.Kind == wire.Birth {
			keys = append(keys, numberKey(of, v))
		} else if v.Kind == wire.Int && of.Births {
			keys = append(keys, ownerKey(of, v.Num))
		}
	})
	l.state.prefetch(keys)
}

// toWire turns rows from the table into wire form, in place.
func (l *Ledger) toWire(ly *Layer, rows []wire.Row) {
	l.PrefetchNumbers(ly, rows)
	l.numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		if v := asInt(*cell); v.Kind == wire.Int {
			*cell = l.Owner(of, v.Num)
		}
	})
}

// Local returns copies of rows with the numbers that this node's tables use, and
// bare paths. A birth that has none here shows the one that it was born with.
func (l *Ledger) Local(ly *Layer, rows ...wire.Row) []wire.Row {
	l.PrefetchNumbers(ly, rows)
	out := make([]wire.Row, len(rows))
	for i, row := range rows {
		out[i] = row
		if slices.ContainsFunc(row, func(v wire.Value) bool { return v.Kind == wire.Birth || v.Kind == wire.File }) {
			out[i] = make(wire.Row, len(row))
			for n, v := range row {
				out[i][n] = Plain(v)
			}
		}
	}
	l.numbered(ly, out, func(of *Layer, cell *wire.Value) {
		if cell.Kind != wire.Birth {
			return
		}
		if n := l.number(of, *cell); n.known {
			*cell = wire.IntValue(n.key)
		} else {
			*cell = wire.IntValue(cell.Num)
		}
	})
	return out
}

// NumbersOf returns the final numbers of the births in rows, by layer.
func (l *Ledger) NumbersOf(ly *Layer, rows ...wire.Row) []*wire.Numbers {
	l.PrefetchNumbers(ly, rows)
	var out []*wire.Numbers
	seen := map[string]bool{}
	l.numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		if cell.Kind != wire.Birth || seen[numberKey(of, *cell)] {
			return
		}
		seen[numberKey(of, *cell)] = true
		if n := l.number(of, *cell); n.final {
			if len(out) == 0 || out[len(out)-1].Layer != of.ID {
				out = append(out, &wire.Numbers{Layer: of.ID})
			}
			last := out[len(out)-1]
			last.Births, last.Keys = append(last.Births, *cell), append(last.Keys, n.key)
		}
	})
	return out
}

// free returns n numbers that nothing here has had, or refers to.
func (l *Ledger) free(ly *Layer, n int) (keys []int64, err error) {
	for len(keys) < n && l.err == nil {
		first, candidates := l.aboveBlocks(ly), make([]int64, n-len(keys))
		if ly.usable() {
			if first, err = l.Tx.Advance(&ly.Layer, first); err != nil {
				return nil, err
			}
		}
		if first > math.MaxInt64-int64(n) {
			return nil, fmt.Errorf("layer %s has run out of keys", ly.Name)
		}
		for i := range candidates {
			candidates[i] = first + int64(i)
		}
		ly.NextFree = first + int64(len(candidates))
		used := l.used(ly, candidates)
		keys = append(keys, slices.DeleteFunc(candidates, func(k int64) bool { return used[k] })...)
	}
	return keys, l.err
}

// usable reports whether the layer's table was found fit in this transaction.
func (ly *Layer) usable() bool { return !ly.Absent && ly.Table.Holds != nil }

// Advance moves each table's counter to where this node's new rows are to be numbered from.
func (l *Ledger) Advance() error {
	for _, ly := range l.layers {
		if !ly.Numbered || !ly.usable() {
			continue
		}
		if _, err := l.Tx.Advance(&ly.Layer, max(ly.NextKey, ly.NextFree)); err != nil {
			return err
		}
		if l.IsCentral() {
			if err := l.placeOwnCounter(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// renumber changes numbers in the tables. The base is in wire form, and stays as it is.
func (l *Ledger) renumber(of *Layer, moves []store.Move) error {
	if len(moves) == 0 {
		return nil
	}
	if l.Level != store.Write {
		return store.ErrNeedsWrite
	}
	if err := l.checkHeldSuspects(of); err != nil {
		return err
	}
	var holders []store.Holder
	for _, ly := range l.layers {
		for i, c := range ly.Columns {
			if c.Numbers == of.ID && ly.Held != "" && !ly.usable() && !ly.Absent && !ly.Dropped {
				return hold(of, fmt.Sprintf("a new row needs another key, and %s, which refers to it, is held; release that", ly.Name))
			} else if c.Numbers == of.ID && ly.usable() {
				holders = append(holders, store.Holder{Layer: &ly.Layer, Column: i})
				// A held layer's notes wait, and would name the old numbers.
				ly.Recheck = ly.Recheck || ly.Held != ""
			}
		}
	}
	l.ConflictsChanged = true
	return l.Tx.Renumber(&of.Layer, holders, moves)
}
