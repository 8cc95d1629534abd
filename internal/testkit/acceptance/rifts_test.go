package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of which late saves hold a layer, and of what follows from that.

// plotEdits is one save. It has a shape by the name of each plot, which is "" to delete it. A name that starts with + is of a new one.
type plotEdits map[string]string

func (s *site) savePlots(edits plotEdits) {
	s.t.Helper()
	var all []string
	for name, shape := range edits {
		switch name, isNew := strings.CutPrefix(name, "+"); {
		case shape == "":
			all = append(all, fmt.Sprintf("DELETE FROM plot WHERE name = '%s'", name))
		case isNew:
			all = append(all, fmt.Sprintf("INSERT INTO plot (name, geom) VALUES ('%s', %s)", name, shapeIn(s.db, shape)))
		default:
			all = append(all, redrawPlot(s.db, name, shape))
		}
	}
	s.exec(strings.Join(all, ";"))
}

func redrawPlot(db database, name, shape string) string {
	return fmt.Sprintf("UPDATE plot SET geom = %s WHERE name = '%s'", shapeIn(db, shape), name)
}

// underImports has an editor stay open at a site while each of b's saves comes in. The first save is from before it opened.
func underImports(t *testing.T, atCentral bool, saves ...plotEdits) (*network, *site) {
	n := geoPackages(t, parcels(t, "vertex"))
	n.b.exec("DELETE FROM owner")
	n.b.savePlots(saves[0])
	n.converge()
	at := n.a
	if atCentral {
		at = n.c
	}
	must(t, at.editor().Exec(startEditingPlots))
	for _, edits := range saves[1:] {
		n.b.savePlots(edits)
		n.settle()
	}
	return n, at
}

// These are the halves of plot3.
const (
	westHalf = "8 0,10 0,10 4,8 4,8 2,8 0"
	eastHalf = "10 0,12 0,12 2,12 4,10 4,10 0"
)

var (
	asAtFirst  = plotEdits{"p1": plot1, "p2": plot2}
	bentBorder = plotEdits{"p1": moved(plot1, "4 2", "5 2"), "p2": moved(plot2, "4 2", "5 2")}
)

func TestLateSavesThatWouldUndoAnImportAreHeld(t *testing.T) {
	const hole = "(10.5 1,11.5 1,11.5 2,10.5 1)"
	for name, c := range map[string]struct {
		before []plotEdits
		saved  plotEdits
	}{
		"on the first of three imports": {
			[]plotEdits{asAtFirst, bentBorder, asAtFirst, {"p1": moved(plot1, "2 0", "2 -1")}},
			plotEdits{"p1": moved(plot1, "4 2", "5 2", "0 2", "-1 2")},
		},
		"a split with a hole that was filled": {
			[]plotEdits{{"p3": "POLYGON((" + plot3 + ")," + hole + ")"}, {"p3": plot3}},
			plotEdits{"p3": westHalf, "+piece": "POLYGON((" + eastHalf + ")," + hole + ")"},
		},
		"a split at one of two corners that were moved": {
			[]plotEdits{asAtFirst, {"p3": moved(plot3, "12 2", "13 2", "10 0", "10 -1")}},
			plotEdits{"p3": moved(westHalf, "10 0", "10 -1"), "+piece": moved(eastHalf, "10 0", "10 -1")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				_, at := underImports(t, atCentral, c.before...)
				at.savePlots(c.saved)
				contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
			})
		})
	}
}

func TestAnOldShapeThatIsSavedAfterAValueIsHeld(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAShapeEditor(t, atCentral)
		at.exec("UPDATE plot SET name = 'first' WHERE name = 'p1'")
		n.settle()
		at.draw("plot", "first", moved(plot1, "0 2", "-1 2"))
		contains(t, fmt.Sprint(at.status().Problems), "a gap or an overlap at feature 1;")
	})
}

func TestARimThatImportsHaveHandedOnIsFree(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		split, joined := plotEdits{"p3": westHalf, "+piece": eastHalf}, plotEdits{"p3": moved(plot3, "10 4", "10 5"), "piece": ""}
		n, at := underImports(t, atCentral, asAtFirst, split, joined)
		drawn := moved(plot3, "10 4", "10 5", "12 0", "13 -1")
		at.draw("plot", "p3", drawn)
		n.converge()
		n.c.conflicts(0)
		n.b.hasShapes("plot", plot1, plot2, drawn)
	})
}

func TestAUnitsLateDeleteIsAConflictAndNoHold(t *testing.T) {
	n, at := underImports(t, false, asAtFirst, bentBorder)
	at.savePlots(plotEdits{"p2": ""})
	n.converge()
	at.conflicts(1)
}

func TestADeletedFeatureThatIsPutBackOnOldGroundCanBeDiscarded(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, bentBorder, plotEdits{"p2": ""})
		at.exec("INSERT INTO plot (fid, name, geom) VALUES (2, 'p2', " + shapeIn(at.db, plot2) + ")")
		contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
		at.satchel("layer", "discard", "plot")
		n.converge()
		n.b.hasShapes("plot", bentBorder["p1"], plot3)
	})
}

func TestADeletedFeatureThatIsPutBackAndDeletedAgainIsNoSave(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, plotEdits{"p2": moved(plot2, "6 0", "6 -1")}, plotEdits{"p2": ""})
		at.exec("INSERT INTO plot (fid, name, geom) VALUES (2, 'p2', " + shapeIn(at.db, plot2) + ")")
		at.savePlots(plotEdits{"p1": plots12, "p2": ""})
		n.converge()
		n.b.hasShapes("plot", plots12, plot3)
	})
}

func TestTheUnitsSideCanBeKeptAfterCentralHasConfirmedAGap(t *testing.T) {
	n, at := underImports(t, true, asAtFirst, plotEdits{"p1": plots12, "p2": ""})
	at.draw("plot", "p1", moved(plot1, "4 2", "3 2"))
	at.satchel("layer", "confirm", "plot")
	n.converge()
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.converge()
	n.b.hasShapes("plot", plots12, plot3)
}

// These are the halves of plot2. The second has its border with plot3.
const (
	westOfPlot2 = "4 0,6 0,6 4,4 4,4 2,4 0"
	eastOfPlot2 = "6 0,8 0,8 2,8 4,6 4,6 0"
)

var splitPlot2 = plotEdits{"p2": westOfPlot2, "+piece": eastOfPlot2}

const threePlots = "INSERT INTO plot (name) VALUES ('p1'), ('p2'), ('p3')"

// underASplitInPostGIS returns a session of QGIS at unit a, which was open when splitPlot2 came in. kind is the geometry's type.
func underASplitInPostGIS(t *testing.T, kind string) (*network, pgSession) {
	s := madeBy(t, "CREATE TABLE plot (fid serial PRIMARY KEY, name text, geom "+kind+")")
	s.seed = threePlots
	n := postgresNetwork(t, s)
	n.b.savePlots(plotEdits{"p1": plot1, "p2": plot2, "p3": plot3})
	n.converge()
	n.a.exec("GRANT ALL ON plot TO editor")
	editor := n.a.connectAs("editor", "QGIS")
	n.b.savePlots(splitPlot2)
	n.settle()
	return n, editor
}

// bendThePiece changes the border that splitPlot2 has handed on, first from one side and then from the other.
func bendThePiece(n *network, at *site, save func(name, shape string)) {
	piece, p3 := moved(eastOfPlot2, "8 2", "9 2"), moved(plot3, "8 2", "9 2")
	save("piece", piece)
	equal(n.t, "the hold names both", regexp.MustCompile(`between features \d+ and 3;`).MatchString(fmt.Sprint(at.status().Problems)), true)
	save("p3", p3)
	n.converge()
	n.c.conflicts(0)
	n.b.hasShapes("plot", plot1, westOfPlot2, p3, piece)
}

func TestABorderThatASplitHasHandedOnMovesOnlyOnBothSides(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, splitPlot2)
		at.expect("SELECT count(*) FROM sqlite_master WHERE name = 'rtree_plot_geom'", "0")
		bendThePiece(n, at, func(name, shape string) { at.draw("plot", name, shape) })
	})
}

func TestPostGISFindsTheNeighbourAtABorderThatWasHandedOn(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"geometry(Polygon, 4326)", "geometry", "geography"} {
		t.Run(kind, func(t *testing.T) {
			n, editor := underASplitInPostGIS(t, kind)
			bendThePiece(n, n.a, func(name, shape string) { editor.exec(redrawPlot(n.a.db, name, shape)) })
		})
	}
}

func TestAScriptCanMendWhatAnEditorHasParted(t *testing.T) {
	n, editor := underASplitInPostGIS(t, "geometry")
	sessions := map[string]pgSession{"piece": editor, "p3": n.a.connectAs("editor", "psql")}
	bendThePiece(n, n.a, func(name, shape string) { sessions[name].exec(redrawPlot(n.a.db, name, shape)) })
}

func TestAPolygonInACollectionIsNotPartedFromItsNeighbour(t *testing.T) {
	n, editor := underASplitInPostGIS(t, "geometry")
	editor.exec(redrawPlot(n.a.db, "piece", "GEOMETRYCOLLECTION(POLYGON(("+eastOfPlot2+")),LINESTRING(6 4,6 5))"))
	equal(t, "the problems", fmt.Sprint(n.a.status().Problems), "[]")
	n.settle()
	editor.exec(redrawPlot(n.a.db, "p3", moved(plot3, "8 2", "9 2")))
	contains(t, fmt.Sprint(n.a.status().Problems), "a gap or an overlap between features 3 and")
}

func TestASpatialIndexFindsTheNeighbourDespiteAColumnCalledRowid(t *testing.T) {
	tables := []table{{"plot", "fid {serial}, name TEXT, rowid TEXT", "POLYGON"}}
	n := geoPackages(t, setup{allowEdits: true, tables: tables, seed: threePlots})
	run(t, "ogrinfo", "-q", n.c.db.Address(), "-sql", "SELECT CreateSpatialIndex('plot', 'geom')")
	n.b.savePlots(plotEdits{"p1": plot1, "p2": plot2, "p3": plot3})
	n.converge()
	must(t, n.c.editor().Exec(startEditingPlots))
	n.b.savePlots(splitPlot2)
	n.settle()
	bendThePiece(n, n.c, func(name, shape string) { n.c.draw("plot", name, shape) })
}

func TestAVertexOnABorderThatCameInPartsNothing(t *testing.T) {
	for name, saved := range map[string]plotEdits{
		"added":    {"p3": moved(plot3, "8 2", "8 2,8 1")},
		"by a cut": {"p3": "8 0,10 0,12 0,12 1,8 1,8 0", "+up": "8 1,12 1,12 2,12 4,10 4,8 4,8 2,8 1"},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underImports(t, atCentral, asAtFirst, splitPlot2)
				at.savePlots(saved)
				n.converge()
				n.c.conflicts(0)
				n.b.hasShapes("(SELECT * FROM plot WHERE name = 'p3')", saved["p3"])
			})
		})
	}
}

func TestAPieceThatCameInCanBeDeletedButNotHalfMerged(t *testing.T) {
	for name, merges := range map[string]bool{"deleted": false, "half merged": true} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				_, at := underImports(t, atCentral, asAtFirst, splitPlot2)
				saved := plotEdits{"piece": ""}
				if merges {
					saved["p2"] = "4 0,6 0,7 2,6 4,4 4,4 2,4 0"
				}
				at.savePlots(saved)
				equal(t, "the layer is held", strings.Contains(fmt.Sprint(at.status().Problems), "a gap or an overlap"), merges)
			})
		})
	}
}

func TestALateValueOfAPolygonInAnotherSystemIsNotHeld(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE plot (fid serial PRIMARY KEY, name text, note text, geom geometry);
		INSERT INTO plot (name, geom) SELECT 'p' || i, ST_MakeEnvelope(i, 0, i + 1, 1, 4326) FROM generate_series(1, 5) AS i`)
	redraw := func(border string) {
		n.b.exec(fmt.Sprintf(`UPDATE plot SET geom = 'SRID=3857;POLYGON((0 0,400 0,%s,400 400,0 400,0 0))' WHERE fid = 1;
			UPDATE plot SET geom = 'SRID=3857;POLYGON((400 0,800 0,800 400,400 400,%[1]s,400 0))' WHERE fid = 2`, border))
		n.settle()
	}
	redraw("400 200")
	must(t, n.a.editor().Exec(startEditingPlots))
	redraw("450 200")
	n.a.exec("UPDATE plot SET note = 'seen' WHERE fid = 1")
	equal(t, "the problems", fmt.Sprint(n.a.status().Problems), "[]")
	n.settle()
	n.c.sees("SELECT note, ST_AsEWKT(geom) FROM plot WHERE fid = 1", "seen|SRID=3857;POLYGON((0 0,400 0,450 200,400 400,0 400,0 0))")
}

func TestAScriptThatRedrawsTheOtherSideElsewhereMendsNothing(t *testing.T) {
	n, editor := underASplitInPostGIS(t, "geometry")
	editor.exec(redrawPlot(n.a.db, "piece", moved(eastOfPlot2, "8 2", "9 2")))
	n.a.connectAs("editor", "psql").exec(redrawPlot(n.a.db, "p3", moved(plot3, "8 2", "7 2")))
	contains(t, fmt.Sprint(n.a.status().Problems), "a gap or an overlap between features")
}

func TestAScriptCanFinishAHalfMerge(t *testing.T) {
	n, editor := underASplitInPostGIS(t, "geometry")
	editor.exec("DELETE FROM plot WHERE name = 'piece';" + redrawPlot(n.a.db, "p2", "4 0,6 0,7 2,6 4,4 4,4 2,4 0"))
	equal(t, "the layer is held at first", n.a.held("plot"), true)
	n.a.connectAs("editor", "psql").exec(redrawPlot(n.a.db, "p3", "6 0,8 0,10 0,12 0,12 2,12 4,10 4,8 4,6 4,7 2,6 0"))
	equal(t, "the problems", fmt.Sprint(n.a.status().Problems), "[]")
}

func TestNeighboursAreFoundThoughAColumnBeforeTheKeyWasDropped(t *testing.T) {
	s := setup{allowEdits: true, tables: []table{{"plot", "note TEXT, name TEXT, fid {serial}, rank INTEGER", "POLYGON"}}}
	portable(t, s, func(t *testing.T, n *network) {
		n.c.savePlots(plotEdits{"+p1": plot1, "+p2": plot2, "+p3": plot3})
		n.converge()
		n.c.exec("ALTER TABLE plot DROP COLUMN note")
		n.c.satchel("layer", "set", "plot", "--drop", "note")
		n.converge()
		save := n.c.openPlots()
		n.b.savePlots(plotEdits{"p1": plots12, "p2": ""})
		n.settle()
		save(redrawPlot(n.c.db, "p3", moved(plot3, "8 2", "9 2")))
		contains(t, fmt.Sprint(n.c.status().Problems), "a gap or an overlap between features")
	})
}
