// Package crs converts between coordinate reference systems, or says that it cannot. It takes a system's definition
// from its table of EPSG's, and else from its well-known text. Its tests hold it to within 10 m of PROJ.
package crs

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/wire"
)

// LonLat is longitude and latitude on WGS 84.
var LonLat = wire.CRS{ID: 4326, Authority: "EPSG", Code: 4326, Name: "WGS 84"}

// EPSG returns the system with a code.
func EPSG(code int32) wire.CRS {
	return wire.CRS{ID: code, Authority: "EPSG", Code: int64(code), Name: fmt.Sprint("EPSG:", code)}
}

// Same reports whether two systems have the same authority and code, or the same definition.
func Same(a, b wire.CRS) bool {
	registered := a.Code > 0 && !strings.EqualFold(a.Authority, "NONE")
	if registered && a.Code == b.Code && strings.EqualFold(a.Authority, b.Authority) {
		return true
	}
	return a.WKT == b.WKT && len(a.WKT) > len("undefined")
}

// InDegrees reports whether a system is known to be in degrees of longitude and latitude.
func InDegrees(c wire.CRS) bool {
	d := define(c)
	return d.method == geographic && math.Abs(d.unit-1) < 1e-6
}

func define(c wire.CRS) definition {
	if d, listed := byCode(c.Code); listed && strings.EqualFold(c.Authority, "EPSG") {
		return d
	}
	return fromWKT(c.WKT)
}

// System converts one system's coordinates to longitude and latitude, and back.
type System struct {
	definition
	// unproject is nil for a geographic system.
	unproject inverse
}

// Open returns a system whose longitudes and latitudes are those of WGS 84.
func Open(c wire.CRS) (*System, error) { return open(c, define(c)) }

// OpenPair returns two systems whose longitudes and latitudes can be compared. If they share a datum, those are on that.
func OpenPair(a, b wire.CRS) (_, _ *System, err error) {
	first, second := define(a), define(b)
	if first.datum.code != 0 && first.datum.code == second.datum.code {
		first.datum.shifts, second.datum.shifts = noShift, noShift
	}
	one, err := open(a, first)
	if err != nil {
		return nil, nil, err
	}
	other, err := open(b, second)
	return one, other, err
}

func open(c wire.CRS, d definition) (*System, error) {
	name := fmt.Sprintf("the coordinate system %q", c.Name)
	if c.ID <= 0 || c.Name == "" {
		name = "an undefined coordinate system"
	}
	s := &System{definition: d, unproject: inverseOf(d, d.datum.ellipsoid)}
	switch {
	case s.unproject == nil && d.method != geographic, !(d.unit > 0 && d.datum.axis > 0), strings.Trim(d.axes, "nesw") != "":
		return nil, fmt.Errorf("satchel cannot convert %s", name)
	case d.datum.shifts == nil:
		return nil, fmt.Errorf("satchel cannot convert %s, since it knows no shift from its datum to WGS 84", name)
	}
	s.scale = cmp.Or(s.scale, 1)
	// These count their false origin westwards and southwards.
	if d.method == "tm-south" || d.method == "krovak" {
		s.east, s.north = -s.east, -s.north
	}
	return s, nil
}

var directions = map[byte]sf.XY{'e': {X: 1}, 'w': {X: -1}, 'n': {Y: 1}, 's': {Y: -1}}

// ToLonLat converts a point. Its longitude may lie past 180 degrees, and both are NaN if it is off the projection.
func (s *System) ToLonLat(p sf.XY) sf.XY {
	return s.datum.toWGS84(s.onOwnDatum(p))
}

func (s *System) onOwnDatum(p sf.XY) sf.XY {
	p = directions[s.axes[0]].Scale(p.X).Add(directions[s.axes[1]].Scale(p.Y)).Scale(s.unit)
	if s.unproject != nil {
		size := s.datum.axis * s.scale
		lon, lat := s.unproject((p.X-s.east)/size, (p.Y-s.north)/size)
		p = sf.XY{X: s.lon + lon/degree, Y: lat / degree}
	}
	return sf.XY{X: p.X + s.datum.meridian, Y: p.Y}
}

// FromLonLat undoes ToLonLat. It gives NaN for a place that the projection does not show.
func (s *System) FromLonLat(place sf.XY) sf.XY {
	own := place
	for range 2 {
		own = own.Add(place.Sub(s.datum.toWGS84(own)))
	}
	p := sf.XY{X: own.X - s.datum.meridian, Y: own.Y}
	if s.unproject != nil {
		p = s.project(math.Remainder(p.X-s.lon, 360)*degree, p.Y*degree).Scale(s.datum.axis * s.scale).Add(sf.XY{X: s.east, Y: s.north})
	}
	return sf.XY{X: p.Dot(directions[s.axes[0]]), Y: p.Dot(directions[s.axes[1]])}.Scale(1 / s.unit)
}

// project undoes s.unproject by Newton's method. It walks from the origin in steps that are short enough for that.
func (s *System) project(lon, lat float64) (p sf.XY) {
	const stride, nudge = 15 * degree, 1e-7
	// The origin itself may be a cone's apex, where nothing has a slope.
	p = sf.XY{Y: -math.Copysign(1e-3, s.lat)}
	startLon, startLat := s.unproject(p.X, p.Y)
	steps := math.Ceil(math.Hypot(lon-startLon, lat-startLat)/stride + 1e-9)
	for step := 1.0; step <= steps; step++ {
		goalLon, goalLat := startLon+(lon-startLon)*step/steps, startLat+(lat-startLat)*step/steps
		// The miss is measured on a plane that touches the goal, which works at a pole too.
		miss := func(p sf.XY) sf.XY {
			lon, lat := s.unproject(p.X, p.Y)
			sin, cos := math.Sincos(lon - goalLon)
			return sf.XY{X: math.Cos(lat) * sin, Y: math.Sin(lat)*math.Cos(goalLat) - math.Cos(lat)*cos*math.Sin(goalLat)}
		}
		for tries, m := 0, miss(p); !(m.Length() < 1e-11); tries, m = tries+1, miss(p) {
			if tries == 30 {
				return sf.XY{X: math.NaN(), Y: math.NaN()}
			}
			byX, byY := miss(p.Add(sf.XY{X: nudge})).Sub(m), miss(p.Add(sf.XY{Y: nudge})).Sub(m)
			move := sf.XY{X: m.Cross(byY), Y: byX.Cross(m)}.Scale(nudge / byX.Cross(byY))
			p = p.Sub(move.Scale(min(1, stride/move.Length())))
		}
	}
	return p
}
