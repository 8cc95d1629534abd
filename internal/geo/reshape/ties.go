package reshape

import (
	"fmt"
	"iter"
	"math"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// Tied reports whether two changes make sense only together, because a vertex or some ground has passed between them. They
// must be in one coordinate system. Ground passes only within a layer.
func Tied(a, b *Change, sameLayer bool) bool {
	switch {
	case a.IsOfPoints() && b.IsOfPoints():
		// Points often lie on each other by chance, so they must have moved alike.
		return a.reshapes && b.reshapes && a.gone.shares(b.gone) && a.come.shares(b.come)
	// Two neighbours that are both deleted, or both new, have vertices in common and pass nothing.
	case (a.reshapes || b.reshapes) && SharesVertex(a, b):
		return true
	}
	return sameLayer && Trade(a, b)
}

// Trade reports whether one of two changes has gained an area, or a stretch of line, that the other has lost.
func Trade(a, b *Change) bool { return a.dimension == b.dimension && (a.trades(b) || b.trades(a)) }

// GainsOnlyFrom reports whether, as far as a few places tell, the others have lost all that c has gained.
func (c *Change) GainsOnlyFrom(others []*Change) bool {
	return c.gainsAlongOnlyFrom(c.come.edges, others)
}

func (c *Change) gainsAlongOnlyFrom(edges []edge, others []*Change) bool {
	return !slices.ContainsFunc(c.probesAlong(edges), func(p probe) bool {
		return p.gained && !slices.ContainsFunc(others, func(other *Change) bool {
			changed, gained := other.at(p.at)
			return changed && !gained
		})
	})
}

// SharesVertex reports whether two changes have both taken away one vertex, or both brought one.
func SharesVertex(a, b *Change) bool { return a.gone.shares(b.gone) || a.come.shares(b.come) }

// MovedVertices yields a name for each vertex that a feature has lost or gained, unless it is new or deleted.
// Two changes that yield the same name are tied, unless both are of points, which must also have moved alike.
func MovedVertices(before, after string) iter.Seq[string] {
	return func(yield func(string) bool) {
		c := changeOrNone(before, after)
		if !c.reshapes {
			return
		}
		for side, t := range []trace{c.gone, c.come} {
			for _, v := range t.vertices {
				if !yield(fmt.Sprint(side, v.X, v.Y)) {
					return
				}
			}
		}
	}
}

// Corners yields a name for each vertex of a shape.
func Corners(shape string) iter.Seq[string] { return DisturbedCorners(shape, "") }

// DisturbedCorners yields the names of those [Corners] of a shape that an edit has taken away, and of the ends of the edges that went.
func DisturbedCorners(before, after string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for part := range changeOrNone(before, after).gone.parts() {
			if !yield(fmt.Sprint(part[0])) || !yield(fmt.Sprint(part[1])) {
				return
			}
		}
	}
}

// Strands reports whether c moves or removes a vertex that the other change has brought to its own feature.
func (c *Change) Strands(other *Change) bool { return c.reshapes && c.gone.shares(other.come) }

func (t trace) shares(other trace) bool {
	if len(t.vertices) > len(other.vertices) {
		t, other = other, t
	}
	return slices.ContainsFunc(t.vertices, other.has)
}

const (
	// offCentre is how far along an edge it is probed. Vertices are often put at the very middle.
	offCentre = 0.4817
	// rounding is how far beside an edge a place still lies on it, as a share of its length.
	rounding = 1e-6
	// aside is how far beside an edge an area is probed, as such a share, and leastAside how near to it at most.
	aside, leastAside = 1e-4, 1e-13
)

// probe is a place that a change has gained or lost.
type probe struct {
	at     sf.XY
	gained bool
}

// trades reports whether the other change has gained a place that c has lost, or has lost one that c has gained.
func (c *Change) trades(other *Change) bool {
	return slices.ContainsFunc(c.probed(), other.reverses) || slices.ContainsFunc(c.probesAtTurns(other), other.reverses)
}

// probesAtTurns returns places along the edges that turn off the other change's course at a vertex. Places that are spread over a long
// outline can miss a small share of it.
func (c *Change) probesAtTurns(other *Change) []probe {
	edges := other.edgesAtVertices(slices.Concat(c.gone.edges, c.come.edges))
	return c.probesAlong(slices.DeleteFunc(edges, func(e edge) bool { return other.gone.hasEdge(e) || other.come.hasEdge(e) }))
}

// edgesAtVertices returns those of some edges that end at a vertex which c has moved, added or removed.
func (c *Change) edgesAtVertices(edges []edge) []edge {
	return slices.DeleteFunc(slices.Clone(edges), func(e edge) bool { return !c.concerns(e[0]) && !c.concerns(e[1]) })
}

// probed returns a few of the places that c has gained or lost.
func (c *Change) probed() []probe {
	if c.probes == nil {
		c.probes = append(c.probesAlong(c.gone.edges), c.probesAlong(c.come.edges)...)
	}
	return c.probes
}

// reverses reports whether c has lost a place that was gained, or gained one that was lost.
func (c *Change) reverses(p probe) bool {
	changed, gained := c.at(p.at)
	return changed && gained != p.gained
}

// probesAlong returns places on some of the edges or, for an area, just beside them.
func (c *Change) probesAlong(edges []edge) []probe {
	probes := c.probesAt(edges, aside)
	// A sliver may be thinner than that. Only a whole one counts, since a vertex that is put on an edge also moves it by a hair.
	for share := aside / 100; len(probes) == 0 && !c.reshapes && share >= leastAside; share /= 100 {
		probes = c.probesAt(edges, share)
	}
	return probes
}

// probesAt is [Change.probesAlong] at one distance from the edges.
func (c *Change) probesAt(edges []edge, share float64) []probe {
	const most = 8
	probes := []probe{}
	for n := range min(len(edges), most) {
		e := edges[n*len(edges)/min(len(edges), most)]
		places := []sf.XY{e.at(offCentre)}
		if c.dimension == 2 {
			places = e.beside(share)
		}
		for _, place := range places {
			if changed, gained := c.at(place); changed {
				probes = append(probes, probe{at: place, gained: gained})
			}
		}
	}
	return probes
}

// at reports whether the feature has gained or lost a place, and which.
func (c *Change) at(p sf.XY) (changed, gained bool) {
	if c.dimension == 2 {
		was, is := encloses(c.before, p), encloses(c.after, p)
		return was != is, is
	}
	passes := func(e edge) bool { return e.passes(p) }
	was, is := slices.ContainsFunc(c.gone.edges, passes), slices.ContainsFunc(c.come.edges, passes)
	return was != is, is
}

// passes allows for the rounding of a vertex that an editor has put on the edge.
func (e edge) passes(p sf.XY) bool {
	along, to := e[1].Sub(e[0]), p.Sub(e[0])
	share := to.Dot(along) / along.Dot(along)
	return share >= 0 && share <= 1 && e.isInLineWith(p)
}

func (e edge) isInLineWith(p sf.XY) bool {
	along := e[1].Sub(e[0])
	return math.Abs(along.Cross(p.Sub(e[0]))) <= rounding*along.Dot(along)
}

// beside returns a place just to its left, and one just to its right, by a share of its length.
func (e edge) beside(share float64) []sf.XY {
	along := e[1].Sub(e[0])
	across := sf.XY{X: -along.Y, Y: along.X}.Scale(share)
	return []sf.XY{e.at(offCentre).Add(across), e.at(offCentre).Sub(across)}
}

// encloses reports whether a ray from p crosses the rings an odd number of times.
func encloses(rings outline, p sf.XY) (inside bool) {
	for _, e := range rings.steps() {
		if e.crossesRayFrom(p) {
			inside = !inside
		}
	}
	return inside
}

func (e edge) crossesRayFrom(p sf.XY) bool {
	return (e[0].Y > p.Y) != (e[1].Y > p.Y) && (e[1].Sub(e[0]).Cross(p.Sub(e[0])) > 0) == (e[1].Y > e[0].Y)
}
