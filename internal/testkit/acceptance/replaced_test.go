package acceptance

import (
	"fmt"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of the edits that a confirmed mend replaces.

const (
	fenceOnRim = "0 4,2 4,4 4,6 4"
	bentFence  = "0 4,2 5,4 4,6 4"
)

var (
	bentRim = moved(plot1, "2 4", "2 5")
	// overBentRim is whole in the table, and has not seen bentRim.
	overBentRim = plotEdits{"+north": northOfPlot1, "p1": moved(plot1, "2 0", "2 -1")}
)

func (s *site) drawFence(line string) { s.draw("fence", "f1", "LINESTRING("+line+")") }

// openUnderBentRim has an editor stay open at one site while another bends p1's rim, with the fence on it.
func openUnderBentRim(n *network, at, author *site) {
	author.drawFence(fenceOnRim)
	n.converge()
	must(at.t, at.editor().Exec(startEditingPlots))
	author.savePlots(plotEdits{"p1": bentRim})
	author.drawFence(bentFence)
	n.settle()
}

func TestAReplacedRimIsAConflictAndTakesItsFenceAlong(t *testing.T) {
	for name, end := range map[string]string{"the fence is untouched": "6 4", "the fence is saved too": "7 4"} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n := geoPackages(t, parcels(t, "vertex"))
				at := map[bool]*site{true: n.c, false: n.a}[atCentral]
				openUnderBentRim(n, at, n.b)
				if end != "6 4" {
					at.drawFence(moved(fenceOnRim, "6 4", end))
				}
				at.mendAndConfirm(overBentRim)
				n.b.hasShapes("plot", northOfPlot1, overBentRim["p1"], plot2, plot3)
				n.b.hasShapes("fence", moved(fenceOnRim, "6 4", end))
				told := n.b.conflicts(2)
				contains(t, told[0].Reason, at.Name()+" has since confirmed a shape that replaces some of it")
				equal(t, "group", told[0].Group, told[1].Group)

				at.savePlots(plotEdits{"north": ""})
				n.settle()
				n.c.resolve(node.KeepUnit(), told...)
				n.converge()
				n.a.hasShapes("plot", moved(bentRim, "2 0", "2 -1"), plot2, plot3)
				n.a.hasShapes("fence", moved(bentFence, "6 4", end))
				n.b.conflicts(0)
			})
		})
	}
}

func TestAUnitsMendMakesAConflictOfCentralsEdit(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	openUnderBentRim(n, n.a, n.c)
	n.a.mendAndConfirm(overBentRim)
	n.a.conflicts(0)
	told := n.c.conflicts(2)
	equal(t, "author", told[0].Unit, "central")
	n.c.savePlots(plotEdits{"north": ""})
	n.c.resolve(node.KeepUnit(), told...)
	n.converge()
	n.a.hasShapes("plot", moved(bentRim, "2 0", "2 -1"), plot2, plot3)
	n.a.hasShapes("fence", bentFence)
}

func TestAUnitsMendChangesNoLayerThatItMayNotEdit(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	openUnderBentRim(n, n.a, n.b)
	n.c.satchel("layer", "set", "fence", "--mode", "publish")
	n.settle()
	n.a.mendAndConfirm(overBentRim)
	n.b.conflicts(1)
	n.b.hasShapes("fence", bentFence)
}

func TestAMendThatHasWaitedAtCentralMakesItsConflicts(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	openUnderBentRim(n, n.a, n.b)
	n.a.savePlots(overBentRim)
	n.a.satchel("layer", "confirm", "plot")
	n.c.exec("ALTER TABLE plot RENAME COLUMN name TO title")
	n.settle()
	contains(t, fmt.Sprint(n.c.status().Problems), "layer plot is held")
	n.c.exec("ALTER TABLE plot RENAME COLUMN title TO name")
	n.b.exec("INSERT INTO owner (name) VALUES ('Cy')")
	n.settle()
	n.converge()
	n.b.hasShapes("fence", fenceOnRim)
	n.b.conflicts(2)
}

func TestAnOverwrittenShapeStaysAConflictIfItsAuthorHasDrawnOn(t *testing.T) {
	for name, saved := range map[string]plotEdits{"by a mend": overBentRim, "by a clash": {"p1": moved(plot1, "2 4", "2 3")}} {
		t.Run(name, func(t *testing.T) {
			n, at := underImports(t, true, asAtFirst, plotEdits{"p1": bentRim})
			at.savePlots(saved)
			if saved["+north"] != "" {
				at.satchel("layer", "confirm", "plot")
			}
			n.b.savePlots(plotEdits{"p1": moved(bentRim, "0 2", "-1 2")})
			n.b.push()
			n.converge()
			n.c.expect("SELECT ST_MinX(geom) < 0 AND ST_MaxY(geom) = 4 FROM plot WHERE name = 'p1'", "1")
			n.b.conflicts(1)
		})
	}
}
