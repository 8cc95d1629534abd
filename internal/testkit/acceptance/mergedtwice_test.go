package acceptance

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
)

// In these tests both units give a feature, or a piece of it, to a neighbour, and b's side is kept.

// keepBAtEitherEnd runs a test once for a choice at central, and once for one at the unit.
func keepBAtEitherEnd(t *testing.T, edit, check func(n *network)) {
	t.Helper()
	keepBIn(t, parcels(t, ""), func(n *network) {
		n.c.exec("DELETE FROM owner")
		n.converge()
		edit(n)
	}, check)
}

// keepBIn is [keepBAtEitherEnd] for any layers.
func keepBIn(t *testing.T, layers setup, edit, check func(n *network)) {
	t.Helper()
	for _, at := range []string{"central", "b"} {
		t.Run(at, func(t *testing.T) {
			n := geoPackages(t, layers)
			edit(n)
			n.converge()
			chooser := map[string]*site{"central": n.c, "b": n.b}[at]
			chooser.satchel("conflicts", "resolve", chooser.conflictIDs(n.b)[0], "--keep", "unit")
			n.converge()
			n.c.conflicts(0)
			check(n)
		})
	}
}

// rivalSaves is one save by each unit, and the plots that are to result.
type rivalSaves struct {
	a, b plotEdits
	want []string
}

func keepBInEach(t *testing.T, cases map[string]rivalSaves) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			keepBAtEitherEnd(t, func(n *network) {
				n.a.savePlots(c.a)
				n.b.savePlots(c.b)
			}, func(n *network) { n.c.hasShapes("plot", c.want...) })
		})
	}
}

func TestAnHeirGivesBackOnlyWhatTheKeptSideHasGivenToAnother(t *testing.T) {
	const (
		west   = "0 0,2 0,4 0,6 0,6 4,4 4,2 4,0 4,0 2,0 0"
		east   = "6 0,8 0,10 0,12 0,12 2,12 4,10 4,8 4,6 4,6 0"
		island = "4.5 1,5.5 1,5.5 3,4.5 3,4.5 1"
		jetty  = "4.5 -1,5.5 -1,5.5 3,4.5 3,4.5 -1"
	)
	byA := func(ring string) string { return moved(ring, "12 2", "13 2") }
	byB := func(ring string) string { return moved(ring, "12 2", "14 2") }
	holed := func(corner string) string { return moved(plots12, "0 2", corner) + "),(" + island }
	keepBInEach(t, map[string]rivalSaves{
		"into different neighbours": {
			plotEdits{"p1": plots12, "p2": "", "p3": byA(plot3)},
			plotEdits{"p2": "", "p3": byB(plots23)},
			[]string{plot1, byB(plots23)},
		},
		"a new plot in its place": {
			plotEdits{"p2": "", "p3": byA(plot3), "+p4": plot2},
			plotEdits{"p2": "", "p3": byB(plots23)},
			[]string{plot1, byB(plots23)},
		},
		"a bay of new vertices, and an edit far from it": {
			plotEdits{"p1": "0 0,2 0,4 0,4 0.5,5 0.5,5 1.5,4 1.5,4 2,4 4,2 4,0 4,-3 2,0 0", "p2": "", "p3": byA(plot3)},
			plotEdits{"p2": "", "p3": byB(plots23)},
			[]string{moved(plot1, "0 2", "-3 2"), byB(plots23)},
		},
		"a bay of new vertices, and a moved corner": {
			plotEdits{"p1": "0 0,2 0,4 0,4 0.5,5 0.5,5 1.5,4 1.5,4 2,5 4,2 4,0 4,-3 2,0 0", "p2": "", "p3": byA(plot3)},
			plotEdits{"p2": "", "p3": byB(plots23)},
			[]string{moved(plot1, "0 2", "-3 2"), byB(plots23)},
		},
		"a half each": {
			plotEdits{"p1": west, "p2": ""},
			plotEdits{"p2": "", "p3": east},
			[]string{west, east},
		},
		"a new plot on the other half": {
			plotEdits{"p2": "", "+p4": island},
			plotEdits{"p2": "", "p3": east},
			[]string{plot1, east, island},
		},
		"a new plot that reaches past the other half": {
			plotEdits{"p2": "", "p3": byA(plot3), "+p4": jetty},
			plotEdits{"p2": "", "p3": byB(east)},
			[]string{plot1, byB(east), jetty},
		},
		"into one neighbour, which gets a hole": {
			plotEdits{"p1": "POLYGON((" + holed("-1 2") + "))", "p2": "", "+p4": island},
			plotEdits{"p1": moved(plots12, "0 2", "-2 2"), "p2": ""},
			[]string{holed("-2 2"), plot3, island},
		},
	})
}

func TestALineThatBothSidesJoinToANeighbourIsNotDoubled(t *testing.T) {
	keepBAtEitherEnd(t, func(n *network) {
		n.c.draw("fence", "f1", "LINESTRING(0 9,1 9,2 9)")
		n.c.add("fence", "f2", "LINESTRING(2 9,3 9,4 9)")
		n.c.add("fence", "f3", "LINESTRING(4 9,5 9,6 9)")
		n.converge()
		for _, u := range []*site{n.a, n.b} {
			u.exec("DELETE FROM fence WHERE name = 'f2'")
		}
		n.a.draw("fence", "f1", "LINESTRING(0 9,1 9,2 9,3 9,4 9)")
		n.a.draw("fence", "f3", "LINESTRING(4 9,5 9,6 8)")
		n.b.draw("fence", "f3", "LINESTRING(2 9,3 9,4 9,5 9,6 7)")
	}, func(n *network) { n.c.hasShapes("fence", "0 9,1 9,2 9", "2 9,3 9,4 9,5 9,6 7") })
}

func TestAnHeirThatHasGrownAroundAPlotKeepsItsOtherEdits(t *testing.T) {
	const pond = "5 6,7 6,7 7,5 7,5 6"
	grown := moved(plot3, "10 4", "10 4,10 8,4 8,4 5,9 5")
	keepBAtEitherEnd(t, func(n *network) {
		n.c.savePlots(plotEdits{"+p4": pond})
		n.converge()
		n.a.savePlots(plotEdits{"p1": moved(plot1, "2 4", "3 4.5,8.5 4.5,8.5 9,2 9,2 4", "0 2", "-3 2"), "p4": ""})
		n.b.savePlots(plotEdits{"p3": grown, "p4": ""})
	}, func(n *network) { n.c.hasShapes("plot", moved(plot1, "0 2", "-3 2"), plot2, grown) })
}

func TestAPieceThatBothSidesCutOffGoesToOneNeighbour(t *testing.T) {
	const (
		rest = "4 0,6 0,8 0,8 2,4 2,4 0"
		west = "0 0,2 0,4 0,4 2,8 2,8 4,6 4,4 4,2 4,0 4,0 2,0 0"
		east = "8 0,10 0,12 0,12 2,12 4,10 4,8 4,6 4,4 4,4 2,8 2,8 0"
	)
	south := func(to string) string { return moved(rest, "6 0", to) }
	sliver := moved(plot3, "8 0", "8 -1", "8 4", "7.99 4")
	byA, byB := moved(plot3, "12 2", "13 2"), moved(east, "12 2", "14 2")
	keepBInEach(t, map[string]rivalSaves{
		"and nothing else": {
			plotEdits{"p1": west, "p2": rest},
			plotEdits{"p2": rest, "p3": east},
			[]string{plot1, rest, east},
		},
		"with an edit far from it": {
			plotEdits{"p1": west, "p2": south("6 -1")},
			plotEdits{"p2": rest, "p3": east},
			[]string{plot1, south("6 -1"), east},
		},
		"with a clash far from it": {
			plotEdits{"p1": west, "p2": south("6 -1")},
			plotEdits{"p2": south("6 -2"), "p3": east},
			[]string{plot1, south("6 -2"), east},
		},
		"with a clash in the neighbour": {
			plotEdits{"p1": west, "p2": rest, "p3": byA},
			plotEdits{"p2": rest, "p3": byB},
			[]string{plot1, rest, byB},
		},
		"but a sliver of a piece that only one cuts off is no rival": {
			plotEdits{"p1": west, "p2": south("6 -1")},
			plotEdits{"p2": moved(plot2, "6 0", "6 -2", "8 0", "8 -1"), "p3": sliver},
			[]string{west, moved(rest, "6 0", "6 -2", "8 0", "8 -1"), sliver},
		},
		"which is the same one": {
			plotEdits{"p2": rest, "p3": moved(east, "12 2", "13 2"), "p1": moved(plot1, "0 2", "-3 2")},
			plotEdits{"p2": rest, "p3": byB},
			[]string{moved(plot1, "0 2", "-3 2"), rest, byB},
		},
	})
}

func TestAPartThatBothSidesHandOverGoesToOneNeighbour(t *testing.T) {
	const (
		home  = "0 9,2 9,4 9,4 12,2 12,0 12,0 9"
		apart = "0 0,2 0,2 4,0 4,0 0"
		// To cut the middle out of this strip changes edges, but no vertex.
		strip, middle = "3 0,4 0,5 0,6 0,6 4,5 4,4 4,3 4,2 3,2 2,2 1,3 0", "4 0,5 0,5 4,4 4,4 0"
		// The middle plot is cut into these halves, which puts a vertex on two of its edges.
		west, east = "4 0,5 0,5 4,4 4,4 2,4 0", "5 0,6 0,8 0,8 2,8 4,6 4,5 4,5 0"
		grown      = "5 0,6 0,8 0,10 0,12 0,12 2,12 4,10 4,8 4,6 4,5 4,5 0"
	)
	parts := func(rings ...string) string { return "MULTIPOLYGON(((" + strings.Join(rings, ")),((") + ")))" }
	ends := func(tip string) string { return parts("3 0,4 0,4 4,3 4,2 3,"+tip+",2 1,3 0", "5 0,6 0,6 4,5 4,5 0") }
	edited := parts(moved(home, "2 12", "2 13"))
	layers := setup{tables: []table{{"plot", "fid {serial}, name TEXT", "MULTIPOLYGON"}}, allowEdits: true}
	for name, c := range map[string]struct {
		p1, p2 string
		a, b   plotEdits
		want   []string
	}{
		"a whole part": {
			parts(apart), parts(home, plot2),
			plotEdits{"p2": parts(home), "p3": parts(plots23)},
			plotEdits{"p2": parts(home), "p1": parts(apart, plot2)},
			[]string{parts(apart, plot2), parts(home), parts(plot3)},
		},
		"a whole part, with an edit far from it": {
			parts(apart), parts(home, plot2),
			plotEdits{"p2": edited, "p3": parts(plots23)},
			plotEdits{"p2": parts(home), "p1": parts(apart, plot2)},
			[]string{parts(apart, plot2), edited, parts(plot3)},
		},
		"a strip between vertices that stay": {
			parts(home), parts(strip),
			plotEdits{"p2": ends("2 2"), "p1": parts(home, middle)},
			plotEdits{"p2": ends("1 2"), "p3": parts(plot3, middle)},
			[]string{parts(home), ends("1 2"), parts(plot3, middle)},
		},
		"a piece that central's heir has as a part": {
			parts(home), parts(plot2),
			plotEdits{"p2": parts(west), "p1": parts(home, east)},
			plotEdits{"p2": parts(west), "p3": parts(grown)},
			[]string{parts(home), parts(west), parts(grown)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			keepBIn(t, layers, func(n *network) {
				n.c.savePlots(plotEdits{"+p1": c.p1, "+p2": c.p2, "+p3": parts(plot3)})
				n.converge()
				n.a.savePlots(c.a)
				n.b.savePlots(c.b)
			}, func(n *network) { n.c.hasShapes("plot", c.want...) })
		})
	}
}

func TestAStretchThatBothSidesCutOutOfALineIsNotDoubled(t *testing.T) {
	layers := setup{tables: []table{{"road", "fid {serial}, name TEXT", "GEOMETRY"}}, allowEdits: true}
	const ends = "MULTILINESTRING((0 0,1 0),(2 0,3 0,4 0,5 0,6 0))"
	for _, whole := range []string{"0 0,1 0,2 0,3 0,4 0,5 0,6 0", "0 0,3 0,4 0,5 0,6 0"} {
		keepBIn(t, layers, func(n *network) {
			n.c.add("road", "r1", "LINESTRING("+whole+")")
			n.converge()
			n.a.draw("road", "r1", ends)
			n.b.draw("road", "r1", strings.Replace(ends, "6 0", "6 1", 1))
			for _, u := range []*site{n.a, n.b} {
				u.add("road", "by "+u.Name(), "LINESTRING(1 0,2 0)")
			}
		}, func(n *network) {
			sameLines(n.c.t, "roads", n.c.query("SELECT name FROM road ORDER BY name"), []string{"by b", "r1"})
		})
	}
}

func TestAnHeirDoesNotLoseWhatItHasDoneToFitTheKeptSide(t *testing.T) {
	n := ownerlessParcels(t)
	bay := moved(plot1, "4 0", "4 0,4 0.5,5 0.5,5 1.5,4 1.5")
	n.a.savePlots(plotEdits{"p1": bay, "p2": "", "p3": moved(plot3, "12 2", "13 2")})
	n.a.exchange()
	n.b.savePlots(plotEdits{"p2": "", "p3": moved(plots23, "4 4", "3 4", "12 2", "14 2")})
	n.c.receive(n.b.send(), importer.Applied)
	n.b.draw("plot", "p1", moved(plot1, "4 4", "3 4"))
	n.converge()
	n.c.exits(1, "has since done to fit", "conflicts", "resolve", n.c.conflictIDs(n.b)[0], "--keep", "unit")
	n.c.hasShapes("plot", moved(bay, "4 4", "3 4"), moved(plot3, "12 2", "13 2"))
}

func TestAPieceOfASplitStaysBesideGroundThatChangesHands(t *testing.T) {
	const upper, lower = "4 6,8 6,8 8,4 8,4 6", "4 4,6 4,8 4,8 6,4 6,4 4"
	keepBAtEitherEnd(t, func(n *network) {
		n.c.savePlots(plotEdits{"+p4": "4 4,6 4,8 4,8 6,8 8,4 8,4 6,4 4"})
		n.converge()
		n.a.savePlots(plotEdits{"p1": plots12, "p2": "", "p4": upper, "+p5": lower})
		n.b.savePlots(plotEdits{"p2": "", "p3": plots23})
	}, func(n *network) { n.c.hasShapes("plot", plot1, plots23, upper, lower) })
}
