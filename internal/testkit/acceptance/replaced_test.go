package acceptance

import (
	"fmt"
	"slices"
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
	contains(t, n.c.satchel("conflicts", "list", "--unit", "central"), "the unit's side is the edit that was made at central")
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

func TestARimThatIsDrawnBackAndConfirmedIsAConflictToo(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n := geoPackages(t, parcels(t, "vertex"))
		at := map[bool]*site{true: n.c, false: n.a}[atCentral]
		openUnderBentRim(n, at, n.b)
		at.mendAndConfirm(plotEdits{"+north": northOfPlot1}, plotEdits{"p1": plot1})
		n.b.hasShapes("plot", northOfPlot1, plot1, plot2, plot3)
		n.b.hasShapes("fence", fenceOnRim)
		n.b.conflicts(2)
	})
}

func TestAMendReplacesOnlyTheRunThatIsInItsWay(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, plotEdits{"p1": moved(bentRim, "0 2", "-1 2")})
		at.mendAndConfirm(overBentRim)
		for _, s := range []*site{at, n.b} {
			s.hasShapes("plot", northOfPlot1, moved(overBentRim["p1"], "0 2", "-1 2"), plot2, plot3)
		}
		equal(t, "author", n.c.conflicts(1)[0].Unit, "b")
	})
}

func TestAFenceThatWaitsForAMendCanBeDiscardedByItsChoice(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	openUnderBentRim(n, n.a, n.b)
	n.a.savePlots(overBentRim)
	n.a.drawFence(fenceOnRim)
	problems := n.a.status().Problems
	contains(t, fmt.Sprint(problems), "their edits become conflicts")
	for _, layer := range []string{"fence", "plot"} {
		i := slices.IndexFunc(problems, func(p node.Problem) bool { return p.Subject == layer })
		n.a.satchel(problems[i].Choices[0].Command...)
	}
	n.converge()
	n.a.hasShapes("plot", bentRim, plot2, plot3)
	n.a.hasShapes("fence", bentFence)
}

func TestAUnitIsNotShownAnOverwrittenRowThatItNoLongerGets(t *testing.T) {
	for name, settings := range map[string]node.UnitSettings{"layers": {Layers: &[]string{"plot"}}, "area": {Area: new("9,0,13,5")}} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				s := parcels(t, "vertex")
				s.layers.ByArea, s.layers.Tables = true, []string{"plot", "fence"}
				n := geoPackages(t, s)
				at := map[bool]*site{true: n.c, false: n.a}[atCentral]
				openUnderBentRim(n, at, n.b)
				n.b.exec("UPDATE fence SET name = 'theirs'")
				n.settle()
				n.c.changeUnit("b", settings)
				n.settle()
				const oldPlots = "SELECT name FROM plot WHERE name != 'north'"
				rows := n.b.query(oldPlots)
				n.c.exec("UPDATE fence SET name = 'secret'")
				at.savePlots(overBentRim)
				at.satchel("layer", "confirm", "plot")
				n.settle()
				n.c.conflicts(map[bool]int{true: 3, false: 2}[atCentral])
				n.b.conflicts(0)
				n.b.expect(oldPlots, rows...)
			})
		})
	}
}

func TestARejectedMendMakesItsConflictsWhenItIsKept(t *testing.T) {
	atBothEnds(t, func(t *testing.T, keptAtCentral bool) {
		n := geoPackages(t, parcels(t, "vertex"))
		openUnderBentRim(n, n.a, n.b)
		n.b.exec("UPDATE plot SET name = 'p1b' WHERE fid = 1")
		n.b.exchange()
		n.a.savePlots(overBentRim)
		n.a.exec("UPDATE plot SET name = 'p1a' WHERE fid = 1")
		n.a.satchel("layer", "confirm", "plot")
		n.converge()
		judge := map[bool]*site{true: n.c, false: n.a}[keptAtCentral]
		judge.resolve(node.KeepUnit(), judge.conflicts(2)...)
		n.converge()
		n.c.hasShapes("plot", northOfPlot1, overBentRim["p1"], plot2, plot3)
		n.c.hasShapes("fence", fenceOnRim)
		n.b.conflicts(2)
	})
}

func TestAReplacedRimThatItsAuthorMovesAgainCannotOverlapTheMend(t *testing.T) {
	n, at := underImports(t, true, asAtFirst, plotEdits{"p1": bentRim})
	at.savePlots(overBentRim)
	at.satchel("layer", "confirm", "plot")
	n.b.savePlots(plotEdits{"p1": moved(bentRim, "2 5", "2 6")})
	n.b.push()
	n.converge()
	for s, why := range map[*site]string{n.b: "have it settled at central", n.c: "move it clear of that"} {
		_, err := s.Resolve(t.Context(), []string{s.conflicts(1)[0].ID}, node.KeepUnit())
		contains(t, fmt.Sprint(err), why)
	}
}

func TestAReplacedEditsConflictEndsWhenCentralLosesIt(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	saved := n.c.backup()
	openUnderBentRim(n, n.a, n.b)
	n.a.mendAndConfirm(overBentRim)
	n.c.restore(saved)
	for range 4 {
		n.a.exchange()
		n.b.exchange()
	}
	open, err := n.b.Conflicts(t.Context(), node.ConflictFilter{})
	must(t, err)
	for _, c := range open {
		_, err := n.c.Conflict(t.Context(), c.ID)
		must(t, err)
	}
	n.agree()
}

func TestAnOpenEditorGoesOnFromAMendThatHasBeenMerged(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, plotEdits{"p1": moved(bentRim, "0 2", "-1 2")})
		at.savePlots(overBentRim)
		at.satchel("layer", "confirm", "plot")
		again := moved(overBentRim["p1"], "2 -1", "2 -2")
		at.savePlots(plotEdits{"p1": again})
		n.converge()
		n.b.hasShapes("plot", northOfPlot1, moved(again, "0 2", "-1 2"), plot2, plot3)
		equal(t, "author", n.c.conflicts(1)[0].Unit, "b")
	})
}

func TestAUnitsMendGoesInBesideAClashElsewhere(t *testing.T) {
	theirs := plotEdits{"p1": moved(bentRim, "0 2", "-1 2"), "p3": moved(plot3, "12 2", "13 2")}
	n, at := underImports(t, false, asAtFirst, theirs)
	at.savePlots(plotEdits{"p3": moved(plot3, "12 2", "14 2")})
	at.mendAndConfirm(overBentRim)
	n.b.hasShapes("plot", northOfPlot1, moved(overBentRim["p1"], "0 2", "-1 2"), plot2, theirs["p3"])
	n.a.conflicts(1)
	n.b.conflicts(1)
}

func TestANewAreaHidesNoConflictInALayerThatGoesWhole(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	must(t, n.c.editor().Exec(startEditingPlots))
	n.b.exec("UPDATE fence SET name = 'theirs'")
	n.settle()
	n.c.changeUnit("b", node.UnitSettings{Area: new("-5,-5,20,20")})
	n.c.exec("UPDATE fence SET name = 'office'")
	n.settle()
	n.b.conflicts(1)
}
