package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// underAnEditor has b change the name of the first row, which reaches a site while an editor has its file open.
func underAnEditor(t *testing.T, s setup, atCentral bool) (*network, *site) {
	s.allowEdits = true
	n := geoPackages(t, s)
	at := n.a
	if atCentral {
		at = n.c
	}
	must(t, at.editor().Exec(startEditing))
	for _, name := range []string{"first", "theirs"} {
		n.b.exec("UPDATE t SET name = '" + name + "' WHERE fid = 1")
		n.settle()
	}
	return n, at
}

func atBothEnds(t *testing.T, test func(t *testing.T, atCentral bool)) {
	t.Parallel()
	t.Run("unit", func(t *testing.T) { test(t, false) })
	t.Run("central", func(t *testing.T) { test(t, true) })
}

func TestASaveOfWhatWasTypedBeforeAnImportIsAConflict(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAnEditor(t, points(), atCentral)
		// A second layer of the same table saves first.
		at.exec("UPDATE t SET name = 'free' WHERE fid = 2")
		n.settle()
		at.exec("UPDATE t SET name = 'typed' WHERE fid = 1")
		n.converge()
		c := n.c.conflicts(1)[0]
		stays, waits, author := "theirs", "typed", n.a
		if atCentral {
			stays, waits, author = waits, stays, n.b
		}
		equal(t, "the cause", c.Reason, "both sides changed name")
		equal(t, "the versions", sides(c, "name"), "one|"+waits+"|"+stays)
		n.expect("SELECT name FROM t WHERE fid < 3 ORDER BY fid", stays, "free")
		author.resolve(node.KeepUnit(), author.conflicts(1)...)
		n.converge()
		n.expect("SELECT name FROM t WHERE fid = 1", waits)
		n.c.conflicts(0)
	})
}

func TestADeleteThatWasMadeBeforeAnImportIsAConflict(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAnEditor(t, points(), atCentral)
		at.exec("DELETE FROM t WHERE fid = 1")
		n.converge()
		keep := node.KeepCentral()
		if atCentral {
			keep = node.KeepUnit()
		}
		n.c.resolve(keep, n.c.conflicts(1)...)
		n.converge()
		n.expect("SELECT name FROM t WHERE fid = 1", "theirs")
	})
}

func TestSavesThatCannotBeFromBeforeAnImportGoIn(t *testing.T) {
	for name, saves := range map[string][]string{
		"another column": {"UPDATE t SET n = 7 WHERE fid = 1"},
		"a second save":  {"UPDATE t SET n = 9 WHERE fid = 1", "UPDATE t SET name = 'later', n = 7 WHERE fid = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAnEditor(t, points(), atCentral)
				for _, save := range saves {
					at.exec(save)
					n.converge()
				}
				n.c.conflicts(0)
				n.expect("SELECT n FROM t WHERE fid = 1", "7")
			})
		})
	}
}

func TestAnEditorThatHasClosedOrSavedIsNotDoubted(t *testing.T) {
	for name, closes := range map[string]bool{"closed": true, "saved": false} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, points())
			editor := n.a.editor()
			must(t, editor.Exec(startEditing))
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.b.push()
			if closes {
				n.a.pull()
				must(t, editor.Close())
				n.a.sync()
			} else {
				n.c.sync()
				n.a.satchel("sync", "--all-saved", n.stick)
			}
			n.a.expect("SELECT name FROM t WHERE fid = 1", "theirs")
			n.a.exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.expect("SELECT name FROM t WHERE fid = 1", "mine")
		})
	}
}

func TestAnUnsavedEditInQGISMeetsAnImport(t *testing.T) {
	t.Parallel()
	for _, python := range qgisPythons(t) {
		t.Run(filepath.Base(python), func(t *testing.T) {
			s := visits("objekt INTEGER")
			s.tables[0].columns += ", note TEXT"
			n := geoPackages(t, s)
			// The crew leaves its tree's note unsaved.
			crew := crew{startQGIS(t, python, "crew.py", n.a.db.Address(), "a")}
			crew.add(1)
			n.settle()
			n.b.exec("UPDATE trees SET note = 'felled' WHERE name = 'a 0'")
			n.settle()
			crew.add(0)
			n.settle()
			equal(t, "the versions", sides(n.c.conflicts(1)[0], "note"), "NULL|a 0|felled")
			n.expect("SELECT note FROM trees WHERE name = 'a 0'", "felled")
		})
	}
}

func TestTypingAnOldValueBack(t *testing.T) {
	for imports, want := range map[int]string{1: "one", 2: "by b 2"} {
		t.Run(fmt.Sprint("after imports: ", imports), func(t *testing.T) {
			n := geoPackages(t, points())
			must(t, n.a.editor().Exec(startEditing))
			for i := range imports {
				n.b.exec(fmt.Sprintf("UPDATE t SET name = 'by b %d' WHERE fid = 1", i+1))
				n.settle()
			}
			n.a.exec("UPDATE t SET name = 'one' WHERE fid = 1")
			n.converge()
			n.c.conflicts(imports - 1)
			n.expect("SELECT name FROM t WHERE fid = 1", want)
		})
	}
}

func TestCentralsLateSaveConflictsWithTheUnitThatItOverwrites(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	must(t, n.c.editor().Exec(startEditing))
	n.a.sendEach("UPDATE t SET name = 'by a' WHERE fid = 1", "UPDATE t SET n = 40 WHERE fid = 1")
	n.settle()
	n.b.sendEach("UPDATE t SET n = 50 WHERE fid = 1")
	n.c.exec("UPDATE t SET name = 'typed' WHERE fid = 1")
	n.converge()
	n.b.conflicts(0)
	n.a.resolve(node.KeepUnit(), n.a.conflicts(1)...)
	n.converge()
	n.expect("SELECT name, n FROM t WHERE fid = 1", "by a|50")
}

func TestKeepingALateSaveOfAWholeFeatureKeepsWhatItsTableHeld(t *testing.T) {
	s := points()
	s.layers.Merge = "feature"
	n, at := underAnEditor(t, s, false)
	at.exec("UPDATE t SET n = 7 WHERE fid = 1")
	n.converge()
	at.resolve(node.KeepUnit(), at.conflicts(1)...)
	n.converge()
	n.expect("SELECT name, n FROM t WHERE fid = 1", "theirs|7")
}

const startEditingPlots = "PRAGMA journal_mode = WAL; SELECT count(*) FROM plot"

// underAShapeEditor has b move the middle of the first two plots' border while an editor is open at a site.
func underAShapeEditor(t *testing.T, atCentral bool) (*network, *site) {
	n := geoPackages(t, parcels(t, "vertex"))
	at := n.a
	if atCentral {
		at = n.c
	}
	must(t, at.editor().Exec(startEditingPlots))
	n.b.draw("plot", "p1", moved(plot1, "4 2", "5 2"))
	n.b.draw("plot", "p2", moved(plot2, "4 2", "5 2"))
	n.settle()
	return n, at
}

func TestALateSaveOfAShapeMergesByVertex(t *testing.T) {
	for name, drawnOn := range map[string]string{"drawn before": plot1, "drawn after": moved(plot1, "4 2", "5 2")} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAShapeEditor(t, atCentral)
				// The editor goes on from its own shape.
				for _, vertex := range []string{"-1 2", "-2 2"} {
					at.draw("plot", "p1", moved(drawnOn, "0 2", vertex))
					n.converge()
					n.c.conflicts(0)
					n.b.hasShapes("plot", moved(plot1, "4 2", "5 2", "0 2", vertex), moved(plot2, "4 2", "5 2"), plot3)
				}
			})
		})
	}
}

func TestAnOpenEditorCanTakeBackWhatWasMergedIntoItsSave(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAShapeEditor(t, atCentral)
		mine := moved(plot1, "0 2", "-1 2")
		at.draw("plot", "p1", mine)
		n.converge()
		at.draw("plot", "p1", mine)
		at.draw("plot", "p2", plot2)
		n.converge()
		n.c.conflicts(0)
		n.b.hasShapes("plot", mine, plot2, plot3)
	})
}

func TestALateSaveOfASharedVertexIsOneGroup(t *testing.T) {
	for _, where := range []string{"central", "author"} {
		t.Run("settled at "+where, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAShapeEditor(t, atCentral)
				at.draw("plot", "p1", moved(plot1, "4 2", "3 2"))
				at.draw("plot", "p2", moved(plot2, "4 2", "3 2"))
				n.converge()
				stays, waits, settler := "5 2", "3 2", n.a
				if atCentral {
					stays, waits, settler = waits, stays, n.b
				}
				if where == "central" {
					settler = n.c
				}
				n.c.hasShapes("plot", moved(plot1, "4 2", stays), moved(plot2, "4 2", stays), plot3)
				settler.satchel("conflicts", "resolve", settler.conflicts(2)[0].ID, "--keep", "unit")
				n.converge()
				n.c.conflicts(0)
				n.c.hasShapes("plot", moved(plot1, "4 2", waits), moved(plot2, "4 2", waits), plot3)
			})
		})
	}
}

func TestALateSaveAtCentralLeavesNoNeighbourApart(t *testing.T) {
	mine := moved(plot1, "2 4", "2 5")
	for e, kind := range map[string]engine{"gpkg": geoPackage, "postgis": postGIS} {
		for _, way := range []string{"central at central", "unit at central", "unit at the unit"} {
			t.Run(e+"/keep "+way, func(t *testing.T) {
				t.Parallel()
				n := newNetwork(t, kind, kind, parcels(t, "vertex"))
				save := "UPDATE plot SET geom = " + shapeIn(n.c.db, mine) + " WHERE name = 'p1'"
				var exec func(string)
				if e == "gpkg" {
					editor := n.c.editor()
					exec = func(sql string) { must(t, editor.Exec(sql)) }
					exec(startEditingPlots)
				} else {
					exec = n.c.connectAs("satchel", "QGIS").exec
				}
				// The corner that b moves is next to the vertex that central's editor has moved.
				theirs := []string{moved(plot1, "4 4", "4.5 4.5"), moved(plot2, "4 4", "4.5 4.5"), plot3}
				n.b.draw("plot", "p1", theirs[0])
				n.b.draw("plot", "p2", theirs[1])
				n.b.draw("fence", "f1", "LINESTRING(4 0,4 2,4.5 4.5)")
				n.settle()
				exec(save)
				n.converge()
				n.a.hasShapes("plot", mine, plot2, plot3)
				n.a.hasShapes("fence", "4 0,4 2,4 4")

				settler, keep, want := n.c, "unit", theirs
				switch way {
				case "unit at the unit":
					settler = n.b
				case "central at central":
					keep, want = "central", []string{mine, plot2, plot3}
				}
				settler.satchel("conflicts", "resolve", settler.conflicts(3)[0].ID, "--keep", keep)
				n.converge()
				n.c.conflicts(0)
				n.a.hasShapes("plot", want...)
			})
		}
	}
}

func TestALateSaveAtCentralWaitsForAHeldNeighbour(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, geoPackage, geoPackage, parcels(t, "vertex"))
	must(t, n.c.editor().Exec(startEditingPlots))
	n.b.draw("plot", "p1", moved(plot1, "4 4", "4.5 4.5"))
	n.b.draw("plot", "p2", moved(plot2, "4 4", "4.5 4.5"))
	n.b.draw("fence", "f1", "LINESTRING(4 0,4 2,4.5 4.5)")
	n.settle()
	mine := moved(plot1, "2 4", "2 5")
	n.c.draw("plot", "p1", mine)
	n.c.exec("ALTER TABLE fence RENAME TO away")
	contains(t, fmt.Sprint(n.c.status().Problems), "rest on those of fence")
	n.c.exec("ALTER TABLE away RENAME TO fence")
	n.converge()
	n.a.hasShapes("plot", mine, plot2, plot3)
	n.a.hasShapes("fence", "4 0,4 2,4 4")
	n.c.conflicts(3)
}

// junk adds so many rows to a table that deleting them holds its layer.
const junk = "WITH RECURSIVE g(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM g WHERE i < 150) INSERT INTO %s (name) SELECT 'junk' FROM g;"

func TestTwoHeldLayersWithLateSavesCanBeConfirmed(t *testing.T) {
	s := parcels(t, "vertex")
	s.seed = fmt.Sprintf(junk, "plot") + fmt.Sprintf(junk, "fence")
	n := geoPackages(t, s)
	moveBorder := func(at *site, to string) {
		at.draw("plot", "p1", moved(plot1, "4 2", to))
		at.draw("plot", "p2", moved(plot2, "4 2", to))
		at.draw("fence", "f1", "LINESTRING(4 0,"+to+",4 4)")
	}
	must(t, n.c.editor().Exec(startEditingPlots))
	moveBorder(n.b, "5 2")
	n.settle()
	moveBorder(n.c, "3 2")
	n.c.exec("DELETE FROM plot WHERE name = 'junk'; DELETE FROM fence WHERE name = 'junk'")
	n.c.satchel("layer", "confirm", "plot")
	n.c.satchel("layer", "confirm", "fence")
	n.converge()
	n.a.hasShapes("plot", moved(plot1, "4 2", "3 2"), moved(plot2, "4 2", "3 2"), plot3)
	n.a.hasShapes("fence", "4 0,3 2,4 4")
}

func TestAHeldNeighbourFollowsALateSaveWhenItIsReleased(t *testing.T) {
	mine := []string{moved(plot1, "2 4", "2 5"), plot2, plot3}
	theirs := []string{moved(plot1, "4 4", "4.5 4.5"), moved(plot2, "4 4", "4.5 4.5"), plot3}
	for _, keep := range []string{"nothing", "central", "unit at the unit", "unit afterwards"} {
		t.Run("keep "+keep, func(t *testing.T) {
			s := parcels(t, "vertex")
			s.seed = fmt.Sprintf(junk, "plot")
			n := geoPackages(t, s)
			must(t, n.c.editor().Exec(startEditingPlots))
			n.b.draw("plot", "p1", theirs[0])
			n.b.draw("plot", "p2", theirs[1])
			n.b.draw("fence", "f1", "LINESTRING(4 0,4 2,4.5 4.5)")
			n.settle()
			n.c.draw("plot", "p1", mine[0])
			n.c.exec("DELETE FROM plot WHERE name = 'junk'; ALTER TABLE fence RENAME TO away")
			n.c.satchel("layer", "confirm", "plot")
			n.c.hasShapes("plot", mine...)
			settle := func(at *site, side string) { at.satchel("conflicts", "resolve", at.conflicts(3)[0].ID, "--keep", side) }
			switch keep {
			case "central":
				n.c.exits(1, "fence is held", "conflicts", "resolve", n.c.conflicts(3)[0].ID, "--keep", "unit")
				settle(n.c, keep)
			case "unit at the unit":
				n.settle()
				settle(n.b, "unit")
				n.settle()
			}
			n.c.exec("ALTER TABLE away RENAME TO fence")
			n.converge()
			if keep == "unit afterwards" {
				settle(n.b, "unit")
				n.converge()
			}
			plots, fence := mine, "4 0,4 2,4 4"
			if strings.HasPrefix(keep, "unit") {
				plots, fence = theirs, "4 0,4 2,4.5 4.5"
			}
			n.a.hasShapes("plot", plots...)
			n.a.hasShapes("fence", fence)
		})
	}
}

func TestANeighbourThatRefusesToFollowALateSaveIsHeld(t *testing.T) {
	const theirFence = "4 0,4 2,4.5 4.5"
	for _, way := range []string{"allowed", "confirmed", "owed and allowed", "owed and confirmed"} {
		t.Run(way, func(t *testing.T) {
			s := parcels(t, "vertex")
			owed := strings.HasPrefix(way, "owed")
			if owed {
				s.seed = fmt.Sprintf(junk, "plot") + fmt.Sprintf(junk, "fence")
			}
			n := geoPackages(t, s)
			must(t, n.c.editor().Exec(startEditingPlots))
			n.b.draw("plot", "p1", moved(plot1, "4 4", "4.5 4.5"))
			n.b.draw("plot", "p2", moved(plot2, "4 4", "4.5 4.5"))
			n.b.draw("fence", "f1", "LINESTRING("+theirFence+")")
			n.settle()
			n.c.exec("CREATE TRIGGER fixed BEFORE UPDATE ON fence BEGIN SELECT RAISE(ABORT, 'fences stay'); END")
			mine := moved(plot1, "2 4", "2 5")
			n.c.draw("plot", "p1", mine)
			if owed {
				// To confirm the deletes says nothing of the shape.
				n.c.exec("DELETE FROM plot WHERE name = 'junk'; DELETE FROM fence WHERE name = 'junk'")
				n.c.satchel("layer", "confirm", "plot")
				n.c.satchel("layer", "confirm", "fence")
			}
			contains(t, fmt.Sprint(n.c.status().Problems), "fences stay); it follows once that is mended")
			n.c.exits(1, "it has no edits to discard", "layer", "discard", "fence")

			fence := "4 0,4 2,4 4"
			if strings.HasSuffix(way, "confirmed") {
				n.c.satchel("layer", "confirm", "fence")
				fence = theirFence
			} else {
				n.c.exec("DROP TRIGGER fixed")
			}
			n.converge()
			n.a.hasShapes("plot", mine, plot2, plot3)
			n.a.hasShapes("fence", fence)
		})
	}
}

func TestTwoLayersThatRefuseToFollowAreConfirmedInTurn(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	must(t, n.c.editor().Exec(startEditingPlots))
	theirs := moved(plot2, "4 4", "4.5 4.5")
	n.b.draw("plot", "p1", moved(plot1, "4 4", "4.5 4.5"))
	n.b.draw("plot", "p2", theirs)
	n.b.draw("fence", "f1", "LINESTRING(4 0,4 2,4.5 4.5)")
	n.settle()
	n.c.exec(`CREATE TRIGGER f1 BEFORE UPDATE ON fence BEGIN SELECT RAISE(ABORT, 'it stays'); END;
		CREATE TRIGGER p2 BEFORE UPDATE ON plot WHEN OLD.name = 'p2' BEGIN SELECT RAISE(ABORT, 'it stays'); END`)
	mine := moved(plot1, "2 4", "2 5")
	n.c.draw("plot", "p1", mine)
	for _, layer := range []string{"fence", "plot"} {
		contains(t, fmt.Sprint(n.c.status().Problems), "satchel layer confirm "+layer)
		n.c.satchel("layer", "confirm", layer)
	}
	n.converge()
	n.a.hasShapes("plot", mine, theirs, plot3)
	n.a.hasShapes("fence", "4 0,4 2,4.5 4.5")
}

func TestANeighboursConflictGoesToTheUnitThatLostItsVertex(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	must(t, n.c.editor().Exec(startEditingPlots))
	n.b.draw("plot", "p1", moved(plot1, "4 4", "4.5 4.5"))
	n.b.draw("plot", "p2", moved(plot2, "4 4", "4.5 4.5"))
	n.settle()
	n.a.draw("plot", "p2", moved(plot2, "4 4", "4.5 4.5", "6 0", "6 -1"))
	n.settle()
	n.c.draw("plot", "p1", moved(plot1, "2 4", "2 5"))
	n.converge()
	n.a.hasShapes("plot", moved(plot1, "2 4", "2 5"), moved(plot2, "6 0", "6 -1"), plot3)
	n.a.conflicts(0)
	n.b.satchel("conflicts", "resolve", n.b.conflicts(2)[0].ID, "--keep", "unit")
	n.converge()
	n.a.hasShapes("plot", moved(plot1, "4 4", "4.5 4.5"), moved(plot2, "4 4", "4.5 4.5", "6 0", "6 -1"), plot3)
}

func TestKeepingAUnitsLateSaveUndoesTheImportInTheNeighbourToo(t *testing.T) {
	n, at := underAShapeEditor(t, false)
	// This corner is next to the vertex that came in.
	mine := moved(plot1, "4 4", "3.5 4")
	at.draw("plot", "p1", mine)
	// The neighbour has not followed, and shares an edge that the import has changed.
	contains(t, fmt.Sprint(at.status().Problems), "a gap or an overlap at feature 1;")
	at.satchel("layer", "confirm", "plot")
	n.converge()
	id := at.conflicts(1)[0].ID
	at.exits(1, "have it settled at central", "conflicts", "resolve", id, "--keep", "unit")
	n.c.satchel("conflicts", "resolve", id, "--keep", "unit")
	n.converge()
	at.hasShapes("plot", mine, plot2, plot3)
}

func TestALateDeleteDoesNotTakeChildrenThatCameIn(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n := geoPackages(t, parcels(t, ""))
		at, keep, open := n.a, node.KeepCentral(), 2
		if atCentral {
			at, keep, open = n.c, node.KeepUnit(), 1
		}
		editor := at.editor()
		must(t, editor.Exec(startEditingPlots))
		n.b.exec("INSERT INTO owner (name, plot) VALUES ('Cy', 3)")
		n.settle()
		must(t, editor.Exec("PRAGMA foreign_keys = on; DELETE FROM plot WHERE fid > 1"))
		n.converge()
		n.c.resolve(keep, n.c.conflicts(open)...)
		n.converge()
		n.expect("SELECT o.name, p.name FROM owner o JOIN plot p ON p.fid = o.plot ORDER BY 1", "Ada|p1", "Cy|p3")
	})
}

func TestARestoreTakesAwayAColumnThatAnEditorWasShown(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.c.exec("ALTER TABLE t ADD COLUMN colour TEXT")
	n.converge()
	must(t, n.a.editor().Exec(startEditing))
	n.b.exec("UPDATE t SET name = 'theirs', colour = 'red' WHERE fid = 1")
	n.settle()
	n.c.restore(saved)
	n.a.exchange()
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.settle()
	n.c.expect("SELECT n FROM t WHERE fid = 1", "10")
}
