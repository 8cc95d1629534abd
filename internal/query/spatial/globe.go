package spatial

import (
	"math"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
)

// The edges of a geography are great circles, as in PostGIS, and the library's are straight. So a long one is cut into pieces that are
// both, to within a fraction of a metre.

const (
	// longestPiece is in degrees of longitude or latitude, and mostPieces bounds those of one edge.
	longestPiece = 0.02
	mostPieces   = 500
)

// onGlobe returns the call with geographies that can be compared in longitude and latitude, across the date line too.
func (c call) onGlobe() call {
	if !c.a.geography || c.a.box.Empty() || c.b.box.Empty() {
		return c
	}
	c.a, c.b = c.alongCircles(c.a), c.alongCircles(c.b)
	if turns := math.Round((c.a.centre().X - c.b.centre().X) / 360); turns != 0 {
		c.b = c.b.with(crs.Moved(c.read(c.b), turns))
	}
	return c
}

// alongCircles cuts a shape's long edges. Its longitudes then run on past 180 degrees, where they would jump.
func (all *shapes) alongCircles(s shape) shape {
	if max(s.box.MaxX-s.box.MinX, s.box.MaxY-s.box.MinY) <= longestPiece {
		return s
	}
	p := all.parsed(s)
	if p.onGlobe == nil {
		t := &tracer{start: p.DumpCoordinates().GetXY(0).X}
		p.onGlobe = new(s.with(t.geometry(p.Geometry)))
	}
	traced := *p.onGlobe
	traced.srid = s.srid
	return traced
}

// tracer cuts the edges of one geometry. Each of its parts starts within half a turn of start.
type tracer struct {
	start    float64
	vertices int
}

func (t *tracer) geometry(g sf.Geometry) sf.Geometry {
	var polygons []sf.Polygon
	var lines []sf.LineString
	var all []sf.Geometry
	for _, part := range g.Dump() {
		switch {
		case part.IsEmpty():
		case part.IsPolygon():
			var rings []sf.LineString
			for _, ring := range part.MustAsPolygon().Coordinates() {
				rings = append(rings, t.line(ring))
				if !rings[len(rings)-1].IsClosed() {
					panic(Refusal("it cannot work on a geography around a pole; use ST_Transform to a polar system"))
				}
			}
			polygons = append(polygons, sf.NewPolygon(rings))
			all = append(all, sf.NewPolygon(rings).AsGeometry())
		case part.IsLineString():
			lines = append(lines, t.line(part.DumpCoordinates()))
			all = append(all, lines[len(lines)-1].AsGeometry())
		default:
			all = append(all, part.TransformXY(func(p sf.XY) sf.XY { return near(t.start, p) }))
		}
	}
	switch len(all) {
	case 1:
		return all[0]
	case len(polygons):
		return sf.NewMultiPolygon(polygons).AsGeometry()
	case len(lines):
		return sf.NewMultiLineString(lines).AsGeometry()
	}
	return sf.NewGeometryCollection(all).AsGeometry()
}

func near(lon float64, p sf.XY) sf.XY { return sf.XY{X: p.X - 360*math.Round((p.X-lon)/360), Y: p.Y} }

func (t *tracer) line(vertices sf.Sequence) sf.LineString {
	var xy []float64
	last := sf.XY{X: t.start}
	for i := range vertices.Length() {
		next := near(last.X, vertices.GetXY(i))
		span := max(math.Abs(next.X-last.X), math.Abs(next.Y-last.Y))
		if pieces := min(mostPieces, math.Ceil(span/longestPiece)); i > 0 && pieces > 1 {
			for n := 1.0; n < pieces; n++ {
				p := onGreatCircle(last, next, n/pieces)
				xy = append(xy, p.X, p.Y)
			}
		}
		xy, last = append(xy, next.X, next.Y), next
		if t.vertices+len(xy)/2 > 10*maxEdges {
			panic(Refusal("a geography has too many long edges"))
		}
	}
	t.vertices += len(xy) / 2
	return sf.NewLineString(sf.NewSequence(xy, sf.DimXY))
}

// onGreatCircle returns the place that has a share of the way behind it, in longitude if that changes more than the latitude.
func onGreatCircle(from, to sf.XY, share float64) sf.XY {
	const degree = math.Pi / 180
	turn := (to.X - from.X) * degree
	if math.Abs(to.X-from.X) < math.Abs(to.Y-from.Y) {
		// It lies above a point of the chord.
		behind, ahead := (1-share)*math.Cos(from.Y*degree), share*math.Cos(to.Y*degree)
		x, y := behind+ahead*math.Cos(turn), ahead*math.Sin(turn)
		z := (1-share)*math.Sin(from.Y*degree) + share*math.Sin(to.Y*degree)
		return sf.XY{X: from.X + math.Atan2(y, x)/degree, Y: math.Atan2(z, math.Hypot(x, y)) / degree}
	}
	slope := (math.Tan(from.Y*degree)*math.Sin((1-share)*turn) + math.Tan(to.Y*degree)*math.Sin(share*turn)) / math.Sin(turn)
	return sf.XY{X: from.X + share*(to.X-from.X), Y: math.Atan(slope) / degree}
}

// outlineIn returns a geometry in a plane, for measuring from outside. Of edges beyond a quarter of the way round the globe it has only
// the ends, since those are the nearest to the centre, and the plane tears what lies between them.
func outlineIn(plane crs.Around, g sf.Geometry) sf.Geometry {
	const quarter = 10_020_000
	flat := g.TransformXY(plane.Flatten)
	if low, high, _ := flat.Envelope().MinMaxXYs(); max(-low.X, -low.Y, high.X, high.Y) < quarter/2 {
		return flat
	}
	var parts []sf.Geometry
	for from, to := range edges(flat) {
		if from == to || min(from.Length(), to.Length()) > quarter {
			parts = append(parts, from.AsPoint().AsGeometry(), to.AsPoint().AsGeometry())
		} else {
			parts = append(parts, segment(from, to))
		}
	}
	return sf.NewGeometryCollection(parts).AsGeometry()
}

// nearestVertex returns the place, on the globe, of the vertex of a or b that is nearest to the other in a plane.
func (all *shapes) nearestVertex(plane crs.Around, a, b sf.Geometry) sf.XY {
	a, b = outlineIn(plane, a), outlineIn(plane, b)
	least, nearest := math.Inf(1), sf.XY{}
	for _, pair := range [][2]sf.Geometry{{a, b}, {b, a}} {
		var others [][2]sf.XY
		for from, to := range edges(pair[1]) {
			others = append(others, [2]sf.XY{from, to})
		}
		vertices := pair[0].DumpCoordinates()
		for i := 0; i < vertices.Length() && all.ctx.Err() == nil; i++ {
			p := vertices.GetXY(i)
			for _, edge := range others {
				along, offset := edge[1].Sub(edge[0]), p.Sub(edge[0])
				gap := offset.Sub(along.Scale(max(0, min(1, offset.Dot(along)/max(1e-30, along.Dot(along))))))
				if gap.Dot(gap) < least {
					least, nearest = gap.Dot(gap), p
				}
			}
		}
	}
	return plane.Unflatten(nearest)
}
