package area

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/wroge/wgs84"

	"github.com/satchel-sync/satchel/bundle"
)

// LonLat is longitude and latitude on WGS 84.
var LonLat = bundle.CRS{ID: 4326, Authority: "EPSG", Code: 4326, Name: "WGS 84"}

func sameCRS(a, b bundle.CRS) bool {
	if a.Code > 0 && a.Code == b.Code && strings.EqualFold(a.Authority, b.Authority) && !strings.EqualFold(a.Authority, "NONE") {
		return true
	}
	return a.WKT == b.WKT && len(a.WKT) > len("undefined")
}

var (
	projection = regexp.MustCompile(`PROJECTION\["([^"]*)"`)
	parameter  = regexp.MustCompile(`PARAMETER\["([^"]*)",\s*([^\],]+)`)
	spheroid   = regexp.MustCompile(`SPHEROID\["[^"]*",\s*([^,]+),\s*([^\],]+)`)
	meridian   = regexp.MustCompile(`PRIMEM\["[^"]*",\s*([^\],]+)`)
	unit       = regexp.MustCompile(`UNIT\["[^"]*",\s*([^\],]+)`)
	shift      = regexp.MustCompile(`TOWGS84\[([^\]]*)`)
)

func float(s string) float64 {
	f, _ := strconv.ParseFloat(strings.TrimSpace(s), 64) // what is no number is 0
	return f
}

// toLonLat returns the function that takes a system's coordinates to LonLat.
func toLonLat(crs bundle.CRS) (func(sf.XY) sf.XY, error) {
	if sameCRS(crs, LonLat) {
		return func(p sf.XY) sf.XY { return p }, nil
	}
	system, metres := wgs84.CoordinateReferenceSystem(nil), 1.0
	if strings.EqualFold(crs.Authority, "EPSG") {
		system = wgs84.EPSG().Code(int(crs.Code))
	}
	if system == nil {
		system, metres = fromWKT(crs.WKT)
	}
	if system == nil {
		return nil, fmt.Errorf("satchel cannot convert %s to longitude and latitude", crsName(crs))
	}
	inverse, forward := wgs84.Transform(system, wgs84.LonLat()), wgs84.Transform(wgs84.LonLat(), system)
	return func(p sf.XY) sf.XY {
		// The library's inverses are series that drift by metres; its forward
		// formulas are exact, so one step against them corrects that.
		lon, lat, _ := inverse(p.X*metres, p.Y*metres, 0)
		x, y, _ := forward(lon, lat, 0)
		lon2, lat2, _ := inverse(x, y, 0)
		if math.Abs(lon2-lon)+math.Abs(lat2-lat) < 1 {
			lon, lat = 2*lon-lon2, 2*lat-lat2
		}
		return sf.XY{X: lon, Y: lat}
	}, nil
}

func crsName(crs bundle.CRS) string {
	if crs.ID <= 0 || crs.Name == "" {
		return "an undefined coordinate system"
	}
	return fmt.Sprintf("the coordinate system %q", crs.Name)
}

// fromWKT reads version 1 of well-known text, and returns the size of its unit
// too. The system is nil unless the library has its projection.
func fromWKT(wkt string) (wgs84.CoordinateReferenceSystem, float64) {
	wkt, _, _ = strings.Cut(wkt, "VERT_CS[")
	s, units, prime := spheroid.FindStringSubmatch(wkt), unit.FindAllStringSubmatch(wkt, -1), meridian.FindStringSubmatch(wkt)
	if s == nil || units == nil || prime == nil || float(prime[1]) != 0 || float(s[2]) == 0 || math.Abs(float(units[0][1])*180/math.Pi-1) > 1e-6 {
		return nil, 0
	}
	var h [7]float64
	if m := shift.FindStringSubmatch(wkt); m != nil {
		for i, value := range strings.SplitN(m[1], ",", len(h)) {
			h[i] = float(value)
		}
	}
	datum := wgs84.Helmert(float(s[1]), float(s[2]), h[0], h[1], h[2], h[3], h[4], h[5], h[6])
	method := projection.FindStringSubmatch(wkt)
	if method == nil {
		return datum.LonLat(), 1
	}
	p, metres := map[string]float64{}, float(units[len(units)-1][1])
	for _, m := range parameter.FindAllStringSubmatch(wkt, -1) {
		p[strings.ToLower(m[1])] = float(m[2])
	}
	lon, lat := p["central_meridian"]+p["longitude_of_center"], p["latitude_of_origin"]+p["latitude_of_center"]
	east, north, first, second := p["false_easting"]*metres, p["false_northing"]*metres, p["standard_parallel_1"], p["standard_parallel_2"]
	switch name := strings.ToLower(method[1]); {
	case name == "transverse_mercator" || name == "gauss_kruger":
		return datum.TransverseMercator(lon, lat, p["scale_factor"], east, north), metres
	case (name == "lambert_conformal_conic_2sp" || name == "lambert_conformal_conic") && second != 0 && first+second > 0:
		return datum.LambertConformalConic2SP(lon, lat, first, second, east, north), metres
	case (name == "albers_conic_equal_area" || name == "albers") && first+second > 0:
		return datum.AlbersEqualAreaConic(lon, lat, first, second, east, north), metres
	case name == "lambert_azimuthal_equal_area" && math.Abs(lat) < 90:
		return datum.LambertAzimuthalEqualArea(lon, lat, east, north), metres
	case name == "mercator_auxiliary_sphere":
		return wgs84.WebMercator(), metres
	}
	return nil, 0
}
