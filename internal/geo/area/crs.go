package area

import (
	"fmt"
	"math"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/wroge/wgs84"

	"github.com/satchel-sync/satchel/internal/wire"
)

// LonLat is longitude and latitude on WGS 84.
var LonLat = wire.CRS{ID: 4326, Authority: "EPSG", Code: 4326, Name: "WGS 84"}

// sameCRS reports whether two systems have the same authority and code, or the same definition.
func sameCRS(a, b wire.CRS) bool {
	registered := a.Code > 0 && !strings.EqualFold(a.Authority, "NONE")
	if registered && a.Code == b.Code && strings.EqualFold(a.Authority, b.Authority) {
		return true
	}
	return a.WKT == b.WKT && len(a.WKT) > len("undefined")
}

// inDegrees reports whether a system is known to be in longitude and latitude.
func inDegrees(crs wire.CRS) bool {
	_, known := wgs84.EPSG().Code(int(crs.Code)).(wgs84.GeographicReferenceSystem)
	return known && strings.EqualFold(crs.Authority, "EPSG") || strings.HasPrefix(crs.WKT, "GEOGCS[")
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

// byLibrary is [toLonLat] for a system of the wgs84 library. Coordinates are first multiplied by metres.
func byLibrary(system wgs84.CoordinateReferenceSystem, metres float64) func(sf.XY) sf.XY {
	inverse := wgs84.Transform(system, wgs84.LonLat())
	forward := wgs84.Transform(wgs84.LonLat(), system)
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
