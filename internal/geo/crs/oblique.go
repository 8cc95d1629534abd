package crs

import "math"

// gauss is the sphere that maps conformally to an ellipsoid, and fits it best at one latitude. The oblique projections
// are made from that.
type gauss struct {
	ellipsoid
	// origin is that latitude on the sphere. ratio is that of the sphere's longitudes to the ellipsoid's.
	origin, radius, ratio, offset float64
}

func (el ellipsoid) gauss(origin float64) gauss {
	e2 := el.e * el.e
	g := gauss{ellipsoid: el, radius: math.Sqrt(el.meridional(origin) * el.normal(origin))}
	g.ratio = math.Sqrt(1 + e2*math.Pow(math.Cos(origin), 4)/(1-e2))
	g.origin = math.Asin(math.Sin(origin) / g.ratio)
	g.offset = el.isometric(origin) - math.Asinh(math.Tan(g.origin))/g.ratio
	return g
}

func (g gauss) toEllipsoid(lon, lat float64) (float64, float64) {
	return lon / g.ratio, g.fromIsometric(g.offset + math.Asinh(math.Tan(lat))/g.ratio)
}

func (el ellipsoid) stereographic(origin float64) inverse {
	g := el.gauss(origin)
	return func(x, y float64) (float64, float64) {
		x, y = x/g.radius, y/g.radius
		return g.toEllipsoid(tilt(g.origin, 1-(x*x+y*y)/4, x, y))
	}
}

// hotine is Mercator's projection along the line that passes the centre at an azimuth. skew is that line's azimuth on
// the grid. Unless fromCentre is set, the grid starts where the line crosses the equator.
func (el ellipsoid) hotine(centre, azimuth, skew float64, fromCentre bool) inverse {
	g := el.gauss(centre)
	var toCentre float64
	if !fromCentre {
		toCentre = math.Atan(math.Tan(g.origin) / math.Cos(azimuth))
	}
	sinSkew, cosSkew := math.Sincos(skew)
	sin, cos := math.Sincos(azimuth)
	return func(x, y float64) (float64, float64) {
		along, across := (y*cosSkew+x*sinSkew)/g.radius-toCentre, (x*cosSkew-y*sinSkew)/g.radius
		ahead, right := math.Sin(along), math.Sinh(across)
		return g.toEllipsoid(tilt(g.origin, math.Cos(along), ahead*sin+right*cos, ahead*cos-right*sin))
	}
}

// krovak is Lambert's cone about an axis that leans from the pole, with the origin at its apex.
func (el ellipsoid) krovak(centre, lean, parallel float64) inverse {
	g := el.gauss(centre)
	cone := newEllipsoid(el.axis, 0).lambert(parallel, parallel, parallel)
	return func(x, y float64) (float64, float64) {
		lon, lat := cone(x/g.radius, y/g.radius+1/math.Tan(parallel))
		return g.toEllipsoid(tilt(-lean, math.Cos(lat)*math.Cos(lon), math.Cos(lat)*math.Sin(lon), math.Sin(lat)))
	}
}
