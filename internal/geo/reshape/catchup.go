package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// CatchUp returns origin with those runs of the change to present that have gained or lost one of some [ChangedEdges].
func CatchUp(origin, present string, at map[uint64]bool) string {
	if caughtUp, ok := Merge(WithoutRuns(origin, present, at), origin, present); ok {
		return caughtUp
	}
	return origin
}

// WithoutRuns returns present without the runs that [CatchUp] would take from it.
func WithoutRuns(origin, present string, at map[uint64]bool) string {
	change := changeOrNone(origin, present)
	edges := slices.Concat(change.gone.edges, change.come.edges)
	// A run is found by its vertices. One that only adds or removes some also has an edge between two that stay.
	var marked trace
	bridged := map[sf.XY]bool{}
	for i, hash := range hashEdges(edges) {
		switch e := edges[i]; {
		case !at[hash]:
		case change.concerns(e[0]) || change.concerns(e[1]):
			marked.vertices = append(marked.vertices, e[:]...)
		default:
			bridged[e[0]], bridged[e[1]] = true, true
		}
	}
	for _, e := range edges {
		if bridged[e[0]] || bridged[e[1]] {
			marked.vertices = append(marked.vertices, e[:]...)
		}
	}
	slices.SortFunc(marked.vertices, compareXY)
	return Yield(origin, origin, present, &Change{gone: marked})
}

// WithShared returns origin with those runs of the change to present that a saved shape has as they are.
func WithShared(origin, saved, present string) string {
	mergeable := Yield(origin, saved, present, nil)
	return Yield(origin, origin, mergeable, NewChange(saved, Prevail(origin, saved, present)))
}
