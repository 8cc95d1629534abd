package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// CutEdges returns those [ChangedEdges] that some changes have only cut into stretches, as a split does where it ends.
// No ground moves there. A change may be nil.
func CutEdges(changes []*Change) []uint64 {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *Change) bool { return c == nil })
	onward := map[sf.XY][]sf.XY{}
	for _, c := range changes {
		for _, e := range c.come.edges {
			onward[e[0]] = append(onward[e[0]], e[1])
			onward[e[1]] = append(onward[e[1]], e[0])
		}
	}
	var cut []edge
	for _, c := range changes {
		for _, e := range c.gone.edges {
			if e.isCut(onward) {
				cut = append(cut, e)
			}
		}
	}
	return hashEdges(cut)
}

// isCut reports whether several edges lead along e from end to end. onward has the other ends of the edges at each vertex.
func (e edge) isCut(onward map[sf.XY][]sf.XY) bool {
	rest := func(p sf.XY) float64 { return e[1].Sub(p).Length() }
	for at := e[0]; at != e[1]; {
		i := slices.IndexFunc(onward[at], func(p sf.XY) bool { return edge{at, p} != e && e.passes(p) && rest(p) < rest(at) })
		if i < 0 {
			return false
		}
		at = onward[at][i]
	}
	return true
}
