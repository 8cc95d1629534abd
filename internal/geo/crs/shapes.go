package crs

import (
	"math"

	sf "github.com/peterstace/simplefeatures/geom"
)

// Shape converts a flat geometry to longitude and latitude. Its edges keep their courses, so they gain vertices. Each
// part runs on past 180 degrees, where it would otherwise jump, and one around a pole reaches up to that. ok is false
// if some of the geometry is off the projection.
func (s *System) Shape(g sf.Geometry) (_ sf.Geometry, ok bool) {
	t := &tracer{System: s}
	return t.geometry(g), !t.failed
}

// Moved returns a geometry that lies some whole turns further east.
func Moved(g sf.Geometry, turns float64) sf.Geometry {
	if turns == 0 {
		return g
	}
	return g.TransformXY(func(p sf.XY) sf.XY { return sf.XY{X: p.X + 360*turns, Y: p.Y} })
}

// tracer converts one geometry.
type tracer struct {
	*System
	failed bool
}

func (t *tracer) geometry(g sf.Geometry) sf.Geometry {
	switch {
	case g.IsEmpty():
		return g
	case g.IsPoint():
		return g.TransformXY(func(p sf.XY) sf.XY { return t.near(0, p) })
	case g.IsLineString():
		return t.line(g.MustAsLineString()).AsGeometry()
	case g.IsPolygon():
		return t.polygon(g.MustAsPolygon())
	}
	var (
		points   []sf.Point
		lines    []sf.LineString
		polygons []sf.Polygon
		all      []sf.Geometry
	)
	for _, part := range g.Dump() {
		all = append(all, t.geometry(part).Dump()...)
	}
	for _, part := range all {
		if point, is := part.AsPoint(); is {
			points = append(points, point)
		} else if line, is := part.AsLineString(); is {
			lines = append(lines, line)
		} else {
			polygons = append(polygons, part.MustAsPolygon())
		}
	}
	switch len(all) {
	case len(points):
		return sf.NewMultiPoint(points).AsGeometry()
	case len(lines):
		return sf.NewMultiLineString(lines).AsGeometry()
	case len(polygons):
		return sf.NewMultiPolygon(polygons).AsGeometry()
	}
	return sf.NewGeometryCollection(all).AsGeometry()
}

// near converts a point, and gives it the longitude that is nearest to lon.
func (t *tracer) near(lon float64, p sf.XY) sf.XY {
	place := t.ToLonLat(p)
	if !(math.Abs(place.Y) <= 90.001 && math.Abs(place.X) < 1000) {
		t.failed = true
		return sf.XY{}
	}
	place.X -= 360 * math.Round((place.X-lon)/360)
	return place
}

func (t *tracer) line(l sf.LineString) sf.LineString {
	points := l.Coordinates()
	var xy []float64
	var last sf.XY
	for i := range points.Length() {
		if i == 0 {
			last = t.near(0, points.GetXY(0))
			xy = append(xy, last.X, last.Y)
		} else {
			xy, last = t.edge(xy, points.GetXY(i-1), points.GetXY(i), last, 0)
		}
	}
	return sf.NewLineString(sf.NewSequence(xy, sf.DimXY))
}

// edge appends the course of an edge after its start, which lies at place, and returns where it ends. It halves the
// edge until no piece strays by more than about 10 cm.
func (t *tracer) edge(xy []float64, from, to, place sf.XY, depth int) ([]float64, sf.XY) {
	const short, tolerance, deepest = 1e-3, 1e-6, 20
	end, half := t.near(place.X, to), from.Midpoint(to)
	// An edge around the whole earth also ends where it starts.
	isShort := end.Sub(place).Length() < short && to.Sub(from).Length()*t.metres() < 1000
	if !isShort && !t.failed && depth < deepest {
		stray := t.near(place.X, half).Sub(place.Midpoint(end))
		stray.X *= max(1e-3, math.Cos(place.Y*degree))
		if stray.Length() > tolerance || end.Sub(place).Length() > 5 {
			xy, place = t.edge(xy, from, half, place, depth+1)
			return t.edge(xy, half, to, place, depth+1)
		}
	}
	return append(xy, end.X, end.Y), end
}

// metres returns about how long one unit of the coordinates is.
func (s *System) metres() float64 {
	if s.unproject == nil {
		return s.unit * degree * wgs84.axis
	}
	return s.unit
}

func (t *tracer) polygon(p sf.Polygon) sf.Geometry {
	shell, aroundPole := t.ring(p.ExteriorRing())
	middle := func(l sf.LineString) float64 {
		centre, _ := l.Envelope().Center().XY()
		return centre.X
	}
	rings := []sf.LineString{shell}
	whole := sf.NewPolygon(rings).AsGeometry()
	for n := range p.NumInteriorRings() {
		hole, _ := t.ring(p.InteriorRingN(n))
		hole = Moved(hole.AsGeometry(), math.Round((middle(shell)-middle(hole))/360)).MustAsLineString()
		rings = append(rings, hole)
		// A shell around a pole is cut open along a meridian, which a hole may lie across.
		for turns := -1.0; aroundPole && turns <= 1; turns++ {
			rest, err := sf.Difference(whole, Moved(sf.NewPolygon([]sf.LineString{hole}).AsGeometry(), turns))
			whole, t.failed = rest, t.failed || err != nil
		}
	}
	if aroundPole {
		return whole
	}
	return sf.NewPolygon(rings).AsGeometry()
}

// ring converts a ring. One that goes around a pole ends a turn from where it starts, and is closed by way of the pole.
func (t *tracer) ring(r sf.LineString) (_ sf.LineString, aroundPole bool) {
	traced := t.line(r)
	points := traced.Coordinates()
	if points.Length() == 0 {
		return traced, false
	}
	first, last := points.GetXY(0), points.GetXY(points.Length()-1)
	if math.Abs(last.X-first.X) < 180 {
		return traced, false
	}
	// The inside of a ring that turns left, and runs east, is to the north.
	handedness := directions[t.axes[0]].Cross(directions[t.axes[1]])
	pole := math.Copysign(90, (last.X-first.X)*handedness*sf.NewPolygon([]sf.LineString{r}).Area(sf.SignedArea))
	// The cut starts at the vertex that is nearest to the pole, so that it crosses no edge.
	count, nearest := points.Length()-1, 0
	for i := range count {
		if points.GetXY(i).Y*pole > points.GetXY(nearest).Y*pole {
			nearest = i
		}
	}
	var xy []float64
	for i := nearest; i <= nearest+count; i++ {
		p := points.GetXY(i % count)
		xy = append(xy, p.X+float64(i/count)*(last.X-first.X), p.Y)
	}
	xy = append(xy, xy[len(xy)-2], pole, xy[0], pole, xy[0], xy[1])
	return sf.NewLineString(sf.NewSequence(xy, sf.DimXY)), true
}
