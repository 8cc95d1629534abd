package reshape

import (
	"maps"
	"math"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// Two merges side by side take over the same vertices, and yet either can be undone alone. Such a vertex has only changed hands, so
// nobody has to follow it.

// Followers returns a function that picks the runs by which a neighbouring polygon has followed c, or gives nil if there are none.
// around has the changes to the polygons there.
func (c *Change) Followers(around []*Change) func(neighbour *Change) Runs {
	drawn := c.withoutStanding(around).Touched()
	return func(neighbour *Change) Runs {
		// A border that was drawn over open ground was fitted to c, whichever vertices it has.
		fitted := func(r run) bool {
			return c.Touched()(r) && !neighbour.gainsAlongOnlyFrom(c.edgesAtVertices(r.come.edges), around)
		}
		if runs := drawn.or(neighbour.tradedWith(c)).or(fitted); runs(neighbour.asRun()) {
			return runs
		}
		return nil
	}
}

// withoutStanding returns c without the vertices that some polygons have both before and after their changes, at the same heights.
func (c *Change) withoutStanding(around []*Change) *Change {
	before, after := heightsAt{}, heightsAt{}
	for _, other := range around {
		before.add(other.before, c)
		after.add(other.after, c)
	}
	stands := func(v sf.XY) bool { return before[v] != nil && maps.Equal(before[v], after[v]) }
	rest := *c
	rest.gone.vertices = slices.DeleteFunc(slices.Clone(c.gone.vertices), stands)
	rest.come.vertices = slices.DeleteFunc(slices.Clone(c.come.vertices), stands)
	return &rest
}

// heightsAt holds the Z of the vertices in some places. They are kept as bits, since one may be NaN.
type heightsAt map[sf.XY]map[uint64]bool

// add takes in those of an outline's vertices that a change concerns.
func (h heightsAt) add(o outline, c *Change) {
	for v := range o.steps() {
		place := placeOf(v)
		if !c.concerns(place) {
			continue
		}
		if h[place] == nil {
			h[place] = map[uint64]bool{}
		}
		h[place][math.Float64bits(v.Z)] = true
	}
}
