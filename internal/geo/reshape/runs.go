package reshape

import (
	"encoding/binary"
	"math"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// run is a stretch of adjacent changed vertices, or a whole ring or part. Its traces are in no order, and have the edges that
// lead to the vertices which stay.
type run struct{ gone, come trace }

// Runs picks some of the runs of a change.
type Runs func(run) bool

// or picks those that either picks. Either may be nil.
func (picked Runs) or(others Runs) Runs {
	if others == nil {
		return picked
	}
	return func(r run) bool { return picked != nil && picked(r) || others(r) }
}

func (r run) box() geom.Box { return r.gone.box().Union(r.come.box()) }

func (c *Change) asRun() run { return run{gone: c.gone, come: c.come} }

// stretch returns one side of a run, given the paths that stay before and after its own.
func (s stride) stretch(before, own, after string) (t trace) {
	for v := range s.vertices(own) {
		t.vertices = append(t.vertices, placeIn(v))
	}
	path := before + own + after
	for i := 1; i < s.len(path); i++ {
		t.edges = append(t.edges, edgeBetween(placeIn(s.at(path, i-1)), placeIn(s.at(path, i))))
	}
	return t
}

// traceOf returns one side of a run that is a whole member.
func (s stride) traceOf(m geom.Member) (t trace) {
	for _, path := range m {
		own := s.stretch("", path, "")
		t.vertices = append(t.vertices, own.vertices...)
		t.edges = append(t.edges, own.edges...)
	}
	return t
}

func placeIn(vertex string) sf.XY {
	ordinate := func(at int) float64 {
		return math.Float64frombits(binary.LittleEndian.Uint64([]byte(vertex[at : at+8])))
	}
	return sf.XY{X: ordinate(0), Y: ordinate(8)}
}

// Touched picks the runs that have a vertex which c has moved, added or removed. It is nil if c is.
func (c *Change) Touched() Runs {
	if c == nil {
		return nil
	}
	return func(r run) bool {
		return slices.ContainsFunc(r.gone.vertices, c.concerns) || slices.ContainsFunc(r.come.vertices, c.concerns)
	}
}

// tradedWith picks the runs of c by which it trades with the other change.
func (c *Change) tradedWith(other *Change) Runs {
	// A run may lie far around the ground that has passed, so that no place beside its own edges shows that.
	traded := slices.Concat(c.probed(), c.probesAtTurns(other), other.probed(), other.probesAtTurns(c))
	traded = slices.DeleteFunc(traded, func(p probe) bool { return !c.reverses(p) && !other.reverses(p) })
	around := other.asRun().box()
	return func(r run) bool {
		// Each probe reads both shapes whole, so runs that lie elsewhere get none.
		if !r.box().Meets(around) {
			return false
		}
		edges := slices.Concat(r.gone.edges, r.come.edges)
		if slices.ContainsFunc(traded, func(p probe) bool { return c.isChangedBy(edges, p.at) }) {
			return true
		}
		return slices.ContainsFunc(slices.Concat(c.probesAlong(r.gone.edges), c.probesAlong(r.come.edges)), other.reverses)
	}
}

// isChangedBy reports whether a place lies between the old and the new edges of one of c's runs or, for a line, on them.
func (c *Change) isChangedBy(edges []edge, p sf.XY) (changed bool) {
	for _, e := range edges {
		if c.IsOfAreas() && e.crossesRayFrom(p) || !c.IsOfAreas() && e.passes(p) {
			changed = !changed
		}
	}
	return changed
}

// runsWithEdges picks those that have gained or lost one of some [ChangedEdges].
func runsWithEdges(hashes map[uint64]bool) Runs {
	return func(r run) bool {
		return slices.ContainsFunc(hashEdges(slices.Concat(r.gone.edges, r.come.edges)), func(hash uint64) bool { return hashes[hash] })
	}
}

// RegainedBy picks the runs that have left some of c's old course which a shape has.
func (c *Change) RegainedBy(shape string) Runs {
	// An edge between two vertices that stay is regained by any that sets out along it, since a split puts a vertex on it.
	bridges := map[sf.XY][]edge{}
	for _, e := range c.gone.edges {
		if !c.concerns(e[0]) && !c.concerns(e[1]) {
			bridges[e[0]], bridges[e[1]] = append(bridges[e[0]], e), append(bridges[e[1]], e)
		}
	}
	regained := map[edge]bool{}
	var course []edge
	for v, e := range outlineOf(shape).steps() {
		_, hasOldHeight := slices.BinarySearchFunc(c.gone.heights, v, compareHeights)
		if place := placeOf(v); c.gone.has(place) && (hasOldHeight || !c.come.has(place)) {
			regained[edge{place, place}] = true
		}
		if c.gone.hasEdge(e) {
			course = append(course, e)
		}
		for _, bridge := range slices.Concat(bridges[e[0]], bridges[e[1]]) {
			if _, _, along := bridge.common(e); along {
				regained[bridge] = true
				course = append(course, bridge)
			}
		}
	}
	return func(r run) bool {
		if slices.ContainsFunc(slices.Collect(r.gone.parts()), func(part edge) bool { return regained[part] }) {
			return true
		}
		// A feature may have lain on the old course without having its vertices.
		return c.Touched()(r) && slices.ContainsFunc(course, r.gone.liesOn)
	}
}

func (t trace) liesOn(e edge) bool {
	return slices.ContainsFunc(t.vertices, e.passes) || slices.ContainsFunc(t.edges, func(own edge) bool {
		_, _, along := e.common(own)
		return along
	})
}

// withRuns returns origin with some runs of the change to present.
func withRuns(origin, present string, picked Runs) string {
	if caughtUp, ok := Merge(YieldRuns(origin, origin, present, picked), origin, present); ok {
		return caughtUp
	}
	return origin
}
