package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func run(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed; it comes with GDAL", program)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &stderr)
	}
	return out
}

var python = sync.OnceValue(func() string {
	for _, name := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(name, "-c", "from osgeo import ogr").Run() == nil {
			return name
		}
	}
	return ""
})

// gdal runs one of the scripts in testdata, and returns what it prints.
func gdal[T any](t *testing.T, script string, args ...string) (result T) {
	t.Helper()
	if python() == "" {
		t.Skip("no python3 has GDAL's osgeo module; install python3-gdal")
	}
	must(t, json.Unmarshal(run(t, python(), append([]string{filepath.Join("testdata", script)}, args...)...), &result))
	return result
}

// gdalFile is a GeoPackage as GDAL reads it.
type gdalFile struct {
	Warnings []string
	Layers   map[string]gdalLayer
}

type gdalLayer struct {
	Definition []string
	// Rows has each feature's id and a hash of its values.
	Rows []string
	// Count is the figure that GDAL reports without a scan.
	Count int
	// Boxes holds, for some bounding boxes, the ids that a filter gives and those that a scan does.
	Boxes []struct{ Filtered, Scanned []int64 }
	// Covered says that the reported extent holds every geometry.
	Covered bool
}

func (l gdalLayer) check(t *testing.T, what string) {
	t.Helper()
	equal(t, "feature count of "+what, l.Count, len(l.Rows))
	for _, box := range l.Boxes {
		if !slices.Equal(box.Filtered, box.Scanned) {
			t.Errorf("%s: a box query finds %v, and a scan %v", what, box.Filtered, box.Scanned)
		}
	}
}

func testData(t *testing.T) string {
	root := os.Getenv("SATCHEL_TEST_DATA")
	if root == "" {
		t.Skip("SATCHEL_TEST_DATA does not name the folder of sample GeoPackages")
	}
	return root
}

func TestRealFiles(t *testing.T) {
	t.Parallel()
	root := testData(t)
	files, err := filepath.Glob(filepath.Join(root, "ordinary", "*.gpkg"))
	must(t, err)
	if files == nil {
		t.Fatalf("%s has no ordinary/*.gpkg", root)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { testRealFile(t, file) })
	}
}

func testRealFile(t *testing.T, file string) {
	content, err := os.ReadFile(file)
	must(t, err)
	original := filepath.Join(t.TempDir(), "original.gpkg")
	must(t, os.WriteFile(original, content, 0o600))
	n := geoPackages(t, setup{prepare: func(db database) { must(t, os.WriteFile(db.Address(), content, 0o600)) }})
	layers := n.c.layerNames()
	for _, name := range n.c.query(`SELECT table_name FROM gpkg_contents JOIN sqlite_master ON name = table_name COLLATE NOCASE
		WHERE type = 'table' AND data_type IN ('features', 'attributes')`) {
		equal(t, name+" is a layer", slices.Contains(layers, name), true)
	}

	type edits struct{ Inserted, Updated, Deleted int64 }
	grown := map[string]int64{}
	for _, u := range []*site{n.a, n.b} {
		var made edits
		for name, e := range gdal[map[string]edits](t, "edit.py", append([]string{u.db.Address(), u.Name()}, layers...)...) {
			grown[name] += e.Inserted - e.Deleted
			made = edits{made.Inserted + e.Inserted, made.Updated + e.Updated, made.Deleted + e.Deleted}
		}
		got := u.push()
		n.c.conflicts(0)
		equal(t, "edits of "+u.Name()+" that went in", edits{got.Inserted, got.Updated, got.Deleted}, made)
	}
	n.converge()

	asValidAs(t, original, n.c.db.Address(), n.a.db.Address())
	read := gdal[[]gdalFile](t, "read.py", original, n.c.db.Address(), n.a.db.Address(), n.b.db.Address())
	before, central := read[0], read[1]
	for i, s := range n.sites() {
		after := read[i+1]
		for _, warning := range after.Warnings {
			if !slices.Contains(before.Warnings, warning) {
				t.Errorf("GDAL has a new warning at %s: %s", s.Name(), warning)
			}
		}
		for name := range after.Layers {
			if _, known := before.Layers[name]; !known && !slices.Contains(layers, name) {
				t.Errorf("GDAL lists a new layer at %s: %s", s.Name(), name)
			}
		}
		// Central's file may have come with a broken rtree.
		if _, err := gpkgFile(original).Query("PRAGMA integrity_check"); err == nil || s != n.c {
			s.expect("PRAGMA integrity_check", "ok")
		}
		for _, name := range layers {
			what := name + " at " + s.Name()
			sameLines(t, "SQL definition of "+what, definition(t, s.db, name), definition(t, gpkgFile(original), name))
			was, listed := before.Layers[name]
			if !listed {
				continue
			}
			l := after.Layers[name]
			sameLines(t, "definition of "+what, l.Definition, was.Definition)
			sameLines(t, "features of "+what, l.Rows, central.Layers[name].Rows)
			equal(t, "features of "+what, int64(len(l.Rows)), int64(len(was.Rows))+grown[name])
			equal(t, "the extent covers "+what, l.Covered || !was.Covered, true)
			l.check(t, what)
		}
	}
}

// definition lists a table's SQL, which holds its constraints and defaults, its indexes and its CRS.
func definition(t *testing.T, db database, name string) []string {
	t.Helper()
	// A unit's integer key has AUTOINCREMENT, whether or not central's has.
	rows, err := db.Query(fmt.Sprintf(`SELECT replace(sql, ' AUTOINCREMENT', '') FROM sqlite_master WHERE tbl_name = '%s' COLLATE NOCASE
		AND type IN ('table', 'index') AND sql NOT NULL AND name NOT LIKE '%%satchel%%'
		UNION ALL SELECT column_name || ' ' || upper(geometry_type_name) || ' ' || srs_id
			FROM gpkg_geometry_columns WHERE table_name = '%[1]s'
		UNION ALL SELECT name FROM sqlite_master, gpkg_geometry_columns
			WHERE table_name = '%[1]s' AND name = 'rtree_' || table_name || '_' || column_name || '_node'
		ORDER BY 1`, strings.ReplaceAll(name, "'", "''")))
	must(t, err)
	return rows
}

func TestConflictsCanBeReadInGDAL(t *testing.T) {
	n := geoPackages(t, points())
	clash(n)
	n.converge()
	for _, s := range []*site{n.b, n.c} {
		out := run(t, "ogr2ogr", "-f", "CSV", "/vsistdout/", filepath.Join(s.folder(), "conflicts.gpkg"), "t_conflicts",
			"-select", "conflict_side,conflict_unit,name", "-lco", "GEOMETRY=AS_XY")
		sameLines(t, "conflicts at "+s.Name(), strings.Fields(string(out))[1:],
			[]string{"1,1,base,b,one", "1,1,unit,b,b", "9,9,central,b,a"})
	}
	n.b.resolve(node.KeepCentral(), n.b.conflicts(1)...)
	n.converge()
	for _, file := range gdal[[]gdalFile](t, "read.py",
		filepath.Join(n.b.folder(), "conflicts.gpkg"), filepath.Join(n.c.folder(), "conflicts.gpkg")) {
		sameLines(t, "warnings", file.Warnings, nil)
		sameLines(t, "resolved conflicts still shown", file.Layers["t_conflicts"].Rows, nil)
	}
}

// rtreeTriggers returns SQL that replaces the update triggers of t's rtree with those of a version.
func rtreeTriggers(version string) (sql string) {
	const (
		some  = "(NEW.geom NOTNULL AND NOT ST_IsEmpty(NEW.geom))"
		entry = "INTO rtree_t_geom VALUES (NEW.fid, ST_MinX(NEW.geom), ST_MaxX(NEW.geom), ST_MinY(NEW.geom), ST_MaxY(NEW.geom)); END;"
		stays = " AFTER UPDATE OF geom ON t WHEN OLD.fid = NEW.fid AND " + some
		moves = " ON t WHEN OLD.fid != NEW.fid AND " + some +
			" BEGIN DELETE FROM rtree_t_geom WHERE id = OLD.fid; INSERT OR REPLACE " + entry
		create = "CREATE TRIGGER rtree_t_geom_update"
	)
	for _, n := range "13567" {
		sql += "DROP TRIGGER IF EXISTS rtree_t_geom_update" + string(n) + ";"
	}
	switch version {
	case "1.2.0":
		return sql + create + "1" + stays + " BEGIN INSERT OR REPLACE " + entry + create + "3 AFTER UPDATE OF geom" + moves
	case "1.3":
		return sql + create + "1" + stays + " BEGIN INSERT OR REPLACE " + entry + create + "3 AFTER UPDATE" + moves
	}
	return sql + create + "5 AFTER UPDATE" + moves +
		create + "6" + stays + ` AND (OLD.geom NOTNULL AND NOT ST_IsEmpty(OLD.geom)) BEGIN UPDATE rtree_t_geom SET minx = ST_MinX(NEW.geom),
			maxx = ST_MaxX(NEW.geom), miny = ST_MinY(NEW.geom), maxy = ST_MaxY(NEW.geom) WHERE id = NEW.fid; END;` +
		create + "7" + stays + " AND (OLD.geom ISNULL OR ST_IsEmpty(OLD.geom)) BEGIN INSERT " + entry
}

func TestSpatialIndexCountAndExtentStayRight(t *testing.T) {
	for _, version := range []string{"1.2.0", "1.3", "1.4"} {
		t.Run(version, func(t *testing.T) {
			n := geoPackages(t, setup{prepare: func(db database) {
				plain, s := gpkgFile(filepath.Join(t.TempDir(), "plain.gpkg")), points()
				must(t, plain.Create(s.tables))
				must(t, plain.Exec(s.seed+", ('four', 4, ST_Point(-40, -40, 4326)), ('five', 5, NULL)"))
				run(t, "ogr2ogr", db.Address(), plain.Address(), "-mo", "SURVEY=test")
				must(t, db.Exec(rtreeTriggers(version)))
			}}.dense())
			n.b.exec(rtreeTriggers(version))
			const theirs = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND name NOT LIKE '%satchel%' ORDER BY name"
			atCentral, atUnit := n.c.query(theirs), n.b.query(theirs)
			n.a.exec(`INSERT INTO t (name, geom) VALUES ('a', ST_Point(6, 6, 4326));
				UPDATE t SET geom = ST_Point(30, 20, 4326) WHERE fid = 1;
				UPDATE t SET geom = ` + emptyPoint() + ` WHERE fid = 2; UPDATE t SET fid = 50 WHERE fid = 3; DELETE FROM t WHERE fid = 4;
				UPDATE t SET geom = ST_Point(5, 5, 4326) WHERE fid = 5`)
			n.b.exec("INSERT INTO t (name, geom) VALUES ('b', ST_Point(7, 7, 4326))")
			n.converge()
			n.c.expect(theirs, atCentral...)
			n.b.expect(theirs, atUnit...)
			n.expect("SELECT id, minx, maxy FROM rtree_t_geom ORDER BY id", "1|30|20", "5|5|5", "6|6|6", "50|3|3", "51|7|7")
			n.expect("SELECT min_x, min_y, max_x, max_y FROM gpkg_contents WHERE table_name = 't'", "3|3|30|20")
			for i, file := range gdal[[]gdalFile](t, "read.py", n.c.db.Address(), n.a.db.Address(), n.b.db.Address()) {
				sameLines(t, "warnings", file.Warnings, nil)
				equal(t, "layers", len(file.Layers), 1)
				equal(t, "features", file.Layers["t"].Count, 6)
				file.Layers["t"].check(t, "t at "+n.sites()[i].Name())
			}
		})
	}
}
