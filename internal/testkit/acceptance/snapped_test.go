package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// These tests are of the features that were only snapped to a shape in which one edit has won over another.

// openPlots opens an editor, and returns what saves a statement in it.
func (s *site) openPlots() (save func(statement string)) {
	if _, isFile := s.db.(gpkgFile); isFile {
		must(s.t, s.editor().Exec(startEditingPlots))
		return func(statement string) { s.exec(statement) }
	}
	s.exec("GRANT ALL ON plot TO editor; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO editor")
	editor := s.connectAs("editor", "QGIS")
	return func(statement string) { editor.exec(statement) }
}

// Only the edits of one revision are tied. So a fence that has gone in before its plot stays, whichever end saves first.
func TestALateSaveLeavesAnEarlierFenceAsATimelyOneWould(t *testing.T) {
	nextToTheBend := moved(plot1, "0 4", "-1 4")
	for _, late := range []bool{false, true} {
		t.Run(fmt.Sprint("late=", late), func(t *testing.T) {
			portable(t, parcels(t, "vertex"), func(t *testing.T, n *network) {
				n.b.drawFence(fenceOnRim)
				n.converge()
				inEditor := n.c.openPlots()
				save := sync.OnceFunc(func() { inEditor(redrawPlot(n.c.db, "p1", nextToTheBend)) })
				n.b.drawFence(bentFence)
				n.settle()
				n.b.savePlots(plotEdits{"p1": bentRim})
				if !late {
					save()
				}
				n.settle()
				save()
				n.converge()
				n.a.hasShapes("plot", nextToTheBend, plot2, plot3)
				n.a.hasShapes("fence", bentFence)

				n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
				n.converge()
				n.a.hasShapes("plot", bentRim, plot2, plot3)
				n.a.hasShapes("fence", bentFence)
			})
		})
	}
}

func TestAFenceFollowsALateSaveOnlyBackToTheOutline(t *testing.T) {
	const longFence = "0 0,0 2,0 4,2 4,4 4,6 4"
	for name, c := range map[string]struct{ fence, theirFence, theirs, late, want string }{
		"the save has the old vertex": {fenceOnRim, bentFence, bentRim, moved(plot1, "0 4", "-1 4"), fenceOnRim},
		"the save has its own vertex": {fenceOnRim, bentFence, bentRim, moved(plot1, "2 4", "2 4.5"), bentFence},
		"the save has a vertex on the old edge": {
			fenceOnRim, moved(fenceOnRim, "2 4", "1 5,2 4"), moved(plot1, "2 4", "2 4,1 5"), moved(plot1, "2 4", "2 4,1 4"), fenceOnRim,
		},
		"the save has the old edge beside its own vertex": {
			longFence, "0 0,-1 2,0 4,1 5,2 4,4 4,6 4", moved(plot1, "2 4", "2 4,1 5", "0 2", "-1 2"),
			moved(plot1, "2 4", "2 4,1 4", "0 2", "-2 2"), moved(longFence, "0 2", "-1 2"),
		},
		"the fence lacks the old vertex": {
			"0 4,4 4,6 4", bentFence, bentRim, moved(plot1, "0 2", "-1 2", "0 4", "-1 4"), "0 4,4 4,6 4",
		},
		"the fence ends on the old edge": {
			"1 8,1 6,1 4", "1 8,1 6,1 5", moved(plot1, "2 4", "2 4,1 5"), moved(plot1, "2 4", "2 4,0.5 4"), "1 8,1 6,1 4",
		},
		"the save has one old vertex of two": {
			longFence, moved(longFence, "2 4", "2 5", "0 0", "-1 -1"), moved(bentRim, "0 0", "-1 -1"),
			moved(plot1, "2 4", "2 4.5", "2 0", "2 -1"), moved(longFence, "2 4", "2 5"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, parcels(t, "vertex"))
			n.b.drawFence(c.fence)
			n.converge()
			n.c.openPlots()
			n.b.drawFence(c.theirFence)
			n.b.savePlots(plotEdits{"p1": c.theirs})
			n.settle()
			n.c.savePlots(plotEdits{"p1": c.late})
			n.converge()
			n.b.hasShapes("plot", c.late, plot2, plot3)
			n.b.hasShapes("fence", c.want)

			n.b.resolve(node.KeepUnit(), n.b.conflicts(map[bool]int{true: 1, false: 2}[c.want == c.theirFence])...)
			n.converge()
			n.a.hasShapes("fence", c.theirFence)
			n.a.conflicts(0)
		})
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

// A crew moves a corner in two steps, and only the first clashes with central's move of it.
func TestKeepingAnEditLeavesTheNeighboursThatHaveSinceFollowedIt(t *testing.T) {
	type step func(s *site, corner string)
	fence := func(s *site, corner string) { s.drawFence("4 0," + corner + ",4 4") }
	west := func(s *site, corner string) { s.savePlots(plotEdits{"p1": moved(plot1, "4 2", corner)}) }
	east := func(s *site, corner string) { s.savePlots(plotEdits{"p2": moved(plot2, "4 2", corner)}) }
	for name, c := range map[string]struct {
		first, second []step
		mayBeLate     bool
	}{
		"the fence first": {[]step{fence}, []step{west, east}, true},
		"the plots first": {[]step{west, east}, []step{fence}, true},
		"one plot first":  {[]step{west}, []step{east, fence}, false},
	} {
		for _, late := range slices.Compact([]bool{false, c.mayBeLate}) {
			t.Run(fmt.Sprint(name, "/late=", late), func(t *testing.T) {
				atBothEnds(t, func(t *testing.T, keptAtCentral bool) {
					n := geoPackages(t, parcels(t, "vertex"))
					take := func(s *site, steps []step, corner string) {
						for _, step := range steps {
							step(s, corner)
						}
					}
					if late {
						n.c.openPlots()
					} else {
						take(n.c, c.first, "3 2")
					}
					take(n.b, c.first, "5 2")
					n.b.push()
					take(n.b, c.second, "5 2")
					n.settle()
					if late {
						take(n.c, c.first, "3 2")
					}
					n.converge()
					n.b.conflicts(len(c.first))
					n.keepUnit(keptAtCentral)
					n.a.hasShapes("plot", moved(plot1, "4 2", "5 2"), moved(plot2, "4 2", "5 2"), plot3)
					n.a.hasShapes("fence", "4 0,5 2,4 4")
					n.c.conflicts(0)
				})
			})
		}
	}
}

func TestKeepingAnEditLeavesAPostThatHasSinceFollowedIt(t *testing.T) {
	atBothEnds(t, func(t *testing.T, keptAtCentral bool) {
		n := geoPackages(t, setup{allowEdits: true, tables: []table{
			{"plot", "fid {serial}, name TEXT", "POLYGON"},
			{"fence", "fid {serial}, name TEXT", "LINESTRING"},
			{"post", "fid {serial}, name TEXT", "POINT"},
		}})
		n.c.savePlots(plotEdits{"+p1": plot1, "+p2": plot2})
		n.c.add("fence", "f1", "LINESTRING(4 0,4 2,4 4)")
		n.c.add("post", "stone", "POINT(4 2)")
		n.converge()
		// The fence goes back with central's edit, and must not take the stone along.
		n.c.moveBorder("3 2")
		n.c.drawFence("4 0,3 2,4 4")
		n.b.moveBorder("5 2")
		n.b.push()
		n.b.draw("post", "stone", "POINT(5 2)")
		n.converge()
		n.keepUnit(keptAtCentral)
		n.a.hasShapes("fence", "4 0,4 2,4 4")
		n.a.hasShapes("post", "5 2")
	})
}

func TestAUnitCannotKeepALateSaveWhoseNeighbourCameInApart(t *testing.T) {
	n, at := underImports(t, false, asAtFirst, bentBorder)
	n.b.drawFence("4 0,5 2,4 4")
	n.settle()
	at.moveBorder("3 2")
	n.converge()
	at.exits(1, "have it settled at central", "conflicts", "resolve", at.conflicts(2)[0].ID, "--keep", "unit")
	n.c.resolve(node.KeepUnit(), n.c.conflicts(2)...)
	n.converge()
	n.b.hasShapes("fence", "4 0,4 2,4 4")
}

// keepUnit settles all conflicts so, at central or at unit b.
func (n *network) keepUnit(atCentral bool) {
	n.t.Helper()
	judge := map[bool]*site{true: n.c, false: n.b}[atCentral]
	open, err := judge.Conflicts(n.t.Context(), node.ConflictFilter{})
	must(n.t, err)
	judge.resolve(node.KeepUnit(), open...)
	n.converge()
}

func TestARivalMergeIsUndoneThoughItsCornerHasFollowed(t *testing.T) {
	const (
		top    = "0 4,2 4,4 4,6 4,8 4,8 8,0 8,0 4"
		merged = "0 4,2 4,4 4,4 2,4 0,6 0,8 0,8 2,8 4,8 8,0 8,0 4"
	)
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n := geoPackages(t, parcels(t, "vertex"))
		n.c.exec("DELETE FROM owner; DELETE FROM fence")
		n.c.savePlots(plotEdits{"p3": top})
		n.converge()
		n.c.savePlots(plotEdits{"p3": merged, "p2": ""})
		n.b.savePlots(plotEdits{"p1": moved(plots12, "0 4", "-1 4"), "p2": ""})
		n.b.push()
		n.b.savePlots(plotEdits{"p3": moved(top, "0 4", "-1 4")})
		n.converge()
		n.keepUnit(atCentral)
		n.a.hasShapes("plot", moved(plots12, "0 4", "-1 4"), moved(top, "0 4", "-1 4"))
	})
}

func TestANeighbourThatHasFollowedAndBeenSplitStays(t *testing.T) {
	const south, north = "4 0,6 0,8 0,8 2,3 2,4 0", "3 2,8 2,8 4,6 4,4 4,3 2"
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n := geoPackages(t, parcels(t, "vertex"))
		n.c.savePlots(plotEdits{"p1": moved(plot1, "4 2", "2 2")})
		n.b.savePlots(plotEdits{"p1": moved(plot1, "4 2", "3 2")})
		n.b.push()
		n.b.savePlots(plotEdits{"p2": moved(plot2, "4 2", "3 2")})
		n.converge()
		n.b.savePlots(plotEdits{"p2": south, "+p4": north})
		n.converge()
		n.keepUnit(atCentral)
		n.a.hasShapes("plot", moved(plot1, "4 2", "3 2"), south, plot3, north)
	})
}

const fenceAround = "0 0,2 0,4 0,4 2,4 4,2 4,0 4"

func without(shape, vertex string) string { return strings.Replace(shape, vertex+",", "", 1) }

func TestAKeptEditIsRefusedIfAFenceWouldLoseItsFit(t *testing.T) {
	type edit func(shape string) string
	move := func(from, to string) edit { return func(shape string) string { return moved(shape, from, to) } }
	remove := func(vertex string) edit { return func(shape string) string { return without(shape, vertex) } }
	// The two vertices are adjacent, so the fence has both edits in one run.
	for name, c := range map[string]struct{ central, unit edit }{
		"a move beside a removal": {remove("4 0"), move("4 2", "5 2")},
		"a move beside a move":    {move("4 0", "4 -1"), move("4 2", "5 2")},
		"a removal beside a move": {move("4 0", "4 -1"), remove("4 2")},
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, parcels(t, "vertex"))
			n.c.drawFence(fenceAround)
			n.converge()
			n.c.savePlots(plotEdits{"p1": c.central(plot1)})
			n.c.drawFence(c.central(fenceAround))
			n.b.savePlots(plotEdits{"p1": c.unit(plot1)})
			n.converge()
			n.b.drawFence(c.unit(c.central(fenceAround)))
			n.converge()
			for _, s := range []*site{n.c, n.b} {
				s.exits(1, "what fence 1 has since done", "conflicts", "resolve", s.conflicts(1)[0].ID, "--keep", "unit")
				s.hasShapes("fence", c.unit(c.central(fenceAround)))
			}
		})
	}
}

func TestAFenceKeepsOnlyTheRunsThatFitAKeptEdit(t *testing.T) {
	const fence = fenceAround
	bent, bentFence := moved(plot1, "4 2", "3 2", "2 4", "2 5"), moved(fence, "2 4", "2 5")
	for name, c := range map[string]struct{ central, centralsFence, unit, unitsFence, want string }{
		"a moved vertex": {
			bent, bentFence, moved(plot1, "4 2", "5 2", "2 4", "2 6"), moved(bentFence, "4 2", "5 2"), moved(fence, "4 2", "5 2"),
		},
		"a removed vertex": {
			bent, bentFence, without(moved(plot1, "2 4", "2 6"), "4 2"), without(bentFence, "4 2"), without(fence, "4 2"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n := geoPackages(t, parcels(t, "vertex"))
				n.c.drawFence(fence)
				n.converge()
				n.c.savePlots(plotEdits{"p1": c.central})
				n.c.drawFence(c.centralsFence)
				n.b.savePlots(plotEdits{"p1": c.unit})
				n.converge()
				n.b.drawFence(c.unitsFence)
				n.converge()
				n.keepUnit(atCentral)
				n.a.hasShapes("fence", c.want)
			})
		})
	}
}

func TestAFenceKeepsItsHeightIfALateSaveHasAnother(t *testing.T) {
	n := geoPackages(t, setup{allowEdits: true, tables: []table{
		{"plot", "fid {serial}, name TEXT", "POLYGON Z"},
		{"fence", "fid {serial}, name TEXT", "LINESTRING Z"},
	}})
	plot := func(z string) string { return "POLYGON Z((0 0 0,4 0 0,4 4 0,2 4 " + z + ",0 4 0,0 0 0))" }
	fence := func(z string) string { return "LINESTRING Z(0 4 0,2 4 " + z + ",4 4 0)" }
	n.c.add("plot", "p1", plot("0"))
	n.c.add("fence", "f1", fence("0"))
	n.converge()
	n.c.openPlots()
	n.b.draw("plot", "p1", plot("5"))
	n.b.draw("fence", "f1", fence("5"))
	n.settle()
	raised := n.b.query("SELECT hex(geom) FROM fence")
	n.c.draw("plot", "p1", plot("6"))
	n.converge()
	n.b.conflicts(1)
	n.b.expect("SELECT hex(geom) FROM fence", raised...)
}

func TestAKeptEditIsRefusedIfItWouldPartThePlotsThatHaveFollowedIt(t *testing.T) {
	const fence = "4 8,4 4,2 4,0 4"
	// Central's vertex is next to the corner in p1, so that both would go together.
	followCorner := func(n *network) {
		n.c.drawFence(fence)
		n.converge()
		n.c.drawFence(moved(fence, "2 4", "2 5"))
		n.c.savePlots(plotEdits{"p1": bentRim})
		n.b.drawFence(moved(fence, "4 4", "3 4"))
		n.converge()
		n.b.savePlots(plotEdits{"p1": moved(bentRim, "4 4", "3 4"), "p2": moved(plot2, "4 4", "3 4")})
	}
	followFence := func(n *network) {
		n.c.drawFence("4 0,2 2,4 4")
		n.b.drawFence("4 0,3 2,4 4")
		n.b.push()
		n.b.moveBorder("3 2")
	}
	followPlot := func(n *network) {
		n.c.savePlots(plotEdits{"p1": moved(plot1, "4 2", "2 2")})
		n.b.savePlots(plotEdits{"p1": moved(plot1, "4 2", "3 2")})
		n.b.push()
		n.b.savePlots(plotEdits{"p2": moved(plot2, "4 2", "3 2")})
	}
	newSouth := plotEdits{"p2": "3.5 3,8 3,8 4,6 4,3 4,3.5 3", "+p4": "4 0,6 0,8 0,8 2,8 3,3.5 3,4 2,4 0"}
	newWest := plotEdits{"p2": eastOfPlot2, "+p4": moved(westOfPlot2, "4 2", "3 2")}
	for name, c := range map[string]struct {
		follow func(*network)
		split  plotEdits
	}{
		"one of two would go back": {followCorner, nil},
		"a piece would go":         {followCorner, newSouth},
		"a new piece has a fence":  {followFence, newWest},
		"a new piece has a border": {followPlot, newWest},
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, parcels(t, "vertex"))
			c.follow(n)
			n.converge()
			if c.split != nil {
				n.b.savePlots(c.split)
				n.converge()
			}
			for _, s := range []*site{n.c, n.b} {
				s.exits(1, "would leave a gap or an overlap", "conflicts", "resolve", s.conflicts(1)[0].ID, "--keep", "unit")
			}
		})
	}
}

func TestCentralsVertexGoesThoughTheNeighbourIsInvalidWithoutItsFit(t *testing.T) {
	const (
		west   = "0 0,4 0,4 2,4 4,4 6,4 8,0 8,0 0"
		middle = "4 0,8 0,8 2,8 4,8 8,4 8,4 6,4 4,4 2,4 0"
		east   = "8 0,12 0,12 8,8 8,8 4,8 2,8 0"
	)
	n := geoPackages(t, parcels(t, "vertex"))
	n.c.savePlots(plotEdits{"p1": west, "p2": middle, "p3": east})
	n.converge()
	n.c.savePlots(plotEdits{"p1": moved(west, "4 6", "5 6"), "p2": moved(middle, "4 6", "5 6")})
	n.b.savePlots(plotEdits{"p1": moved(west, "4 2", "1 2", "4 6", "3 6")})
	n.converge()
	n.b.savePlots(plotEdits{"p2": moved(middle, "4 6", "5 6", "4 2", "1 2", "8 2", "3 2"), "p3": moved(east, "8 2", "3 2")})
	n.converge()
	n.keepUnit(true)
	n.a.hasShapes("plot", moved(west, "4 2", "1 2", "4 6", "3 6"), moved(middle, "4 2", "1 2", "8 2", "3 2"), moved(east, "8 2", "3 2"))
}

func TestAConflictNamesTheFeaturesThatWereSnappedToTheUnitsSide(t *testing.T) {
	for _, order := range []string{"fence sync rival plot", "rival plot push fence", "fence plot sync rival"} {
		t.Run(order, func(t *testing.T) {
			portable(t, parcels(t, "vertex"), func(t *testing.T, n *network) {
				n.b.drawFence(fenceOnRim)
				n.converge()
				save := n.c.openPlots()
				steps := map[string]func(){
					"fence": func() { n.b.drawFence(bentFence) },
					"plot":  func() { n.b.savePlots(plotEdits{"p1": bentRim}) },
					"rival": func() { save(redrawPlot(n.c.db, "p1", moved(plot1, "2 4", "2 4.5"))) },
					"push":  func() { n.b.push() },
					"sync":  func() { n.settle() },
				}
				for step := range strings.FieldsSeq(order) {
					steps[step]()
				}
				n.converge()
				n.a.hasShapes("fence", bentFence)
				for _, s := range []*site{n.c, n.b} {
					shown := s.satchel("conflicts", "show", s.conflicts(1)[0].ID)
					contains(t, shown, "stay as they are if central's is kept:\n  fence 1: changed")
				}

				n.b.drawFence(fenceOnRim)
				n.converge()
				c, err := n.c.Conflict(t.Context(), n.c.conflicts(1)[0].ID)
				must(t, err)
				equal(t, "what goes with it once the fence has left", c.Together, nil)
			})
		})
	}
}

func TestAConflictNamesAFenceThatHasLostAVertexWithItsPlot(t *testing.T) {
	for name, rival := range map[string]plotEdits{
		"central has moved the vertex": {"p1": bentRim},
		"central has merged the plot":  {"p1": "", "p2": plots12},
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, parcels(t, "vertex"))
			n.c.exec("DELETE FROM owner")
			n.b.drawFence(fenceOnRim)
			n.converge()
			n.b.drawFence(without(fenceOnRim, "2 4"))
			n.converge()
			n.c.savePlots(rival)
			n.b.savePlots(plotEdits{"p1": without(plot1, "2 4")})
			n.converge()
			contains(t, n.c.satchel("conflicts", "show", n.c.conflicts(1)[0].ID), "if central's is kept:\n  fence 1: changed")
		})
	}
}
