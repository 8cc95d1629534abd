package acceptance

import (
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of rows that a restored central has forgotten, and that units still have.

func TestADeletedRowAndTheOneOnItsNumberBothMove(t *testing.T) {
	t.Parallel()
	// The two get their numbers in the order of their random birth ids.
	for range 8 {
		n := newNetwork(t, geoPackage, geoPackage, setup{tables: []table{{"t", "fid INTEGER PRIMARY KEY, name TEXT", ""}}}.dense())
		saved := n.c.backup()
		n.a.exec("INSERT INTO t (name) VALUES ('first')")
		n.a.exchange()
		n.c.restore(saved)
		n.a.exec("DELETE FROM t")
		n.a.send()
		n.a.exec("INSERT INTO t (name) VALUES ('second')")
		n.a.exchange()
		n.b.exec("INSERT INTO t (fid, name) VALUES (1, 'other')")
		n.b.exchange()
		n.recover()
		n.expect("SELECT name FROM t ORDER BY 1", "other", "second")
	}
}

func TestDeletingARowThatIsKeptThroughARestoreIsNotForgotten(t *testing.T) {
	s := points()
	s.layers.ByArea = true
	n := geoPackages(t, s)
	n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,9,9")})
	n.converge()
	saved := n.c.backup()
	n.b.exec("INSERT INTO t (name, geom) VALUES ('new', ST_Point(4, 4, 4326))")
	n.converge()
	n.c.restore(saved)
	n.a.exec("UPDATE t SET n = 9 WHERE fid = 1")
	n.a.push()
	// The restart lacks the row, which stays for the sake of this edit.
	n.a.exec("UPDATE t SET n = 4 WHERE name = 'new'")
	n.a.pull()
	n.a.exec("DELETE FROM t WHERE name = 'new'")
	n.a.push()
	n.settle()
	n.a.resolve(node.KeepUnit(), n.a.conflicts(1)...)
	n.recover()
	n.expect("SELECT name FROM t ORDER BY fid", "one", "two", "three")
}

func TestAKeptRowDoesNotHideASecondRestore(t *testing.T) {
	s := points()
	s.layers.ByArea, s.allowEdits = true, true
	n := geoPackages(t, s)
	n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,9,9")})
	n.converge()
	older := n.c.backup()
	n.c.exec("INSERT INTO t (name, geom) VALUES ('kept', ST_Point(4, 4, 4326))")
	n.converge()
	newer := n.c.backup()
	n.c.restore(older)
	n.a.push()
	n.c.exec("INSERT INTO t (fid, name, geom) VALUES (9, 'late', ST_Point(5, 5, 4326))")
	n.a.exec("UPDATE t SET n = 4 WHERE name = 'kept'")
	n.a.pull()
	// Central now knows the state that the kept row is from, but not the one that the unit is in.
	n.c.restore(newer)
	n.a.exec("DELETE FROM t WHERE name = 'late'")
	equal(t, "conflicts, of a delete of a row that central has lost", n.a.push().Conflicts, 1)
}

func TestAnEditThatBothEndsLoseIsSavedAndToldOf(t *testing.T) {
	n := geoPackages(t, points())
	central, unit := n.c.backup(), n.a.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('twice lost')")
	n.converge()
	n.a.restore(unit)
	n.a.exchange()
	n.converge()
	n.c.restore(central)
	n.a.exchange()
	n.a.tells("look for those edits in backups/")
	copies, _ := filepath.Glob(filepath.Join(n.a.folder(), "backups", "*.gpkg"))
	rows, err := gpkgFile(copies[0]).Query(added)
	must(t, err)
	sameLines(t, "rows saved", rows, []string{"twice lost"})
}
