package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// CatchUp returns origin with those runs of the change to present that have gained or lost one of some [ChangedEdges].
func CatchUp(origin, present string, at map[uint64]bool) string {
	return withRuns(origin, present, runsWithEdges(origin, present, at))
}

func withRuns(origin, present string, runs *Change) string {
	if caughtUp, ok := Merge(Yield(origin, origin, present, runs), origin, present); ok {
		return caughtUp
	}
	return origin
}

// WithoutRuns returns present without the runs that [CatchUp] would take from it.
func WithoutRuns(origin, present string, at map[uint64]bool) string {
	return Yield(origin, origin, present, runsWithEdges(origin, present, at))
}

func runsWithEdges(origin, present string, at map[uint64]bool) *Change {
	change := changeOrNone(origin, present)
	edges := slices.Concat(change.gone.edges, change.come.edges)
	var picked []edge
	for i, hash := range hashEdges(edges) {
		if at[hash] {
			picked = append(picked, edges[i])
		}
	}
	return change.runsAt(nil, picked)
}

// RegainedBy returns, for [Yield], the runs of an undone change whose old course a shape has in whole or in part. It returns nil if
// there are none.
func (c *Change) RegainedBy(shape string) *Change {
	// An edge between two vertices that stay is regained by any that sets out along it, since a split puts a vertex on it.
	bridges := map[sf.XY][]edge{}
	for _, e := range c.gone.edges {
		if c.isBridge(e) {
			bridges[e[0]], bridges[e[1]] = append(bridges[e[0]], e), append(bridges[e[1]], e)
		}
	}
	var vertices []sf.XY
	var edges []edge
	for v, e := range outlineOf(shape).steps() {
		if c.gone.has(placeOf(v)) {
			vertices = append(vertices, placeOf(v))
		}
		for _, bridge := range slices.Concat(bridges[e[0]], bridges[e[1]]) {
			if _, _, along := bridge.common(e); along {
				edges = append(edges, bridge)
			}
		}
	}
	if vertices == nil && edges == nil {
		return nil
	}
	return c.runsAt(vertices, edges)
}

// WithRunsThatFit returns origin with those runs of the change to present that have followed another feature's edit from base to
// wanted. It returns origin if they also have some of what a losing edit has brought.
func WithRunsThatFit(origin, present, base, wanted string, losing *Change) string {
	change, winning := changeOrNone(origin, present), changeOrNone(base, wanted)
	shared := change.come.sharedWith(winning.come)
	// Two polygons that have taken the same ground from either side gain the same vertices, but have left different courses.
	if shared.isEmpty() || change.gone.sharedWith(winning.gone).isEmpty() {
		return origin
	}
	fitting := withRuns(origin, present, change.runsAt(shared.vertices, shared.edges))
	if !changeOrNone(origin, fitting).come.sharedWith(losing.come).isEmpty() {
		return origin
	}
	return fitting
}

// isBridge reports whether both ends of an edge stay.
func (c *Change) isBridge(e edge) bool { return !c.concerns(e[0]) && !c.concerns(e[1]) }

// runsAt returns a change by which [Yield] finds the runs that have some of c's vertices and edges.
func (c *Change) runsAt(vertices []sf.XY, edges []edge) *Change {
	// A run is found by its vertices. One that only adds or removes some also has an edge between two that stay.
	bridged := map[sf.XY]bool{}
	for _, e := range edges {
		if c.isBridge(e) {
			bridged[e[0]], bridged[e[1]] = true, true
		} else {
			vertices = append(vertices, e[:]...)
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
