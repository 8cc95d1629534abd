package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A row that was there when its layer was added is known by its number, which
// never changes. Any other is known by a birth id, and has a number here:
// provisional until central has assigned one.

// Numbers says which number each row with a birth id has in this node's tables, and converts rows between the two forms.
type Numbers struct {
	*Node
	layers *Layers
	base   *Base
}

// NoProposal is the number in the birth id of a row that was born with none. It is past every limit, so central never
// keeps it.
const NoProposal = 1 << 52

// Number is the number that a row with a birth id has in this node's tables.
type Number struct {
	Key int64
	// Known is false if the row has no number here.
	Known bool
	// Final says that central has assigned the number, so it will not move.
	Final bool
}

func (n Number) encode() string {
	return state.Tuple{Nums: []uint64{uint64(n.Key), state.Flag(n.Final)}}.Encode()
}

func decodeNumber(s *state.State, value string) Number {
	t := s.Tuple(value, 2, 0)
	return Number{Key: int64(t.Nums[0]), Known: value != "", Final: t.Nums[1] != 0}
}

// Holder says which rows have a number. Where numbers are reused, a provisional row can
// sit on the number of a deleted one, which keeps its claim.
type Holder struct {
	// Now is the birth id of the row that has the number in the table, and Final of the one that central gave it to.
	Now, Final wire.Value
}

// encode returns "", which deletes the entry, if no row has the number.
func (h Holder) encode() string {
	if h.Now.Kind == wire.Unset {
		return ""
	}
	return state.Tuple{Rows: []wire.Row{{h.Now, h.Final}}}.Encode()
}

func decodeHolder(s *state.State, value string) Holder {
	if value == "" {
		return Holder{}
	}
	row := s.Tuple(value, 0, 1).Rows[0]
	if len(row) != 2 {
		return Holder{}
	}
	return Holder{Now: row[0], Final: row[1]}
}

// numberKey returns the state's key for a birth's [Number].
func numberKey(ly *Layer, birth wire.Value) string {
	return state.KeyNumber + ly.Prefix + birth.Data + state.Num(birth.Num)
}

// ownerKey returns the state's key for a number's [Holder].
func ownerKey(ly *Layer, key int64) string { return state.KeyOwner + ly.Prefix + state.Num(key) }

// Lookup returns the number that a birth has here.
func (ns *Numbers) Lookup(ly *Layer, birth wire.Value) Number {
	return decodeNumber(ns.state, ns.state.Get(numberKey(ly, birth)))
}

// SetNumber records a birth's number. The caller must also keep the number's holder, with [Numbers.SetHolder].
func (ns *Numbers) SetNumber(ly *Layer, birth wire.Value, key int64, final bool) {
	ly.Births = true
	ns.state.Put(numberKey(ly, birth), Number{Key: key, Final: final}.encode())
}

// Holder returns the births that have a number here. It is zero if none has.
func (ns *Numbers) Holder(ly *Layer, key int64) Holder {
	if !ly.Births {
		return Holder{}
	}
	return decodeHolder(ns.state, ns.state.Get(ownerKey(ly, key)))
}

// SetHolder records which births have a number.
func (ns *Numbers) SetHolder(ly *Layer, key int64, h Holder) {
	ns.state.Put(ownerKey(ly, key), h.encode())
}

// Occupy gives a birth a provisional number.
func (ns *Numbers) Occupy(ly *Layer, birth wire.Value, key int64) {
	h := ns.Holder(ly, key)
	// Orphans may keep this number after the row is gone from the table.
	ly.NextFree = max(ly.NextFree, store.After(key))
	ns.SetNumber(ly, birth, key, false)
	ns.SetHolder(ly, key, Holder{Now: birth, Final: h.Final})
}

// Vacate ends a birth's hold on a number, and reports whether the tables used
// that number for it.
func (ns *Numbers) Vacate(ly *Layer, birth wire.Value, key int64) bool {
	h := ns.Holder(ly, key)
	inUse := h.Now == birth
	if h.Final == birth {
		h.Final = wire.Value{}
	}
	if inUse {
		h.Now = h.Final
	}
	ns.SetHolder(ly, key, h)
	return inUse
}

// Owner returns the identity of the row that has a number here.
func (ns *Numbers) Owner(ly *Layer, key int64) wire.Value {
	if h := ns.Holder(ly, key); h.Now.Kind == wire.Birth {
		return h.Now
	}
	return wire.IntValue(key)
}

// IdentityAt returns the identity of the row that has a number here.
func (ns *Numbers) IdentityAt(ly *Layer, number int64) string {
	return ly.identityOfKey(ns.Owner(ly, number))
}

// identityOfKey returns the identity of a numbered layer's row from its key, which is a number or a birth id.
func (ly *Layer) identityOfKey(key wire.Value) string {
	return ly.IdentityOf(ly.Key, wire.Row{key}, []int{0})
}

// Numbered calls fn for each cell of the rows that holds a key of a numbered layer.
func (ns *Numbers) Numbered(ly *Layer, rows []wire.Row, fn func(of *Layer, cell *wire.Value)) {
	for i := range ly.Columns {
		if of := ns.layers.Get(ly.Columns[i].Numbers); of != nil {
			for _, row := range rows {
				if row != nil {
					fn(of, &row[i])
				}
			}
		}
	}
}

// Prefetch readies the numbers of rows, in either form.
func (ns *Numbers) Prefetch(ly *Layer, rows []wire.Row) {
	var keys []string
	ns.Numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		if v := asInt(*cell); v.Kind == wire.Birth {
			keys = append(keys, numberKey(of, v))
		} else if v.Kind == wire.Int && of.Births {
			keys = append(keys, ownerKey(of, v.Num))
		}
	})
	ns.state.Prefetch(keys)
}

// ToWire turns rows from the table into wire form, in place.
func (ns *Numbers) ToWire(ly *Layer, rows []wire.Row) {
	ns.Prefetch(ly, rows)
	ns.Numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		if v := asInt(*cell); v.Kind == wire.Int {
			*cell = ns.Owner(of, v.Num)
		}
	})
}

// Local returns copies of rows with the numbers that this node's tables use, and
// bare paths. A birth that has none here shows the one that it was born with.
func (ns *Numbers) Local(ly *Layer, rows ...wire.Row) []wire.Row {
	ns.Prefetch(ly, rows)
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
	ns.Numbered(ly, out, func(of *Layer, cell *wire.Value) {
		if cell.Kind != wire.Birth {
			return
		}
		if n := ns.Lookup(of, *cell); n.Known {
			*cell = wire.IntValue(n.Key)
		} else {
			*cell = wire.IntValue(cell.Num)
		}
	})
	return out
}

// NumbersOf returns the final numbers of the births in rows, by layer.
func (ns *Numbers) NumbersOf(ly *Layer, rows ...wire.Row) []*wire.Numbers {
	ns.Prefetch(ly, rows)
	var out []*wire.Numbers
	seen := map[string]bool{}
	ns.Numbered(ly, rows, func(of *Layer, cell *wire.Value) {
		if cell.Kind != wire.Birth || seen[numberKey(of, *cell)] {
			return
		}
		seen[numberKey(of, *cell)] = true
		if n := ns.Lookup(of, *cell); n.Final {
			if len(out) == 0 || out[len(out)-1].Layer != of.ID {
				out = append(out, &wire.Numbers{Layer: of.ID})
			}
			last := out[len(out)-1]
			last.Births = append(last.Births, *cell)
			last.Keys = append(last.Keys, n.Key)
		}
	})
	return out
}

// FindUsed marks in used those of the numbers that a new row cannot have for good: a row has had them, or an orphan
// refers to them.
func (ns *Numbers) FindUsed(ly *Layer, keys []int64, used map[int64]bool) {
	ids := make([]string, len(keys))
	wanted := make([]string, 0, 2*len(keys))
	byID := map[string]int64{}
	for i, key := range keys {
		ids[i] = ly.identityOfKey(wire.IntValue(key))
		byID[ids[i]] = key
		wanted = append(wanted, ownerKey(ly, key), state.KeyBase+ly.Prefix+ids[i])
	}
	ns.state.Prefetch(wanted)
	for i, key := range keys {
		used[key] = used[key] ||
			ns.Holder(ly, key).Final.Kind == wire.Birth ||
			ns.state.Get(state.KeyBase+ly.Prefix+ids[i]) != ""
	}
	for _, k := range ly.Inbound {
		if k.ToKey() {
			for found := range ns.base.matches(state.KeyLink+k.Prefix, ids) {
				for _, m := range found {
					used[byID[m.Target]] = true
				}
			}
		}
	}
}

// PrefetchOwners readies the numbers of a batch of births, and who holds a batch of keys.
func (ns *Numbers) PrefetchOwners(ly *Layer, births []wire.Value, keys []int64) {
	wanted := make([]string, 0, len(births)+len(keys))
	for _, birth := range births {
		wanted = append(wanted, numberKey(ly, birth))
	}
	for _, key := range keys {
		wanted = append(wanted, ownerKey(ly, key))
	}
	ns.state.Prefetch(wanted)
}
