package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func TestTablesThatInheritAreLayersOfTheirOwn(t *testing.T) {
	const sql = `CREATE TABLE list (id int PRIMARY KEY, label text NOT NULL, active boolean DEFAULT true);
		CREATE TABLE material (PRIMARY KEY (id), density int) INHERITS (list); CREATE TABLE status (PRIMARY KEY (id)) INHERITS (list);
		INSERT INTO list VALUES (1, 'own'); INSERT INTO material VALUES (1, 'iron'), (2, 'clay'); INSERT INTO status VALUES (1, 'open')`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.c.satchel("config", "allow-edits", "true")
		n.a.exec("UPDATE list SET label = 'own, edited' WHERE id = 1; INSERT INTO material (id, label) VALUES (3, 'steel')")
		// Through the parent, an edit at central reaches the rows of its heirs.
		n.c.exec("UPDATE list SET label = upper(label) WHERE label IN ('iron', 'open'); DELETE FROM list WHERE label = 'clay'")
		n.rest(0)
		n.expect("SELECT id, label FROM material ORDER BY 1", "1|IRON", "3|steel")
		n.expect("SELECT id, label FROM status", "1|OPEN")
		n.c.expect("SELECT id, label FROM ONLY list", "1|own, edited")
		n.b.expect("SELECT id, label FROM list", "1|own, edited")
	})
}

func TestAUniqueColumnStandsForAPrimaryKey(t *testing.T) {
	withEachUnit(t, "CREATE TABLE t (gid serial UNIQUE, name text); INSERT INTO t (name) VALUES ('one')", func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('by one'); UPDATE t SET name = 'uno' WHERE gid = 1")
		n.b.exec("INSERT INTO t (name) VALUES ('by the other')")
		n.rest(0)
		n.expect("SELECT name FROM t ORDER BY 1", "by one", "by the other", "uno")
	})
}

func TestViewsArePublished(t *testing.T) {
	const sql = `CREATE TABLE t (id serial PRIMARY KEY, height int, geom geometry(Point, 2056));
		INSERT INTO t (height, geom) VALUES (5, 'SRID=2056;POINT(1 1)'), (20, 'SRID=2056;POINT(2 2)');
		CREATE VIEW tall AS SELECT height, id, geom FROM t WHERE height > 10;
		CREATE MATERIALIZED VIEW stored AS SELECT id, height FROM t`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.expect("SELECT id, height FROM tall", "2|20")
		n.a.refuses("DELETE FROM tall", "read-only")
		n.a.exec("UPDATE t SET height = 35 - height * 3 / 2")
		n.rest(0)
		n.expect("SELECT id, height FROM tall", "1|28")
		n.expect("SELECT height FROM stored ORDER BY id", "5", "20")
		n.c.exec("REFRESH MATERIALIZED VIEW stored")
		n.rest(0)
		n.expect("SELECT height FROM stored ORDER BY id", "28", "5")
		n.c.exits(1, "can only be publish", "layer", "set", "tall", "--mode", "sync")

		// A view that breaks stops no other layer.
		n.c.exec("CREATE OR REPLACE VIEW tall AS SELECT height / 0 AS height, id, geom FROM t")
		n.a.exec("UPDATE t SET height = 1")
		n.a.exchange()
		n.c.expect("SELECT height FROM t", "1", "1")
		contains(t, fmt.Sprint(n.c.status().Problems), "tall", "division by zero")
		n.a.expect("SELECT id, height FROM tall", "1|28")
	}, node.LayerOptions{}, node.LayerOptions{Mode: "publish"})
}

func TestAGeoPackagesViewIsPublished(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, postGIS, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, height INTEGER);
		INSERT INTO t (height) VALUES (5), (20); CREATE VIEW tall AS SELECT * FROM t WHERE height > 10`,
		node.LayerOptions{}, node.LayerOptions{Tables: []string{"tall"}, Mode: "publish"})
	n.expect("SELECT fid, height FROM tall", "2|20")
	n.b.exec("UPDATE t SET height = 25 - height")
	n.rest(0)
	n.expect("SELECT fid, height FROM tall", "1|20")
}

func TestTheGeometryOfAFeatureIsChosen(t *testing.T) {
	t.Parallel()
	const columns = "id serial PRIMARY KEY, label_at geometry(Point, 2056), shape geometry(LineString, 2056)"
	n := bothEngines(t, postGIS, postGIS, "CREATE TABLE required ("+columns+" NOT NULL); CREATE TABLE used ("+columns+");"+
		"CREATE TABLE named ("+columns+"); INSERT INTO used (shape) VALUES ('SRID=2056;LINESTRING(0 0, 1 1)');"+
		"INSERT INTO named (label_at, shape) VALUES ('SRID=2056;POINT(9 9)', 'SRID=2056;LINESTRING(0 0, 1 1)')",
		node.LayerOptions{Tables: []string{"required", "used"}}, node.LayerOptions{Tables: []string{"named"}, Geometry: "shape"})
	const chosen = "SELECT table_name, column_name, geometry_type_name FROM gpkg_geometry_columns ORDER BY 1"
	n.a.expect(chosen, "named|shape|LINESTRING", "required|shape|LINESTRING", "used|shape|LINESTRING")
	n.c.exits(1, "holds no geometry", "layer", "set", "named", "--geometry", "id")
	n.c.satchel("layer", "set", "named", "--geometry", "label_at")
	n.rest(0)
	n.a.expect(chosen, "named|label_at|POINT", "required|shape|LINESTRING", "used|shape|LINESTRING")
	n.a.expect("SELECT minx FROM rtree_named_label_at", "9")
}

func TestALayerThatRefactorFieldsHasReplacedCanBeReleased(t *testing.T) {
	for way, want := range map[string][]string{"confirm": {"1|ONE", "2|TWO"}, "discard": {"1|one", "2|two"}} {
		t.Run(way, func(t *testing.T) {
			inEachQGIS(t, func(t *testing.T, e editor) {
				n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, name text, geom geometry(Point, 2056));
					INSERT INTO t VALUES (2, 'two', 'SRID=2056;POINT(2 2)'), (1, 'one', 'SRID=2056;POINT(1 1)')`)
				e.edit(n.a.db, "t", step{Do: "refactor", Values: values{"name": "upper(name)"}})
				n.a.expect("SELECT name FROM pragma_table_info('t') WHERE pk", "fid")
				n.a.exchange()
				equal(t, "held", n.a.held("t"), true)
				n.a.satchel("layer", way, "t")
				n.rest(0)
				n.expect("SELECT id, name FROM t ORDER BY id", want...)
				e.edit(n.a.db, "t", step{Do: "add", Values: values{"name": "later"}, Shape: "POINT(3 3)"})
				n.rest(0)
				n.c.expect("SELECT ST_X(geom) FROM t ORDER BY 1", "1", "2", "3")
			})
		})
	}
}

func TestLongNamesStayApartInPostGIS(t *testing.T) {
	t.Parallel()
	stem := strings.Repeat("n", 63)
	var sql string
	for _, end := range []string{"_north", "_south"} {
		sql += fmt.Sprintf(`CREATE TABLE %s%s (fid INTEGER PRIMARY KEY AUTOINCREMENT, %[1]s_a TEXT, %[1]s_b TEXT);
			INSERT INTO %[1]s%[2]s VALUES (1, 'a%[2]s', 'b%[2]s');`, stem, end)
	}
	n := bothEngines(t, geoPackage, postGIS, sql)
	tables := n.b.query("SELECT relname FROM pg_class WHERE relkind = 'r' AND relname LIKE 'nnn%'")
	equal(t, "tables", len(tables), 2)
	for _, name := range tables {
		n.b.exec(fmt.Sprintf("UPDATE %s SET %s = %[2]s || '!'", name, stem))
	}
	n.rest(0)
	for _, end := range []string{"_north", "_south"} {
		n.a.expect("SELECT * FROM "+stem+end, "1|a"+end+"!|b"+end)
	}
}

func TestOneColumnNamesFilesInSeveralFolders(t *testing.T) {
	s := photos()
	s.layers.Attachments = append(s.layers.Attachments, node.Attachments{Column: "photo", Dir: "scans"})
	n := geoPackages(t, s)
	n.c.satchel("layer", "set", "t", "--attachments", "photo=sketches")
	n.settle()
	paths := []string{"DCIM/1.jpg", "scans/1.jpg", "sketches/1.jpg"}
	for _, path := range paths {
		n.a.shoot("in "+filepath.Dir(path), path, "bytes of "+path)
	}
	n.converge()
	for _, path := range paths {
		content, err := os.ReadFile(n.b.path(path))
		must(t, err)
		equal(t, path, string(content), "bytes of "+path)
	}
}

func TestAddingEverythingIsNarrowedAndSummedUp(t *testing.T) {
	t.Parallel()
	c := (&network{t: t}).newSite(postGIS)
	sql := `CREATE SCHEMA water; CREATE SCHEMA gas; CREATE SCHEMA secret; CREATE TABLE secret.wages (id int PRIMARY KEY);
		CREATE TABLE water.qgis_projects (name text PRIMARY KEY); CREATE TABLE water.log_2024 (id int PRIMARY KEY);
		CREATE TABLE gas."Log_2025" (id int PRIMARY KEY); CREATE TABLE gas.keyless (id int);`
	for i := range 60 {
		sql += fmt.Sprintf("CREATE TABLE water.t%02d (id int PRIMARY KEY); CREATE VIEW gas.v%02[1]d AS TABLE water.t%02[1]d;", i)
	}
	c.exec(sql + "INSERT INTO water.t00 VALUES (1), (2)")
	c.satchel("init", "--db", c.db.Address())
	c.exits(1, `did you mean "water"`, "layer", "add", "--all", "--schema", "watr")
	c.exits(1, "matches no table", "layer", "add", "--all", "--exclude", "secrets.*")
	c.exits(2, "narrow --all", "layer", "add", "water.t00", "--schema", "water")
	out := c.satchel("layer", "add", "--all", "--schema", "water", "--schema", "GAS", "--exclude", "log_*", "--exclude", "water.t59")
	contains(t, out, "added water.t00, water.t01, water.t02 and 56 more: 2 rows\n", "skipped gas.keyless: it has no primary key",
		"skipped gas.v00, gas.v01, gas.v02 and 57 more: it is a view", "skipped water.qgis_projects: it holds QGIS's stored projects")
	equal(t, "lines", strings.Count(out, "\n"), 5)
	listed := c.satchel("layer", "list")
	for _, name := range []string{"secret", "og_", "spatial_ref_sys", "t59"} {
		equal(t, name+" is a layer", strings.Contains(listed, name), false)
	}
}

func TestATopologyIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	c := (&network{t: t}).newSite(postGIS)
	c.connect("postgres").exec(`CREATE EXTENSION postgis_topology; GRANT USAGE ON SCHEMA topology TO satchel;
		CREATE TABLE parcel (id serial PRIMARY KEY, name text); CREATE TABLE plain (id serial PRIMARY KEY);
		SELECT topology.CreateTopology('land', 2056); SELECT topology.AddTopoGeometryColumn('land', 'public', 'parcel', 'topo', 'POLYGON');
		ALTER TABLE parcel OWNER TO satchel; ALTER TABLE plain OWNER TO satchel`)
	c.adopt(node.Init(t.Context(), c.folder(), c.db.Address(), node.InitOptions{}))
	c.exits(1, "TopoGeometry", "layer", "add", "parcel")
	contains(t, c.satchel("layer", "add", "--all"), "added plain", "skipped parcel", "--ignore")
	sameLines(t, "layers", c.layerNames(), []string{"plain"})
}

func TestASerialColumnStandsForAKeyThatATableLacks(t *testing.T) {
	const sql = `CREATE TABLE t AS SELECT 'one' AS name; ALTER TABLE t ADD n serial;
		CREATE TABLE twice (n serial); INSERT INTO twice VALUES (1), (1)`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		sameLines(t, "layers", n.c.layerNames(), []string{"t"})
		n.a.exec("INSERT INTO t (name) VALUES ('new'); UPDATE t SET name = 'uno' WHERE n = 1")
		equal(t, "a number is refused twice", n.a.db.Exec("INSERT INTO t (n) VALUES (1)") != nil, true)
		n.rest(0)
		n.expect("SELECT name FROM t ORDER BY n", "uno", "new")
	})
}
