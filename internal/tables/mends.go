package tables

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// A person may mend a held coverage by undoing some of what came in, and then confirm it. Such a mend looks like a late save,
// and to merge it with the import would bring the gap back.

// keepMends moves the origins in a confirmed layer past those runs of an import that merging would bring back at a rift.
// The saves still merge with all other runs. One that clashes keeps its conflict, unless it is in a mend at a unit.
func (rs riftSearch) keepMends(ly *ledger.Layer, saves []savedShape) {
	mends := rs.mends(ly, saves)
	// Central writes a clash as it was saved. At a unit that would be rejected, and the rest of the mend might go in without it.
	if rs.IsCentral() {
		for saved := range mends {
			saved.prevails = true
			rs.Prevailing.Add(ly, saved.id)
		}
	}
	atStake := rs.edgesAtStake(ly, saves)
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
			if len(undone) == 0 || !mends[saved] && saved.clashes() {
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
		later := saved
		later.origin = reshape.WithShared(saved.origin, saved.Saved, saved.Present)
		// The seal would take a save that equals its origin as drawn on the next version.
		if later.origin != saved.Saved && reshape.NewChange(saved.overPresent(), later.overPresent()) == nil {
			saves[i] = later
		}
	}
}

// edgesAtStake returns those of the rifts, and those of the runs by which imports have moved an old rim that has been saved too.
func (rs riftSearch) edgesAtStake(ly *ledger.Layer, saves []savedShape) map[uint64]bool {
	edges := map[uint64]bool{}
	for edge, p := range rs.partings(ly, saves) {
		edges[edge] = !p.isPlainDelete
	}
	lost, owners := map[uint64]bool{}, map[string]bool{}
	for rim, along := range rs.oldRims(ly, saves) {
		owners[rim.other] = true
		for _, edge := range along {
			lost[edge] = true
		}
	}
	for _, saved := range saves {
		if owners[saved.id] {
			for edge := range reshape.ChangedEdges(saved.origin, reshape.CatchUp(saved.origin, saved.Present, lost)) {
				edges[edge] = true
			}
		}
	}
	return edges
}

// mends marks the saves of each place that has no rift in the table, and that merging would give one.
func (rs riftSearch) mends(ly *ledger.Layer, saves []savedShape) map[*savedShape]bool {
	asInTable := slices.Clone(saves)
	for i := range asInTable {
		asInTable[i].origin = asInTable[i].Present
	}
	partedInTable, partedByMerging := rs.atRifts(ly, asInTable), rs.atRifts(ly, saves)
	mends := map[*savedShape]bool{}
	for place := range placesOf(saves) {
		isAmong := func(ids map[string]bool) bool {
			return slices.ContainsFunc(place, func(i int) bool { return ids[saves[i].id] })
		}
		if isAmong(partedByMerging) && !isAmong(partedInTable) {
			for _, i := range place {
				mends[&saves[i]] = true
			}
		}
	}
	return mends
}

// atRifts marks, by identity, the saves that leave one, whether they clash or prevail.
func (rs riftSearch) atRifts(ly *ledger.Layer, saves []savedShape) map[string]bool {
	ids := map[string]bool{}
	for _, prevails := range []bool{false, true} {
		saves = slices.Clone(saves)
		for i := range saves {
			saves[i].prevails = prevails
		}
		for _, p := range rs.partings(ly, saves) {
			ids[p.by.id] = true
		}
		for rim := range rs.oldRims(ly, saves) {
			ids[rim.by.id], ids[rim.other] = true, true
		}
		if !slices.ContainsFunc(saves, savedShape.clashes) {
			break
		}
	}
	return ids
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
		cameIn = s.overPresent()
	}
	undone := map[uint64]bool{}
	for edge := range reshape.ChangedEdges(cameIn, s.Saved) {
		if edges[edge] {
			undone[edge] = true
		}
	}
	return undone
}
