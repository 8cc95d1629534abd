package acceptance

import (
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of what settling a shape may do, and must not do, to the features around it.

func (s *site) add(table, name, shape string) {
	s.t.Helper()
	s.exec("INSERT INTO " + table + " (name, geom) VALUES ('" + name + "', " + shapeIn(s.db, shape) + ")")
}

// moveBorder moves the middle of the border between the first two plots.
func (s *site) moveBorder(to string) {
	s.t.Helper()
	s.draw("plot", "p1", moved(plot1, "4 2", to))
	s.draw("plot", "p2", moved(plot2, "4 2", to))
}

func TestKeepingAShapeSparesWhatWasDrawnAgainstTheOther(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.draw("plot", "p3", moved(plot3, "12 2", "11 2"))
	n.b.draw("plot", "p3", moved(plot3, "12 2", "13 2"))
	n.converge()
	n.a.add("fence", "f2", "LINESTRING(11 2,20 2)")
	n.a.add("plot", "p4", "12 0,16 0,16 4,12 4,11 2,12 0")
	n.converge()
	id := n.c.conflicts(1)[0].ID
	n.c.exits(1, "has since been drawn against central's shape", "conflicts", "resolve", id, "--keep", "unit")
	n.c.draw("plot", "p4", "12 0,16 0,16 4,12 4,13 2,12 0")
	n.c.satchel("conflicts", "resolve", id, "--keep", "unit")
	n.c.hasShapes("plot", plot1, plot2, moved(plot3, "12 2", "13 2"), "12 0,16 0,16 4,12 4,13 2,12 0")
	n.c.hasShapes("fence", "4 0,4 2,4 4", "11 2,20 2")
}

func TestALoneDeleteLeavesTheNeighboursAlone(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.moveBorder("5 2")
	n.a.draw("fence", "f1", "LINESTRING(4 0,5 2,4 4)")
	n.b.exec("DELETE FROM fence")
	n.converge()
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.c.hasShapes("fence")
	n.c.hasShapes("plot", moved(plot1, "4 2", "5 2"), moved(plot2, "4 2", "5 2"), plot3)
}

func TestAnUndoneMergeBringsBackTheChildren(t *testing.T) {
	portable(t, parcels(t, ""), func(t *testing.T, n *network) {
		n.a.mergePlots("p1", "p2", plots12)
		n.b.draw("plot", "p1", moved(plot1, "4 2", "3 2"))
		n.converge()
		id := n.b.conflicts(1)[0].ID
		n.b.exits(1, "have it settled there", "conflicts", "resolve", id, "--keep", "unit")
		n.c.satchel("conflicts", "resolve", id, "--keep", "unit")
		n.converge()
		n.expect("SELECT o.name, p.name FROM owner o JOIN plot p ON p.fid = o.plot ORDER BY 1", "Ada|p1", "Bo|p2")
	})
}

func TestAnUndoneSplitTakesNoChildAlong(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.draw("plot", "p1", "2 0,4 0,4 2,4 4,2 4,2 0")
	n.a.add("plot", "p4", "0 0,2 0,2 4,0 4,0 2,0 0")
	n.a.exec("INSERT INTO owner (name, plot) SELECT 'Cy', fid FROM plot WHERE name = 'p4'")
	n.b.draw("plot", "p1", moved(plot1, "0 2", "-1 2"))
	n.converge()
	n.b.exits(1, "owner", "conflicts", "resolve", n.b.conflicts(1)[0].ID, "--keep", "unit")
	n.converge()
	n.expect("SELECT name FROM owner ORDER BY 1", "Ada", "Bo", "Cy")
}

func TestARevertLeavesTheChildrenOfAMergeThatItLeaves(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.mergePlots("p1", "p2", plots12)
	n.converge()
	n.b.draw("plot", "p1", moved(plots12, "6 0", "6 -1"))
	n.converge()
	n.c.exits(4, "owner 2", "revert", "--unit", "a", "--since", "1")
	n.c.hasShapes("plot", moved(plots12, "6 0", "6 -1"), plot3)
}

func TestTakingAShapeTakesNoNeighboursValue(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.b.moveBorder("3 2")
	n.a.exec("UPDATE plot SET name = name || ' by a'")
	n.b.exec("UPDATE plot SET name = name || ' by b' WHERE fid < 3")
	n.converge()
	id := n.c.conflicts(2)[0].Group
	contains(t, n.c.satchel("conflicts", "show", id), "name = p2 by b; central has name = p2 by a")
	n.c.exits(1, "edit them together", "conflicts", "resolve", id, "--set", "geom=POLYGON(("+plot1+"))")
	n.c.satchel("conflicts", "resolve", id, "--take", "geom")
	n.converge()
	n.expect("SELECT name FROM plot ORDER BY 1", "p1 by a", "p2 by a", "p3 by a")
	n.c.hasShapes("plot", moved(plot1, "4 2", "3 2"), moved(plot2, "4 2", "3 2"), plot3)
}

func TestAGroupOfTwoRevisionsGoesInAfterAHold(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.c.exec("ALTER TABLE plot RENAME COLUMN name TO title")
	n.a.moveBorder("5 2")
	n.a.push()
	n.a.exec("UPDATE plot SET name = 'p1 by a' WHERE fid = 1")
	n.a.push()
	n.c.conflicts(2)
	n.c.exec("ALTER TABLE plot RENAME COLUMN title TO name")
	n.converge()
	n.c.conflicts(0)
	n.c.hasShapes("plot", moved(plot1, "4 2", "5 2"), moved(plot2, "4 2", "5 2"), plot3)
}

func TestASecondChoiceShowsNoRowThatTheUnitDoesNotGet(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.c.satchel("unit", "set", "b", "--layers", "plot")
	n.b.exchange()
	n.a.moveBorder("5 2")
	n.a.draw("fence", "f1", "LINESTRING(4 0,5 2,4 4)")
	n.b.moveBorder("3 2")
	n.a.push()
	n.b.exchange()
	n.c.resolve(node.KeepUnit(), n.c.conflicts(2)...)
	n.b.resolve(node.KeepCentral(), n.b.conflicts(2)...)
	n.b.exchange()
	n.b.conflicts(0)
	n.b.hasShapes("plot", moved(plot1, "4 2", "3 2"), moved(plot2, "4 2", "3 2"), plot3)
	n.c.resolve(node.KeepUnit(), n.c.conflicts(3)...)
	n.b.exchange()
	n.b.conflicts(0)
	n.b.hasShapes("plot", moved(plot1, "4 2", "5 2"), moved(plot2, "4 2", "5 2"), plot3)
	n.c.hasShapes("fence", "4 0,5 2,4 4")
}

func TestAChoiceThatStrandsAFeatureWhichTheUnitLacksIsSentBack(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.c.satchel("unit", "set", "b", "--layers", "plot")
	n.b.exchange()
	n.a.moveBorder("5 2")
	n.a.draw("fence", "f1", "LINESTRING(4 0,5 2,4 4)")
	n.a.draw("plot", "p3", moved(plot3, "12 2", "11 2"))
	n.b.moveBorder("3 2")
	n.b.draw("plot", "p3", moved(plot3, "12 2", "13 2"))
	n.a.push()
	n.b.exchange()
	n.b.resolve(node.KeepUnit(), n.b.conflicts(3)...)
	n.b.exchange()
	for _, s := range []*site{n.c, n.b} {
		s.hasShapes("plot", moved(plot1, "4 2", "5 2"), moved(plot2, "4 2", "5 2"), moved(plot3, "12 2", "13 2"))
	}
	n.b.exits(1, "have it settled at central", "conflicts", "resolve", n.b.conflicts(2)[0].ID, "--keep", "unit")
	n.c.resolve(node.KeepUnit(), n.c.conflicts(2)...)
	n.b.exchange()
	n.b.conflicts(0)
	n.b.hasShapes("plot", moved(plot1, "4 2", "3 2"), moved(plot2, "4 2", "3 2"), moved(plot3, "12 2", "13 2"))
	n.c.hasShapes("fence", "4 0,4 2,4 4")
}

func TestARevertLeavesAVertexThatOthersHaveDrawnAgainst(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.draw("plot", "p3", moved(plot3, "12 2", "11 2"))
	n.a.draw("plot", "p1", moved(plot1, "0 2", "-1 2"))
	n.converge()
	n.b.add("plot", "p4", "12 0,16 0,16 4,12 4,11 2,12 0")
	n.converge()
	n.c.exits(4, "plot 3: plot ", "revert", "--unit", "a", "--since", "1")
	n.c.hasShapes("plot", plot1, plot2, moved(plot3, "12 2", "11 2"), "12 0,16 0,16 4,12 4,11 2,12 0")
	n.c.satchel("revert", "--unit", "b", "--since", "1")
	n.c.satchel("revert", "--unit", "a", "--since", "1")
	n.c.hasShapes("plot", plot1, plot2, plot3)
}

func TestANewKeyForOneSplitLeavesTheOther(t *testing.T) {
	n := geoPackages(t, setup{prepare: func(db database) {
		must(t, db.Create([]table{{"road", "name TEXT PRIMARY KEY", "LINESTRING"}}))
		must(t, db.Exec("INSERT INTO road (name, geom) VALUES ('r1', "+shapeIn(db, "LINESTRING(0 0,2 0)")+"), "+
			"('r2', "+shapeIn(db, "LINESTRING(0 5,2 5)")+")"))
	}})
	n.a.draw("road", "r1", "LINESTRING(0 0,1 0)")
	n.a.add("road", "r3", "LINESTRING(1 0,2 0)")
	n.b.draw("road", "r2", "LINESTRING(0 5,1 5)")
	n.b.add("road", "r3", "LINESTRING(1 5,2 5)")
	n.converge()
	n.c.satchel("conflicts", "resolve", n.c.conflicts(2)[0].Group, "--set", "name=r4")
	n.c.hasShapes("road", "0 0,1 0", "0 5,1 5", "1 0,2 0", "1 5,2 5")
}

func TestANeighbourThatMergesWholeIsNotUndoneInPart(t *testing.T) {
	n := geoPackages(t, parcels(t, "feature"))
	n.a.moveBorder("5 2")
	n.a.exec("UPDATE plot SET name = 'p2, now smaller' WHERE fid = 2")
	n.b.draw("plot", "p1", moved(plot1, "0 2", "-1 2"))
	n.converge()
	n.c.exits(1, "undo only the shape of plot 2", "conflicts", "resolve", n.c.conflicts(1)[0].ID, "--keep", "unit")
	n.c.hasShapes("plot", moved(plot1, "4 2", "5 2"), moved(plot2, "4 2", "5 2"), plot3)
}
