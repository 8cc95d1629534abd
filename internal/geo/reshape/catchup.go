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
	var picked []edge
	for i, hash := range hashEdges(edges) {
		if at[hash] {
			picked = append(picked, edges[i])
		}
	}
	return Yield(origin, origin, present, change.runsAt(nil, picked))
}

// RegainedBy returns, for [Yield], the runs of an undone change whose old course a shape has in whole or in part. It returns nil if
// there are none.
func (c *Change) RegainedBy(shape string) *Change {
	var vertices []sf.XY
	var edges []edge
	for v, e := range outlineOf(shape).steps() {
		if c.gone.has(placeOf(v)) {
			vertices = append(vertices, placeOf(v))
		}
		if c.gone.hasEdge(e) {
			edges = append(edges, e)
		}
	}
	if vertices == nil && edges == nil {
		return nil
	}
	return c.runsAt(vertices, edges)
}

// runsAt returns a change by which [Yield] finds the runs that have some of c's vertices and edges.
func (c *Change) runsAt(vertices []sf.XY, edges []edge) *Change {
	// A run is found by its vertices. One that only adds or removes some also has an edge between two that stay.
	bridged := map[sf.XY]bool{}
	for _, e := range edges {
		if c.concerns(e[0]) || c.concerns(e[1]) {
			vertices = append(vertices, e[:]...)
		} else {
			bridged[e[0]], bridged[e[1]] = true, true
		}
	}
	for _, e := range slices.Concat(c.gone.edges, c.come.edges) {
		if bridged[e[0]] || bridged[e[1]] {
			vertices = append(vertices, e[:]...)
		}
	}
	slices.SortFunc(vertices, compareXY)
	return &Change{gone: trace{vertices: vertices}}
}

// WithShared returns origin with those runs of the change to present that a saved shape has as they are.
func WithShared(origin, saved, present string) string {
	mergeable := Yield(origin, saved, present, nil)
	return Yield(origin, origin, mergeable, NewChange(saved, Prevail(origin, saved, present)))
}
