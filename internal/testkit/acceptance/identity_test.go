package acceptance

import (
	"fmt"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// series is a FROM clause with the numbers 1 to n as i.
func series(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d) SELECT i FROM s) AS s", n)
}

func TestInsertsWithTheSameKeysAreAllKept(t *testing.T) {
	s := points()
	s.seed = "INSERT INTO t (name, n) SELECT 'c', i FROM " + series(100)
	portable(t, s.dense(), func(_ *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name, n) SELECT 'a', i FROM " + series(4))
		n.b.exec("INSERT INTO t (name, n) SELECT 'b', i FROM " + series(2))
		n.converge()
		n.expect("SELECT name, count(*), count(DISTINCT n), min(fid), max(fid) FROM t GROUP BY name ORDER BY name",
			"a|4|4|101|104", "b|2|2|105|106", "c|100|100|1|100")
		n.c.conflicts(0)
		// The counters must be past every key that arrived.
		n.a.exec("INSERT INTO t (name) VALUES ('next')")
		n.a.expect("SELECT fid FROM t WHERE name = 'next'", "107")
		n.converge()
	})
}

func TestEditsFollowProvisionalRowsWithoutAReply(t *testing.T) {
	s := setup{tables: []table{{"t1", "fid {serial}, name TEXT", ""}, {"t2", "fid {serial}, name TEXT", ""}}}
	portable(t, s.dense(), func(_ *testing.T, n *network) {
		n.b.exec("INSERT INTO t1 (name) VALUES ('b'); INSERT INTO t2 (name) VALUES ('b'), ('b')")
		n.b.push()
		for _, sql := range []string{
			"INSERT INTO t1 (name) VALUES ('a'); INSERT INTO t2 (name) VALUES ('a')",
			"UPDATE t1 SET name = 'a2' WHERE fid = 1; UPDATE t2 SET name = 'a2' WHERE fid = 1",
			"DELETE FROM t1 WHERE fid = 1",
		} {
			n.a.exec(sql)
			n.a.push()
		}
		n.converge()
		n.expect("SELECT fid, name FROM t1", "1|b")
		n.expect("SELECT fid, name FROM t2 ORDER BY fid", "1|b", "2|b", "3|a2")
		n.c.conflicts(0)
	})
}

func TestProvisionalRowMakesWayForAnArrivingOne(t *testing.T) {
	portable(t, points().dense(), func(_ *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('a')")
		n.b.exec("INSERT INTO t (name) VALUES ('b')")
		n.b.push()
		n.a.pull()
		n.a.expect("SELECT name FROM t WHERE fid > 3 ORDER BY fid", "b", "a")
		n.a.exec("UPDATE t SET n = 7 WHERE name = 'a'")
		n.converge()
		n.expect("SELECT name, n FROM t WHERE fid > 3 ORDER BY fid", "b|∅", "a|7")
	})
}

func TestKeyDeletedAndInsertedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		key       string
		want      []string
		conflicts int
	}{
		// b's edit must not land on a stranger that happens to have the number.
		"is a new row where numbers are reused": {"INTEGER PRIMARY KEY", []string{"4|again|3"}, 1},
		"is the same row with AUTOINCREMENT":    {"{serial}", []string{"3|again|30"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := points()
			s.tables[0].columns = "fid " + c.key + ", name TEXT, n INTEGER"
			// satchel gives AUTOINCREMENT to the tables that it makes, so only central's can lack it.
			s.allowEdits = true
			n := geoPackages(t, s.dense())
			n.c.exec("DELETE FROM t WHERE fid = 3; INSERT INTO t VALUES (3, 'again', 3, ST_Point(3, 3, 4326))")
			n.b.exec("UPDATE t SET n = 30 WHERE fid = 3")
			n.converge()
			n.expect("SELECT fid, name, n FROM t WHERE fid > 2", c.want...)
			n.c.conflicts(c.conflicts)
		})
	}
}

func TestKeyChangedByHandIsADeleteAndANewRow(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET fid = 50 WHERE fid = 2")
		n.b.exec("UPDATE t SET n = 20 WHERE fid = 2")
		got := n.a.push()
		equal(t, "inserts, updates and deletes", [3]int64{got.Inserted, got.Updated, got.Deleted}, [3]int64{1, 0, 1})
		n.converge()
		n.expect("SELECT fid, n FROM t ORDER BY fid", "1|1", "3|3", "50|2")
		equal(t, "n", sides(n.b.conflicts(1)[0], "n"), "2|20|-")
	})
}

func TestVacuumKeepsTheIdentityOfRowsWithNoKey(t *testing.T) {
	n := geoPackages(t, setup{
		tables: []table{{"t", "name TEXT, n INTEGER", ""}}, allowEdits: true,
		seed: "INSERT INTO t VALUES ('one', 1), ('twin', 2), ('twin', 2), ('four', 4)",
	})
	n.a.exec("DELETE FROM t WHERE name = 'one'; VACUUM; UPDATE t SET n = 40 WHERE name = 'four'")
	n.b.exec("UPDATE t SET name = 'FOUR' WHERE name = 'four'")
	n.a.push()
	n.c.exec("VACUUM")
	n.converge()
	n.expect("SELECT rowid, name, n FROM t ORDER BY 1", "2|twin|2", "3|twin|2", "4|FOUR|40")
	n.c.conflicts(0)
}

func TestRejectedBirthGetsAKey(t *testing.T) {
	portable(t, codes().dense(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (code, name) VALUES ('X', 'a')")
		n.b.exec("INSERT INTO t (code, name) VALUES ('X', 'b')")
		n.converge()
		lost := n.b.conflicts(1)[0]
		equal(t, "its key at the unit", lost.Key, "5")
		equal(t, "its key at central", n.c.conflicts(1)[0].Key, "5")
		n.a.exec("UPDATE t SET code = 'Y' WHERE code = 'X'; INSERT INTO t (code, name) VALUES ('Z', 'later')")
		n.converge()
		n.b.resolve(node.KeepUnit(), lost)
		n.converge()
		n.expect("SELECT fid, code, name FROM t WHERE fid > 3 ORDER BY fid", "4|Y|a", "5|X|b", "6|Z|later")
	})
}

func TestTextKeyIsTheRowsIdentity(t *testing.T) {
	s := setup{tables: []table{{"t", "code TEXT NOT NULL, part INTEGER NOT NULL, name TEXT, PRIMARY KEY (code, part)", ""}}}
	portable(t, s, func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t VALUES ('k', 1, 'same'), ('k', 2, 'a')")
		n.b.exec("INSERT INTO t VALUES ('k', 1, 'same'), ('k', 2, 'b'), ('k', 3, 'b')")
		n.converge()
		n.expect("SELECT part, name FROM t ORDER BY part", "1|same", "2|a", "3|b")
		equal(t, "name", sides(n.c.conflicts(1)[0], "name"), "-|b|a")
	})
}

func poles(constraint string) setup {
	return setup{
		tables: []table{
			{"pole", "id {serial}, name TEXT", "POINT"},
			{"transformer", "id {serial}, name TEXT, pole_id INTEGER" + constraint, ""},
		},
		seed: "INSERT INTO pole (name) VALUES ('old'); INSERT INTO transformer (name, pole_id) VALUES ('t1', 1), ('t2', 1)",
	}
}

const mounted = "SELECT t.name, p.name FROM transformer t LEFT JOIN pole p ON p.id = t.pole_id ORDER BY t.name"

func TestReferenceSetInALaterBundleFindsItsRow(t *testing.T) {
	undeclared := poles("")
	undeclared.layers.References = []node.Reference{{Column: "pole_id", Layer: "pole"}}
	for name, s := range map[string]setup{"declared": poles(" REFERENCES pole (id)"), "given as an option": undeclared} {
		t.Run(name, func(t *testing.T) {
			portable(t, s.dense(), func(_ *testing.T, n *network) {
				n.b.exec("INSERT INTO pole (name) VALUES ('b'); UPDATE transformer SET pole_id = 2 WHERE name = 't2'")
				n.b.push()
				n.a.exec("INSERT INTO pole (name) VALUES ('a')")
				n.a.push()
				n.a.exec("UPDATE transformer SET pole_id = 2 WHERE name = 't1'")
				n.converge()
				n.expect(mounted, "t1|a", "t2|b")
				n.c.conflicts(0)
			})
		})
	}
}

func TestParentLayerAddedAfterItsChild(t *testing.T) {
	s := poles(" REFERENCES pole (id)")
	s.layers.Tables = []string{"transformer"}
	portable(t, s, func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO transformer (name, pole_id) VALUES ('t3', 1)")
		_, err := n.c.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"pole"}, Numbers: "dense"})
		must(t, err)
		n.converge()
		n.a.exec("INSERT INTO pole (name) VALUES ('a'); UPDATE transformer SET pole_id = 2 WHERE name = 't1'")
		n.b.exec("INSERT INTO pole (name) VALUES ('b'); UPDATE transformer SET pole_id = 2 WHERE name = 't2'")
		n.converge()
		n.expect(mounted, "t1|a", "t2|b", "t3|old")
		n.c.conflicts(0)
	})
}

func TestAKeyChangedUnderAnyOfItsNamesIsNoticed(t *testing.T) {
	n := geoPackages(t, points())
	for i, name := range []string{"FID", "rowid", "_rowid_", "oid"} {
		n.a.exec(fmt.Sprintf("UPDATE t SET %s = fid + 50, n = 1%d WHERE name = 'two'", name, i))
		n.converge()
		n.expect("SELECT n FROM t WHERE name = 'two'", fmt.Sprint(10+i))
	}
}

func TestAKeyUsedAgainWhileColumnsChangeIsANewRow(t *testing.T) {
	for name, change := range map[string]struct {
		sql   string
		flags []string
	}{
		"add":    {"ADD COLUMN colour TEXT", nil},
		"rename": {"RENAME COLUMN note TO remark", []string{"--rename", "note=remark"}},
		"drop":   {"DROP COLUMN note", []string{"--drop", "note"}},
	} {
		for _, at := range []string{"central", "admin"} {
			t.Run(name+" at "+at, func(t *testing.T) {
				n := geoPackages(t, setup{
					tables: []table{{"t", "fid INTEGER PRIMARY KEY, name TEXT, n INTEGER, note TEXT", ""}},
					seed:   "INSERT INTO t (name) VALUES ('old')", allowEdits: true,
				})
				admin := n.appoint("admin")
				s := map[string]*site{"central": n.c, "admin": admin}[at]
				s.exec("ALTER TABLE t " + change.sql + "; DELETE FROM t; INSERT INTO t (name) VALUES ('new')")
				if change.flags != nil {
					s.satchel(append([]string{"layer", "set", "t"}, change.flags...)...)
				}
				admin.exchange()
				admin.push()
				n.a.exec("UPDATE t SET n = 10 WHERE name = 'old'")
				n.converge()
				n.expect("SELECT name, n FROM t", "new|∅")
				n.a.conflicts(1)
			})
		}
	}
}
