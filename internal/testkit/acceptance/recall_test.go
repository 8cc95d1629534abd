package acceptance

import (
	"fmt"
	"testing"
)

// These tests are of QGIS's first save through a pooler, after imports that found no editor or only others.

// savePooled makes such a save.
func (s *site) savePooled(statement string) {
	s.exec("GRANT ALL ON plot TO editor; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO editor")
	editor := s.connectAs("editor", "QGIS")
	editor.exec(statement)
	editor.leave(s)
	s.exec("INSERT INTO satchel_sync.qgis_logins VALUES ('editor', true, current_date)")
}

// afterUnwatchedImport has p1's rim come in with no editor in sight, and then another of its vertices with or without one.
func afterUnwatchedImport(t *testing.T, test func(*testing.T, *network, *site)) {
	for _, watched := range []bool{false, true} {
		t.Run(fmt.Sprint("watched=", watched), func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n := newNetwork(t, postGIS, postGIS, parcels(t, "vertex"))
				at := map[bool]*site{true: n.c, false: n.a}[atCentral]
				n.b.savePlots(plotEdits{"p1": bentRim})
				n.b.exec("UPDATE plot SET name = 'theirs' WHERE fid = 2")
				n.settle()
				if watched {
					at.connectAs("editor", "pgAdmin 4")
				}
				n.b.savePlots(plotEdits{"p1": moved(bentRim, "2 0", "2 -1")})
				n.settle()
				test(t, n, at)
			})
		})
	}
}

func TestAFirstPooledSaveMergesWithEachImport(t *testing.T) {
	afterUnwatchedImport(t, func(_ *testing.T, n *network, at *site) {
		at.savePooled(redrawPlot(at.db, "p1", moved(plot1, "0 2", "-1 2")))
		n.converge()
		n.b.hasShapes("(SELECT * FROM plot WHERE fid = 1) AS first", moved(bentRim, "2 0", "2 -1", "0 2", "-1 2"))
	})
}

func TestAFirstPooledSaveAlongAnOldRimIsHeld(t *testing.T) {
	afterUnwatchedImport(t, func(t *testing.T, _ *network, at *site) {
		at.savePooled("INSERT INTO plot (name, geom) VALUES ('north', " + shapeIn(at.db, northOfPlot1) + ")")
		contains(t, fmt.Sprint(at.status().Problems), "may leave a gap or an overlap")
	})
}

func TestAFirstPooledSaveOverAColleaguesValueIsNoConflict(t *testing.T) {
	afterUnwatchedImport(t, func(_ *testing.T, n *network, at *site) {
		at.exec("UPDATE plot SET name = 'a colleague''s' WHERE fid = 2")
		n.settle()
		at.savePooled("UPDATE plot SET name = 'typed' WHERE fid = 2")
		n.converge()
		n.c.conflicts(0)
		n.expect("SELECT name FROM plot WHERE fid = 2", "typed")
	})
}

func TestAFirstPooledSaveKeepsAnImportThatAScriptHasDrawnOn(t *testing.T) {
	afterUnwatchedImport(t, func(_ *testing.T, n *network, at *site) {
		at.savePlots(plotEdits{"p1": moved(bentRim, "2 0", "2 -2")})
		n.settle()
		at.savePooled(redrawPlot(at.db, "p1", moved(plot1, "0 2", "-1 2")))
		n.converge()
		n.b.expect("SELECT count(*) FROM plot WHERE ST_YMax(geom) = 5", "1")
		n.c.conflicts(map[bool]int{true: 0, false: 1}[at == n.c])
	})
}
