package reshape

import (
	"cmp"
	"iter"
	"math"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// outline is a geometry as vertices and edges.
type outline struct {
	geom.Figure
	// dimension is 0 for points, 1 for lines and 2 for areas.
	dimension int
}

func outlineOf(wkb string) (o outline) {
	o.Figure, _ = geom.Dissect(wkb) // what is no geometry has no lines
	switch o.Type {
	case 0, geom.Point, geom.MultiPoint:
	case geom.Polygon, geom.MultiPolygon, geom.CurvePolygon, geom.MultiSurface, geom.Triangle:
		o.dimension = 2
	default:
		o.dimension = 1
		// The repair of an invalid polygon often gives a collection, with a stray line or point.
		if o.HasPolygon {
			o.dimension = 2
		}
	}
	return o
}

// edge has its lesser end first. One whose ends are equal stands for none.
type edge [2]sf.XY

func compareXY(a, b sf.XY) int   { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) }
func compareEdges(a, b edge) int { return cmp.Or(compareXY(a[0], b[0]), compareXY(a[1], b[1])) }

func compareHeights(a, b geom.Vertex) int {
	return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y), cmp.Compare(a.Z, b.Z))
}

func isNowhere(p sf.XY) bool { return math.IsNaN(p.X) || math.IsNaN(p.Y) }

func placeOf(v geom.Vertex) sf.XY { return sf.XY{X: v.X, Y: v.Y} }

// step returns a vertex of a line, and the edge that starts there.
func (o outline) step(line geom.Line, i int) (geom.Vertex, edge) {
	v, next := line.At(i), i+1
	if next == line.Len() && o.dimension != 2 {
		return v, edge{}
	}
	return v, edgeBetween(placeOf(v), placeOf(line.At(next%line.Len())))
}

func edgeBetween(a, b sf.XY) edge {
	if compareXY(a, b) > 0 {
		return edge{b, a}
	}
	return edge{a, b}
}

func (o outline) steps() iter.Seq2[geom.Vertex, edge] {
	return func(yield func(geom.Vertex, edge) bool) {
		for _, line := range o.Lines {
			for i := range line.Len() {
				if !yield(o.step(line, i)) {
					return
				}
			}
		}
	}
}

// trace is vertices and edges, each in order and with no repeats.
type trace struct {
	vertices []sf.XY
	edges    []edge
	// heights are the vertices again, if they have a Z.
	heights []geom.Vertex
}

func (t *trace) add(v geom.Vertex, e edge, z bool) {
	if isNowhere(placeOf(v)) {
		return
	}
	t.vertices = append(t.vertices, placeOf(v))
	if e[0] != e[1] && !isNowhere(e[0]) && !isNowhere(e[1]) {
		t.edges = append(t.edges, e)
	}
	if z {
		t.heights = append(t.heights, v)
	}
}

// box is empty if there is nothing.
func (t trace) box() geom.Box {
	box := geom.NoBox
	add := func(p sf.XY) { box = box.Union(geom.Box{MinX: p.X, MinY: p.Y, MaxX: p.X, MaxY: p.Y}) }
	for _, v := range t.vertices {
		add(v)
	}
	for _, e := range t.edges {
		add(e[0])
		add(e[1])
	}
	return box
}

func (t trace) has(v sf.XY) bool {
	_, found := slices.BinarySearchFunc(t.vertices, v, compareXY)
	return found
}

// without returns what o has and the other lacks. It takes memory only for the stretches in which their lines differ.
func (o outline) without(other outline) trace {
	var t trace
	for n, line := range o.Lines {
		from, to := 0, line.Len()
		if o.dimension == other.dimension && n < len(other.Lines) {
			head, tail := line.CommonEnds(other.Lines[n])
			from, to = max(head-1, 0), to-tail
		}
		for i := from; i < to; i++ {
			v, e := o.step(line, i)
			t.add(v, e, o.Z)
		}
		// A ring's last edge leads to its start.
		if to < line.Len() && o.dimension == 2 {
			v, e := o.step(line, line.Len()-1)
			t.add(v, e, o.Z)
		}
	}
	box := t.box()
	vertices, edges, heights := newSieve(t.vertices, compareXY), newSieve(t.edges, compareEdges), newSieve(t.heights, compareHeights)
	for _, line := range other.Lines {
		for i := range line.Within(box) {
			v, e := other.step(line, i)
			vertices.strike(placeOf(v))
			edges.strike(e)
			heights.strike(v)
		}
	}
	return trace{vertices: vertices.rest(), edges: edges.rest(), heights: heights.rest()}
}

// sieve is a set from which items are struck.
type sieve[T any] struct {
	items   []T
	struck  []bool
	compare func(a, b T) int
}

func newSieve[T any](items []T, compare func(a, b T) int) sieve[T] {
	slices.SortFunc(items, compare)
	items = slices.CompactFunc(items, func(a, b T) bool { return compare(a, b) == 0 })
	return sieve[T]{items: items, struck: make([]bool, len(items)), compare: compare}
}

func (s sieve[T]) strike(item T) {
	if at, found := slices.BinarySearchFunc(s.items, item, s.compare); found {
		s.struck[at] = true
	}
}

func (s sieve[T]) rest() []T {
	rest := s.items[:0]
	for i, item := range s.items {
		if !s.struck[i] {
			rest = append(rest, item)
		}
	}
	return rest
}
