package tables

import (
	"cmp"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// The search for rifts must know which edges imports have changed, and which polygons have them. An edge is known by its hash.

// owners is what is known of the polygons that have an edge.
type owners struct {
	// turn is that of the last import to change the edge.
	turn uint64
	// balance is how many more have it than before the first import, and peak the highest that this has been before the last.
	balance, peak int
	// ids are those of at most two that have it now.
	ids []string
}

// change must be called in the order of the turns. Only the number that an import leaves counts, since it may hand the edge on.
func (o *owners) change(turn uint64, n int) {
	if turn != o.turn {
		o.turn, o.peak = turn, max(o.peak, o.balance)
	}
	o.balance += n
}

// add may be given one polygon more than once.
func (o *owners) add(id string) {
	if len(o.ids) < 2 && !slices.Contains(o.ids, id) {
		o.ids = append(o.ids, id)
	}
}

// share reports whether two have the edge, or have both lost it. If just one is left, the edge is on a rim.
func (o *owners) share() bool {
	lostBy := o.peak - o.balance
	return len(o.ids) == 2 || len(o.ids) == 0 && lostBy >= 2
}

// ownersOf returns the owners of those open edges that imports have changed since the first of the saves' editors opened.
func (rs riftSearch) ownersOf(ly *ledger.Layer, open map[uint64]*savedShape, saves []savedShape) map[uint64]*owners {
	since := uint64(afterAll)
	for _, saved := range saves {
		since = min(since, saved.opened)
	}
	all := rs.imported(ly, open, since)
	if len(all) == 0 {
		return nil
	}
	count := func(id, shape string) {
		for edge := range reshape.ChangedEdges("", shape) {
			if o := all[edge]; o != nil {
				o.add(id)
			}
		}
	}
	// The table has the saved shapes, whose bounds may be others than before.
	for _, saved := range saves {
		count(saved.id, saved.Present)
	}
	unsettled := map[*savedShape]bool{}
	for edge, o := range all {
		if len(o.ids) < 2 {
			unsettled[open[edge]] = true
		}
	}
	rs.eachNeighbour(ly, slices.Collect(maps.Keys(unsettled)), count)
	return all
}

// imported returns those of some edges that imports have changed, from a turn on.
func (rs riftSearch) imported(ly *ledger.Layer, edges map[uint64]*savedShape, since uint64) map[uint64]*owners {
	if len(edges) == 0 {
		return nil
	}
	all := map[uint64]*owners{}
	count := func(changed []uint64, turn uint64, n int) {
		for _, edge := range changed {
			if edges[edge] != nil {
				all[edge] = cmp.Or(all[edge], &owners{})
				all[edge].change(turn, n)
			}
		}
	}
	for _, c := range (unsaved{rs.Tables}).edgeChanges(ly) {
		if c.turn >= since {
			count(c.lost, c.turn, -1)
			count(c.gained, c.turn, 1)
		}
	}
	return all
}

// eachNeighbour gives fn the identity and the present shape of each feature around what some saves change.
func (rs riftSearch) eachNeighbour(ly *ledger.Layer, saves []*savedShape, fn func(id, shape string)) {
	var shapes []string
	for _, saved := range saves {
		before, after := saved.effect()
		for _, shape := range []string{before, after} {
			if shape != "" {
				shapes = append(shapes, saved.asStored(shape))
			}
		}
	}
	if shapes == nil {
		return
	}
	EachAround(rs.Tables, ly, shapes, func(id string) { fn(id, ly.ShapeOf(rs.Base.Get(ly, id).InTable())) })
}
