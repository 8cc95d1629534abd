package area

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/wire"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func gdal(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed; it comes with GDAL", program)
	}
	out, err := exec.CommandContext(t.Context(), program, args...).Output()
	if err != nil {
		t.Fatalf("%s %q: %v", program, args, err)
	}
	return out
}

// holds checks which of these geometries, in crs, are in the area.
func holds(t *testing.T, given string, crs wire.CRS, want map[string]bool) {
	t.Helper()
	a, err := Read(t.Context(), given)
	if err != nil {
		t.Fatal(err)
	}
	test, err := Test(a, &wire.Layer{Name: "t", Columns: []wire.Column{{Spatial: &wire.Spatial{CRS: crs}}}})
	if err != nil {
		t.Fatalf("%s: %v", given, err)
	}
	for wkt, in := range want {
		g, err := sf.UnmarshalWKT(wkt, sf.NoValidate{})
		if err != nil {
			t.Fatal(err)
		}
		if got := test(wire.Row{{Kind: wire.Geometry, Data: string(g.AsBinary())}}); got != in {
			t.Errorf("%s in %s: got %v", wkt, given, got)
		}
	}
}

func TestBoxes(t *testing.T) {
	holds(t, "0, 0, 2, 2", LonLat, map[string]bool{
		"POINT(1 1)": true, "POINT(2 2)": true, "POINT(3 1)": false, "POINT EMPTY": true, "POINT ZM(1 1 9 9)": true,
		"LINESTRING(-1 1,3 1)": true, "LINESTRING(1 4,4 1)": false, "POLYGON((-1 -1,3 3,3 -1,-1 3,-1 -1))": true,
	})
	holds(t, "177,-20,-178,-15", LonLat, map[string]bool{"POINT(179 -17)": true, "POINT(-179 -17)": true, "POINT(0 -17)": false})
	// Zone 60 runs on past the date line.
	zone60 := wire.CRS{ID: 32760, Authority: "EPSG", Code: 32760}
	holds(t, "-180,-20,-178,-15", zone60, map[string]bool{"POINT(900000 8100000)": true, "POINT(700000 8100000)": false})
}

const districts = `{"type": "FeatureCollection", "features": [
	{"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [
		[[5,52,1],[6,52,1],[6,53,1],[5,53,1],[5,52,1]], [[5.4,52.4,1],[5.6,52.4,1],[5.6,52.6,1],[5.4,52.6,1],[5.4,52.4,1]]]}},
	{"type": "Feature", "properties": {}, "geometry": null},
	{"type": "Feature", "properties": {}, "geometry": {"type": "MultiPolygon", "coordinates": [
		[[[6,52,1],[7,52,1],[7,52.5,1],[6,52.5,1],[6,52,1]]]]}}]}`

func TestFilesAsGDALSavesThem(t *testing.T) {
	t.Parallel()
	want := map[string]bool{"POINT(5.2 52.2)": true, "POINT(6.5 52.2)": true, "POINT(5.5 52.5)": false, "POINT(6.5 52.8)": false}
	holds(t, write(t, "bom.geojson", "\xef\xbb\xbf"+districts), LonLat, want)
	source := write(t, "in.geojson", districts)
	for name, options := range map[string]string{
		"plain.geojson": "", "utm.geojson": "-t_srs EPSG:32631", "etrs.geojson": "-t_srs EPSG:4258", "web.geojson": "-t_srs EPSG:3857",
		"plain.GPKG": "-dim XYZM", "rd.gpkg": "-t_srs EPSG:28992", "curved.gpkg": "-nlt MULTISURFACE -t_srs EPSG:3035",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			gdal(t, "ogr2ogr", append(strings.Fields(options), path, source)...)
			holds(t, path, LonLat, want)
		})
	}
}

func TestCurvedAreasFollowTheirArcs(t *testing.T) {
	t.Parallel()
	source := write(t, "in.csv", `id,WKT
1,"CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0))"
2,"CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(10 0,11 1,11 -1),(11 -1,10 0)))"
`)
	path := filepath.Join(t.TempDir(), "arcs.gpkg")
	gdal(t, "ogr2ogr", "-a_srs", "EPSG:4326", "-dim", "XYZ", path, source)
	holds(t, path, LonLat, map[string]bool{
		"POINT(1.7 0.7)": true, "POINT(1.72 0.72)": false, "POINT(11.7 -0.7)": true,
		"POINT(11.72 0.72)": false, "POINT(10.4 -0.7)": false,
	})
}

func TestBadAreasAreRefusedWithTheCause(t *testing.T) {
	polygon := func(ring string) string {
		return write(t, "area.geojson", `{"type": "Polygon", "coordinates": [[`+ring+`]]}`)
	}
	for given, want := range map[string]string{
		"1,2,3": "four numbers", "1,2,3,NaN": "four numbers", "1,2,3,4,5": "four numbers", "0,5,1,4": "south", "5,0,4,1": "west",
		"0,0,181,1": "longitude 180", "0,-91,1,1": "latitude 90", "200,0,-170,1": "longitude 180", "170,0,-200,1": "longitude 180",
		"missing.geojson":                                                   "not a file",
		polygon("[0,0],[2,2],[2,0],[0,2],[0,0]"):                            "not valid",
		polygon("[0,0],[2,2],[2,0]"):                                        "not valid",
		polygon("[500000,0],[500002,2],[500002,0],[500000,0]"):              "coordinate system",
		write(t, "point.json", `{"type": "Point", "coordinates": [1, 1]}`):  "no polygon",
		write(t, "none.json", `{"type":"FeatureCollection","features":[]}`): "no polygon",
		write(t, "area.kml", "<kml/>"):                                      "not GeoJSON",
		write(t, "area.gpkg", "not a database, and long enough to be one"):  "area.gpkg",
		write(t, "etrs.json", `{"type": "Polygon", "crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::4258"}},
			"coordinates": [[[500000,0],[500002,2],[500002,0],[500000,0]]]}`): "longitude 180",
	} {
		if _, err := Read(t.Context(), given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", given, err, want)
		}
	}
}

// reference prints a point in each system, and the system as GDAL writes it to a GeoPackage.
const reference = `
import sys
from osgeo import osr
osr.UseExceptions()
def system(code):
    s = osr.SpatialReference(); s.ImportFromEPSG(int(code)); s.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return s
for case in sys.argv[1:]:
    code, lon, lat = case.split()[:3]
    s = system(code)
    x, y, _ = osr.CoordinateTransformation(system(4326), s).TransformPoint(float(lon), float(lat))
    print(x, y, s.ExportToWkt(), sep="|")
`

func TestSystemsAgreeWithGDAL(t *testing.T) {
	t.Parallel()
	// The EPSG code, a place in it, and the metres by which the two may differ.
	cases := []string{
		"32633 17.9 60 1", "32737 36.1 -3 1", "25832 14.5 51 1", "26915 -91 45 3", "31983 -43.2 -22.9 1",
		"7855 145 -37.8 3", "3857 25 65 1", "27700 -3.2 55.9 8", "2154 7.7 48.6 1", "3035 25 60 1",
		"31467 9.2 48.8 5", "2193 174.8 -41.3 1", "3067 29 63 1", "2180 21 52.2 1", "2263 -73.9 40.7 3",
		"2229 -118.2 34 3", "2236 -80.2 25.8 3", "5070 -120 45 3", "3347 -123 49 3", "3112 151 -33.9 3",
		"3577 116 -32 3", "28992 6.5 53.2 3", "2056 9.8 46.5 3", "21781 6.1 46.2 3", "31370 5.5 50.6 3",
		"29903 -6.3 53.3 3", "23030 -3.7 40.4 15", "21037 36.8 -1.3 40", "3413 -50 70 1", "3031 166 -77.8 1",
		"32661 15 85 1", "3395 25 65 1", "24200 -77 18 30", "3448 -76.5 18 1", "2048 18.4 -33.9 1", "6933 25 40 1",
	}
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import osgeo").Run() != nil {
		t.Skip("python3 lacks GDAL's osgeo module; install python3-gdal")
	}
	lines := strings.Split(strings.TrimSpace(string(gdal(t, python, append([]string{"-c", reference}, cases...)...))), "\n")
	for i, c := range cases {
		crs := wire.CRS{ID: 1, Authority: "EPSG", Name: c}
		var lon, lat, tolerance float64
		if _, err := fmt.Sscan(c, &crs.Code, &lon, &lat, &tolerance); err != nil {
			t.Fatal(err)
		}
		fields := strings.SplitN(lines[i], "|", 3)
		crs.WKT = fields[2]
		project, err := toLonLat(crs)
		if err != nil {
			t.Error(err)
			continue
		}
		got := project(sf.XY{X: float(fields[0]), Y: float(fields[1])})
		if off := 111e3 * math.Hypot((got.X-lon)*math.Cos(lat*math.Pi/180), got.Y-lat); !(off <= tolerance) {
			t.Errorf("%s: got %v, which is %.1f m off", c, got, off)
		}
	}
}
