package tables

import (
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
	atStake := rs.edgesAtStake(ly, saves)
	// A run may go on along another neighbour. Each round follows it by one, and a mend is local.
	const mostRounds = 16
	for range mostRounds {
		reworked, moved := rs.wasReworked(ly, saves, atStake), false
		for i := range saves {
			saved := &saves[i]
			if saved.origin == saved.Present {
				continue
			}
			undone := saved.changedOf(atStake)
			if len(undone) == 0 || !reworked && saved.clashes() {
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

// edgesAtStake returns those of the rifts. Where central has failed to make the neighbours follow a clash, it adds that save's.
func (rs riftSearch) edgesAtStake(ly *ledger.Layer, saves []savedShape) map[uint64]bool {
	edges := map[uint64]bool{}
	for edge, p := range rs.partings(ly, saves) {
		edges[edge] = !p.isPlainDelete
	}
	if !slices.Contains(rs.CannotFollow, ly) {
		return edges
	}
	for _, saved := range saves {
		if saved.clashes() {
			for edge := range reshape.ChangedEdges(saved.Present, saved.Saved) {
				edges[edge] = true
			}
		}
	}
	return edges
}

// wasReworked reports whether a shape at some edges was saved well after the first of the saves.
func (rs riftSearch) wasReworked(ly *ledger.Layer, saves []savedShape, edges map[uint64]bool) bool {
	// pause is in milliseconds. It is more than lies between the rows of one save, and less than a person takes for a mend.
	const pause = 3000
	first, last := int64(math.MaxInt64), int64(0)
	for _, saved := range saves {
		f, _ := rs.found.Get(ly, saved.id)
		if f.first == 0 {
			continue
		}
		first = min(first, rs.runs[ly][f.first-1].start)
		if len(saved.changedOf(edges)) > 0 {
			last = max(last, rs.runs[ly][f.last-1].start)
		}
	}
	return last-first > pause
}

// changedOf returns those of some edges that the save has gained or lost in the table.
func (s savedShape) changedOf(edges map[uint64]bool) map[uint64]bool {
	changed := map[uint64]bool{}
	for edge := range reshape.ChangedEdges(s.Present, s.Saved) {
		if edges[edge] {
			changed[edge] = true
		}
	}
	return changed
}

func (s savedShape) clashes() bool {
	before, _ := s.effect()
	return before != s.Present
}
