package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of the features that were only snapped to a shape which a late save or a mend has overwritten.

// underAnyEditor has an editor stay open at one end, on each kind of store.
func underAnyEditor(t *testing.T, test func(*testing.T, *network, *site)) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		portable(t, parcels(t, "vertex"), func(t *testing.T, n *network) {
			test(t, n, map[bool]*site{true: n.c, false: n.a}[atCentral])
		})
	})
}

// openPlots opens an editor, and returns what saves a statement in it.
func (s *site) openPlots() (save func(statements ...string)) {
	if _, isFile := s.db.(gpkgFile); isFile {
		must(s.t, s.editor().Exec(startEditingPlots))
		return func(statements ...string) { s.exec(strings.Join(statements, ";")) }
	}
	s.exec("GRANT ALL ON plot TO editor; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO editor")
	editor := s.connectAs("editor", "QGIS")
	return func(statements ...string) { editor.exec(strings.Join(statements, ";")) }
}

func TestAFenceThatMovedBeforeItsPlotFollowsAMend(t *testing.T) {
	for name, c := range map[string]struct {
		fences []string
		rim    string
	}{
		"at once":         {[]string{bentFence}, bentRim},
		"in two steps":    {[]string{moved(fenceOnRim, "2 4", "2 4.5"), bentFence}, bentRim},
		"by a new vertex": {[]string{moved(fenceOnRim, "2 4", "1 5,2 4")}, moved(plot1, "2 4", "2 4,1 5")},
	} {
		t.Run(name, func(t *testing.T) {
			underAnyEditor(t, func(t *testing.T, n *network, at *site) {
				n.b.drawFence(moved(fenceOnRim, "6 4", "7 4"))
				n.converge()
				n.b.drawFence(fenceOnRim)
				n.converge()
				save := at.openPlots()
				for _, fence := range c.fences {
					n.b.drawFence(fence)
					n.settle()
				}
				n.b.savePlots(plotEdits{"p1": c.rim})
				n.settle()
				north := "INSERT INTO plot (name, geom) VALUES ('north', " + shapeIn(at.db, northOfPlot1) + ")"
				save(north, redrawPlot(at.db, "p1", overBentRim["p1"]))
				contains(t, fmt.Sprint(at.status().Problems), "layer plot is held")
				at.satchel("layer", "confirm", "plot")
				n.converge()
				n.b.hasShapes("fence", fenceOnRim)
				told := n.b.conflicts(2)
				equal(t, "group", told[0].Group, told[1].Group)

				at.exec("DELETE FROM plot WHERE name = 'north'")
				n.settle()
				n.c.resolve(node.KeepUnit(), told...)
				n.converge()
				n.a.hasShapes("plot", moved(c.rim, "2 0", "2 -1"), plot2, plot3)
				n.a.hasShapes("fence", c.fences[len(c.fences)-1])
			})
		})
	}
}

func TestAFenceFollowsALateSaveOnlyBackToTheOutline(t *testing.T) {
	const longFence = "0 0,0 2,0 4,2 4,4 4,6 4"
	nextToTheBend := moved(plot1, "0 4", "-1 4")
	for name, c := range map[string]struct {
		// Unit b saves the fences in turn, and then the plot.
		fences       []string
		theirs, late string
		want         string
	}{
		"the save has the old vertex": {[]string{fenceOnRim, bentFence}, bentRim, nextToTheBend, fenceOnRim},
		"the save has its own vertex": {[]string{fenceOnRim, bentFence}, bentRim, moved(plot1, "2 4", "2 4.5"), bentFence},
		"the save has one old vertex of two": {
			[]string{longFence, moved(longFence, "2 4", "2 5", "0 0", "-1 -1")}, moved(bentRim, "0 0", "-1 -1"),
			moved(plot1, "2 4", "2 4.5", "2 0", "2 -1"), moved(longFence, "2 4", "2 5"),
		},
		"the fence came from elsewhere": {[]string{"0 6,2 6,4 6,6 4", bentFence}, bentRim, nextToTheBend, bentFence},
		"the fence had gone its own way": {
			[]string{fenceOnRim, moved(fenceOnRim, "2 4", "2 6")}, bentRim, nextToTheBend, moved(fenceOnRim, "2 4", "2 6"),
		},
	} {
		for _, together := range []bool{true, false} {
			if together && strings.HasPrefix(name, "the fence") {
				continue
			}
			t.Run(fmt.Sprint(name, "/together=", together), func(t *testing.T) {
				n := geoPackages(t, parcels(t, "vertex"))
				n.b.drawFence(c.fences[0])
				n.converge()
				n.c.openPlots()
				n.b.drawFence(c.fences[1])
				if !together {
					n.settle()
				}
				n.b.savePlots(plotEdits{"p1": c.theirs})
				n.settle()
				n.c.savePlots(plotEdits{"p1": c.late})
				n.converge()
				n.b.hasShapes("plot", c.late, plot2, plot3)
				n.b.hasShapes("fence", c.want)

				n.b.resolve(node.KeepUnit(), n.b.conflicts(map[bool]int{true: 1, false: 2}[c.want == c.fences[1]])...)
				n.converge()
				n.a.hasShapes("fence", c.fences[1])
				n.a.conflicts(0)
			})
		}
	}
}

func TestARoadStaysWhereALateSaveHasLeftItsJunction(t *testing.T) {
	n := geoPackages(t, parcels(t, "vertex"))
	n.b.drawFence("0 8,2 8,4 8")
	n.b.exec("INSERT INTO fence (name, geom) VALUES ('f2', " + shapeIn(n.b.db, "LINESTRING(4 8,6 8,8 8)") + ")")
	n.converge()
	n.c.openPlots()
	n.b.drawFence("0 8,2 8,4 10")
	n.b.draw("fence", "f2", "LINESTRING(4 10,6 8,8 8)")
	n.settle()
	n.c.drawFence("0 8,2 8,4 9")
	n.converge()
	n.b.hasShapes("fence", "0 8,2 8,4 9", "4 10,6 8,8 8")
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.converge()
	n.b.hasShapes("fence", "0 8,2 8,4 10", "4 10,6 8,8 8")
}
