package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func TestShapesThatNearlyFitAreConverted(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		for _, c := range []struct{ column, saved, want string }{
			{"MultiPolygon", "POLYGON((0 0,1 0,1 1,0 0))", "MULTIPOLYGON(((0 0,1 0,1 1,0 0)))"},
			{"LineString", "MULTILINESTRING((0 0,1 1))", "LINESTRING(0 0,1 1)"},
			{"CompoundCurve", "LINESTRING(0 0,1 1)", "COMPOUNDCURVE((0 0,1 1))"},
		} {
			n := centralOnly(t, postGIS, func(db database) {
				must(t, db.Exec("CREATE TABLE t (id serial PRIMARY KEY, name text, geom geometry("+c.column+", 2056))"))
			})
			n.a = n.join("a", geoPackage)
			e.edit(n.a.db, "t", step{Do: "add", Values: values{"name": "new"}, Shape: c.saved})
			n.rest(0)
			n.c.expect("SELECT ST_AsText(geom) FROM t", c.want)
		}
	})
}

func TestListsBecomeArrays(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, "CREATE TABLE t (id serial PRIMARY KEY, tags text[], sizes integer[])")
	n.a.exec(`INSERT INTO t (tags, sizes) VALUES ('["a", "b, \"c\"", null]', '[1, 2]'), ('(2:a,b c)', '(1:7)'), ('{x}', '[]')`)
	n.rest(0)
	n.expect("SELECT tags, sizes FROM t ORDER BY id", `{a,"b, \"c\"",NULL}|{1,2}`, `{a,"b c"}|{7}`, "{x}|{}")
}

// appendByGDAL adds a named feature to t as ogr2ogr does, which saves shapes that QGIS's tools would refuse.
func (s *site) appendByGDAL(name, wkt string) {
	file := filepath.Join(s.t.TempDir(), "t.csv")
	must(s.t, os.WriteFile(file, fmt.Appendf(nil, "name,WKT\n%s,%q\n", name, wkt), 0o600))
	run(s.t, "ogr2ogr", "-append", s.db.Address(), file)
}

func TestAValueThatFitsOnlyWithALossCanBeSettled(t *testing.T) {
	for _, at := range []string{"central", "a"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postGIS, postGIS,
				"CREATE TABLE t (id serial PRIMARY KEY, name text, code varchar(3), geom geometry(Point, 2056))")
			for name, wkt := range map[string]string{
				"flat": "POINT Z (9 9 0)", "high": "POINT Z (1 2 400)", "long": "POINT (3 4)", "two": "MULTIPOINT ((5 6), (7 8))",
			} {
				n.a.appendByGDAL(name, wkt)
			}
			n.a.exec("UPDATE t SET code = 'much too long' WHERE name = 'long'")
			n.rest(3)
			s := map[string]*site{"central": n.c, "a": n.a}[at]
			choices := map[string][]string{"high": {"--keep", "unit"}, "long": {"--set", "code=abc"}, "two": {"--set", "geom=POINT(5 6)"}}
			for _, c := range s.conflicts(3) {
				s.satchel(append([]string{"conflicts", "resolve", c.ID}, choices[cell(c.Rows.Unit, "name")]...)...)
			}
			n.rest(0)
			n.c.expect("SELECT name, code, ST_AsText(geom) FROM t ORDER BY name",
				"flat|∅|POINT(9 9)", "high|∅|POINT(1 2)", "long|abc|POINT(3 4)", "two|∅|POINT(5 6)")
			n.expect("SELECT count(*) FROM t", "4")
		})
	}
}

func TestARowThatCentralHoldsLandsAtEveryUnit(t *testing.T) {
	t.Run("a GeoPackage's", func(t *testing.T) {
		t.Parallel()
		n := bothEngines(t, geoPackage, postGIS, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, small SMALLINT, whole INTEGER,
			day DATE, yes BOOLEAN); INSERT INTO t VALUES (1, 1, 1, '2024-01-01', 1)`)
		n.a.exec("INSERT INTO t (small, whole, day, yes) VALUES (70000, 1.5, 'spring', 2)")
		n.rest(0)
		n.expect("SELECT small, whole, day, yes FROM t ORDER BY fid", "1|1|2024-01-01|1", "70000|1.5|spring|2")
	})
	t.Run("one from before a constraint", func(t *testing.T) {
		t.Parallel()
		n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, age int, name text);
			INSERT INTO t (age) VALUES (900); ALTER TABLE t ADD CHECK (age < 500) NOT VALID`)
		n.rest(0)
		n.expect("SELECT age FROM t", "900")
		n.a.refuses("INSERT INTO t (age) VALUES (900)", "age < 500")
	})
}

func TestPlainChecksAreMetAtTheForm(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, age int CHECK (age < 500),
			code text CHECK (code ~ '^[A-Z]+$'))`)
		contains(t, e.try(n.a.db, "t", step{Do: "add", Values: values{"age": "900"}}).Error, "breaks a rule of the layer t: age < 500")
		n.a.expect("SELECT count(*) FROM t", "0")

		// A pattern is judged at central, and can be corrected there or here.
		e.edit(n.a.db, "t", step{Do: "add", Values: values{"age": "90", "code": "abc"}})
		n.rest(1)
		n.c.exits(1, "t_code_check", "conflicts", "resolve", "--all", "--set", "code=abd")
		n.a.exits(1, "write a whole number", "conflicts", "resolve", "--all", "--set", "age=old")
		n.a.satchel("conflicts", "resolve", "--all", "--set", "code=ABC")
		n.rest(0)
		n.expect("SELECT age, code FROM t", "90|ABC")
	})
}

func TestANewRowCanBePointedAtARenamedCode(t *testing.T) {
	const sql = `CREATE TABLE species (code text PRIMARY KEY); INSERT INTO species VALUES ('QR');
		CREATE TABLE tree (id serial PRIMARY KEY, name text, species text REFERENCES species ON UPDATE CASCADE)`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.c.satchel("config", "allow-edits", "true")
		n.c.exec("UPDATE species SET code = 'QURO'")
		n.a.exec("INSERT INTO tree (name, species) VALUES ('oak', 'QR')")
		n.rest(1)
		n.a.satchel("conflicts", "resolve", "--all", "--set", "species=QURO")
		n.rest(0)
		n.expect("SELECT name, species FROM tree", "oak|QURO")
		n.expect("SELECT code FROM species", "QURO")
	})
}

func TestSetCorrectsEachKindOfValue(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TYPE kind AS ENUM ('oak', 'elm'); CREATE TABLE owner (id serial PRIMARY KEY, name text);
		CREATE TABLE t (code text PRIMARY KEY, name text, yes boolean, size numeric(5, 2), depth real, day date, at timestamptz,
			kind kind, owner int REFERENCES owner, note text)`)
	n.a.satchel("config", "time-zone", "Europe/Zurich")
	n.b.exec("INSERT INTO t (code, name) VALUES ('T1', 'by b')")
	n.b.push()
	n.a.exec("INSERT INTO t (code, name, note) VALUES ('T1', 'by a', 'x'); INSERT INTO owner (name) VALUES ('new')")
	n.rest(1)
	resolve := []string{"conflicts", "resolve", "--all"}
	n.a.exits(1, "--set code=VALUE", append(resolve, "--as-new")...)
	for pair, words := range map[string]string{
		"day=01/02/2026": "year first", "size=1,5": "with a point", "kind=ash": "one of oak, elm", "yes=perhaps": "true or false",
		"colour=red": `no column "colour"`, "code=T1": "another row has the key T1",
	} {
		n.a.exits(1, words, append(resolve, "--set", pair)...)
	}
	for _, pair := range []string{
		"CODE=T2", "yes=True", "size=1.5", "depth=2.25", "day=2026/3/1", "at=2026-07-01 14:30", "kind=ELM", "note=",
		"owner=" + n.a.query("SELECT id FROM owner")[0],
	} {
		resolve = append(resolve, "--set", pair)
	}
	n.a.satchel(resolve...)
	n.rest(0)
	n.c.expect("SET TimeZone = 'UTC'; SELECT code, t.name, yes, size, depth, day, at, kind, o.name, note "+
		"FROM t LEFT JOIN owner o ON o.id = owner ORDER BY 1",
		"T1|by b|∅|∅|∅|∅|∅|∅|∅|∅", "T2|by a|t|1.50|2.25|2026-03-01|2026-07-01 12:30:00+00|elm|new|∅")
}

func TestBothVersionsCanBeKeptUnderAKeyThatCentralMakes(t *testing.T) {
	sql := forTable("t", nextCode+"CREATE TABLE t (k text PRIMARY KEY DEFAULT t_code(), name text); INSERT INTO t (name) VALUES ('one')")
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		for round, s := range []*site{n.a, n.c} {
			n.b.exec(fmt.Sprintf("UPDATE t SET name = 'b%d' WHERE k = 'W-1'", round))
			n.b.push()
			n.a.exec(fmt.Sprintf("UPDATE t SET name = 'a%d' WHERE k = 'W-1'", round))
			n.rest(1)
			s.resolve(node.KeepBoth(), s.conflicts(1)...)
			n.rest(0)
		}
		n.expect("SELECT k, name FROM t ORDER BY k", "W-1|b1", "W-2|a0", "W-3|a1")
	})
}

func TestQGISShowsFieldsAsCentralDefinesThem(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, postGIS, `CREATE TYPE kind AS ENUM ('oak', 'it''s elm');
			CREATE TABLE t (id serial PRIMARY KEY, kind kind, size numeric, dead boolean);
			COMMENT ON COLUMN t.size IS 'In metres'; INSERT INTO t (size, dead) VALUES (1.00000000000000000001, false)`)
		for _, u := range []*site{n.a, n.b} {
			shown := e.try(u.db, "t")
			fields := shown.Fields
			equal(t, "size is a number", fields["size"].Numeric, true)
			// The older QGIS reads no comments from a GeoPackage.
			if shown.Version >= 33200 || !u.isGeoPackage() {
				equal(t, "the comment", fields["size"].Comment, "In metres")
			}
		}
		n.a.expect("SELECT description FROM gpkg_data_columns WHERE column_name = 'size'", "In metres")
		equal(t, "the pick list", fmt.Sprint(e.try(n.a.db, "t").Fields["kind"].Choices), "[oak it's elm <NULL>]")
		n.a.refuses("UPDATE t SET kind = 'ash'", "kind is one of 'oak'")

		e.edit(n.a.db, "t", step{Do: "form", Where: "true", Values: values{"dead": "true"}})
		n.rest(0)
		n.c.expect("SELECT size, dead FROM t", "1.00000000000000000001|t")
		contains(t, n.c.satchel("log", "t", "1"), "dead: false -> true")
	})
}

func TestALineHasItsPickListFromItsStyle(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := centralOnly(t, postGIS, func(db database) {
			must(t, db.Exec(`CREATE TYPE kind AS ENUM ('iron', 'clay');
				CREATE TABLE t (id serial PRIMARY KEY, kind kind DEFAULT 'iron', geom geometry(LineString, 2056));
				INSERT INTO t (kind, geom) VALUES ('clay', 'SRID=2056;LINESTRING(0 0, 4 0)')`))
		})
		n.a = n.join("a", geoPackage)
		n.c.exec("ALTER TYPE kind ADD VALUE 'steel'")
		n.rest(0)
		shown := e.try(n.a.db, "t", step{Do: "split", Where: "true", Shape: "LINESTRING(1 -1, 1 1)"})
		equal(t, "the pick list", fmt.Sprint(shown.Error, shown.Fields["kind"].Choices), "[iron clay steel <NULL>]")
		n.rest(0)
		n.c.expect("SELECT kind FROM t", "clay", "clay")
	})
}
