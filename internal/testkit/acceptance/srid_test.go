package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// mixedSystems has its third row in Web Mercator, at 10° E and 20° N, and its sixth in a system that satchel cannot convert.
const mixedSystems = `CREATE TABLE t (id serial PRIMARY KEY, note text, geom geometry);
	INSERT INTO t (geom) VALUES (ST_Point(1, 1, 4326)), (ST_Point(2, 2, 4326)), (ST_Point(1113194.9079, 2273030.927, 3857)),
		(ST_Point(4, 4)), (ST_Point(5, 5, 4326)), (ST_Point(400000, 800000, 29701))`

const (
	placesInFile   = "SELECT id, round(ST_MinX(geom), 6), round(ST_MinY(geom), 6) FROM t WHERE id IN (3, 4, 6) ORDER BY id"
	placesInServer = "SELECT ST_AsEWKT(geom, 3) FROM t ORDER BY id"
)

func TestEachRowKeepsItsOwnSRID(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, mixedSystems)
	n.a.expect(placesInFile, "3|10|20", "4|4|4", "6|∅|∅")
	n.a.exec("UPDATE t SET note = 'edited'")
	n.rest(0)
	n.c.sees("SELECT ST_AsEWKT(geom) FROM t WHERE id IN (3, 6) ORDER BY id",
		"SRID=3857;POINT(1113194.9079 2273030.927)", "SRID=29701;POINT(400000 800000)")

	// Two revisions move the row before any answer.
	n.a.exec("UPDATE t SET geom = ST_Point(8, 8, 4326) WHERE id IN (3, 4)")
	n.a.satchel("export", n.stick)
	n.a.exec("UPDATE t SET geom = ST_Point(9, 9, 4326) WHERE id IN (3, 4, 6); INSERT INTO t (geom) VALUES (ST_Point(7, 7, 4326))")
	n.b.exec("UPDATE t SET geom = ST_Point(388786.699, 221094.867, 32631) WHERE id = 2")
	n.rest(0)
	for _, s := range []*site{n.c, n.b} {
		s.sees(placesInServer,
			"SRID=4326;POINT(1 1)", "SRID=32631;POINT(388786.699 221094.867)", "SRID=3857;POINT(1001875.417 1006021.063)",
			"POINT(9 9)", "SRID=4326;POINT(5 5)", "SRID=4326;POINT(9 9)", "SRID=4326;POINT(7 7)")
	}
	n.a.expect("SELECT round(ST_MinX(geom), 6), round(ST_MinY(geom), 6) FROM t WHERE id IN (2, 3) ORDER BY id", "2|2", "9|9")
	n.c.exec("CREATE TABLE mixed (LIKE t INCLUDING INDEXES); INSERT INTO mixed SELECT * FROM t")
	n.c.exits(0, "several coordinate systems", "layer", "add", "mixed")
}

func TestAnEditInAnotherSystemLeavesTheOtherVerticesExact(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, geom geometry);
		INSERT INTO t (geom) VALUES (ST_Point(1, 1, 4326)), (ST_Point(2, 2, 4326)),
			('SRID=27700;LINESTRING Z(400000.123456 300000.654321 5,400100 300100 6,400200.987654 300000.5 7)')`)
	run(t, "ogrinfo", "-q", n.a.db.Address(), "-sql",
		"UPDATE t SET geom = AsGPB(SetPoint(GeomFromGPB(geom), 1, MakePointZ(-2, 52.6, 9, 4326))) WHERE id = 3")
	n.rest(0)
	n.c.sees(`SELECT ST_AsEWKT(ST_RemovePoint(geom, 1)), ST_Z(ST_PointN(geom, 2)),
		ST_DWithin(ST_PointN(geom, 2), ST_Transform(ST_Point(-2, 52.6, 4326), 27700), 10) FROM t WHERE id = 3`,
		"SRID=27700;LINESTRING(400000.123456 300000.654321 5,400200.987654 300000.5 7)|9|t")
}

func TestAnOffshootKeepsItsSourcesSystem(t *testing.T) {
	t.Parallel()
	const line = "400000.123456 300000.654321,400100.123456 300100.5,400200.987654 300000.5,400300.987654 300050.25"
	cases := map[string]struct {
		edits []string
		want  []string
	}{
		"a copy":      {[]string{"INSERT INTO t (geom) SELECT geom FROM t WHERE id = 3"}, []string{line, line}},
		"another key": {[]string{"UPDATE t SET id = 30 WHERE id = 3"}, []string{line}},
		"a split": {[]string{
			"INSERT INTO t (geom) SELECT AsGPB(RemovePoint(GeomFromGPB(geom), 0)) FROM t WHERE id = 3",
			"UPDATE t SET geom = AsGPB(RemovePoint(RemovePoint(GeomFromGPB(geom), 3), 2)) WHERE id = 3",
		}, []string{
			"400000.123456 300000.654321,400100.123456 300100.5", "400100.123456 300100.5,400200.987654 300000.5,400300.987654 300050.25",
		}},
		"a new line that only starts there": {[]string{
			"INSERT INTO t (geom) SELECT AsGPB(MakeLine(StartPoint(GeomFromGPB(geom)), MakePoint(0, 50, 4326))) FROM t WHERE id = 3",
			"UPDATE t SET note = 'joined' WHERE id = 3",
		}, []string{line}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, note text, geom geometry);
				INSERT INTO t (geom) VALUES (ST_Point(1, 1, 4326)), (ST_Point(2, 2, 4326)), ('SRID=27700;LINESTRING(`+line+`)')`)
			for _, edit := range c.edits {
				run(t, "ogrinfo", "-q", n.a.db.Address(), "-sql", edit)
			}
			const boxes = "SELECT round(ST_MinX(geom), 7), round(ST_MaxY(geom), 7) FROM t ORDER BY 1, 2"
			drawn := n.a.query(boxes)
			n.rest(0)
			n.c.sees("SELECT btrim(ST_AsText(geom), 'LINESTRING()') FROM t WHERE ST_SRID(geom) = 27700 ORDER BY id", c.want...)
			n.a.expect(boxes, drawn...)
			n.a.satchel("verify")
		})
	}
}

func TestACopyOfAnEditedRowInAnotherSystemIsExact(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, mixedSystems)
	n.a.exec("UPDATE t SET geom = ST_Point(10.1234567891, 20.1234567891, 4326) WHERE id = 3")
	n.rest(0)
	n.a.exec("INSERT INTO t (geom) SELECT geom FROM t WHERE id = 3")
	n.rest(0)
	n.c.sees("SELECT count(*), count(DISTINCT ST_AsEWKB(geom)) FROM t WHERE ST_SRID(geom) = 3857", "2|1")
}

func TestThePiecesOfALineThatIsCutOftenStillMeet(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, geom geometry);
		INSERT INTO t (geom) VALUES (ST_Point(1, 1, 4326)), (ST_Point(2, 2, 4326)), ('SRID=27700;LINESTRING(400000 300000,400300 300000)')`)
	for _, edit := range []string{
		"INSERT INTO t (geom) SELECT AsGPB(Line_Substring(GeomFromGPB(geom), 0.25, 0.5)) FROM t WHERE id = 3",
		"INSERT INTO t (geom) SELECT AsGPB(Line_Substring(GeomFromGPB(geom), 0.5, 0.75)) FROM t WHERE id = 3",
		"INSERT INTO t (geom) SELECT AsGPB(Line_Substring(GeomFromGPB(geom), 0.75, 1)) FROM t WHERE id = 3",
		"UPDATE t SET geom = AsGPB(Line_Substring(GeomFromGPB(geom), 0, 0.25)) WHERE id = 3",
	} {
		run(t, "ogrinfo", "-q", n.a.db.Address(), "-sql", edit)
	}
	n.rest(0)
	n.c.sees(`SELECT ST_NPoints(whole), ST_AsEWKT(ST_Boundary(whole))
		FROM (SELECT ST_LineMerge(ST_Collect(geom)) AS whole FROM t WHERE id > 2) AS pieces`,
		"5|SRID=27700;MULTIPOINT(400000 300000,400300 300000)")
}

func TestALateSaveInAnotherSystemMergesAndIsMeasuredThere(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, geom geometry);
		INSERT INTO t (geom) VALUES (ST_Point(1, 1, 4326)), (ST_Point(2, 2, 4326)),
			('SRID=3857;LINESTRING(0 0,100.123456 0,200.123456 0,300.123456 0)')`)
	must(t, n.a.editor().Exec(startEditing))
	n.a.exec("CREATE TABLE typed AS SELECT geom FROM t WHERE id = 3")
	n.b.exec("UPDATE t SET geom = ST_SetPoint(geom, 3, ST_Point(300.123456, 9, 3857)) WHERE id = 3")
	n.settle()
	contains(t, n.c.satchel("log", "t", "3"), "1 vertex moved 8.9 m")
	run(t, "ogrinfo", "-q", n.a.db.Address(), "-sql",
		"UPDATE t SET geom = (SELECT AsGPB(SetPoint(GeomFromGPB(geom), 0, MakePoint(-1, 0, 4326))) FROM typed) WHERE id = 3")
	n.settle()
	n.c.conflicts(0)
	n.c.sees("SELECT ST_AsText(ST_RemovePoint(geom, 0)), round(ST_XMin(geom)) FROM t WHERE id = 3",
		"LINESTRING(100.123456 0,200.123456 0,300.123456 9)|-111319")
}

func TestAnAreaFindsARowByItsOwnSRID(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, mixedSystems+", (ST_Point(10, 20, 3857))", node.LayerOptions{ByArea: true})
	n.c.satchel("unit", "set", "b", "--area", "9,19,11,21")
	n.settle()
	n.b.sees("SELECT id FROM t ORDER BY id", "3", "6")
}

func TestChangingAKeyDoesNotLoseAShapeThatCannotBeShown(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (code text PRIMARY KEY, geom geometry);
		INSERT INTO t VALUES ('a', ST_Point(1, 1, 4326)), ('b', ST_Point(2, 2, 4326)), ('c', ST_Point(400000, 800000, 29701))`)
	n.a.exec("UPDATE t SET code = 'd' WHERE code = 'c'")
	n.settle()
	open := n.c.conflicts(1)
	equal(t, "the cause", open[0].Code, "hidden-shape")
	n.c.sees("SELECT code, ST_AsEWKT(geom) FROM t WHERE code > 'b' ORDER BY 1",
		"c|SRID=29701;POINT(400000 800000)", "d|SRID=4326;POINT EMPTY")
	n.c.resolve(node.KeepUnit(), open...)
	n.settle()
	n.expect("SELECT code FROM t ORDER BY 1", "a", "b", "d")
}

// upgradedWithMixedSystems has a unit whose file the first release has filled. That shows bare ordinates, so row 7 is edited in metres.
func upgradedWithMixedSystems(t *testing.T) (n *network, exchange func()) {
	t.Parallel()
	n = &network{t: t, stick: t.TempDir()}
	n.c, n.a = n.newSite(postGIS), n.newSite(geoPackage)
	n.c.binary, n.a.binary = firstRelease(t), firstRelease(t)
	n.c.exec(mixedSystems + ", (ST_Point(0, 0, 3857)), (ST_Point(8, 8, 4326))")
	n.c.satchel("init", "--db", n.c.db.Address())
	n.c.satchel("layer", "add", "--all")
	n.c.satchel("unit", "add", "a", "--invite", "a.invite")
	n.a.satchel("join", filepath.Join(n.c.home, "a.invite"), "--db", n.a.db.Address())
	exchange = func() {
		for _, s := range []*site{n.c, n.a, n.c, n.a} {
			s.satchel("sync", n.stick)
		}
	}
	exchange()
	for _, s := range []*site{n.c, n.a} {
		s.binary = ""
		s.adopt(node.Open(s.folder()))
	}
	return n, exchange
}

const moveInMetres = "UPDATE t SET geom = ST_Point(111319.491, 0, 4326) WHERE id = 7"

func TestAnUpgradePutsRowsOfAnotherSystemInPlace(t *testing.T) {
	for name, staysOpen := range map[string]bool{"with an unsent edit": false, "with an unsaved edit": true} {
		t.Run(name, func(t *testing.T) {
			n, exchange := upgradedWithMixedSystems(t)
			editor := n.a.editor()
			if staysOpen {
				must(t, editor.Exec(startEditing))
				exchange()
			}
			must(t, editor.Exec(moveInMetres))
			must(t, editor.Close())
			exchange()
			n.c.sees("SELECT ST_AsEWKT(geom) FROM t WHERE id IN (3, 6, 7) ORDER BY id",
				"SRID=3857;POINT(1113194.9079 2273030.927)", "SRID=29701;POINT(400000 800000)", "SRID=3857;POINT(111319.491 0)")
			n.a.expect(placesInFile, "3|10|20", "4|4|4", "6|∅|∅")
			n.a.expect("SELECT round(ST_MinX(geom), 6) FROM t WHERE id = 7", "1")
			n.a.satchel("status", "--check")
		})
	}
}

func TestATabletOfTheFirstReleaseGoesOnEditingBareOrdinates(t *testing.T) {
	n, exchange := upgradedWithMixedSystems(t)
	tablet := geoPackage(t, t.TempDir())
	copyFile := func(from, to database) {
		content, err := os.ReadFile(from.Address())
		must(t, err)
		must(t, os.WriteFile(to.Address(), content, 0o600))
	}
	copyFile(n.a.db, tablet)
	for _, sql := range []string{moveInMetres, "UPDATE t SET geom = ST_Point(222638.982, 0, 4326) WHERE id = 7"} {
		must(t, tablet.Exec(sql))
		copyFile(tablet, n.a.db)
		exchange()
		exchange()
	}
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.c.sees("SELECT ST_AsEWKT(geom) FROM t WHERE id = 7", "SRID=3857;POINT(222638.982 0)")
}
