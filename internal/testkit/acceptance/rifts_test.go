package acceptance

import (
	"fmt"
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
			all = append(all, fmt.Sprintf("UPDATE plot SET geom = %s WHERE name = '%s'", shapeIn(s.db, shape), name))
		}
	}
	s.exec(strings.Join(all, ";"))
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

func TestAWaitingLayerKeepsAllItsEditsIfItIsConfirmedBeforeADiscard(t *testing.T) {
	n, at := underAShapeEditor(t, false)
	at.draw("plot", "p1", moved(plot1, "4 4", "3.5 4"))
	at.draw("fence", "f1", "LINESTRING(4 0,4 2,3.5 4)")
	at.exec("UPDATE fence SET name = 'renamed'")
	at.satchel("layer", "confirm", "fence")
	at.satchel("layer", "discard", "plot")
	n.converge()
	n.b.hasShapes("fence", "4 0,4 2,3.5 4")
	n.expect("SELECT name FROM fence", "renamed")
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

func TestALineWaitsForTheHeldPolygonsThatShareItsVertex(t *testing.T) {
	const fence = "4 0,4 2,4 4"
	for _, remedy := range []string{"confirm", "discard"} {
		t.Run(remedy, func(t *testing.T) {
			n, at := underAShapeEditor(t, false)
			// The first was drawn on the old border, and the second on the new one.
			at.savePlots(plotEdits{"p1": moved(plot1, "4 4", "3.5 4"), "p2": moved(plot2, "4 2", "5 2", "4 4", "3.5 4", "4 0", "4 -1")})
			at.draw("fence", "f1", "LINESTRING(4 0,4 2,3.5 4)")
			contains(t, fmt.Sprint(at.status().Problems), "layer fence is held: some of its edits rest on those of plot")
			n.settle()
			n.b.hasShapes("fence", fence)
			if remedy == "discard" {
				at.exits(1, "first undo that layer's edits with `satchel layer discard fence`", "layer", "discard", "plot")
				at.satchel("layer", "discard", "fence")
			}
			at.satchel("layer", remedy, "plot")
			n.converge()
			n.c.conflicts(map[string]int{"confirm": 3, "discard": 0}[remedy])
			at.hasShapes("fence", fence)
		})
	}
}
