package acceptance

import (
	"fmt"
	"slices"
	"testing"
)

func TestOddNamesSync(t *testing.T) {
	s := setup{
		tables: []table{{"Équipe-Nord 1", `fid {serial}, "order" INTEGER, "a""b" TEXT UNIQUE`, "POINT"}},
		seed:   `INSERT INTO "Équipe-Nord 1" ("order", "a""b") VALUES (1, 'x'), (2, 'y')`,
	}
	portable(t, s.dense(), func(_ *testing.T, n *network) {
		n.a.exec(`INSERT INTO "Équipe-Nord 1" ("order") VALUES (3); UPDATE "Équipe-Nord 1" SET "a""b" = 'z' WHERE fid = 1`)
		n.b.exec(`INSERT INTO "Équipe-Nord 1" ("order") VALUES (4); DELETE FROM "Équipe-Nord 1" WHERE fid = 2`)
		n.converge()
		n.expect(`SELECT fid, "order", "a""b" FROM "Équipe-Nord 1" ORDER BY fid`, "1|1|z", "3|3|∅", "4|4|∅")
	})
}

func TestNullAndEmptyTextStayDistinct(t *testing.T) {
	s := points()
	s.seed = "INSERT INTO t (name) VALUES (NULL), (''), ('NULL'), ('O''Brien')"
	portable(t, s, func(_ *testing.T, n *network) {
		const names = "SELECT name FROM t WHERE geom IS NOT NULL ORDER BY fid"
		n.a.exec("UPDATE t SET geom = ST_Point(fid, 0, 4326)")
		n.converge()
		n.expect(names, "∅", "", "NULL", "O'Brien")
		n.b.exec("UPDATE t SET name = CASE WHEN name IS NULL THEN '' END WHERE fid < 3")
		n.converge()
		n.expect(names, "", "∅", "NULL", "O'Brien")
	})
}

func TestValuesTravelExactly(t *testing.T) {
	const insert = `INSERT INTO t (at, zoned, wall, words, big, sum, exact, bytes, loose) VALUES ('2024-05-01T12:00:00.123456Z',
		'2024-05-01T12:00:00.000+05:30', '2024-05-01T12:00:00', '2024-05-01 12:00',
			9007199254740993, 0.1 + 0.2, '12345678901234567890.0123456789', x'', 'not a number')`
	n := geoPackages(t, setup{seed: insert, tables: []table{{
		"t", "fid {serial}, n INTEGER, at DATETIME, zoned DATETIME, wall DATETIME, words TEXT, " +
			"big INTEGER, sum REAL, exact TEXT, bytes BLOB, loose INTEGER", "",
	}}})
	n.a.exec("UPDATE t SET n = 1; " + insert)
	n.converge()
	const want = "2024-05-01T12:00:00.123456Z|2024-05-01T12:00:00.000+05:30|2024-05-01T12:00:00|2024-05-01 12:00|" +
		"9007199254740993|0.30000000000000004|12345678901234567890.0123456789|blob|not a number"
	n.expect("SELECT n, at, zoned, wall, words, big, sum, exact, typeof(bytes), loose FROM t ORDER BY fid", "1|"+want, "∅|"+want)
}

func TestSaveThatChangesNoValueSendsNothing(t *testing.T) {
	n := geoPackages(t, setup{
		tables: []table{{"t", "fid {serial}, name TEXT, at DATETIME", ""}},
		seed:   "INSERT INTO t (name, at) VALUES ('one', '2024-05-01T12:00:00Z')",
	})
	n.a.exec("UPDATE t SET name = 'x'; UPDATE t SET name = 'one', at = '2024-05-01T12:00:00.000Z'; " +
		"INSERT INTO t (name) VALUES ('y'); DELETE FROM t WHERE name = 'y'")
	equal(t, "rows sent", n.a.send().Rows, 0)
}

func shapes(kind string) setup { return setup{tables: []table{{"t", "fid {serial}", kind}}} }

func TestEmptyGeometryIsNotNull(t *testing.T) {
	n := geoPackages(t, shapes("GEOMETRY"))
	hollow := literal(little.blob(emptyFlag, 0, slices.Concat(little.wkb(6, 1), little.wkb(3, 0))))
	n.a.exec(fmt.Sprintf("INSERT INTO t (geom) VALUES (%s), (%s), (NULL)", hollow, emptyPoint()))
	n.converge()
	n.expect("SELECT geom FROM t ORDER BY fid", "6(3())", "1(NaN NaN)", "∅")
	n.b.exec("UPDATE t SET geom = CASE WHEN geom IS NULL THEN " + emptyPoint() + " END WHERE fid > 1")
	n.converge()
	n.expect("SELECT geom FROM t ORDER BY fid", "6(3())", "∅", "1(NaN NaN)")
}

func TestOrdinatesAreExactInEveryEncoding(t *testing.T) {
	n := geoPackages(t, shapes("GEOMETRY"))
	third := 1.0 / 3
	geometries := func(o byteOrder) [][]byte {
		return [][]byte{
			o.floats(o.wkb(1002, 2), 0.1, third, 3, 4, 5, 1e-300),
			o.floats(o.wkb(2002, 2), 1, 2, 3, 4, 5, 6.0000001),
			o.floats(o.wkb(3002, 2), 1, 2, 3, 4, 5, 6, 7, -8),
			slices.Concat(o.wkb(9, 2), o.floats(o.wkb(8, 3), 0, 0, 1, 1, 2, 0), o.floats(o.wkb(2, 2), 2, 0, 3, 0)),
		}
	}
	for _, g := range geometries(big) {
		n.a.exec("INSERT INTO t (geom) VALUES (" + literal(big.blob(0, 1, g)) + ")")
	}
	n.converge()
	n.expect("SELECT geom FROM t ORDER BY fid", "1002(0.1 0.3333333333333333 3,4 5 1e-300)", "2002(1 2 3,4 5 6.0000001)",
		"3002(1 2 3 4,5 6 7 -8)", "9(8(0 0,1 1,2 0),2(2 0,3 0))")
	for _, o := range []byteOrder{little, big} {
		for envelope := range byte(5) {
			for i, g := range geometries(o) {
				n.b.exec(fmt.Sprintf("UPDATE t SET geom = %s WHERE fid = %d", literal(o.blob(0, envelope, g)), i+1))
			}
			equal(t, fmt.Sprintf("rows sent after a rewrite as %v with envelope %d", o.AppendByteOrder, envelope), n.b.send().Rows, 0)
		}
	}
	n.converge()
}

func TestMixedTypesAndASecondGeometry(t *testing.T) {
	n := geoPackages(t, setup{tables: []table{{"t", "fid {serial}, label BLOB", "GEOMETRY"}}})
	polygon := literal(little.blob(0, 1, little.floats(little.wkb(3, 1, 4), 0, 0, 1, 0, 1, 1, 0, 0)))
	n.a.exec("INSERT INTO t (geom, label) VALUES (ST_Point(1, 2, 4326), NULL), (" + polygon + ", ST_Point(3, 4, 4326))")
	n.converge()
	n.expect("SELECT geom, label FROM t ORDER BY fid", "1(1 2)|∅", "3((0 0,1 0,1 1,0 0))|1(3 4)")
}
