package acceptance

import (
	"fmt"
	"strings"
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

func TestAnOldRimIsFoundWhateverHasBecomeOfIt(t *testing.T) {
	const square = "0 0,4 0,4 2,4 4,0 4,0 0"
	bulge := func(to ...string) plotEdits { return plotEdits{"p1": moved(plot1, append([]string{"2 4"}, to...)...)} }
	for name, c := range map[string]struct {
		imported []plotEdits
		drawn    string
	}{
		"a part of one edge has moved": {
			[]plotEdits{{"p1": square}, {"p1": moved(square, "4 4", "4 4,3.75 4,3 6,2.25 4")}}, "0 4,4 4,4 8,0 8,0 4",
		},
		"the new polygon takes freed ground too": {
			[]plotEdits{{"p1": "4 0,0 0,0 4,4 4,4 0", "p2": ""}, {"p1": "4 0,0 0,1 2,1 4,2 6,4 4,4 0"}}, "0 0,1 2,1 4,4 4,4 8,0 8,0 0",
		},
		"its polygon was merged too": {[]plotEdits{asAtFirst, {"p1": "", "p2": moved(plots12, "2 4", "2 5")}}, northOfPlot1},
		"it came with the first of three imports": {
			[]plotEdits{asAtFirst, bulge("2 5"), bulge("2 6"), bulge("2 6", "2 0", "2 -1")}, moved(northOfPlot1, "2 4", "2 5"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				_, at := underImports(t, atCentral, c.imported...)
				at.savePlots(plotEdits{"+north": c.drawn})
				contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
			})
		})
	}
}

func TestARimOfThousandsOfEdgesIsKeptWhole(t *testing.T) {
	zigzag := func(y, far float64) string {
		var ring []string
		for i := range 3000 {
			ring = append(ring, fmt.Sprint(20+float64(i)/64, y+float64(i%2)/64))
		}
		return fmt.Sprintf("%s,80 %v,20 %[2]v,%s", strings.Join(ring, ","), far, ring[0])
	}
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, plotEdits{"+lake": zigzag(10, 0)}, plotEdits{"lake": zigzag(10.5, 0)})
		at.savePlots(plotEdits{"p1": moved(plot1, "0 2", "-1 2")})
		n.settle()
		n.b.expect("SELECT ST_MinX(geom) < 0 FROM plot WHERE name = 'p1'", "1")
		at.savePlots(plotEdits{"+north": zigzag(10, 20)})
		contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
	})
}

// The table has no overlap, but to merge p1 with what came in would make one.
func TestAnOldRimWithTopologicalPointsIsHeldAndCanBeConfirmed(t *testing.T) {
	const rim, north = "0 0,2 0,4 0,4 2,4 4,3.5 4,3 4,2 4,1 4,0.5 4,0 4,0 2,0 0", "0.25 4,3.75 4,3.75 8,0.25 8,0.25 4"
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, plotEdits{"p1": rim}, plotEdits{"p1": moved(rim, "2 4", "2 5")})
		p1 := moved(rim, "3.5 4", "3.75 4,3.5 4", "0.5 4", "0.5 4,0.25 4")
		at.mendAndConfirm(plotEdits{"+north": north, "p1": p1})
		n.b.hasShapes("plot", north, p1, plot2, plot3)
		equal(t, "cause", n.b.conflicts(1)[0].Code, "replaced")
	})
}

func TestAnOldRimIsFoundAfterItsPolygonHasBeenSaved(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underImports(t, atCentral, asAtFirst, plotEdits{"p1": moved(plot1, "2 4", "2 5")})
		at.savePlots(plotEdits{"p1": moved(plot1, "2 4", "2 5", "2 0", "2 -1")})
		n.settle()
		at.savePlots(plotEdits{"+north": northOfPlot1})
		contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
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
		"it fills a notch":            {[]plotEdits{asAtFirst, {"p1": moved(plot1, "2 4", "2 4,1 3")}}, "0 4,1 3,2 4,0 4"},
		"a split ends on the rim":     {[]plotEdits{asAtFirst, {"p1": east, "+piece": west}}, northOfPlot1},
		"it takes some freed ground":  {[]plotEdits{asAtFirst, {"p2": westOfPlot2}}, "6 0,8 0,8 2,6 2,6 0"},
		"it replaces a moved polygon": {[]plotEdits{asAtFirst, {"p2": "20 0,24 0,24 4,20 4,20 0"}}, "4 0,8 0,8 2,8 4,4 4,4 2,4 0"},
		"the rim's owner has gone":    {[]plotEdits{asAtFirst, {"p1": moved(plot1, "2 4", "2 5")}, {"p1": ""}}, northOfPlot1},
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
