package acceptance

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// inviteFor adds a unit at central, and returns its invite.
func (n *network) inviteFor(name string, opts node.UnitOptions) string {
	n.t.Helper()
	opts.Invite = filepath.Join(n.t.TempDir(), name+".invite")
	must(n.t, n.c.AddUnit(n.t.Context(), name, opts))
	return opts.Invite
}

// enter joins with whatever the site's database holds, and takes the first answer.
func (s *site) enter(invite, existing string) {
	s.t.Helper()
	s.adopt(node.Join(s.t.Context(), s.folder(), invite, s.db.Address(), node.JoinOptions{Existing: existing}))
	s.pull()
	s.push()
}

// directed runs a test of the set-up from central and from an admin unit, on
// each engine. Unit b has the other engine.
func directed(t *testing.T, s setup, test func(t *testing.T, n *network, director *site)) {
	t.Parallel()
	for name, e := range map[string][2]engine{"gpkg": {geoPackage, postGIS}, "postgis": {postGIS, geoPackage}} {
		for _, who := range []string{"central", "admin"} {
			t.Run(name+"/"+who, func(t *testing.T) {
				n := &network{t: t, stick: t.TempDir()}
				n.c = n.newSite(e[0])
				must(t, n.c.db.Create(s.tables))
				n.c.exec(s.seed)
				n.c.adopt(node.Init(t.Context(), n.c.folder(), n.c.db.Address(), node.InitOptions{AllowEdits: true}))
				_, err := n.c.AddLayers(t.Context(), node.LayerOptions{All: true})
				must(t, err)
				n.a, n.b = n.newSite(e[0]), n.join("b", e[1])
				n.a.enter(n.inviteFor("a", node.UnitOptions{Admin: who == "admin"}), "")
				test(t, n, map[string]*site{"central": n.c, "admin": n.a}[who])
			})
		}
	}
}

// quieten is converge for nodes of both engines, whose dumps differ in spelling.
func (n *network) quieten() {
	n.t.Helper()
	n.settle()
	for _, s := range n.sites() {
		if st := s.status(); len(st.Problems) > 0 || st.LastError != "" || st.Unsent+st.Unacknowledged != 0 {
			n.t.Fatalf("%s is not at rest: %+v", s.Name(), st)
		}
	}
}

func (s *site) setLayer(settings node.LayerSettings, want string) {
	s.t.Helper()
	changes, err := s.SetLayer(s.t.Context(), "t", settings)
	must(s.t, err)
	if !strings.Contains(strings.Join(changes, "; "), want) {
		s.t.Fatalf("layer set at %s: got %q, want %q", s.Name(), changes, want)
	}
}

// columnsOf returns the names of a table's columns, sorted, with commas between them.
func (s *site) columnsOf(table string) string {
	s.t.Helper()
	sql := "SELECT name FROM pragma_table_info('" + table + "')"
	if _, pg := s.db.(pgDatabase); pg {
		sql = "SELECT column_name FROM information_schema.columns WHERE table_name = '" + table + "'"
	}
	return strings.Join(slices.Sorted(slices.Values(s.query(sql))), ",")
}

func (n *network) expectColumns(want string) {
	n.t.Helper()
	for _, s := range n.sites() {
		equal(n.t, "columns at "+s.Name(), s.columnsOf("t"), want)
	}
}

// forGDAL is the database as GDAL's programs name it.
func (s *site) forGDAL() string {
	if db, pg := s.db.(pgDatabase); pg {
		return strings.Replace(db.URL(), "postgres://", "postgresql://", 1)
	}
	return s.db.Address()
}

// alterByGDAL changes a table by the calls that QGIS makes, and not by the database's own SQL.
func (s *site) alterByGDAL(sql string) {
	s.t.Helper()
	run(s.t, "ogrinfo", "-q", "-update", s.forGDAL(), "-dialect", "OGRSQL", "-sql", sql)
}

func (s *site) notes() string { return strings.Join(s.status().Notes, "\n") }

func TestColumnsChangeWhileEditsTravel(t *testing.T) {
	directed(t, points(), func(t *testing.T, n *network, d *site) {
		t.Log("added")
		n.b.exec("UPDATE t SET n = 10 WHERE fid = 1; INSERT INTO t (name) VALUES ('on the road')")
		up, down := n.b.send(), n.b.answer()
		n.b.exec("UPDATE t SET n = 20 WHERE fid = 2; INSERT INTO t (name) VALUES ('unsent')")
		d.exec("ALTER TABLE t ADD COLUMN kind TEXT; ALTER TABLE t ADD COLUMN grade INTEGER NOT NULL DEFAULT 5; " +
			"UPDATE t SET kind = 'k' || fid WHERE fid < 3")
		n.a.exchange()
		n.c.receive(up, importer.Applied)
		n.b.receive(down, importer.Applied)
		n.b.pull()
		n.b.exec("UPDATE t SET grade = 6 WHERE fid = 3")
		n.quieten()
		n.expect("SELECT name, n, kind, grade FROM t ORDER BY fid",
			"one|10|k1|5", "two|20|k2|5", "three|3|∅|6", "on the road|∅|∅|5", "unsent|∅|∅|5")

		t.Log("renamed")
		d.exec("ALTER TABLE t RENAME COLUMN name TO title")
		n.b.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
		n.settle()
		equal(t, "held after a rename", d.held("t"), true)
		n.b.expect("SELECT name FROM t WHERE fid = 2", "two")
		n.b.exec("UPDATE t SET name = 'dos' WHERE fid = 2")
		d.setLayer(node.LayerSettings{DryRun: true}, "renamed name to title")
		equal(t, "held after a dry run", d.held("t"), true)
		d.setLayer(node.LayerSettings{}, "renamed name to title")
		n.quieten()
		n.expect("SELECT title FROM t WHERE fid < 4 ORDER BY fid", "uno", "dos", "three")
		n.c.conflicts(0)
		n.b.conflicts(0)

		t.Log("dropped")
		n.b.exec("UPDATE t SET kind = 'in flight' WHERE fid = 1; UPDATE t SET n = 30 WHERE fid = 3")
		d.exec("ALTER TABLE t DROP COLUMN kind")
		equal(t, "held after a drop", d.held("t"), true)
		d.setLayer(node.LayerSettings{}, "dropped kind")
		n.a.exchange()
		n.quieten()
		n.expectColumns("fid,geom,grade,n,title")
		n.expect("SELECT n FROM t WHERE fid = 3", "30")
		for _, s := range []*site{n.c, n.b} {
			unit := s.conflicts(1)[0].Rows.Unit
			if !slices.ContainsFunc(unit, func(c node.Cell) bool {
				return strings.HasPrefix(c.Column, "kind") && c.String() == "in flight"
			}) {
				t.Fatalf("the record at %s lacks the dropped value: %v", s.Name(), unit)
			}
		}
		n.b.resolve(node.KeepCentral(), n.b.conflicts(1)...)

		t.Log("retyped")
		n.b.exec("UPDATE t SET grade = 4 WHERE fid = 1")
		if _, pg := d.db.(pgDatabase); pg {
			d.exec("ALTER TABLE t ALTER COLUMN n TYPE text")
		} else {
			d.exec("ALTER TABLE t ADD COLUMN m TEXT; UPDATE t SET m = n; ALTER TABLE t DROP COLUMN n; ALTER TABLE t RENAME COLUMN m TO n")
		}
		equal(t, "held after a new type", d.held("t"), true)
		d.setLayer(node.LayerSettings{}, "made n")
		n.a.exchange()
		n.quieten()
		n.c.conflicts(0)
		n.b.exec("UPDATE t SET n = '007' WHERE fid = 2")
		n.quieten()
		n.expect("SELECT n FROM t WHERE fid < 4 ORDER BY fid", "10", "007", "30")

		t.Log("joined afterwards")
		for name, e := range map[string]engine{"file": geoPackage, "server": postGIS} {
			late := n.join(name, e)
			equal(t, "columns at "+name, late.columnsOf("t"), "fid,geom,grade,n,title")
			late.expect("SELECT title, n, grade FROM t WHERE fid < 4 ORDER BY fid", "uno|10|4", "dos|007|5", "three|30|6")
			late.exec("INSERT INTO t (title) VALUES ('late')")
			late.expect("SELECT grade FROM t WHERE title = 'late'", "5")
		}
	})
}

func TestColumnsChangedByGDALAndLocalOnes(t *testing.T) {
	directed(t, points(), func(t *testing.T, n *network, d *site) {
		t.Log("a unit's own column")
		n.b.exec("ALTER TABLE t ADD COLUMN mine TEXT; UPDATE t SET mine = 'local', n = 10 WHERE fid = 1")
		d.alterByGDAL("ALTER TABLE t ADD COLUMN kind character(20)")
		d.exec("UPDATE t SET kind = 'k' || fid")
		n.quieten()
		equal(t, "status lists it", strings.Contains(n.b.notes(), "mine"), true)
		equal(t, "columns at central", n.c.columnsOf("t"), "fid,geom,kind,n,name")
		n.b.expect("SELECT mine, n, kind FROM t WHERE fid = 1", "local|10|k1")

		t.Log("renamed and dropped at once")
		d.alterByGDAL("ALTER TABLE t RENAME COLUMN kind TO sort")
		d.alterByGDAL("ALTER TABLE t DROP COLUMN name")
		d.setLayer(node.LayerSettings{}, "dropped name, renamed kind to sort")
		n.quieten()
		n.expect("SELECT sort FROM t ORDER BY fid", "k1", "k2", "k3")

		t.Log("ambiguous")
		d.exec("ALTER TABLE t RENAME COLUMN sort TO class; UPDATE t SET class = 'c' || fid")
		_, err := d.SetLayer(t.Context(), "t", node.LayerSettings{})
		mentions(t, err, "--rename sort=class", "--drop sort")
		d.setLayer(node.LayerSettings{Renamed: []node.Rename{{From: "sort", To: "class"}}}, "renamed sort to class")
		n.quieten()
		n.expect("SELECT class FROM t ORDER BY fid", "c1", "c2", "c3")
		equal(t, "columns at b", n.b.columnsOf("t"), "class,fid,geom,mine,n")

		t.Log("ignored")
		d.setLayer(node.LayerSettings{Ignore: []string{"n"}}, "ignores n")
		n.quieten()
		n.b.exec("UPDATE t SET n = 99, class = 'new' WHERE fid = 1")
		n.quieten()
		n.b.expect("SELECT class, n, mine FROM t WHERE fid = 1", "new|99|local")
		n.a.expect("SELECT class, n FROM t WHERE fid = 1", "new|10")
		n.c.expect("SELECT class, n FROM t WHERE fid = 1", "new|10")
		n.c.conflicts(0)

		t.Log("styled")
		d.exec(`CREATE TABLE layer_styles (id INTEGER PRIMARY KEY, f_table_catalog TEXT, f_table_schema TEXT,
			f_table_name TEXT, f_geometry_column TEXT,
				stylename TEXT, styleqml TEXT, stylesld TEXT, useasdefault BOOLEAN, update_time TEXT);
			INSERT INTO layer_styles VALUES (1, '', 'public', 't', 'geom', 'day', '<qgis c="red"/>', '', true, '2020')`)
		const style = "SELECT stylename, styleqml FROM layer_styles WHERE f_table_name = 't' AND useasdefault"
		n.quieten()
		n.expect(style, `day|<qgis c="red"/>`)
		d.exec(`UPDATE layer_styles SET styleqml = '<qgis c="blue"/>'`)
		n.quieten()
		n.expect(style, `day|<qgis c="blue"/>`)
	})
}

func TestDefaultAndUnsentEditOutliveANewType(t *testing.T) {
	n := postgresNetwork(t, madeBy(t, "CREATE TABLE t (fid serial PRIMARY KEY, name text, n integer NOT NULL DEFAULT 5)"))
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.b.exchange()
	n.b.exec("UPDATE t SET n = 6")
	n.c.exec("ALTER TABLE t ALTER COLUMN n TYPE text, ALTER COLUMN n SET DEFAULT '5'")
	n.c.setLayer(node.LayerSettings{}, "made n text")
	n.a.pull()
	n.a.exec("INSERT INTO t (name) VALUES ('a')")
	n.converge()
	n.expect("SELECT name, n FROM t ORDER BY name", "a|5", "b|6")
}

func TestTypeChangedByGDAL(t *testing.T) {
	t.Parallel()
	const retype = "ALTER TABLE t ALTER COLUMN n TYPE character"
	n := newNetwork(t, postGIS, geoPackage, points())
	admin := n.newSite(geoPackage)
	admin.enter(n.inviteFor("admin", node.UnitOptions{Admin: true}), "")
	admin.alterByGDAL(retype)
	admin.setLayer(node.LayerSettings{}, "made n TEXT")
	admin.exchange()
	n.c.expect("SELECT name, n || '!', ST_AsText(geom) FROM t WHERE fid = 1", "one|1!|POINT(1 1)")

	// This table has its geometry last, and some releases of GDAL scramble it.
	n = newNetwork(t, geoPackage, geoPackage, points())
	n.c.alterByGDAL(retype)
	if n.c.query("SELECT name FROM t WHERE fid = 1")[0] == "one" {
		t.Skip("this GDAL keeps the order of columns")
	}
	_, err := n.c.SetLayer(t.Context(), "t", node.LayerSettings{})
	mentions(t, err, "lost their geometries")
	must(t, n.c.DiscardLayer(t.Context(), "t"))
	n.quieten()
	n.expect(everyPoint, "1|one|1", "2|two|2", "3|three|3")
}

func TestUnsentEditOutlivesANewTypeInAGeoPackage(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	n.b.exec("UPDATE t SET n = 11 WHERE fid = 1")
	n.c.exec("ALTER TABLE t ADD COLUMN m TEXT; UPDATE t SET m = n; ALTER TABLE t DROP COLUMN n; ALTER TABLE t RENAME COLUMN m TO n")
	n.c.setLayer(node.LayerSettings{}, "made n TEXT")
	n.converge()
	n.c.conflicts(0)
	n.expect("SELECT n FROM t ORDER BY fid", "11", "2", "3")
}

func TestALayerListsItsStampsAndLocalColumns(t *testing.T) {
	s := points()
	s.layers.Latest, s.layers.Ignore = []string{"N"}, []string{"name"}
	layers, err := geoPackages(t, s).a.Layers(t.Context())
	must(t, err)
	sameLines(t, "stamps", layers[0].Latest, []string{"n"})
	sameLines(t, "local columns", layers[0].Ignore, []string{"name"})
}
