package area

import "math"

// The formulas are the usual inverses, with angles in radians.

// inverse takes a place, in major semi-axes from the origin at true scale, to its
// longitude from the central meridian, and its latitude.
type inverse func(x, y float64) (lon, lat float64)

// eccentricity is the shape of an ellipsoid.
type eccentricity float64

// radius returns the radius of a parallel, in major semi-axes.
func (e eccentricity) radius(lat float64) float64 {
	s := float64(e) * math.Sin(lat)
	return math.Cos(lat) / math.Sqrt(1-s*s)
}

// isometric returns the isometric latitude, which is the northing of a Mercator map.
func (e eccentricity) isometric(lat float64) float64 {
	return math.Asinh(math.Tan(lat)) - float64(e)*math.Atanh(float64(e)*math.Sin(lat))
}

// fromIsometric undoes isometric by iteration, which gains two digits with each step.
func (e eccentricity) fromIsometric(psi float64) (lat float64) {
	for range 6 {
		lat = math.Atan(math.Sinh(psi + float64(e)*math.Atanh(float64(e)*math.Sin(lat))))
	}
	return lat
}

// zone is proportional to the area between the equator and a parallel.
func (e eccentricity) zone(lat float64) float64 {
	k, s := float64(e), math.Sin(lat)
	return (1 - k*k) * (s/(1-k*k*s*s) + math.Atanh(k*s)/k)
}

// fromZone undoes zone by iteration.
func (e eccentricity) fromZone(q float64) (lat float64) {
	whole := e.zone(math.Pi / 2)
	authalic := func(q float64) float64 { return math.Asin(max(-1, min(1, q/whole))) }
	for range 6 {
		lat += authalic(q) - authalic(e.zone(lat))
	}
	return lat
}

func (e eccentricity) mercator(parallel float64) inverse {
	k := e.radius(parallel)
	return func(x, y float64) (float64, float64) { return x / k, e.fromIsometric(y / k) }
}

func (e eccentricity) cylindricalEqualArea(parallel float64) inverse {
	k := e.radius(parallel)
	return func(x, y float64) (float64, float64) { return x / k, e.fromZone(2 * y * k) }
}

func (e eccentricity) lambert(origin, first, second float64) inverse {
	n := math.Sin(first)
	if first != second {
		n = math.Log(e.radius(first)/e.radius(second)) / (e.isometric(second) - e.isometric(first))
	}
	equator := e.radius(first) / n * math.Exp(n*e.isometric(first))
	apex := equator * math.Exp(-n*e.isometric(origin))
	return func(x, y float64) (float64, float64) {
		x, y = x/equator, (apex-y)/equator
		return math.Atan2(x, y) / n, e.fromIsometric(-math.Log(math.Hypot(x, y)) / n)
	}
}

func (e eccentricity) albers(origin, first, second float64) inverse {
	n := math.Sin(first)
	m1, m2 := e.radius(first), e.radius(second)
	if first != second {
		n = (m1*m1 - m2*m2) / (e.zone(second) - e.zone(first))
	}
	c := m1*m1 + n*e.zone(first)
	apex := math.Sqrt(c-n*e.zone(origin)) / n
	return func(x, y float64) (float64, float64) {
		x, y = x*n, (apex-y)*n
		return math.Atan2(x, y) / n, e.fromZone((c - x*x - y*y) / n)
	}
}

// polar is stereographic about the pole that is nearer to the parallel of true scale.
func (e eccentricity) polar(parallel float64) inverse {
	side := math.Copysign(1, parallel)
	// Stay just short of the pole, where the product below would be 0 times infinity.
	near := min(math.Abs(parallel), math.Pi/2-1e-6)
	equator := e.radius(near) * math.Exp(e.isometric(near))
	return func(x, y float64) (float64, float64) {
		return math.Atan2(x, -side*y), side * e.fromIsometric(-math.Log(math.Hypot(x, y)/equator))
	}
}

// oblique projects by way of Gauss's conformal sphere. plane takes a place to a
// direction, whose first axis points at the origin, and its others east and north.
func (e eccentricity) oblique(origin float64, plane func(x, y float64) (out, east, north float64)) inverse {
	e2 := float64(e * e)
	s := math.Sin(origin)
	c := math.Sqrt(1 + e2*math.Pow(math.Cos(origin), 4)/(1-e2))
	r := math.Sqrt(1-e2) / (1 - e2*s*s)
	sin, cos := math.Sincos(math.Asin(s / c))
	offset := e.isometric(origin) - math.Atanh(sin)/c
	return func(x, y float64) (float64, float64) {
		out, east, north := plane(x/r, y/r)
		out, north = out*cos-north*sin, out*sin+north*cos
		return math.Atan2(east, out) / c, e.fromIsometric(offset + math.Asinh(north/math.Hypot(out, east))/c)
	}
}

// stereographic and swiss are the two planes that oblique can take.
func stereographic(x, y float64) (out, east, north float64) { return 1 - (x*x+y*y)/4, x, y }

func swiss(x, y float64) (out, east, north float64) { return math.Cos(x), math.Sin(x), math.Sinh(y) }
