package spatial

import (
	"errors"
	"iter"
	"math"

	"github.com/ncruces/go-sqlite3"
	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"

	"github.com/satchel-sync/satchel/internal/geo/crs"
)

// An overlay cannot be interrupted, and its memory grows with the edges and with the places where they meet.
const (
	maxEdges    = 100_000
	maxMeetings = 400_000
)

// checkWork refuses two geometries that are too intricate to be overlaid.
func (all *shapes) checkWork(a, b sf.Geometry) error {
	var items []rtree.BulkItem
	for _, g := range []sf.Geometry{a, b} {
		for from, to := range edges(g) {
			items = append(items, rtree.BulkItem{Box: rtree.Box(bounds(from, to)), RecordID: len(items)})
		}
	}
	tooMuch := refuse("its geometries are over the limit of %d edges, or of %d pairs of edges that come close", maxEdges, maxMeetings)
	if len(items) > maxEdges {
		return tooMuch
	}
	if len(items)*len(items)/2 <= maxMeetings {
		return all.ctx.Err()
	}
	tree, meetings := rtree.BulkLoad(items), 0
	for _, item := range items {
		err := tree.RangeSearch(item.Box, func(other int) error {
			if other > item.RecordID {
				meetings++
			}
			return nil
		})
		if err != nil || meetings > maxMeetings {
			return tooMuch
		}
	}
	return all.ctx.Err()
}

func (c call) intersects() bool {
	return overlap(c.a.box, c.b.box) && sf.Intersects(c.read(c.a), c.read(c.b))
}

// meeting makes a predicate that holds only of geometries whose bounds meet.
func meeting(holds func(call) (any, error)) function {
	return function{takes: "gg", fn: func(c call) (any, error) {
		if !c.mayBeWithin(0) {
			return false, nil
		}
		return holds(c.onGlobe())
	}}
}

// relation makes a predicate that holds only of geometries which intersect.
func relation(holds func(a, b sf.Geometry) (bool, error)) function {
	return meeting(func(c call) (any, error) { return c.relate(holds) })
}

func (c call) relate(holds func(a, b sf.Geometry) (bool, error)) (bool, error) {
	if !c.intersects() {
		return false, nil
	}
	a, b := c.read(c.a), c.read(c.b)
	if err := c.checkWork(a, b); err != nil {
		return false, err
	}
	return holds(a, b)
}

// inside is relation for a geometry within another, or with swapped for one around another.
func inside(holds func(a, b sf.Geometry) (bool, error), swapped bool) function {
	return meeting(func(c call) (any, error) {
		if swapped {
			c.a, c.b = c.b, c.a
		}
		if c.a.box.Union(c.b.box) != c.b.box {
			return false, nil
		}
		// A point or a line that stays clear of a polygon's rings is all inside or all outside.
		a, b := c.read(c.a), c.read(c.b)
		if (a.IsPoint() || a.IsLineString()) && (b.IsPolygon() || b.IsMultiPolygon()) && !sf.Intersects(a, b.Boundary()) {
			return sf.Intersects(a, b), nil
		}
		return c.relate(holds)
	})
}

// overlay makes a function of two geometries. dimension gives that of an empty result from theirs.
func overlay(op func(a, b sf.Geometry) (sf.Geometry, error), dimension func(a, b int) int) function {
	return function{takes: "gg", fn: func(c call) (any, error) {
		c = c.onGlobe()
		a, b := c.read(c.a), c.read(c.b)
		g, err := c.apply(op, a, b)
		if g.IsEmpty() {
			g = empties[dimension(a.Dimension(), b.Dimension())]
		}
		return c.a.with(g), err
	}}
}

var empties = []sf.Geometry{sf.Point{}.AsGeometry(), sf.LineString{}.AsGeometry(), sf.Polygon{}.AsGeometry()}

func (all *shapes) apply(op func(a, b sf.Geometry) (sf.Geometry, error), a, b sf.Geometry) (sf.Geometry, error) {
	if err := all.checkWork(a, b); err != nil {
		return sf.Geometry{}, err
	}
	return op(a, b)
}

// cascade unites many geometries in pairs of like size, which is far quicker than adding one after another to the whole.
type cascade struct {
	*shapes
	// waiting holds at place n the union of 2^n geometries, if the count has that bit.
	waiting []sf.Geometry
	count   int
	err     error
}

func (u *cascade) add(g sf.Geometry) {
	n := 0
	for ; u.count>>n&1 == 1 && u.err == nil; n++ {
		g, u.err = u.apply(sf.Union, u.waiting[n], g)
	}
	if n == len(u.waiting) {
		u.waiting = append(u.waiting, g)
	}
	u.waiting[n] = g
	u.count++
}

func (u *cascade) result() (g sf.Geometry, err error) {
	for n, part := range u.waiting {
		if u.count>>n&1 == 1 && u.err == nil {
			g, u.err = u.apply(sf.Union, part, g)
		}
	}
	return g, u.err
}

// unite is the aggregate ST_Union.
func (all *shapes) unite(rows iter.Seq[[]sqlite3.Value]) (any, error) {
	u := &cascade{shapes: all}
	var system shape
	for args := range rows {
		c, isNull, err := all.newCall("g", args)
		if isNull || u.err != nil {
			continue
		}
		if u.count == 0 {
			system = shape{srid: c.a.srid}
		}
		system, _, u.err = inOneSystem(system, c.a)
		if u.err = errors.Join(err, u.err); u.err == nil {
			u.add(all.read(c.a))
		}
	}
	g, err := u.result()
	if u.count == 0 {
		return math.NaN(), err
	}
	return system.with(g), err
}

// buffer unites a geometry with a rounded strip along each edge, or for a negative distance takes those away.
func buffer(c call) (any, error) {
	distance, quarter := c.number(0), int(c.number(1))
	if len(c.numbers) == 1 {
		quarter = 8
	}
	if quarter < 1 || quarter > 64 {
		return nil, refuse("it takes 1 to 64 segments for a quarter of a circle")
	}
	g := c.read(c.a)
	var plane crs.Around
	if c.a.geography && !g.IsEmpty() {
		plane = c.planeOf(c.a)
		g = g.TransformXY(plane.Flatten)
	}
	strips, polygons := &cascade{shapes: c.shapes}, &cascade{shapes: c.shapes}
	for from, to := range edges(g) {
		if distance != 0 && strips.err == nil {
			strips.add(strip(from, to, math.Abs(distance), quarter))
		}
	}
	for _, part := range g.Dump() {
		if part.IsPolygon() {
			polygons.add(part)
		}
	}
	rim, err := strips.result()
	inner, failure := polygons.result()
	if err := errors.Join(err, failure); err != nil {
		return nil, err
	}
	op := sf.Union
	if distance < 0 {
		op = sf.Difference
	}
	g, err = c.apply(op, inner, rim)
	if c.a.geography {
		g = g.TransformXY(plane.Unflatten)
	}
	return c.a.with(g), err
}

// strip returns what lies within a distance of an edge. Its arcs have their vertices at the same angles in every
// strip, so that those of neighbours coincide exactly, and leave no slivers.
func strip(from, to sf.XY, distance float64, quarter int) sf.Geometry {
	var offsets []sf.XY
	for n := range 4 * quarter {
		sin, cos := math.Sincos(float64(n) * math.Pi / 2 / float64(quarter))
		offsets = append(offsets, sf.XY{X: cos, Y: sin})
	}
	if along := to.Sub(from); from != to {
		aside := sf.XY{X: -along.Y, Y: along.X}.Unit()
		offsets = append(offsets, aside, aside.Scale(-1))
	}
	var xy []float64
	for _, offset := range offsets {
		xy = append(xy, from.X+offset.X*distance, from.Y+offset.Y*distance, to.X+offset.X*distance, to.Y+offset.Y*distance)
	}
	return sf.NewLineString(sf.NewSequence(xy, sf.DimXY)).ConvexHull()
}
