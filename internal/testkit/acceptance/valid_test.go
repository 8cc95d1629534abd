package acceptance

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// newestPython is that of the last QGIS, whose GDAL knows every version of the standard.
func newestPython(t *testing.T) string {
	pythons := qgisPythons(t)
	return pythons[len(pythons)-1]
}

// asValidAs checks that GDAL's validator finds no fault in some files that it does not find in their source, if they have one.
func asValidAs(t *testing.T, source string, files ...string) {
	t.Helper()
	var faults [][]string
	args := append([]string{"testdata/validate.py"}, files...)
	if source != "" {
		args = append(args, source)
	}
	must(t, json.Unmarshal(run(t, newestPython(t), args...), &faults))
	var known []string
	if source != "" {
		known = faults[len(files)]
	}
	if slices.Contains(known, "gave up") {
		return
	}
	for i, file := range files {
		for _, fault := range faults[i] {
			if !slices.Contains(known, fault) {
				t.Errorf("%s: %s", file, fault)
			}
		}
	}
}

// made returns every kind of GeoPackage that a unit writes, and adds a row to the table.
func (s *site) made(table string) []string {
	at := func(name string) string { return filepath.Join(s.home, name+".gpkg") }
	s.satchel("snapshot", at("snapshot"))
	s.exec("INSERT INTO " + table + " (geom) VALUES (NULL)")
	s.satchel("diff", "--gpkg", at("diff"))
	s.satchel("query", "SELECT * FROM "+table, "--into", at("query"))
	files := []string{at("snapshot"), at("diff"), at("query")}
	return slices.Concat(files, filesOn(s.t, s.folder(), "conflicts.gpkg"), filesOn(s.t, s.folder(), "backups/*.gpkg"))
}

const makeSource = `import sys
from osgeo import ogr, osr
ogr.UseExceptions()
file = ogr.GetDriverByName("GPKG").CreateDataSource(sys.argv[1], ["VERSION=" + sys.argv[2]])
for name, code, epoch in [("heights", 4979, 0), ("drifting", 4326, 2021.3), ("plain", 4326, 0)][2 * (len(sys.argv) > 3):]:
    system = osr.SpatialReference()
    system.ImportFromEPSG(code)
    system.SetCoordinateEpoch(epoch)
    layer = file.CreateLayer(sys.argv[3] if len(sys.argv) > 3 else name, system, ogr.wkbPoint)
    field = ogr.FieldDefn("n", ogr.OFTInteger)
    if name == "heights":
        file.AddFieldDomain(ogr.CreateRangeFieldDomain("few", "", ogr.OFTInteger, ogr.OFSTNone, 0, True, 9, False))
        field.SetDomainName("few")
    layer.CreateField(field)
    feature = ogr.Feature(layer.GetLayerDefn())
    feature.SetGeometry(ogr.CreateGeometryFromWkt("POINT (1 2)"))
    layer.CreateFeature(feature)
`

func TestLayersAreValidInAFileOfAnyVersion(t *testing.T) {
	t.Parallel()
	n := centralOnly(t, geoPackage, func(db database) { run(t, newestPython(t), "-c", makeSource, db.Address(), "1.4") })
	n.a = n.join("a", geoPackage)
	files := append(n.a.made("drifting"), n.c.db.Address(), n.a.db.Address())
	for _, version := range []string{"1.0", "1.1", "1.4"} {
		u := n.join("v"+version, func(t2 testing.TB, home string) database {
			db := geoPackage(t2, home)
			run(t, newestPython(t), "-c", makeSource, db.Address(), version, "own")
			return db
		})
		u.expect("SELECT epoch FROM gpkg_spatial_ref_sys JOIN gpkg_contents USING (srs_id) WHERE table_name = 'drifting'", "2021.3")
		u.expect("SELECT min, max FROM gpkg_data_column_constraints", "0|9")
		for _, shape := range []string{"ST_Point(5, 6, 4326)", "NULL", "ST_Point(7, 8, 4326)", "ST_Point(3, 4, 4326)"} {
			u.exec("UPDATE plain SET geom = " + shape)
		}
		u.exec("UPDATE plain SET fid = 50")
		u.expect("SELECT id, CAST(minx AS INTEGER), CAST(maxy AS INTEGER) FROM rtree_plain_geom", "50|3|4")
		files = append(files, u.db.Address())
	}
	asValidAs(t, "", files...)
}

func TestFilesFromPostGISAreValid(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, `CREATE TABLE t (fid serial PRIMARY KEY, name text, seen timestamptz, ok boolean,
			price numeric, geom geometry(POINTZ, 4979));
		INSERT INTO t (name, seen, ok, price, geom) VALUES ('one', '2024-05-01 09:30:00.123456Z', true, 1.5, 'SRID=4979;POINT(1 2 3)')`)
	n.a.expect("SELECT seen FROM t", "2024-05-01T09:30:00.123Z")
	n.a.exec("UPDATE t SET name = 'a'")
	n.b.exec("UPDATE t SET name = 'b'")
	n.a.exchange()
	n.b.exchange()
	asValidAs(t, "", append(n.b.made("t"), n.a.db.Address(), n.b.db.Address())...)
	n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
	n.b.exchange()
	n.c.expect("SELECT name, to_char(seen, 'US') FROM t WHERE fid = 1", "b|123456")
	lacks(t, n.a.satchel("status"), "rounded")
	n.a.satchel("verify")
}

func TestUniqueTimesKeepTheirMicroseconds(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, `CREATE TABLE t (fid serial PRIMARY KEY, seen timestamptz UNIQUE);
		INSERT INTO t (seen) VALUES ('2024-05-01 09:30:00.1231Z'), ('2024-05-01 09:30:00.1239Z')`)
	n.a.expect("SELECT count(DISTINCT seen) FROM t", "2")
	n.a.satchel("snapshot", "all.gpkg")
}

func TestTheFirstReleasesFileBecomesValid(t *testing.T) {
	t.Parallel()
	old := firstRelease(t)
	n := &network{t: t, stick: t.TempDir()}
	n.c, n.a = n.newSite(geoPackage), n.newSite(geoPackage)
	n.c.binary, n.a.binary = old, old
	run(t, newestPython(t), "-c", makeSource, n.c.db.Address(), "1.2")
	run(t, newestPython(t), "-c", makeSource, n.a.db.Address(), "1.4", "own")
	invite := filepath.Join(t.TempDir(), "a.invite")
	n.c.satchel("init", "--db", n.c.db.Address())
	n.c.satchel("layer", "add", "heights")
	n.c.satchel("unit", "add", "a", "--invite", invite)
	n.c.satchel("export", n.stick)
	n.a.satchel("join", invite, "--db", n.a.db.Address())
	n.a.satchel("sync", n.stick)
	n.a.binary = ""
	n.a.satchel("sync", n.stick)
	asValidAs(t, "", n.a.db.Address())
	n.a.exec("UPDATE heights SET geom = ST_Point(3, 4, 4979)")
	n.a.expect("SELECT CAST(minx AS INTEGER) FROM rtree_heights_geom", "3")
}
