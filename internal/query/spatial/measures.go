package spatial

import (
	"iter"
	"math"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// lines yields the vertices of each point, line and ring of a geometry, with the dimension of its part.
func lines(g sf.Geometry) iter.Seq2[int, sf.Sequence] {
	return func(yield func(int, sf.Sequence) bool) {
		for _, part := range g.Dump() {
			all := []sf.Sequence{part.DumpCoordinates()}
			if polygon, ok := part.AsPolygon(); ok {
				all = polygon.Coordinates()
			}
			for _, vertices := range all {
				if vertices.Length() > 0 && !yield(part.Dimension(), vertices) {
					return
				}
			}
		}
	}
}

// edges yields the ends of each edge of a geometry. A point is an edge of no length.
func edges(g sf.Geometry) iter.Seq2[sf.XY, sf.XY] {
	return func(yield func(sf.XY, sf.XY) bool) {
		for _, vertices := range lines(g) {
			for i := min(1, vertices.Length()-1); i < vertices.Length(); i++ {
				if !yield(vertices.GetXY(max(0, i-1)), vertices.GetXY(i)) {
					return
				}
			}
		}
	}
}

func segment(from, to sf.XY) sf.Geometry {
	return sf.NewLineString(sf.NewSequence([]float64{from.X, from.Y, to.X, to.Y}, sf.DimXY)).AsGeometry()
}

func bounds(from, to sf.XY) geom.Box {
	return geom.Box{MinX: min(from.X, to.X), MinY: min(from.Y, to.Y), MaxX: max(from.X, to.X), MaxY: max(from.Y, to.Y)}
}

// length returns that of the lines of the call's geometry, or with dimension 2 that of its rings.
func (c call) length(dimension int) (sum float64) {
	for own, vertices := range lines(c.read(c.a)) {
		for i := 1; i < vertices.Length() && own == dimension; i++ {
			step := vertices.GetXY(i).Sub(vertices.GetXY(i - 1))
			if c.a.geography {
				step = crs.Around(vertices.GetXY(i - 1)).Flatten(vertices.GetXY(i))
			}
			sum += step.Length()
		}
	}
	return sum
}

func surface(c call) (any, error) {
	g := c.read(c.a)
	if !c.a.geography {
		return g.Area(), nil
	}
	var sum float64
	for _, part := range g.Dump() {
		polygon, _ := part.AsPolygon() // any other part gives one with no rings
		for n, ring := range polygon.Coordinates() {
			if n == 0 {
				sum += crs.RingArea(ring)
			} else {
				sum -= crs.RingArea(ring)
			}
		}
	}
	return sum, nil
}

func distance(c call) (any, error) {
	if c.a.box.Empty() || c.b.box.Empty() {
		return math.NaN(), nil
	}
	c = c.onGlobe()
	if c.a.geography && c.intersects() {
		return 0.0, nil
	}
	return c.distance(c.read(c.a), c.read(c.b)), nil
}

// distance returns that between the call's geometries, or parts of them. It is NaN if one is empty.
func (c call) distance(a, b sf.Geometry) float64 {
	if c.a.geography {
		// Distances from the plane's centre are true, so that goes in the smaller geometry.
		small := c.a
		size := func(b geom.Box) float64 { return b.MaxX - b.MinX + b.MaxY - b.MinY }
		if size(c.b.box) < size(c.a.box) {
			small = c.b
		}
		plane := c.planeOf(small)
		// A large one's centre may be far from where the two come closest.
		for tries := 0; tries < 3 && size(small.box) > 0.2; tries++ {
			plane = crs.Around(c.nearestVertex(plane, a, b))
		}
		a, b = outlineIn(plane, a), outlineIn(plane, b)
	}
	if distance, ok := sf.Distance(a, b); ok {
		return distance
	}
	return math.NaN()
}

// planeOf returns the plane in which a shape in degrees is worked on.
func (all *shapes) planeOf(s shape) crs.Around { return crs.Around(all.alongCircles(s).centre()) }

// mayBeWithin reports whether the bounds of the call's geometries come within a distance.
func (c call) mayBeWithin(distance float64) bool {
	return !c.a.box.Empty() && !c.b.box.Empty() && overlap(c.a.reach(distance, c.a.geography), c.b.reach(0, c.a.geography))
}

func centroid(c call) (any, error) {
	if !c.a.geography || c.a.box.Empty() {
		return c.a.with(c.read(c.a).Centroid().AsGeometry()), nil
	}
	s := c.alongCircles(c.a)
	plane := c.planeOf(s)
	for range 3 {
		middle, _ := c.read(s).TransformXY(plane.Flatten).Centroid().XY()
		plane = crs.Around(plane.Unflatten(middle))
	}
	return c.a.with(sf.XY(plane).AsPoint().AsGeometry()), nil
}

// withinDistance measures only between the edges that may be near enough, since one geometry is often a long border.
func withinDistance(c call) (any, error) {
	limit := c.number(0)
	if !c.mayBeWithin(limit) {
		return false, nil
	}
	c = c.onGlobe()
	nearA, nearB := c.a.reach(limit, c.a.geography), c.b.reach(limit, c.a.geography)
	if c.intersects() {
		return limit >= 0, nil
	}
	return c.distance(c.edgesNear(c.a, nearB), c.edgesNear(c.b, nearA)) <= limit, nil
}

func (all *shapes) edgesNear(s shape, box geom.Box) sf.Geometry {
	var near []sf.Geometry
	for from, to := range edges(all.read(s)) {
		switch {
		case !overlap(shape{box: bounds(from, to)}.reach(0, s.geography), box):
		case from == to:
			near = append(near, from.AsPoint().AsGeometry())
		default:
			near = append(near, segment(from, to))
		}
	}
	return sf.NewGeometryCollection(near).AsGeometry()
}
