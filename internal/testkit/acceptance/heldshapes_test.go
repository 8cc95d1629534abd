package acceptance

import (
	"fmt"
	"testing"
)

// These tests are of edits that are tied, by a vertex, to those of a held layer.

func TestALineWaitsForPolygonsWhoseTableIsUnfit(t *testing.T) {
	t.Parallel()
	for name, corner := range map[string]string{"moved": "3.5 4", "added": "3.5 3,4 4"} {
		t.Run(name, func(t *testing.T) {
			portable(t, parcels(t, "vertex"), func(t *testing.T, n *network) {
				line, left := "4 0,4 2,"+corner, moved(plot1, "4 4", corner)
				n.a.draw("plot", "p1", left)
				n.a.draw("fence", "f1", "LINESTRING("+line+")")
				n.a.exec("ALTER TABLE plot RENAME name TO label")
				contains(t, fmt.Sprint(n.a.status().Problems), "layer fence is held: some of its edits rest on those of plot")
				n.settle()
				n.b.hasShapes("fence", "4 0,4 2,4 4")
				n.a.exec("ALTER TABLE plot RENAME label TO name")
				n.converge()
				n.b.hasShapes("fence", line)
				n.b.hasShapes("plot", left, plot2, plot3)
			})
		})
	}
}

func TestALineAwayFromTheEditsOfAnUnfitTableGoesOut(t *testing.T) {
	portable(t, parcels(t, "vertex"), func(_ *testing.T, n *network) {
		n.a.draw("plot", "p3", moved(plot3, "12 2", "13 2"))
		n.a.draw("fence", "f1", "LINESTRING(4 0,4 2,3.5 4)")
		n.a.exec("ALTER TABLE plot RENAME name TO label")
		n.settle()
		n.b.hasShapes("fence", "4 0,4 2,3.5 4")
	})
}

func TestOnlyShapesWaitForATableWhoseNotesCannotBeRead(t *testing.T) {
	n := postgresNetwork(t, madeBy(t, `CREATE TABLE post (code text PRIMARY KEY, geom geometry(Point, 4326));
		CREATE TABLE fence (fid serial PRIMARY KEY, name text, geom geometry(LineString, 4326));
		INSERT INTO post VALUES ('a', 'POINT(4 4)');
		INSERT INTO fence (name, geom) VALUES ('f1', 'LINESTRING(4 0,4 4)')`))
	n.a.exec("UPDATE post SET geom = 'POINT(5 4)'; UPDATE fence SET name = 'f2'; DROP TABLE post")
	n.settle()
	n.b.expect("SELECT name FROM fence", "f2")
	n.a.draw("fence", "f2", "LINESTRING(4 0,5 4)")
	contains(t, fmt.Sprint(n.a.status().Problems), "layer fence is held: some of its edits rest on those of post")
	n.a.satchel("layer", "confirm", "fence")
	n.settle()
	n.b.hasShapes("fence", "4 0,5 4")
}

func TestAWaitingLayerKeepsAllItsEditsIfItIsConfirmedBeforeADiscard(t *testing.T) {
	n, at := underAShapeEditor(t, false)
	at.draw("plot", "p1", moved(plot1, "4 4", "3.5 4"))
	at.draw("fence", "f1", "LINESTRING(4 0,4 2,3.5 4)")
	at.exec("UPDATE fence SET name = 'renamed'")
	at.satchel("layer", "confirm", "fence")
	at.satchel("layer", "discard", "plot")
	n.converge()
	n.b.hasShapes("fence", "4 0,4 2,3.5 4")
	n.expect("SELECT name FROM fence", "renamed")
}

func TestALineWaitsForTheHeldPolygonsThatShareItsVertex(t *testing.T) {
	const fence = "4 0,4 2,4 4"
	for _, remedy := range []string{"confirm", "discard"} {
		t.Run(remedy, func(t *testing.T) {
			n, at := underAShapeEditor(t, false)
			// The first was drawn on the old border, and the second on the new one.
			at.savePlots(plotEdits{"p1": moved(plot1, "4 4", "3.5 4"), "p2": moved(plot2, "4 2", "5 2", "4 4", "3.5 4", "4 0", "4 -1")})
			at.draw("fence", "f1", "LINESTRING(4 0,4 2,3.5 4)")
			contains(t, fmt.Sprint(at.status().Problems), "layer fence is held: some of its edits rest on those of plot")
			n.settle()
			n.b.hasShapes("fence", fence)
			if remedy == "discard" {
				at.exits(1, "first undo that layer's edits with `satchel layer discard fence`", "layer", "discard", "plot")
				at.satchel("layer", "discard", "fence")
			}
			at.satchel("layer", remedy, "plot")
			n.converge()
			n.c.conflicts(map[string]int{"confirm": 3, "discard": 0}[remedy])
			at.hasShapes("fence", fence)
		})
	}
}
