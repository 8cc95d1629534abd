package area

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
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

// holds checks which of these geometries, in a system, are in the area.
func holds(t *testing.T, given string, system wire.CRS, want map[string]bool) {
	t.Helper()
	a, err := Read(t.Context(), given)
	if err != nil {
		t.Fatal(err)
	}
	test, err := Test(a, &wire.Layer{Name: "t", Columns: []wire.Column{{Spatial: &wire.Spatial{CRS: system}}}})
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
	holds(t, "0, 0, 2, 2", crs.LonLat, map[string]bool{
		"POINT(1 1)": true, "POINT(2 2)": true, "POINT(3 1)": false, "POINT EMPTY": true, "POINT ZM(1 1 9 9)": true,
		"LINESTRING(-1 1,3 1)": true, "LINESTRING(1 4,4 1)": false, "POLYGON((-1 -1,3 3,3 -1,-1 3,-1 -1))": true,
	})
	holds(t, "177,-20,-178,-15", crs.LonLat, map[string]bool{"POINT(179 -17)": true, "POINT(-179 -17)": true, "POINT(0 -17)": false})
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
	holds(t, write(t, "bom.geojson", "\xef\xbb\xbf"+districts), crs.LonLat, want)
	source := write(t, "in.geojson", districts)
	for name, options := range map[string]string{
		"plain.geojson": "", "utm.geojson": "-t_srs EPSG:32631", "etrs.geojson": "-t_srs EPSG:4258", "web.geojson": "-t_srs EPSG:3857",
		"plain.GPKG": "-dim XYZM", "rd.gpkg": "-t_srs EPSG:28992", "curved.gpkg": "-nlt MULTISURFACE -t_srs EPSG:3035",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			gdal(t, "ogr2ogr", append(strings.Fields(options), path, source)...)
			holds(t, path, crs.LonLat, want)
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
	holds(t, path, crs.LonLat, map[string]bool{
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

// drawn returns the file of an area with one polygon in an EPSG system.
func drawn(t *testing.T, code int, wkt string) string {
	g, err := sf.UnmarshalWKT(wkt)
	if err != nil {
		t.Fatal(err)
	}
	shape, _ := g.MarshalJSON()
	const feature = `{"type": "Feature", "crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::%d"}}, "geometry": %s}`
	return write(t, "area.geojson", fmt.Sprintf(feature, code, shape))
}

// The coordinates in these tests are PROJ's.

func TestNationalGrids(t *testing.T) {
	holds(t, "-122,38,-121,39", crs.EPSG(6414), map[string]bool{"POINT(-130662 54796)": true, "POINT(-86239 54213)": false})
	// Each point is 50 m from the edge.
	holds(t, "126.9,37.5,127,37.6", crs.EPSG(2097), map[string]bool{
		"POINT(191408 455247)": true, "POINT(200133 444254)": true,
		"POINT(191296 449753)": false, "POINT(195770 455354)": false,
	})
	holds(t, "14.4,50,14.5,50.1", crs.EPSG(5514), map[string]bool{"POINT(-744836 -1046940)": true, "POINT(-744935 -1046926)": false})
}

func TestAcrossTheDateLine(t *testing.T) {
	want := map[string]bool{
		"POINT(179.5 -17)": true, "POINT(-179.5 -17)": true, "POINT(180.5 -17)": true, "POINT(0 -17)": false, "POINT(177 -17)": false,
		"LINESTRING(-179.9 -10,-179.9 -30)": true, "POLYGON((-180 -90,180 -90,180 0,-180 0,-180 -90))": true,
	}
	holds(t, drawn(t, 3460, "POLYGON((2000000 3900000,2300000 3900000,2300000 4100000,2000000 4100000,2000000 3900000))"), crs.LonLat, want)
	holds(t, drawn(t, 4326, "POLYGON((179 -18,181 -18,181 -16,179 -16,179 -18))"), crs.LonLat, want)
	// A line that crosses it does not go the long way round.
	across := "LINESTRING(2026601 3999979,2239592 3998620)"
	holds(t, "0,-20,10,-10", crs.EPSG(3460), map[string]bool{across: false})
	holds(t, "-179.8,-20,-179.7,-10", crs.EPSG(3460), map[string]bool{across: true})
	// This edge goes around the whole earth.
	holds(t, drawn(t, 3857, "POLYGON((-20037508 0,20037508 0,20037508 1000000,-20037508 1000000,-20037508 0))"), crs.LonLat,
		map[string]bool{"POINT(0 5)": true, "POINT(-120 5)": true, "POINT(179 5)": true, "POINT(0 10)": false})
}

func TestAroundThePoles(t *testing.T) {
	const square, hole = "(-5e5 -5e5,5e5 -5e5,5e5 5e5,-5e5 5e5,-5e5 -5e5)", "(-1e5 -1e5,1e5 -1e5,1e5 1e5,-1e5 1e5,-1e5 -1e5)"
	for code, side := range map[int]string{3031: "-", 3995: "", 3571: ""} {
		at := func(lon int, lat string) string { return fmt.Sprintf("POINT(%d %s%s)", lon, side, lat) }
		holds(t, drawn(t, code, "POLYGON("+square+")"), crs.LonLat, map[string]bool{
			at(0, "90"): true, at(180, "86"): true, at(-90, "86"): true, at(45, "84"): true, at(0, "84"): false, at(45, "83"): false,
			"POINT(0 0)": false,
		})
		holds(t, drawn(t, code, "POLYGON("+square+","+hole+")"), crs.LonLat, map[string]bool{
			at(0, "89.5"): false, at(180, "89.5"): false, at(0, "88"): true, at(-135, "88"): true,
			fmt.Sprintf("LINESTRING(-180 %s89.5,180 %[1]s89.5)", side): false,
		})
	}
	ring := "POLYGON(" + square + "," + strings.ReplaceAll(hole, "1e5", "2e5") + ")"
	holds(t, "-180,-90,180,-89", crs.EPSG(3031), map[string]bool{
		"POINT(0 0)": true, "POLYGON(" + square + ")": true,
		ring:                           false,
		"LINESTRING(-5e5 5e4,5e5 5e4)": true, "LINESTRING(-5e5 0,5e5 0)": true, "LINESTRING(-5e5 2e5,5e5 2e5)": false,
	})
}

func TestASystemThatCannotBeConvertedIsRefusedWithTheRemedy(t *testing.T) {
	a, err := Read(t.Context(), "40,-30,60,-10")
	if err != nil {
		t.Fatal(err)
	}
	const unknownDatum = `GEOGCS["x",DATUM["Nowhere 1900",SPHEROID["Bessel",6377397.155,299.1528128]],` +
		`PRIMEM["G",0],UNIT["degree",0.0174532925]]`
	for _, system := range []wire.CRS{crs.EPSG(29701), {ID: 1, Name: "x", WKT: unknownDatum}, {}} {
		_, err := Test(a, &wire.Layer{Name: "t", Columns: []wire.Column{{Spatial: &wire.Spatial{CRS: system}}}})
		if err == nil || !strings.Contains(err.Error(), "in the layer's own system") {
			t.Errorf("%s: got %v", system.Name, err)
		}
	}
	own := drawn(t, 29701, "POLYGON((0 0,10 0,10 10,0 0))")
	holds(t, own, crs.EPSG(29701), map[string]bool{"POINT(9 1)": true, "POINT(1 9)": false})
}
