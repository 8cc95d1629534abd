package crs

import (
	"math"

	sf "github.com/peterstace/simplefeatures/geom"
)

// datum ties an ellipsoid to the earth.
type datum struct {
	// code is that of a geographic system on the datum, or 0 for one that EPSG lacks.
	code  int64
	names []string
	ellipsoid
	// meridian is how many degrees east of Greenwich its longitudes start.
	meridian float64
	// shifts are the ways to WGS 84, the most exact first. There are none if no way is known.
	shifts []shift
}

// shift is a Helmert transformation, without the scale, which changes only heights.
type shift struct {
	// These bound where it holds. east is less than west if that is across 180 degrees.
	west, south, east, north float64
	// turn is the rotation about each axis, in metres at the surface.
	move, turn vector
}

// noShift is for a datum that is WGS 84 to within a metre or two.
var noShift = []shift{{}}

// distance returns about how many degrees a place lies outside of where the shift holds.
func (s *shift) distance(p sf.XY) float64 {
	width := s.east - s.west
	if width < 0 {
		width += 360
	}
	aside := math.Abs(math.Remainder(p.X-s.west-width/2, 360)) - width/2
	return math.Hypot(max(0, aside)*math.Cos(p.Y*degree), max(0, s.south-p.Y, p.Y-s.north))
}

// toWGS84 shifts a place by the first shift that holds there, or else the nearest. The longitude is not wrapped.
func (d *datum) toWGS84(p sf.XY) sf.XY {
	s := &d.shifts[0]
	for i := 1; i < len(d.shifts) && s.distance(p) > 0; i++ {
		if d.shifts[i].distance(p) < s.distance(p) {
			s = &d.shifts[i]
		}
	}
	// A pole must stay one, or a shape that ends there would twist.
	if s.move == (vector{}) && s.turn == (vector{}) && math.Abs(d.f-wgs84.f) < 1e-8 || math.Abs(p.Y) >= 90 {
		return p
	}
	v, a := d.toVector(p.X*degree, p.Y*degree), wgs84.axis
	lon, lat := wgs84.fromVector(vector{
		x: v.x + s.move.x + (s.turn.y*v.z-s.turn.z*v.y)/a,
		y: v.y + s.move.y + (s.turn.z*v.x-s.turn.x*v.z)/a,
		z: v.z + s.move.z + (s.turn.x*v.y-s.turn.y*v.x)/a,
	})
	return sf.XY{X: p.X + math.Remainder(lon/degree-p.X, 360), Y: lat / degree}
}
