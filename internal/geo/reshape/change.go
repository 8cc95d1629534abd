package reshape

import (
	"cmp"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Change is what one edit has done to a feature's geometry. A curve counts as the line through its points.
type Change struct {
	// dimension is 0 for points, 1 for lines and 2 for areas.
	dimension int
	// reshapes says that there is a geometry both before and after.
	reshapes bool
	// gone is what only the geometry before has, and come what only the one after has.
	gone, come trace
	// before and after are all the edges, of an area.
	before, after []edge
	// probes are found when they are first needed.
	probes []probe
}

// trace is vertices and edges, each in order and with no repeats.
type trace struct {
	vertices []sf.XY
	edges    []edge
	// heights are the vertices of a whole geometry again, if they have a Z.
	heights []geom.Vertex
}

// edge has its lesser end first.
type edge [2]sf.XY

func compareXY(a, b sf.XY) int   { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) }
func compareEdges(a, b edge) int { return cmp.Or(compareXY(a[0], b[0]), compareXY(a[1], b[1])) }

func compareHeights(a, b geom.Vertex) int {
	return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y), cmp.Compare(a.Z, b.Z))
}

// NewChange returns nil if no vertex or edge has changed.
func NewChange(before, after string) *Change {
	if before == after {
		return nil
	}
	was, dimensionBefore := traceOf(before)
	now, dimensionAfter := traceOf(after)
	c := &Change{
		dimension: max(dimensionBefore, dimensionAfter),
		reshapes:  was.vertices != nil && now.vertices != nil,
		gone:      trace{vertices: without(was.vertices, now.vertices, compareXY), edges: without(was.edges, now.edges, compareEdges)},
		come:      trace{vertices: without(now.vertices, was.vertices, compareXY), edges: without(now.edges, was.edges, compareEdges)},
	}
	// A vertex that has only another height counts as gone and come again.
	for _, v := range without(now.heights, was.heights, compareHeights) {
		if place := (sf.XY{X: v.X, Y: v.Y}); was.heights != nil && was.has(place) {
			c.gone.vertices, c.come.vertices = append(c.gone.vertices, place), append(c.come.vertices, place)
		}
	}
	slices.SortFunc(c.gone.vertices, compareXY)
	slices.SortFunc(c.come.vertices, compareXY)
	if c.dimension == 2 {
		c.before, c.after = was.edges, now.edges
	}
	if c.Boxes() == nil {
		return nil
	}
	return c
}

func traceOf(wkb string) (t trace, dimension int) {
	figure, _ := geom.Dissect([]byte(wkb)) // what is no geometry has no lines
	switch figure.Type {
	case 0, geom.Point, geom.MultiPoint:
	case geom.Polygon, geom.MultiPolygon, geom.CurvePolygon, geom.MultiSurface, geom.Triangle:
		dimension = 2
	default:
		dimension = 1
	}
	for _, line := range figure.Lines {
		if figure.Z {
			t.heights = append(t.heights, line...)
		}
		for i, v := range line {
			next := line[(i+1)%len(line)]
			e := edge{{X: v.X, Y: v.Y}, {X: next.X, Y: next.Y}}
			t.vertices = append(t.vertices, e[0])
			if e[0] != e[1] && (i+1 < len(line) || dimension == 2) {
				slices.SortFunc(e[:], compareXY)
				t.edges = append(t.edges, e)
			}
		}
	}
	slices.SortFunc(t.vertices, compareXY)
	slices.SortFunc(t.edges, compareEdges)
	slices.SortFunc(t.heights, compareHeights)
	return trace{vertices: slices.Compact(t.vertices), edges: slices.Compact(t.edges), heights: t.heights}, dimension
}

// without returns the items of one sorted list that another lacks.
func without[T any](list, others []T, compare func(a, b T) int) (rest []T) {
	for _, item := range list {
		for len(others) > 0 && compare(others[0], item) < 0 {
			others = others[1:]
		}
		if len(others) == 0 || compare(others[0], item) != 0 {
			rest = append(rest, item)
		}
	}
	return rest
}

// Boxes returns the extents of what has gone and of what has come. Changes that are tied have boxes that meet.
func (c *Change) Boxes() (boxes []geom.Box) {
	for _, t := range []trace{c.gone, c.come} {
		box := geom.NoBox
		add := func(p sf.XY) { box = box.Union(geom.Box{MinX: p.X, MinY: p.Y, MaxX: p.X, MaxY: p.Y}) }
		for _, v := range t.vertices {
			add(v)
		}
		for _, e := range t.edges {
			add(e[0])
			add(e[1])
		}
		if !box.Empty() {
			boxes = append(boxes, box)
		}
	}
	return boxes
}

// IsOfPoints reports whether the feature is one or more points.
func (c *Change) IsOfPoints() bool { return c.dimension == 0 }

// IsOfAreas reports whether it is one or more polygons.
func (c *Change) IsOfAreas() bool { return c.dimension == 2 }

func (t trace) has(v sf.XY) bool {
	_, found := slices.BinarySearchFunc(t.vertices, v, compareXY)
	return found
}

func (c *Change) concerns(v sf.XY) bool { return c.gone.has(v) || c.come.has(v) }
