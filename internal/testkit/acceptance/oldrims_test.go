package acceptance

import (
	"fmt"
	"testing"
)

// These tests are of a polygon that is drawn along the rim of another while an import changes that.

// northOfPlot1 has the vertices of plot1's rim.
const northOfPlot1 = "0 4,2 4,4 4,4 8,0 8,0 4"

func TestAPolygonThatIsDrawnAlongAnOldRimIsHeldUntilItFits(t *testing.T) {
	for name, c := range map[string]struct{ movedTo, drawn string }{
		"an overlap":             {"2 5", northOfPlot1},
		"a gap":                  {"2 3", northOfPlot1},
		"snapped to the corners": {"2 5", "0 4,4 4,4 8,0 8,0 4"},
		"snapped to an edge":     {"2 3", "0.5 4,1.5 4,1.5 8,0.5 8,0.5 4"},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				p1, north := moved(plot1, "2 4", c.movedTo), moved(northOfPlot1, "2 4", c.movedTo)
				n, at := underImports(t, atCentral, asAtFirst, plotEdits{"p1": p1})
				at.savePlots(plotEdits{"+north": c.drawn})
				contains(t, fmt.Sprint(at.status().Problems), " and 1;")
				at.savePlots(plotEdits{"north": north})
				n.converge()
				n.c.conflicts(0)
				n.b.hasShapes("plot", north, p1, plot2, plot3)
			})
		})
	}
}

// The table has no overlap, but to merge p1 with what came in would make one.
func TestAnOldRimWithTopologicalPointsIsHeldAndCanBeConfirmed(t *testing.T) {
	const rim, north = "0 0,2 0,4 0,4 2,4 4,3.5 4,3 4,2 4,1 4,0.5 4,0 4,0 2,0 0", "0.25 4,3.75 4,3.75 8,0.25 8,0.25 4"
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, plotEdits{"p1": rim}, plotEdits{"p1": moved(rim, "2 4", "2 5")})
		p1 := moved(rim, "3.5 4", "3.75 4,3.5 4", "0.5 4", "0.5 4,0.25 4")
		at.mendAndConfirm(plotEdits{"+north": north, "p1": p1})
		n.b.hasShapes("plot", north, p1, plot2, plot3)
	})
}

func TestAnOldRimThatIsDrawnAgainCanBeConfirmed(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, plotEdits{"p1": moved(plot1, "2 4", "2 5")})
		at.mendAndConfirm(plotEdits{"+north": northOfPlot1}, plotEdits{"p1": plot1})
		n.b.hasShapes("plot", northOfPlot1, plot1, plot2, plot3)
	})
}

func TestAPolygonThatFitsWhatBecameOfARimIsNotHeld(t *testing.T) {
	const east, west = "1 0,2 0,4 0,4 2,4 4,2 4,1 4,1 0", "0 0,1 0,1 4,0 4,0 2,0 0"
	for name, c := range map[string]struct {
		imported []plotEdits
		drawn    string
	}{
		"it fills a notch":         {[]plotEdits{asAtFirst, {"p1": moved(plot1, "2 4", "2 4,1 3")}}, "0 4,1 3,2 4,0 4"},
		"a split ends on the rim":  {[]plotEdits{asAtFirst, {"p1": east, "+piece": west}}, northOfPlot1},
		"the rim's owner has gone": {[]plotEdits{asAtFirst, {"p1": moved(plot1, "2 4", "2 5")}, {"p1": ""}}, northOfPlot1},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underImports(t, atCentral, c.imported...)
				at.savePlots(plotEdits{"+north": c.drawn})
				n.converge()
				n.b.hasShapes("(SELECT * FROM plot WHERE name = 'north')", c.drawn)
			})
		})
	}
}
