package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// In these tests an edit lies next to one that a choice undoes, and has vertices in common with it.

const (
	// These lie north of the first two plots.
	plot4   = "0 4,2 4,4 4,4 6,4 8,2 8,0 8,0 4"
	plot5   = "4 4,6 4,8 4,8 8,6 8,4 8,4 6,4 4"
	plots45 = "0 4,2 4,4 4,6 4,8 4,8 8,6 8,4 8,2 8,0 8,0 4"
)

func ownerlessParcels(t *testing.T) *network {
	t.Helper()
	n := geoPackages(t, parcels(t, ""))
	n.c.exec("DELETE FROM owner")
	n.converge()
	return n
}

func (n *network) addNorthernPlots() {
	n.c.savePlots(plotEdits{"+p4": plot4})
	n.c.savePlots(plotEdits{"+p5": plot5})
	n.converge()
}

func TestAnEditNextDoorToAnUndoneMergeStays(t *testing.T) {
	const west, east = "4 4,6 4,6 8,4 8,4 6,4 4", "6 4,8 4,8 8,6 8,6 4"
	byB := moved(plot2, "6 0", "6 -1")
	for name, c := range map[string]struct {
		edits plotEdits
		want  []string
	}{
		"a merge": {plotEdits{"p4": plots45, "p5": ""}, []string{plot1, byB, plot3, plots45}},
		"a split": {plotEdits{"p5": west, "+p6": east}, []string{plot1, byB, plot3, plot4, west, east}},
	} {
		t.Run(name, func(t *testing.T) {
			keepBAtEitherEnd(t, func(n *network) {
				n.addNorthernPlots()
				n.a.savePlots(plotEdits{"p1": plots12, "p2": ""})
				n.a.savePlots(c.edits)
				n.b.savePlots(plotEdits{"p2": byB})
			}, func(n *network) { n.c.hasShapes("plot", c.want...) })
		})
	}
}

func TestASplitStaysWhenItsBorderPassesBackToAPlotThatWasMerged(t *testing.T) {
	const west, east = "4 4,6 4,6 8,4 8,4 6,4 4", "6 4,8 4,8 8,6 8,6 4"
	byB := moved(plot3, "10 0", "10 -1")
	// A unit does not bring back a plot that rows can refer to.
	layers := setup{tables: []table{{"plot", "fid {serial}, name TEXT", "POLYGON"}}, allowEdits: true}
	keepBIn(t, layers, func(n *network) {
		n.c.savePlots(plotEdits{"+p1": plot1, "+p2": plot2, "+p3": plot3})
		n.addNorthernPlots()
		all := "0 0,2 0,4 0,6 0,8 0,10 0,12 0,12 2,12 4,10 4,8 4,6 4,4 4,2 4,0 4,0 2,0 0"
		n.a.savePlots(plotEdits{"p1": all, "p2": "", "p3": "", "p5": west, "+p6": east})
		n.b.savePlots(plotEdits{"p3": byB})
	}, func(n *network) { n.c.hasShapes("plot", plot1, plot2, byB, plot4, west, east) })
}

func TestAPlotThatWasDrawnAgainstAMergedOneIsInTheWayOfItsOldOutline(t *testing.T) {
	n := ownerlessParcels(t)
	const drawn = "4 4,8 4,8 8,4 8,4 4"
	n.a.savePlots(plotEdits{"p1": plots12, "p2": "", "+p4": drawn})
	n.b.savePlots(plotEdits{"p2": moved(plot2, "6 4", "6 5")})
	n.converge()
	n.c.exits(1, "has since been drawn against", "conflicts", "resolve", "--all", "--keep", "unit")
	n.c.hasShapes("plot", plots12, plot3, drawn)
}

func TestAPlotThatWasExtendedToAMergedOneGoesBackWithIt(t *testing.T) {
	const apart = "4 6,8 6,8 8,4 8,4 6"
	byB := moved(plot2, "6 4", "6 5")
	keepBAtEitherEnd(t, func(n *network) {
		n.c.savePlots(plotEdits{"+p4": apart})
		n.converge()
		n.a.savePlots(plotEdits{"p1": plots12, "p2": "", "p4": "4 6,4 4,6 4,8 4,8 6,8 8,4 8,4 6"})
		n.b.savePlots(plotEdits{"p2": byB})
	}, func(n *network) { n.c.hasShapes("plot", plot1, byB, plot3, apart) })
}

func TestASmallShareOfALongPlotGoesBackWithIt(t *testing.T) {
	// row returns the vertices between the ends of a long side, from west to east. Every other one is at the second height.
	row := func(even, odd int) (vertices []string) {
		for i := 1; i < 20; i++ {
			vertices = append(vertices, fmt.Sprint(2*i, " ", []int{even, odd}[i%2]))
		}
		return vertices
	}
	east := func(even, odd int) string { return strings.Join(row(even, odd), ",") }
	west := func(y int) string {
		vertices := row(y, y)
		slices.Reverse(vertices)
		return strings.Join(vertices, ",")
	}
	north := "0 0," + east(0, 0) + ",40 0,40 4,0 4,0 0"
	strip := "0 -4," + east(-4, -4) + ",39 -4,40 -4,40 -2,40 0," + west(0) + ",0 0,0 -2,0 -4"
	south := func(odd int, corner string) string {
		return "0 -8," + east(-8, odd) + ",40 -8,40 -4," + corner + "39 -4," + west(-4) + ",0 -4,0 -8"
	}
	grown := "0 -4," + east(-4, -4) + ",39 -4,40 -2,40 0,40 4,0 4,0 0,0 -2,0 -4"
	keepBAtEitherEnd(t, func(n *network) {
		n.c.savePlots(plotEdits{"p1": north, "p2": strip, "p3": south(-8, "")})
		n.converge()
		// The southern plot gets only a corner of the strip, and its far side is redrawn.
		n.a.savePlots(plotEdits{"p1": grown, "p2": "", "p3": south(-9, "40 -2,")})
		n.b.savePlots(plotEdits{"p2": moved(strip, "0 -2", "-1 -2")})
	}, func(n *network) { n.c.hasShapes("plot", north, moved(strip, "0 -2", "-1 -2"), south(-9, "")) })
}

func TestAChoiceThatUndoesASplitTellsOfThePieceThatGoes(t *testing.T) {
	n := ownerlessParcels(t)
	n.a.savePlots(plotEdits{"p2": "4 0,6 0,6 4,4 4,4 2,4 0", "+p4": "6 0,8 0,8 2,8 4,6 4,6 0"})
	n.b.savePlots(plotEdits{"p2": moved(plot2, "8 2", "7 2")})
	n.converge()
	contains(t, n.c.satchel("conflicts", "resolve", "--all", "--keep", "unit"), "deleted 1 feature which")
	n.c.hasShapes("plot", plot1, moved(plot2, "8 2", "7 2"), plot3)
}

func TestAUnitIsToldWhichGroupsItMustKeepAtOnce(t *testing.T) {
	n := ownerlessParcels(t)
	corners := []string{"4 0", "4 -1", "4 4", "4 5"}
	n.a.savePlots(plotEdits{"p1": moved(plot1, corners...), "p2": moved(plot2, corners...)})
	west, east := moved(plot1, "2 0", "2 -1"), moved(plot2, "6 4", "6 5")
	n.b.savePlots(plotEdits{"p1": west, "p2": east})
	n.converge()
	ids := n.b.conflictIDs(n.b)
	n.b.exits(1, "of its own, "+ids[1], "conflicts", "resolve", ids[0], "--keep", "unit")
	n.b.satchel("conflicts", "resolve", ids[0], ids[1], "--keep", "unit")
	n.converge()
	n.c.hasShapes("plot", west, east, plot3)
}

// keepBInTwoGroups settles the groups of the second and the fifth plot in each order, and both at once.
func keepBInTwoGroups(t *testing.T, at string, c rivalSaves) {
	t.Helper()
	// Each command names the conflicts of some keys.
	for order, commands := range map[string][][]string{
		"north first": {{"5"}, {"2"}}, "south first": {{"2"}, {"5"}}, "both at once": {{"2", "5"}},
	} {
		t.Run(order+" at "+at, func(t *testing.T) {
			n := ownerlessParcels(t)
			n.addNorthernPlots()
			n.a.savePlots(c.a)
			n.b.savePlots(c.b)
			n.converge()
			chooser := map[string]*site{"central": n.c, "b": n.b}[at]
			for _, keys := range commands {
				chooser.keepUnitsSideOf(keys)
				n.converge()
			}
			n.c.conflicts(0)
			n.c.hasShapes("plot", c.want...)
		})
	}
}

func TestASecondChoiceLeavesAMergeThatTheFirstHasKept(t *testing.T) {
	south := moved(plot2, "6 0", "6 -1")
	for _, at := range []string{"central", "b"} {
		keepBInTwoGroups(t, at, rivalSaves{
			plotEdits{"p1": plots12, "p2": "", "p5": moved(plot5, "6 8", "6 9")},
			plotEdits{"p2": south, "p4": plots45, "p5": ""},
			[]string{plot1, south, plot3, plots45},
		})
	}
}

func TestASecondChoiceLeavesAKeptSplitThatEndsWhereAnUndoneOneDid(t *testing.T) {
	// A road at x = 5 has made each crew split a plot there.
	const (
		southWest, southEast = "4 0,5 0,5 4,4 4,4 2,4 0", "5 0,6 0,8 0,8 2,8 4,6 4,5 4,5 0"
		northWest, northEast = "4 4,5 4,5 8,4 8,4 6,4 4", "5 4,6 4,8 4,8 8,6 8,5 8,5 4"
	)
	south := moved(plot2, "6 0", "6 -1")
	keepBInTwoGroups(t, "central", rivalSaves{
		plotEdits{"p2": southWest, "+p6": southEast, "p5": moved(plot5, "6 8", "6 9")},
		plotEdits{"p2": south, "p5": northWest, "+p7": northEast},
		[]string{plot1, south, plot3, plot4, northWest, northEast},
	})
}

// keepUnitsSideOf settles the conflicts of the rows with some keys in one command.
func (s *site) keepUnitsSideOf(keys []string) {
	s.t.Helper()
	open, err := s.Conflicts(s.t.Context(), node.ConflictFilter{})
	must(s.t, err)
	args := []string{"conflicts", "resolve", "--keep", "unit"}
	for _, c := range open {
		if slices.Contains(keys, c.Key) {
			args = append(args, c.ID)
		}
	}
	s.satchel(args...)
}
