package area

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/wroge/wgs84"

	"github.com/satchel-sync/satchel/internal/wire"
)

// LonLat is longitude and latitude on WGS 84.
var LonLat = wire.CRS{ID: 4326, Authority: "EPSG", Code: 4326, Name: "WGS 84"}

func sameCRS(a, b wire.CRS) bool {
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
	// geographic finds the code that closes GEOGCS, which follows its unit or its axes.
	geographic = regexp.MustCompile(`UNIT\[(?:[^\[\]]|\[[^\]]*\])*\](?:,\s*AXIS\[[^\]]*\])*,\s*AUTHORITY\["EPSG",\s*"(\d+)"`)
)

//go:embed datums.txt
var datums string

// datumShift returns a system's TOWGS84 values. GDAL 3 writes none, and without
// them an old national grid is off by hundreds of metres.
func datumShift(wkt string) string {
	if m := shift.FindStringSubmatch(wkt); m != nil {
		return m[1]
	}
	base, _, _ := strings.Cut(wkt, "PROJECTION[")
	m := geographic.FindStringSubmatch(base)
	if m == nil {
		return ""
	}
	_, rest, _ := strings.Cut(datums, "\n"+m[1]+" ")
	values, _, _ := strings.Cut(rest, "\n")
	return values
}

// inDegrees reports whether a system is known to be in longitude and latitude.
func inDegrees(crs wire.CRS) bool {
	_, known := wgs84.EPSG().Code(int(crs.Code)).(wgs84.GeographicReferenceSystem)
	return known && strings.EqualFold(crs.Authority, "EPSG") || strings.HasPrefix(crs.WKT, "GEOGCS[")
}

func float(s string) float64 {
	f, _ := strconv.ParseFloat(strings.TrimSpace(s), 64) // what is no number is 0
	return f
}

// toLonLat returns the function that takes a system's coordinates to LonLat.
func toLonLat(crs wire.CRS) (func(sf.XY) sf.XY, error) {
	if sameCRS(crs, LonLat) {
		return func(p sf.XY) sf.XY { return p }, nil
	}
	if system := wgs84.EPSG().Code(int(crs.Code)); system != nil && strings.EqualFold(crs.Authority, "EPSG") {
		return byLibrary(system, 1), nil
	}
	if project := fromWKT(crs.WKT); project != nil {
		return project, nil
	}
	return nil, fmt.Errorf("satchel cannot convert %s to longitude and latitude", crsName(crs))
}

func byLibrary(system wgs84.CoordinateReferenceSystem, metres float64) func(sf.XY) sf.XY {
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
	}
}

func crsName(crs wire.CRS) string {
	if crs.ID <= 0 || crs.Name == "" {
		return "an undefined coordinate system"
	}
	return fmt.Sprintf("the coordinate system %q", crs.Name)
}

const degree = math.Pi / 180

// fromWKT reads version 1 of well-known text. It returns nil for a system that it cannot convert.
func fromWKT(wkt string) func(sf.XY) sf.XY {
	wkt, _, _ = strings.Cut(wkt, "VERT_CS[")
	s, units, prime := spheroid.FindStringSubmatch(wkt), unit.FindAllStringSubmatch(wkt, -1), meridian.FindStringSubmatch(wkt)
	if s == nil || units == nil || prime == nil || float(prime[1]) != 0 || float(s[2]) == 0 || math.Abs(float(units[0][1])/degree-1) > 1e-6 {
		return nil
	}
	var h [7]float64
	for i, value := range strings.SplitN(datumShift(wkt), ",", len(h)) {
		h[i] = float(value)
	}
	axis, flattening := float(s[1]), 1/float(s[2])
	datum := wgs84.Helmert(axis, float(s[2]), h[0], h[1], h[2], h[3], h[4], h[5], h[6])
	method, toWGS84 := projection.FindStringSubmatch(wkt), byLibrary(datum.LonLat(), 1)
	if method == nil {
		return toWGS84
	}
	name, p, metres := strings.ToLower(method[1]), map[string]float64{}, float(units[len(units)-1][1])
	for _, m := range parameter.FindAllStringSubmatch(wkt, -1) {
		p[strings.ToLower(m[1])] = float(m[2])
	}
	lon, lat := p["central_meridian"]+p["longitude_of_center"], p["latitude_of_origin"]+p["latitude_of_center"]
	east, north, scale := p["false_easting"]*metres, p["false_northing"]*metres, cmp.Or(p["scale_factor"], 1)
	switch {
	case name == "transverse_mercator" || name == "gauss_kruger":
		return byLibrary(datum.TransverseMercator(lon, lat, scale, east, north), metres)
	case name == "transverse_mercator_south_orientated":
		return byLibrary(datum.TransverseMercator(lon, lat, scale, -east, -north), -metres)
	case name == "lambert_azimuthal_equal_area" && math.Abs(lat) < 90:
		return byLibrary(datum.LambertAzimuthalEqualArea(lon, lat, east, north), metres)
	case name == "mercator_auxiliary_sphere" || strings.Contains(wkt, "+proj=merc +a=6378137 +b=6378137"):
		return byLibrary(wgs84.WebMercator(), metres)
	}
	unproject := eccentricity(math.Sqrt(flattening*(2-flattening))).projection(name, lat*degree, p)
	if unproject == nil {
		return nil
	}
	return func(at sf.XY) sf.XY {
		x, y := unproject((at.X*metres-east)/axis/scale, (at.Y*metres-north)/axis/scale)
		return toWGS84(sf.XY{X: math.Remainder(lon+x/degree, 360), Y: y / degree})
	}
}

// projection returns one that the library lacks, or has only for the northern hemisphere.
func (e eccentricity) projection(name string, origin float64, p map[string]float64) inverse {
	first := p["standard_parallel_1"] * degree
	second := first
	if parallel, ok := p["standard_parallel_2"]; ok {
		second = parallel * degree
	}
	switch name {
	case "lambert_conformal_conic_1sp":
		return e.lambert(origin, origin, origin)
	case "lambert_conformal_conic_2sp", "lambert_conformal_conic":
		return e.lambert(origin, first, second)
	case "albers_conic_equal_area", "albers":
		return e.albers(origin, first, second)
	case "mercator_1sp", "mercator_2sp", "mercator":
		return e.mercator(first)
	case "cylindrical_equal_area":
		return e.cylindricalEqualArea(first)
	case "polar_stereographic":
		return e.polar(origin)
	case "oblique_stereographic", "double_stereographic":
		return e.oblique(origin, stereographic)
	case "hotine_oblique_mercator_azimuth_center":
		if p["azimuth"] == 90 {
			return e.oblique(origin, swiss)
		}
	}
	return nil
}
