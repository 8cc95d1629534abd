package acceptance

import (
	"fmt"
	"slices"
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

func TestAFirstPooledSaveMeetsImportsOfAnyAgeAndSize(t *testing.T) {
	for name, imports := range map[string][]string{
		"before many others": slices.Repeat([]string{"UPDATE owner SET name = name || '.'"}, 20),
		"among many rows":    nil,
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n := newNetwork(t, postGIS, postGIS, parcels(t, "vertex"))
				at := map[bool]*site{true: n.c, false: n.a}[atCentral]
				if imports == nil {
					n.b.exec("INSERT INTO fence (name) SELECT repeat(md5(random()::text), 100) FROM " + series(1200))
					n.b.exec("UPDATE plot SET name = repeat(name, 1500000) WHERE fid = 1")
				}
				n.b.exec("UPDATE plot SET name = 'theirs' WHERE fid = 3")
				n.settle()
				for _, statement := range imports {
					n.b.exec(statement)
					n.b.exchange()
					n.a.exchange()
				}
				at.savePooled("UPDATE plot SET name = 'typed' WHERE fid = 3")
				n.converge()
				want := map[bool]string{true: "p3|theirs|typed", false: "p3|typed|theirs"}[atCentral]
				equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), want)
			})
		})
	}
}

func TestAUnitKeepsImportsNoLongerThanItMust(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// The setting holds while the days pass, and is then raised.
		setting, during, after string
		conflicts              int
	}{
		"by default":       {"unsaved", "90", "90", 1},
		"past its history": {"keep", "30d", "90d", 0},
		"past any editor":  {"unsaved", "30", "90", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNetwork(t, postGIS, postGIS, parcels(t, "vertex"))
			n.a.satchel("config", c.setting, c.during)
			n.b.exec("UPDATE plot SET name = 'theirs' WHERE fid = 3")
			n.settle()
			for day := range 35 {
				n.a.later(day)
				n.a.exchange()
			}
			n.a.satchel("config", c.setting, c.after)
			n.a.savePooled("UPDATE plot SET name = 'typed' WHERE fid = 3")
			n.converge()
			n.c.conflicts(c.conflicts)
		})
	}
}
