package crs

import (
	"math"

	sf "github.com/peterstace/simplefeatures/geom"
)

// Geodesics follow Vincenty, "Direct and inverse solutions of geodesics on the ellipsoid" (1975). They are exact to a
// millimetre, except between places within half a degree of being opposite, where they may be off by 0.2%.

// geodesic holds what both solutions work out from a line's azimuth at the equator.
type geodesic struct {
	ellipsoid
	sinAzimuth, a, b float64
}

func (el ellipsoid) geodesic(sinAzimuth float64) geodesic {
	u := (1 - sinAzimuth*sinAzimuth) * el.e * el.e / (1 - el.e*el.e)
	return geodesic{
		ellipsoid: el, sinAzimuth: sinAzimuth,
		a: 1 + u/16384*(4096+u*(-768+u*(320-175*u))),
		b: u / 1024 * (256 + u*(-128+u*(74-47*u))),
	}
}

// arcExcess and longitudeExcess return by how much an arc on the auxiliary sphere exceeds the line in length and in
// longitude. middle is the cosine of twice the arc from the equator to its middle.
func (g geodesic) arcExcess(arc, middle float64) float64 {
	sin, cos := math.Sincos(arc)
	return g.b * sin * (middle + g.b/4*(cos*(2*middle*middle-1)-g.b/6*middle*(4*sin*sin-3)*(4*middle*middle-3)))
}

func (g geodesic) longitudeExcess(arc, middle float64) float64 {
	cosSquared := 1 - g.sinAzimuth*g.sinAzimuth
	c := g.f / 16 * cosSquared * (4 + g.f*(4-3*cosSquared))
	return (1 - c) * g.f * g.sinAzimuth * (arc + c*math.Sin(arc)*(middle+c*math.Cos(arc)*(2*middle*middle-1)))
}

func (el ellipsoid) reduced(lat float64) (sin, cos float64) {
	return math.Sincos(math.Atan2((1-el.f)*math.Sin(lat), math.Cos(lat)))
}

// bearing returns how far, and in which direction, it is from one latitude to another that lies lon further east.
func (el ellipsoid) bearing(from, lon, to float64) (length, azimuth float64) {
	sin1, cos1 := el.reduced(from)
	sin2, cos2 := el.reduced(to)
	lon = math.Remainder(lon, 2*math.Pi)
	onSphere := lon
	for range 50 {
		sin, cos := math.Sincos(onSphere)
		east, north := cos2*sin, cos1*sin2-sin1*cos2*cos
		sinArc, cosArc := math.Hypot(east, north), sin1*sin2+cos1*cos2*cos
		if sinArc == 0 {
			return 0, 0
		}
		arc, g := math.Atan2(sinArc, cosArc), el.geodesic(cos1*east/sinArc)
		middle := cosArc - 2*sin1*sin2/max(1e-30, 1-g.sinAzimuth*g.sinAzimuth)
		length, azimuth = (1-el.f)*g.a*(arc-g.arcExcess(arc, middle)), math.Atan2(east, north)
		before := onSphere
		onSphere = lon + g.longitudeExcess(arc, middle)
		if math.Abs(onSphere-before) < 1e-14 {
			break
		}
	}
	return length, azimuth
}

// travel undoes bearing.
func (el ellipsoid) travel(from, length, azimuth float64) (lon, lat float64) {
	sin1, cos1 := el.reduced(from)
	sinAzimuth, cosAzimuth := math.Sincos(azimuth)
	g := el.geodesic(cos1 * sinAzimuth)
	start, plain := math.Atan2(sin1, cos1*cosAzimuth), length/(1-el.f)/g.a
	arc := plain
	for range 5 {
		arc = plain + g.arcExcess(arc, math.Cos(2*start+arc))
	}
	sin, cos := math.Sincos(arc)
	lat = math.Atan2(sin1*cos+cos1*sin*cosAzimuth, (1-el.f)*math.Hypot(g.sinAzimuth, sin1*sin-cos1*cos*cosAzimuth))
	return math.Atan2(sin*sinAzimuth, cos1*cos-sin1*sin*cosAzimuth) - g.longitudeExcess(arc, math.Cos(2*start+arc)), lat
}

// Around is a plane in metres, in which the distance and the direction from one place on WGS 84 to any other are true.
type Around sf.XY

// Flatten takes longitude and latitude to the plane.
func (centre Around) Flatten(p sf.XY) sf.XY {
	length, azimuth := wgs84.bearing(centre.Y*degree, (p.X-centre.X)*degree, p.Y*degree)
	return sf.XY{X: math.Sin(azimuth), Y: math.Cos(azimuth)}.Scale(length * wgs84.axis)
}

// Unflatten undoes Flatten.
func (centre Around) Unflatten(p sf.XY) sf.XY {
	lon, lat := wgs84.travel(centre.Y*degree, p.Length()/wgs84.axis, math.Atan2(p.X, p.Y))
	return sf.XY{X: math.Remainder(centre.X+lon/degree, 360), Y: lat / degree}
}

// RingArea returns the square metres of WGS 84 on the smaller side of a ring in longitude and latitude.
func RingArea(ring sf.Sequence) float64 {
	half := func(p sf.XY) float64 { return math.Tan(wgs84.authalic(wgs84.zone(p.Y*degree)) / 2) }
	var excess, turn float64
	for i := 1; i < ring.Length(); i++ {
		from, to := ring.GetXY(i-1), ring.GetXY(i)
		step := math.Remainder(to.X-from.X, 360) * degree
		excess += 2 * math.Atan2(math.Tan(step/2)*(half(from)+half(to)), 1+half(from)*half(to))
		turn += step
	}
	// The sum is the area between the ring and the equator, which a ring around a pole does not enclose.
	excess = math.Abs(excess - 2*math.Pi*math.Round(turn/(2*math.Pi)))
	return min(excess, 4*math.Pi-excess) * math.Pow(wgs84.axis*wgs84.authalicRadius(), 2)
}
