package tables

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
)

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
