package crs

import (
	"math"
	"math/cmplx"
)

// The formulas are those of IOGP's Guidance Note 7-2 and Snyder's "Map Projections: A Working Manual".

// inverse takes a place, in major semi-axes from the origin at true scale, to its
// longitude from the central meridian, and its latitude.
type inverse func(x, y float64) (lon, lat float64)

// inverseOf returns the inverse of a system's projection, or nil if it is unknown here.
func inverseOf(d definition, el ellipsoid) inverse {
	origin, first, second := d.lat*degree, d.first*degree, d.second*degree
	if first == 0 && second == 0 {
		first, second = origin, origin
	}
	switch d.method {
	case "tm", "tm-south":
		return el.transverseMercator(origin)
	case "lambert":
		return el.lambert(origin, first, second)
	case "albers":
		return el.albers(origin, first, second)
	case "mercator":
		return el.mercator(d.first * degree)
	case "web":
		return newEllipsoid(el.axis, 0).mercator(0)
	case "cylindrical":
		return el.cylindricalEqualArea(first)
	case "polar":
		return el.polar(first)
	case "azimuthal":
		return el.azimuthalEqualArea(origin)
	case "azimuthal-sphere":
		onSphere, r := newEllipsoid(el.axis, 0).azimuthalEqualArea(origin), el.authalicRadius()
		return func(x, y float64) (float64, float64) { return onSphere(x/r, y/r) }
	case "equidistant":
		return func(x, y float64) (float64, float64) { return el.travel(origin, math.Hypot(x, y), math.Atan2(x, y)) }
	case "stereographic":
		return el.stereographic(origin)
	case "hotine", "hotine-centre":
		return el.hotine(origin, d.azimuth*degree, d.extra*degree, d.method == "hotine-centre")
	case "krovak":
		return el.krovak(origin, d.azimuth*degree, first)
	case "cassini":
		return el.cassini(origin)
	case "polyconic":
		return el.polyconic(origin)
	case "nzmg":
		return el.newZealand(origin)
	case "urban":
		return el.colombiaUrban(origin, d.extra/el.axis)
	}
	return nil
}

// transverseMercator sums Krüger's series.
func (el ellipsoid) transverseMercator(origin float64) inverse {
	n, north, r := el.third(), el.arc(origin), el.rectifyingRadius()
	terms := []float64{
		n * (1./2 + n*(-2./3+n*(37./96-n/360))), n * n * (1./48 + n*(1./15-n*437/1440)),
		n * n * n * (17./480 - n*37/840), n * n * n * n * 4397 / 161280,
	}
	return func(x, y float64) (float64, float64) {
		place := complex((y+north)/r, x/r)
		// The series do not hold that far out.
		if math.Abs(imag(place)) > 1.5 || math.Abs(real(place)) > math.Pi {
			return math.NaN(), math.NaN()
		}
		onSphere := place
		for i, term := range terms {
			onSphere -= complex(term, 0) * cmplx.Sin(complex(2*float64(i+1), 0)*place)
		}
		east, out := math.Sinh(imag(onSphere)), math.Cos(real(onSphere))
		return math.Atan2(east, out), el.fromIsometric(math.Asinh(math.Sin(real(onSphere)) / math.Hypot(east, out)))
	}
}

func (el ellipsoid) mercator(parallel float64) inverse {
	k := el.radius(parallel)
	return func(x, y float64) (float64, float64) { return x / k, el.fromIsometric(y / k) }
}

func (el ellipsoid) cylindricalEqualArea(parallel float64) inverse {
	k := el.radius(parallel)
	return func(x, y float64) (float64, float64) { return x / k, el.fromZone(2 * y * k) }
}

func (el ellipsoid) lambert(origin, first, second float64) inverse {
	n := math.Sin(first)
	if first != second {
		n = math.Log(el.radius(first)/el.radius(second)) / (el.isometric(second) - el.isometric(first))
	}
	equator := el.radius(first) / n * math.Exp(n*el.isometric(first))
	apex := equator * math.Exp(-n*el.isometric(origin))
	return func(x, y float64) (float64, float64) {
		x, y = x/equator, (apex-y)/equator
		return math.Atan2(x, y) / n, el.fromIsometric(-math.Log(math.Hypot(x, y)) / n)
	}
}

func (el ellipsoid) albers(origin, first, second float64) inverse {
	n := math.Sin(first)
	m1, m2 := el.radius(first), el.radius(second)
	if first != second {
		n = (m1*m1 - m2*m2) / (el.zone(second) - el.zone(first))
	}
	c := m1*m1 + n*el.zone(first)
	apex := math.Sqrt(c-n*el.zone(origin)) / n
	return func(x, y float64) (float64, float64) {
		x, y = x*n, (apex-y)*n
		return math.Atan2(x, y) / n, el.fromZone((c - x*x - y*y) / n)
	}
}

// polar is stereographic about the pole that is nearer to the parallel of true scale.
func (el ellipsoid) polar(parallel float64) inverse {
	side := math.Copysign(1, parallel)
	// Stay just short of the pole, where the product below would be 0 times infinity.
	near := min(math.Abs(parallel), math.Pi/2-1e-6)
	equator := el.radius(near) * math.Exp(el.isometric(near))
	return func(x, y float64) (float64, float64) {
		return math.Atan2(x, -side*y), side * el.fromIsometric(-math.Log(math.Hypot(x, y)/equator))
	}
}

// tilt returns the place on a sphere that a direction points at. The direction's first axis goes through the latitude
// origin on the central meridian.
func tilt(origin, out, east, north float64) (lon, lat float64) {
	sin, cos := math.Sincos(origin)
	out, north = out*cos-north*sin, out*sin+north*cos
	return math.Atan2(east, out), math.Atan2(north, math.Hypot(out, east))
}

func (el ellipsoid) azimuthalEqualArea(origin float64) inverse {
	centre, r, whole := el.authalic(el.zone(origin)), el.authalicRadius(), el.zone(math.Pi/2)
	stretch := 1.0
	if math.Cos(origin) > 1e-9 {
		stretch = el.radius(origin) / (r * math.Cos(centre))
	}
	return func(x, y float64) (float64, float64) {
		x, y = x/stretch/r, y*stretch/r
		shrink := math.Sqrt(1 - (x*x+y*y)/4)
		lon, lat := tilt(centre, 1-(x*x+y*y)/2, x*shrink, y*shrink)
		return lon, el.fromZone(whole * math.Sin(lat))
	}
}

func (el ellipsoid) cassini(origin float64) inverse {
	return func(x, y float64) (float64, float64) {
		foot := el.fromArc(el.arc(origin) + y)
		tan, d := math.Tan(foot), x/el.normal(foot)
		t := tan * tan
		lat := foot - el.normal(foot)*tan/el.meridional(foot)*(d*d/2-(1+3*t)*math.Pow(d, 4)/24)
		return (d - t*d*d*d/3 + (1+3*t)*t*math.Pow(d, 5)/15) / math.Cos(foot), lat
	}
}

// polyconic finds, by halving, the parallel whose circle passes through the place.
func (el ellipsoid) polyconic(origin float64) inverse {
	return func(x, y float64) (lon, lat float64) {
		y += el.arc(origin)
		for step := math.Pi / 4; step > 1e-13; step /= 2 {
			rise := y - el.arc(lat)
			lat += math.Copysign(step, 2*rise*el.radius(lat)-(x*x+rise*rise)*math.Sin(lat))
		}
		sin := math.Sin(lat)
		return math.Atan2(x*sin, el.radius(lat)-(y-el.arc(lat))*sin) / sin, lat
	}
}

// newZealand solves the polynomial of LINZ's standard for the New Zealand Map Grid.
func (el ellipsoid) newZealand(origin float64) inverse {
	terms := []complex128{
		0.7557853228, 0.249204646 + 0.003371507i, -0.001541739 + 0.04105856i,
		-0.10162907 + 0.01727609i, -0.26623489 - 0.36249218i, -0.6870983 - 1.1651967i,
	}
	return func(x, y float64) (float64, float64) {
		var isometric complex128
		for range 8 {
			value, slope, power := complex(-y, -x), 0i, 1+0i
			for i, term := range terms {
				slope += complex(float64(i+1), 0) * term * power
				power *= isometric
				value += term * power
			}
			isometric -= value / slope
		}
		return imag(isometric), el.fromIsometric(el.isometric(origin) + real(isometric))
	}
}

func (el ellipsoid) colombiaUrban(origin, height float64) inverse {
	bend := math.Tan(origin) / (2 * el.meridional(origin) * el.normal(origin))
	return func(x, y float64) (float64, float64) {
		x /= 1 + height
		lat := origin + y/(el.meridional(origin)*(1+height/(1-el.e*el.e))) - bend*x*x
		return x / el.radius(lat), lat
	}
}
