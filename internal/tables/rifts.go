package tables

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A save's origin is inferred, and can be wrong. Its edit then seems to make or undo a part of an import, and no neighbour's edit
// does the same. However that came about, it shows as a "rift": a shared edge that imports have changed, and the saves change on one side.

// changedEdges is the kind of row that has, by turn, the edges which an import took from a polygon and those which it gave it.
const changedEdges = "\xff\xffe"

// keepEdges notes what an import does to a feature's edges.
func (u unsaved) keepEdges(ly *ledger.Layer, id string, before, after wire.Row, turn uint64) {
	lost, gained := reshape.LostAndGained(ly.ShapeOf(before), ly.ShapeOf(after))
	if len(lost)+len(gained) > 0 {
		kept := state.Tuple{Nums: slices.Concat([]uint64{turn, uint64(len(lost))}, lost, gained)}
		u.state.Put(shownKey(ly, changedEdges+state.Num(turn)+id), kept.Encode())
	}
}

// owners follows the number of polygons that have an edge, from the zero that stands for however many had it at first.
type owners struct {
	turn             uint64
	now, least, most int
}

// add must be called in the order of the turns. Only the number that an import leaves counts, since it may hand the edge on.
func (o *owners) add(turn uint64, n int) {
	if turn != o.turn {
		o.turn, o.least, o.most = turn, min(o.least, o.now), max(o.most, o.now)
	}
	o.now += n
}

// wereSeveral is false if just one is left, since the edge is then on a rim.
func (o *owners) wereSeveral() bool {
	least, most := min(o.least, o.now), max(o.most, o.now)
	return most-least > 1 && o.now-least != 1
}

// onlyChangedHands is true of the edges that a split or a merge passes on. Nothing tells if a third polygon has them too.
func (o *owners) onlyChangedHands() bool { return o.now == 0 && o.least == 0 && o.most == 0 }

// rift is an edge that polygons have shared, and that a batch of saves changes on one side.
type rift struct {
	// open is false once a save in another batch has followed.
	open bool
	// at is the key of a feature that was saved. It is empty if that save is a plain delete, which parts nothing.
	at string
}

var riftCodec = ledger.Codec[rift]{
	Encode: func(r rift) state.Tuple {
		return state.Tuple{Nums: []uint64{state.Flag(r.open)}, Rows: []wire.Row{{wire.TextValue(r.at)}}}
	},
	Decode: func(t state.Tuple) rift { return rift{open: t.Nums[0] != 0, at: t.Rows[0][0].Data} },
}

// riftSearch gathers the rifts in a scan.
type riftSearch struct {
	unsaved
	rifts *ledger.Set[rift]
}

func newRiftSearch(ts *Tables) riftSearch {
	return riftSearch{unsaved: unsaved{ts}, rifts: ledger.NewSet(ts.Layers, riftCodec)}
}

// add takes a batch of one layer's saves, with their origins.
func (rs riftSearch) add(ly *ledger.Layer, saves []savedShape) {
	open, opened := map[uint64]*savedShape{}, uint64(afterAll)
	for i, saved := range saves {
		opened = min(opened, saved.opened)
		for edge := range reshape.ChangedEdges(saved.effect()) {
			if open[edge] == nil {
				open[edge] = &saves[i]
			} else {
				delete(open, edge)
			}
		}
	}
	for _, edge := range rs.shared(ly, open, opened) {
		r, _ := rs.rifts.Get(ly, state.Num(edge))
		r.open = !r.open
		if saved := open[edge]; saved.Saved != "" || saved.origin != saved.Oldest {
			r.at = saved.keyText(rs.Numbers)
		}
		rs.rifts.Put(ly, state.Num(edge), r)
	}
}

// shared returns those of some edges that imports have, from a turn on, given to two polygons or taken from two.
// It adds those that they have passed to a polygon whose save shows no sign of that.
func (rs riftSearch) shared(ly *ledger.Layer, edges map[uint64]*savedShape, since uint64) (shared []uint64) {
	if len(edges) == 0 {
		return nil
	}
	all := map[uint64]*owners{}
	count := func(changed []uint64, turn uint64, n int) {
		for _, edge := range changed {
			if edges[edge] != nil {
				all[edge] = cmp.Or(all[edge], &owners{})
				all[edge].add(turn, n)
			}
		}
	}
	for _, kept := range rs.kept(ly, changedEdges) {
		if turn, lost, changed := kept.Nums[0], kept.Nums[1], kept.Nums[2:]; turn >= since {
			count(changed[:lost], turn, -1)
			count(changed[lost:], turn, 1)
		}
	}
	for edge, o := range all {
		if o.wereSeveral() || o.onlyChangedHands() && edges[edge].showsNoSign {
			shared = append(shared, edge)
		}
	}
	return shared
}

// check returns a heldError if a layer has a rift that no batch has closed.
func (rs riftSearch) check() error {
	for ly, items := range rs.rifts.All() {
		for _, it := range items {
			if it.Value.open && it.Value.at != "" {
				return HoldTorn(ly, it.Value.at)
			}
		}
	}
	return nil
}

// effect returns what the save does to the present shape or, if the two clash, the edit that a conflict is to hold.
func (s savedShape) effect() (before, after string) {
	if merged, ok := reshape.Merge(s.origin, s.Saved, s.Present); ok && (s.layer.ByVertex || s.Saved == s.Present) {
		return s.Present, merged
	}
	return s.origin, s.Saved
}
