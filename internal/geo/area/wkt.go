package area

import (
	"cmp"
	_ "embed"
	"math"
	"regexp"
	"strconv"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/wroge/wgs84"
)

// These find the parts of a coordinate system in its well-known text.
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

// datums has a line for each geographic system: its EPSG code, and its TOWGS84 values. datums.py writes it.
//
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

// float reads a number, or returns 0 for text that is none.
func float(s string) float64 {
	f, _ := strconv.ParseFloat(strings.TrimSpace(s), 64)
	return f
}

const degree = math.Pi / 180

// definition is what satchel reads of a coordinate system in well-known text.
type definition struct {
	// axis is the ellipsoid's major semi-axis, in metres.
	axis, inverseFlattening float64
	// method names the projection in lower case, if projected is set.
	projected bool
	method    string
	// parameters holds the projection's parameters by their names in lower case.
	parameters map[string]float64
	// metres is the length of one unit of a projected system.
	metres float64
}

// parseWKT reports false unless the system is on an ellipsoid, with angles in degrees from Greenwich.
func parseWKT(wkt string) (definition, bool) {
	ellipsoid := spheroid.FindStringSubmatch(wkt)
	units := unit.FindAllStringSubmatch(wkt, -1)
	prime := meridian.FindStringSubmatch(wkt)
	if ellipsoid == nil || units == nil || prime == nil {
		return definition{}, false
	}
	d := definition{
		axis:              float(ellipsoid[1]),
		inverseFlattening: float(ellipsoid[2]),
		parameters:        map[string]float64{},
		metres:            float(units[len(units)-1][1]),
	}
	primeMeridian := float(prime[1])
	angleUnit := float(units[0][1])
	if primeMeridian != 0 || d.inverseFlattening == 0 || math.Abs(angleUnit/degree-1) > 1e-6 {
		return definition{}, false
	}
	if m := projection.FindStringSubmatch(wkt); m != nil {
		d.projected = true
		d.method = strings.ToLower(m[1])
	}
	for _, m := range parameter.FindAllStringSubmatch(wkt, -1) {
		d.parameters[strings.ToLower(m[1])] = float(m[2])
	}
	return d, true
}

// datum returns the system's ellipsoid, with a shift to WGS 84 as [datumShift] gives it.
func (d definition) datum(values string) wgs84.Datum {
	// Three translations, three rotations and a scale. Those that are absent are 0.
	var h [7]float64
	for i, value := range strings.SplitN(values, ",", len(h)) {
		h[i] = float(value)
	}
	return wgs84.Helmert(d.axis, d.inverseFlattening, h[0], h[1], h[2], h[3], h[4], h[5], h[6])
}

// fromWKT is [toLonLat] for a system in version 1 of well-known text. It
// returns nil for a system that it cannot convert.
func fromWKT(wkt string) func(sf.XY) sf.XY {
	wkt, _, _ = strings.Cut(wkt, "VERT_CS[")
	d, ok := parseWKT(wkt)
	if !ok {
		return nil
	}
	datum := d.datum(datumShift(wkt))
	toWGS84 := byLibrary(datum.LonLat(), 1)
	if !d.projected {
		return toWGS84
	}
	name := d.method
	p := d.parameters
	metres := d.metres
	// A projection has one of the two names for each, and the other reads as 0.
	lon := p["central_meridian"] + p["longitude_of_center"]
	lat := p["latitude_of_origin"] + p["latitude_of_center"]
	east, north := p["false_easting"]*metres, p["false_northing"]*metres
	scale := cmp.Or(p["scale_factor"], 1)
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
	flattening := 1 / d.inverseFlattening
	unproject := eccentricity(math.Sqrt(flattening*(2-flattening))).projection(name, lat*degree, p)
	if unproject == nil {
		return nil
	}
	return func(at sf.XY) sf.XY {
		x, y := unproject((at.X*metres-east)/d.axis/scale, (at.Y*metres-north)/d.axis/scale)
		return toWGS84(sf.XY{X: math.Remainder(lon+x/degree, 360), Y: y / degree})
	}
}

// projection returns the inverse of a projection that the wgs84 library lacks, or has
// only for the northern hemisphere. It returns nil for one that is unknown here too.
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
