package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of what `layer confirm` makes of a coverage that is held for a late save.

var mergeWestwards = plotEdits{"p1": plots12, "p2": ""}

// mendAndConfirm makes a save that holds the layer, and then each mend.
func (s *site) mendAndConfirm(saved plotEdits, mends ...plotEdits) {
	s.t.Helper()
	s.savePlots(saved)
	contains(s.t, fmt.Sprint(s.status().Problems), "layer plot is held")
	for _, mend := range mends {
		s.savePlots(mend)
	}
	s.satchel("layer", "confirm", "plot")
	s.net.converge()
}

// Two crews merge the middle plot into different neighbours, and the late one then trims the other's to fit its own.
func TestAMendInOnesOwnFavourStandsOnceItIsConfirmed(t *testing.T) {
	for name, trimmed := range map[string]string{
		"to the old shape": "4 4,2 4,0 4,0 2,0 0,2 0,4 0,4 2,4 4",
		"to a new shape":   moved(plot1, "0 2", "-1 2"),
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underImports(t, atCentral, asAtFirst, mergeWestwards)
				at.mendAndConfirm(plotEdits{"p3": plots23}, plotEdits{"p1": trimmed})
				n.b.hasShapes("plot", trimmed, plots23)
				equal(t, "cause", n.b.conflicts(1)[0].Code, "replaced")
				_, err := n.c.Resolve(t.Context(), []string{n.c.conflicts(1)[0].ID}, node.KeepUnit())
				contains(t, fmt.Sprint(err), "would leave a gap or an overlap")
			})
		})
	}
}

func TestAMendKeepsWhatCameInElsewhereOnTheSameShapes(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, mergeWestwards, plotEdits{"p3": moved(plot3, "12 2", "13 2")})
		at.mendAndConfirm(plotEdits{"p3": plots23}, plotEdits{"p1": plot1})
		n.b.conflicts(1)
		n.b.hasShapes("plot", plot1, "8 0,10 0,12 0,13 2,12 4,10 4,8 4,6 4,4 4,4 2,4 0,6 0,8 0")
	})
}

func TestAMendStandsBesideAGapThatIsMeant(t *testing.T) {
	const north = "8 4,10 4,12 4,12 8,8 8,8 4"
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, mergeWestwards, plotEdits{"+p4": north})
		gap := moved(north, "10 4", "10 5")
		at.mendAndConfirm(plotEdits{"p3": plots23}, plotEdits{"p1": plot1}, plotEdits{"p4": gap})
		n.b.hasShapes("plot", plot1, plots23, gap)
	})
}

func TestToConfirmWithNoMendKeepsTheImportAndTheConflict(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		imported := plotEdits{"p1": moved(bentBorder["p1"], "0 2", "-1 2"), "p2": bentBorder["p2"]}
		n, at := underImports(t, atCentral, asAtFirst, imported)
		at.mendAndConfirm(plotEdits{"p1": moved(plot1, "4 2", "5 2,5 3"), "p2": moved(plot2, "4 2", "5 3,5 2")})
		n.c.conflicts(map[bool]int{true: 1, false: 2}[atCentral])
		n.b.expect("SELECT ST_MinX(geom) < 0 FROM plot WHERE name = 'p1'", "1")
	})
}

func TestOtherSavesMakeNoMendOfAClash(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, bentBorder)
		at.savePlots(plotEdits{"+far": "20 0,24 0,24 4,20 4,20 0"})
		at.savePlots(plotEdits{"p1": moved(plot1, "4 2", "4 2,3 3"), "p2": plot2})
		at.exec("UPDATE plot SET name = 'checked' WHERE name = 'p1'")
		at.satchel("layer", "confirm", "plot")
		n.converge()
		equal(t, "there is a conflict", n.c.status().Conflicts > 0, true)
	})
}

// The import moves a corner that p1 and p2 share, and the vertex of p1's rim beside it. The late save moves only that vertex.
var (
	cornerAndRim = plotEdits{"p1": moved(plot1, "4 4", "5 5", "2 4", "2 5"), "p2": moved(plot2, "4 4", "5 5")}
	lateRim      = moved(plot1, "2 4", "2 3")
)

const firstTwoPlots = "(SELECT * FROM plot WHERE fid IN (1, 2))"

func TestNeighboursFollowWhenAMassDeleteIsConfirmed(t *testing.T) {
	junk := plotEdits{}
	for i := range 120 {
		junk[fmt.Sprint("+junk", i)] = fmt.Sprintf("%d 20,%d 20,%[1]d 21,%[1]d 20", 2*i, 2*i+1)
	}
	n, at := underImports(t, true, junk, cornerAndRim)
	at.exec("DELETE FROM plot WHERE name LIKE 'junk%'")
	at.mendAndConfirm(plotEdits{"p1": lateRim})
	n.b.hasShapes(firstTwoPlots, lateRim, plot2)
}

func TestNeighboursFollowWhenAGapIsConfirmedElsewhere(t *testing.T) {
	const x, y = "20 0,24 0,24 2,24 4,20 4,20 0", "24 0,28 0,28 4,24 4,24 2,24 0"
	bent := plotEdits{"x": moved(x, "24 2", "25 2"), "y": moved(y, "24 2", "25 2")}
	n, at := underImports(t, true, plotEdits{"+x": x, "+y": y}, cornerAndRim, bent)
	at.mendAndConfirm(plotEdits{"p1": lateRim, "x": moved(x, "24 2", "23 2")})
	n.b.hasShapes(firstTwoPlots, lateRim, plot2)
}

func TestAUnitCanKeepItsOwnRimAfterAGapIsConfirmedElsewhere(t *testing.T) {
	theirs := moved(plot3, "12 2", "13 2")
	n, at := underImports(t, true, asAtFirst, plotEdits{"p3": theirs}, bentBorder)
	at.mendAndConfirm(plotEdits{"p3": moved(plot3, "12 2", "14 2"), "p1": moved(bentBorder["p1"], "5 2", "5 2,3 3")})
	n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
	n.converge()
	n.c.hasShapes("(SELECT * FROM plot WHERE name = 'p3')", theirs)
}

// long gives the plots' west and east sides so many vertices that either is larger than a batch.
func long(shape string) string {
	side := func(x, from, to float64) string {
		const count = 140_000
		var vertices []string
		for i := 1.0; i < count; i++ {
			vertices = append(vertices, fmt.Sprint(x+i/count/2, from+(to-from)*i/count))
		}
		return strings.Join(vertices, ",")
	}
	return moved(shape, "0 2", side(-1, 4, 0), "12 2", side(13, 0, 4))
}

func TestAClashAlongTheOldRimOfALargeShapeStandsInAMend(t *testing.T) {
	n, at := underImports(t, false, plotEdits{"p1": long(plot1)}, plotEdits{"p1": long(moved(plot1, "2 4", "2 5"))})
	at.mendAndConfirm(plotEdits{"+north": northOfPlot1, "p1": long(moved(plot1, "2 4", "3 4,2 4"))})
	n.b.conflicts(1)
	n.b.expect("SELECT ST_MaxY(geom) = 4 FROM plot WHERE name = 'p1'", "1")
}

func TestAMendOfLargeShapesStands(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, plotEdits{"p1": long(plot1), "p3": long(plot3)}, plotEdits{"p1": long(plots12), "p2": ""})
		at.mendAndConfirm(plotEdits{"p3": long(plots23)}, plotEdits{"p1": long(moved(plot1, "2 0", "2 -1"))})
		n.b.conflicts(1)
		n.b.expect("SELECT ST_MaxX(geom) = 4 AND ST_MinY(geom) = -1 FROM plot WHERE name = 'p1'", "1")
		n.b.expect("SELECT ST_MinX(geom) = 4 FROM plot WHERE name = 'p3'", "1")
	})
}
