package crs

import "math"

const degree = math.Pi / 180

// ellipsoid is a figure of the earth. Its methods take and give angles in radians, and lengths in major semi-axes.
type ellipsoid struct {
	// axis is the major semi-axis in metres, f the flattening and e the eccentricity.
	axis, f, e float64
}

var wgs84 = newEllipsoid(6378137, 1/298.257223563)

func newEllipsoid(axis, flattening float64) ellipsoid {
	// Some formulas divide by the eccentricity.
	return ellipsoid{axis: axis, f: flattening, e: max(1e-9, math.Sqrt(flattening*(2-flattening)))}
}

// normal returns the radius of curvature across the meridian, and meridional that along it.
func (el ellipsoid) normal(lat float64) float64 {
	s := el.e * math.Sin(lat)
	return 1 / math.Sqrt(1-s*s)
}

func (el ellipsoid) meridional(lat float64) float64 {
	return (1 - el.e*el.e) * math.Pow(el.normal(lat), 3)
}

// radius returns the radius of a parallel.
func (el ellipsoid) radius(lat float64) float64 { return math.Cos(lat) * el.normal(lat) }

// isometric returns the isometric latitude, which is the northing of a Mercator map.
func (el ellipsoid) isometric(lat float64) float64 {
	return math.Asinh(math.Tan(lat)) - el.e*math.Atanh(el.e*math.Sin(lat))
}

// fromIsometric undoes isometric by iteration, which gains two digits with each step.
func (el ellipsoid) fromIsometric(psi float64) (lat float64) {
	for range 6 {
		lat = math.Atan(math.Sinh(psi + el.e*math.Atanh(el.e*math.Sin(lat))))
	}
	return lat
}

// zone is proportional to the area between the equator and a parallel.
func (el ellipsoid) zone(lat float64) float64 {
	e, s := el.e, math.Sin(lat)
	return (1 - e*e) * (s/(1-e*e*s*s) + math.Atanh(e*s)/e)
}

// authalic returns the latitude at which a sphere has the same share of its area as a zone has.
func (el ellipsoid) authalic(zone float64) float64 {
	return math.Asin(max(-1, min(1, zone/el.zone(math.Pi/2))))
}

// authalicRadius is that of the sphere with the same area.
func (el ellipsoid) authalicRadius() float64 { return math.Sqrt(el.zone(math.Pi/2) / 2) }

// fromZone undoes zone by iteration.
func (el ellipsoid) fromZone(zone float64) (lat float64) {
	for range 6 {
		lat += el.authalic(zone) - el.authalic(el.zone(lat))
	}
	return lat
}

// third is the third flattening, in which series converge fastest.
func (el ellipsoid) third() float64 { return el.f / (2 - el.f) }

// rectifyingRadius is that of the sphere whose meridians have the same length.
func (el ellipsoid) rectifyingRadius() float64 {
	n := el.third()
	return (1 + n*n/4 + n*n*n*n/64) / (1 + n)
}

// arc returns the length of the meridian from the equator to a latitude.
func (el ellipsoid) arc(lat float64) float64 {
	n := el.third()
	series := -(3*n/2-9*n*n*n/16)*math.Sin(2*lat) + 15*n*n/16*math.Sin(4*lat) - 35*n*n*n/48*math.Sin(6*lat)
	return el.rectifyingRadius() * (lat + series)
}

// fromArc undoes arc by iteration.
func (el ellipsoid) fromArc(length float64) (lat float64) {
	for range 6 {
		lat += length - el.arc(lat)
	}
	return lat
}

// vector is a place in metres from the earth's centre.
type vector struct{ x, y, z float64 }

func (el ellipsoid) toVector(lon, lat float64) vector {
	r := el.axis * el.radius(lat)
	return vector{x: r * math.Cos(lon), y: r * math.Sin(lon), z: el.axis * el.normal(lat) * (1 - el.e*el.e) * math.Sin(lat)}
}

// fromVector uses Bowring's formula, which is exact near the surface.
func (el ellipsoid) fromVector(v vector) (lon, lat float64) {
	r, bulge := math.Hypot(v.x, v.y), el.axis*el.e*el.e
	sin, cos := math.Sincos(math.Atan2(v.z, r*(1-el.f)))
	return math.Atan2(v.y, v.x), math.Atan2(v.z+bulge/(1-el.f)*sin*sin*sin, r-bulge*cos*cos*cos)
}
