package tables

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
)

// placesOf yields each set of saves that hang together by edges which they have changed in the table.
func placesOf(saves []savedShape) iter.Seq[[]savedShape] {
	edges, changers := make([][]uint64, len(saves)), map[uint64][]int{}
	for i, saved := range saves {
		edges[i] = slices.Collect(reshape.ChangedEdges(saved.Present, saved.Saved))
		for _, edge := range edges[i] {
			changers[edge] = append(changers[edge], i)
		}
	}
	return func(yield func([]savedShape) bool) {
		reached := make([]bool, len(saves))
		for first := range saves {
			var place []savedShape
			var queue []int
			reach := func(indexes ...int) {
				for _, i := range indexes {
					if !reached[i] {
						reached[i], place, queue = true, append(place, saves[i]), append(queue, i)
					}
				}
			}
			reach(first)
			for next := 0; next < len(queue); next++ {
				for _, edge := range edges[queue[next]] {
					reach(changers[edge]...)
				}
			}
			if place != nil && !yield(place) {
				return
			}
		}
	}
}
