package acceptance

import (
	"fmt"
	"strings"
	"testing"
)

// These tests are of an editor that stays open during imports, and of which shapes it has drawn on.

func TestAnOpenEditorGoesOnFromTheShapesThatCameIn(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAShapeEditor(t, atCentral)
		// This corner is next to the vertex that came in, and the save has that vertex.
		drawn := []string{moved(plot1, "4 2", "5 2", "4 4", "3.5 4"), moved(plot2, "4 2", "5 2", "4 4", "3.5 4"), plot3}
		at.draw("plot", "p1", drawn[0])
		at.draw("plot", "p2", drawn[1])
		n.converge()
		n.c.conflicts(0)
		n.b.hasShapes("plot", drawn...)
	})
}

func TestWhatASecondImportBringsBackIsNoProofThatTheFirstWasSeen(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAShapeEditor(t, atCentral)
		// The first import has moved the border with p2, and these two take a corner away and put it back.
		for _, ring := range []string{moved(plot1, "4 2", "5 2", "0 4", "1 3"), moved(plot1, "4 2", "5 2")} {
			n.b.draw("plot", "p1", ring)
			n.settle()
		}
		at.draw("plot", "p1", moved(plot1, "2 0", "2 -1"))
		n.converge()
		n.c.conflicts(0)
		n.b.hasShapes("plot", moved(plot1, "4 2", "5 2", "2 0", "2 -1"), moved(plot2, "4 2", "5 2"), plot3)
	})
}

// Three squares stand in a row. The middle one is merged into the left or the right.
const (
	leftSquare   = "0 0,4 0,4 4,0 4,0 0"
	middleSquare = "4 0,8 0,8 4,4 4,4 0"
	rightSquare  = "8 0,12 0,12 4,8 4,8 0"
	leftMerged   = "0 0,4 0,8 0,8 4,4 4,0 4,0 0"
	rightMerged  = "4 0,8 0,12 0,12 4,8 4,4 4,4 0"
)

// underAMerge has b merge the middle square into the left while an editor is open at a site.
func underAMerge(t *testing.T, atCentral bool) (*network, *site) {
	n := geoPackages(t, parcels(t, "vertex"))
	n.b.exec("DELETE FROM owner")
	for i, square := range []string{leftSquare, middleSquare, rightSquare} {
		n.b.draw("plot", fmt.Sprint("p", i+1), square)
	}
	n.converge()
	at := n.a
	if atCentral {
		at = n.c
	}
	must(t, at.editor().Exec(startEditingPlots))
	n.b.draw("plot", "p1", leftMerged)
	n.b.exec("DELETE FROM plot WHERE name = 'p2'")
	n.settle()
	return n, at
}

func TestALateMergeOfAFeatureThatHasGoneElsewhereIsHeld(t *testing.T) {
	for _, remedy := range []string{"discard", "confirm", "mend"} {
		t.Run(remedy, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAMerge(t, atCentral)
				at.draw("plot", "p3", rightMerged)
				at.exec("DELETE FROM plot WHERE name = 'p2'")
				contains(t, fmt.Sprint(at.status().Problems), "a gap or an overlap at feature 3;")
				n.settle()
				n.b.hasShapes("plot", leftMerged, rightSquare)
				want := []string{leftMerged, rightSquare}
				switch remedy {
				case "discard":
					at.satchel("layer", "discard", "plot")
				case "confirm":
					at.satchel("layer", "confirm", "plot")
					want[1] = rightMerged
				case "mend":
					want = []string{leftSquare, rightMerged}
					// The hold ends by itself, since the shapes now fit.
					at.draw("plot", "p1", leftSquare)
					equal(t, "the problems", len(at.status().Problems), 0)
				}
				n.converge()
				n.b.hasShapes("plot", want...)
			})
		})
	}
}

func TestALateSplitOfAFeatureThatHasGoneElsewhereIsHeld(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		_, at := underAMerge(t, atCentral)
		// The editor has bent the left square's border, and left the middle one only the bend. That edit changes no row.
		at.draw("plot", "p1", "0 0,4 0,4 1,3 2,4 3,4 4,0 4,0 0")
		at.exec("INSERT INTO plot (name, geom) VALUES ('piece', " + shapeIn(at.db, "4 0,8 0,8 4,4 4,4 3,4 1,4 0") + ")")
		contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
	})
}

func TestALateSplitThatAnImportHasMadeTooIsHeld(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAShapeEditor(t, atCentral)
		split := func(at *site, piece string) {
			at.draw("plot", "p3", "8 0,10 0,10 4,8 4,8 2,8 0")
			at.exec("INSERT INTO plot (name, geom) VALUES ('" + piece + "', " + shapeIn(at.db, "10 0,12 0,12 2,12 4,10 4,10 0") + ")")
		}
		split(n.b, "theirs")
		n.settle()
		split(at, "mine")
		contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
		at.satchel("layer", "discard", "plot")
		n.converge()
		n.expect("SELECT name FROM plot ORDER BY name", "p1", "p2", "p3", "theirs")
	})
}

func TestToConfirmOneLayersLateSplitLeavesAnothersHeld(t *testing.T) {
	layers := []string{"plot", "zone"}
	for i, confirmed := range layers {
		t.Run(confirmed, func(t *testing.T) {
			// Each layer has its square at another place.
			shape := func(db database, place int, ring string) string {
				return shapeIn(db, strings.ReplaceAll(ring, "x", fmt.Sprint(place+1)))
			}
			n := geoPackages(t, setup{prepare: func(db database) {
				must(t, db.Create([]table{{"plot", "fid {serial}", "POLYGON"}, {"zone", "fid {serial}", "POLYGON"}}))
				for place, name := range layers {
					must(t, db.Exec("INSERT INTO "+name+" (geom) VALUES ("+shape(db, place, "x0 0,x4 0,x4 2,x4 4,x0 4,x0 0")+")"))
				}
			}})
			split := func(at *site) {
				for place, name := range layers {
					at.exec("UPDATE " + name + " SET geom = " + shape(at.db, place, "x0 0,x2 0,x2 4,x0 4,x0 0") + " WHERE fid = 1")
					at.exec("INSERT INTO " + name + " (geom) VALUES (" + shape(at.db, place, "x2 0,x4 0,x4 2,x4 4,x2 4,x2 0") + ")")
				}
			}
			must(t, n.a.editor().Exec(startEditingPlots))
			split(n.b)
			n.settle()
			split(n.a)
			n.a.satchel("layer", "confirm", confirmed)
			problems := n.a.status().Problems
			equal(t, "the problems", len(problems), 1)
			contains(t, fmt.Sprint(problems), "layer "+layers[1-i]+" is held")
		})
	}
}

func TestABorderOfAMergedFeatureMovesOnlyWithIt(t *testing.T) {
	for name, both := range map[string]bool{"both sides": true, "one side": false} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAMerge(t, atCentral)
				drawn := []string{moved(leftMerged, "8 4", "9 5"), moved(rightSquare, "8 4", "9 5")}
				at.draw("plot", "p3", drawn[1])
				if !both {
					contains(t, fmt.Sprint(at.status().Problems), "a gap or an overlap between features 3 and 1;")
				}
				// The hold ends by itself once the other side has followed.
				at.draw("plot", "p1", drawn[0])
				n.converge()
				n.c.conflicts(0)
				n.b.hasShapes("plot", drawn...)
			})
		})
	}
}

func TestABorderOfAFeatureThatWasOnlyDeletedIsFree(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAShapeEditor(t, atCentral)
		n.b.exec("DELETE FROM owner; DELETE FROM plot WHERE name = 'p2'")
		n.settle()
		drawn := moved(plot1, "4 2", "5 2", "4 4", "3.5 4")
		at.draw("plot", "p1", drawn)
		n.converge()
		n.b.hasShapes("plot", drawn, plot3)
	})
}

func TestASaveWithSomeOfWhatCameInLosesNoneOfIt(t *testing.T) {
	const theirs = "4 0,3 1,4 2,5 5"
	for name, c := range map[string]struct {
		saved, want string
		held        bool
	}{
		"snapped alike": {"4 0,4 2,5 5", theirs, true},
		"drawn after":   {"4 -1,3 1,4 2,5 5", "4 -1,3 1,4 2,5 5", false},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAShapeEditor(t, atCentral)
				n.b.draw("fence", "f1", "LINESTRING("+theirs+")")
				n.settle()
				at.draw("fence", "f1", "LINESTRING("+c.saved+")")
				if c.held {
					contains(t, fmt.Sprint(at.status().Problems), "only some of the changes that came in")
					at.satchel("layer", "confirm", "fence")
				}
				n.converge()
				n.c.conflicts(0)
				n.b.hasShapes("fence", c.want)
			})
		})
	}
}

func TestOrdinaryWorkOnAMergedFeatureIsNotHeld(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAMerge(t, atCentral)
		drawn := []string{"0 0,4 0,6 0,6 4,4 4,0 4,0 0", rightSquare, "6 0,8 0,8 4,6 4,6 0", "5 1,5.5 1,5.5 2,5 1"}
		at.draw("plot", "p1", drawn[0])
		for i, shape := range drawn[2:] {
			at.exec(fmt.Sprintf("INSERT INTO plot (name) VALUES ('p%d')", 4+i))
			at.draw("plot", fmt.Sprint("p", 4+i), shape)
		}
		n.converge()
		n.c.conflicts(0)
		n.b.hasShapes("plot", drawn...)
	})
}
