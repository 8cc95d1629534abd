package tables

import (
	"iter"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// A person may mend a held coverage by undoing some of what came in, and then confirm it. Such a mend looks like a late save,
// and to merge it with the import would bring the gap back.

// keepMends moves the origins in a confirmed layer past those runs of an import that merging would bring back at a rift.
// The saves still merge with all other runs. One that clashes keeps its conflict, unless somebody has since worked on that place.
func (rs riftSearch) keepMends(ly *ledger.Layer, saves []savedShape) {
	reworked := rs.reworked(ly, saves)
	for i := range saves {
		if rs.IsCentral() && (reworked[i] || slices.Contains(rs.CannotFollow, ly)) {
			saves[i].prevails = true
			rs.Prevailing.Add(ly, saves[i].id)
		}
	}
	atStake := map[uint64]bool{}
	for edge, p := range rs.partings(ly, saves) {
		atStake[edge] = !p.isPlainDelete
	}
	// A run may go on along another neighbour. Each round follows it by one, and a mend is local.
	const mostRounds = 16
	for range mostRounds {
		moved := false
		for i := range saves {
			saved := &saves[i]
			if saved.origin == saved.Present {
				continue
			}
			undone := saved.undoneOf(atStake)
			if len(undone) == 0 || !reworked[i] && !saved.prevails && saved.clashes() {
				continue
			}
			origin := reshape.CatchUp(saved.origin, saved.Present, undone)
			for edge := range reshape.ChangedEdges(saved.origin, origin) {
				atStake[edge], moved = true, true
			}
			saved.origin = origin
		}
		if !moved {
			break
		}
	}
	// A mend has old vertices, which make its neighbours seem older too. A conflict must not then count what came in as their edit.
	for i, saved := range saves {
		if saved.origin == saved.Present || saved.Saved == "" || saved.Saved == saved.Present {
			continue
		}
		// The seal would take a save that equals its origin as drawn on the next version.
		if origin := reshape.WithShared(saved.origin, saved.Saved, saved.Present); origin != saved.Saved {
			saves[i].origin = origin
		}
	}
}

// reworked tells, for each save, whether its place was worked on again well after it was first saved.
func (rs riftSearch) reworked(ly *ledger.Layer, saves []savedShape) []bool {
	// pause is in milliseconds. It is more than lies between the rows of one save, and less than a person takes for a mend.
	const pause = 3000
	reworked := make([]bool, len(saves))
	for place := range placesOf(saves) {
		first, last := int64(math.MaxInt64), int64(0)
		for _, i := range place {
			if f, _ := rs.found.Get(ly, saves[i].id); f.first != 0 {
				first, last = min(first, rs.runs[ly][f.first-1].start), max(last, rs.runs[ly][f.last-1].start)
			}
		}
		for _, i := range place {
			reworked[i] = last-first > pause
		}
	}
	return reworked
}

// placesOf yields the indexes of each set of saves that hang together by edges which they have changed in the table.
func placesOf(saves []savedShape) iter.Seq[[]int] {
	edges, changers := make([][]uint64, len(saves)), map[uint64][]int{}
	for i, saved := range saves {
		edges[i] = slices.Collect(reshape.ChangedEdges(saved.Present, saved.Saved))
		for _, edge := range edges[i] {
			changers[edge] = append(changers[edge], i)
		}
	}
	return func(yield func([]int) bool) {
		reached := make([]bool, len(saves))
		for first := range saves {
			var place []int
			reach := func(indexes ...int) {
				for _, i := range indexes {
					if !reached[i] {
						reached[i], place = true, append(place, i)
					}
				}
			}
			reach(first)
			for next := 0; next < len(place); next++ {
				for _, edge := range edges[place[next]] {
					reach(changers[edge]...)
				}
			}
			if place != nil && !yield(place) {
				return
			}
		}
	}
}

// undoneOf returns those of some edges in which the saved shape differs from what came in. A clash that prevails is left out, since it
// goes in as it is, and keeps its conflict.
func (s savedShape) undoneOf(edges map[uint64]bool) map[uint64]bool {
	cameIn := s.Present
	if s.prevails {
		_, cameIn = s.effect()
	}
	undone := map[uint64]bool{}
	for edge := range reshape.ChangedEdges(cameIn, s.Saved) {
		if edges[edge] {
			undone[edge] = true
		}
	}
	return undone
}
