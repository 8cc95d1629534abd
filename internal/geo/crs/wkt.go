package crs

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// These find the parts of a coordinate system in version 1 of well-known text, as GDAL and ESRI write it.
var (
	wktProjection = lazy.Regexp(`PROJECTION\["([^"]*)"`)
	wktParameter  = lazy.Regexp(`PARAMETER\["([^"]*)",\s*([^\],]+)`)
	wktDatum      = lazy.Regexp(`\bDATUM\["([^"]*)",\s*SPHEROID\["[^"]*",\s*([^,]+),\s*([^\],]+)`)
	wktMeridian   = lazy.Regexp(`PRIMEM\["([^"]*)",\s*([^\],]+)`)
	wktUnit       = lazy.Regexp(`UNIT\["[^"]*",\s*([^\],]+)`)
	wktShift      = lazy.Regexp(`TOWGS84\[([^\]]*)`)
	wktAxes       = lazy.Regexp(`AXIS\["[^"]*",\s*(\w)\w*\],\s*AXIS\["[^"]*",\s*(\w)`)
	wktVertical   = lazy.Regexp(`(?s)VERT_?CS\[.*`)
	wktCode       = lazy.Regexp(`AUTHORITY\["EPSG",\s*"(\d+)"\]\]\s*$`)
)

// methods has the names of [inverseOf] for those of well-known text.
var methods = map[string]string{
	"transverse_mercator": "tm", "gauss_kruger": "tm", "transverse_mercator_south_orientated": "tm-south",
	"lambert_conformal_conic": "lambert", "lambert_conformal_conic_1sp": "lambert", "lambert_conformal_conic_2sp": "lambert",
	"albers": "albers", "albers_conic_equal_area": "albers",
	"mercator": "mercator", "mercator_1sp": "mercator", "mercator_2sp": "mercator", "mercator_auxiliary_sphere": "web",
	"cylindrical_equal_area": "cylindrical", "behrmann": "cylindrical",
	"polar_stereographic": "polar", "stereographic_north_pole": "polar", "stereographic_south_pole": "polar",
	"lambert_azimuthal_equal_area": "azimuthal", "azimuthal_equidistant": "equidistant",
	"oblique_stereographic": "stereographic", "double_stereographic": "stereographic",
	"hotine_oblique_mercator": "hotine", "hotine_oblique_mercator_azimuth_natural_origin": "hotine",
	"rectified_skew_orthomorphic_natural_origin": "hotine",
	"hotine_oblique_mercator_azimuth_center":     "hotine-centre", "rectified_skew_orthomorphic_center": "hotine-centre",
	"krovak": "krovak", "cassini": "cassini", "cassini_soldner": "cassini", "polyconic": "polyconic", "new_zealand_map_grid": "nzmg",
}

// fromWKT returns a definition with no method if it cannot read the text.
func fromWKT(wkt string) (d definition) {
	if m := wktCode().FindStringSubmatch(wkt); m != nil {
		code, _ := strconv.ParseInt(m[1], 10, 64) // one that is too large is not listed
		if d, listed := byCode(code); listed {
			return d
		}
	}
	wkt = wktVertical().ReplaceAllString(wkt, "")
	units := wktUnit().FindAllStringSubmatch(wkt, -1)
	if units == nil || !wktDatum().MatchString(wkt) || strings.Contains(wkt, "GEOCCS[") {
		return d
	}
	var radians float64
	scan(units[0][1:], &radians)
	// The text's own rounding must not take a latitude past a pole.
	angle := math.Round(radians/degree*1e6) / 1e6
	d = definition{datum: datumOf(wkt), method: geographic, axes: "en", unit: angle}
	projection := wktProjection().FindStringSubmatch(wkt)
	if projection == nil {
		return d
	}
	d.method = methods[strings.ToLower(projection[1])]
	scan(units[len(units)-1][1:], &d.unit)
	d.readParameters(wkt, angle)
	switch {
	case strings.Contains(wkt, "+proj=merc +a=6378137 +b=6378137"):
		d.method = "web"
	case strings.Contains(wkt, `EXTENSION["PROJ4"`):
		// GDAL adds this where the text does not say it all.
		d.method = ""
	}
	_, own, _ := strings.Cut(wkt, "PROJECTION[")
	if axes := wktAxes().FindStringSubmatch(strings.ToUpper(own)); axes != nil {
		d.axes = strings.ToLower(axes[1] + axes[2])
	}
	if d.axes == "ne" || d.axes == "nn" || d.axes == "ss" {
		d.axes = "en"
	}
	return d
}

// readParameters follows the reading of the method and the unit. angle is the degrees in the text's unit of angles.
func (d *definition) readParameters(wkt string, angle float64) {
	given := map[string]float64{}
	for _, m := range wktParameter().FindAllStringSubmatch(wkt, -1) {
		var value float64
		scan(m[2:], &value)
		given[strings.ToLower(m[1])] = value
	}
	// take returns the parameter that has one of some names, in another unit.
	take := func(fallback, unit float64, names ...string) float64 {
		for _, name := range names {
			if value, ok := given[name]; ok {
				delete(given, name)
				return value * unit
			}
		}
		return fallback
	}
	d.lat = take(0, angle, "latitude_of_origin", "latitude_of_center")
	d.lon = take(0, angle, "central_meridian", "longitude_of_center", "longitude_of_origin")
	d.first = take(0, angle, "standard_parallel_1", "pseudo_standard_parallel_1")
	d.second = take(d.first, angle, "standard_parallel_2")
	d.azimuth = take(0, angle, "azimuth")
	d.extra = take(d.azimuth, angle, "rectified_grid_angle", "xy_plane_rotation")
	d.scale, d.east, d.north = take(1, 1, "scale_factor"), take(0, d.unit, "false_easting"), take(0, d.unit, "false_northing")
	xScale, yScale, sphere := take(0, 1, "x_scale"), take(1, 1, "y_scale"), take(0, 1, "auxiliary_sphere_type")
	switch {
	case len(given) > 0 || yScale != 1 || sphere != 0:
		// A parameter that is not understood may move every point.
		d.method = ""
	case d.method == "tm-south":
		d.axes = "ws"
	case d.method == "krovak" && xScale == 1:
		d.axes = "sw"
	case d.method == "krovak" && xScale == 0 && !strings.Contains(wkt, "AXIS["):
		// Nothing says which way its axes point.
		d.method = ""
	case d.method == "mercator":
		d.first = cmp.Or(d.first, d.lat)
	}
}

// datumOf takes a shift from the text, or else from the table by the datum's name. GDAL 3 writes none, and without
// one an old national grid is off by hundreds of metres.
func datumOf(wkt string) (d datum) {
	m := wktDatum().FindStringSubmatch(wkt)
	var axis, inverseFlattening, flattening float64
	scan(m[2:], &axis, &inverseFlattening)
	if inverseFlattening != 0 {
		flattening = 1 / inverseFlattening
	}
	d.ellipsoid = newEllipsoid(axis, flattening)
	known, listed := datumByName(m[1])
	if meridian := wktMeridian().FindStringSubmatch(wkt); meridian != nil {
		scan(meridian[2:], &d.meridian)
		// EPSG has a datum of its own for each prime meridian, and ESRI has not.
		for _, name := range known.names {
			if own, has := datumByName(name + meridian[1]); has {
				known = own
			}
		}
	}
	switch values := wktShift().FindStringSubmatch(wkt); {
	case values != nil:
		var s shift
		scan(strings.Split(values[1], ","), &s.move.x, &s.move.y, &s.move.z, &s.turn.x, &s.turn.y, &s.turn.z)
		second := wgs84.axis * degree / 3600
		s.turn = vector{x: s.turn.x * second, y: s.turn.y * second, z: s.turn.z * second}
		d.shifts = []shift{s}
	case listed && math.Abs(known.axis-axis) < 1:
		d.code, d.shifts = known.code, known.shifts
	case math.Abs(axis-wgs84.axis) < 1 && math.Abs(flattening-wgs84.f) < 1e-8:
		// Nearly all datums on this ellipsoid are geocentric.
		d.shifts = noShift
	}
	return d
}
