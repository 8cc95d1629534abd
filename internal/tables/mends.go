package tables

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// A person may mend a held coverage by undoing what came in, and then confirm it. Such a mend looks like a late save, and to merge it
// with the import would bring the gap back.

// keepAsDrawn takes those of a confirmed layer's saves as drawn on the present shapes which fit in the table, and would not once merged.
// In a layer of [Decision.AsDrawn] it starts with those that clash. If that too leaves a rift, it changes nothing.
func (rs riftSearch) keepAsDrawn(ly *ledger.Layer, saves []savedShape) {
	// Each round reaches one neighbour further, and a mend is local.
	const mostRounds = 16
	tried := slices.Clone(saves)
	for i, saved := range tried {
		if before, _ := saved.effect(); before != saved.Present && slices.Contains(rs.AsDrawn, ly) {
			tried[i].origin = saved.Present
		}
	}
	for range mostRounds {
		partings := rs.partings(ly, tried)
		maps.DeleteFunc(partings, func(_ uint64, p parting) bool { return p.isPlainDelete })
		if len(partings) == 0 {
			copy(saves, tried)
			return
		}
		spread := false
		for i, saved := range tried {
			if saved.origin != saved.Present && saved.touches(partings) {
				tried[i].origin, spread = saved.Present, true
			}
		}
		if !spread {
			return
		}
	}
}

// touches reports whether the save has one of some edges otherwise than its origin or the present shape.
func (s savedShape) touches(partings map[uint64]parting) bool {
	for _, before := range []string{s.origin, s.Present} {
		for edge := range reshape.ChangedEdges(before, s.Saved) {
			if _, isParted := partings[edge]; isParted {
				return true
			}
		}
	}
	return false
}
