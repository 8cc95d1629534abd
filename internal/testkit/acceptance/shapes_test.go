package acceptance

import (
	"encoding/hex"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/node"
)

// Three plots lie in a row, and have a vertex in the middle of each side.
const (
	plot1 = "0 0,2 0,4 0,4 2,4 4,2 4,0 4,0 2,0 0"
	plot2 = "4 0,6 0,8 0,8 2,8 4,6 4,4 4,4 2,4 0"
	plot3 = "8 0,10 0,12 0,12 2,12 4,10 4,8 4,8 2,8 0"
	// plots12 is the first two as one, and plots23 the last two.
	plots12 = "0 0,2 0,4 0,6 0,8 0,8 2,8 4,6 4,4 4,2 4,0 4,0 2,0 0"
	plots23 = "4 0,6 0,8 0,10 0,12 0,12 2,12 4,10 4,8 4,6 4,4 4,4 2,4 0"
)

// shapeIn returns SQL for a geometry, which is a polygon's ring unless it names its type.
func shapeIn(db database, text string) string {
	if !strings.Contains(text, "(") {
		text = "POLYGON((" + text + "))"
	}
	g, err := sf.UnmarshalWKT(text)
	if err != nil {
		panic(err)
	}
	if _, ok := db.(pgDatabase); ok {
		return fmt.Sprintf("ST_GeomFromWKB(decode('%x', 'hex'), 4326)", g.AsBinary())
	}
	return fmt.Sprintf("ST_GeomFromWKB(x'%x', 4326)", g.AsBinary())
}

func parcels(t *testing.T, merge string) setup {
	return setup{layers: node.LayerOptions{Merge: merge}, allowEdits: true, prepare: func(db database) {
		must(t, db.Create([]table{
			{"plot", "fid {serial}, name TEXT", "POLYGON"},
			{"fence", "fid {serial}, name TEXT", "LINESTRING"},
			{"owner", "fid {serial}, name TEXT, plot INTEGER REFERENCES plot (fid) ON DELETE CASCADE", ""},
		}))
		for i, ring := range []string{plot1, plot2, plot3} {
			must(t, db.Exec(fmt.Sprintf("INSERT INTO plot (name, geom) VALUES ('p%d', %s)", i+1, shapeIn(db, ring))))
		}
		must(t, db.Exec("INSERT INTO fence (name, geom) VALUES ('f1', "+shapeIn(db, "LINESTRING(4 0,4 2,4 4)")+");"+
			"INSERT INTO owner (name, plot) VALUES ('Ada', 1), ('Bo', 2)"))
	}}
}

func (s *site) draw(table, name, shape string) {
	s.t.Helper()
	s.exec(fmt.Sprintf("UPDATE %s SET geom = %s WHERE name = '%s'", table, shapeIn(s.db, shape), name))
}

// moved returns a ring with pairs of vertices replaced.
func moved(ring string, fromTo ...string) string {
	vertices := strings.Split(ring, ",")
	for i, v := range vertices {
		for j := 0; j < len(fromTo); j += 2 {
			if v == fromTo[j] {
				vertices[i] = fromTo[j+1]
			}
		}
	}
	return strings.Join(vertices, ",")
}

// mergePlots makes one plot of two, as an editor does.
func (s *site) mergePlots(kept, gone, ring string) {
	s.draw("plot", kept, ring)
	s.exec("DELETE FROM owner WHERE plot = (SELECT fid FROM plot WHERE name = '" + gone + "')")
	s.exec("DELETE FROM plot WHERE name = '" + gone + "'")
}

// hasShapes checks a table's vertices, in the order of its names.
func (s *site) hasShapes(table string, want ...string) {
	s.t.Helper()
	asHex := "hex(ST_AsBinary(geom))"
	if _, ok := s.db.(pgDatabase); ok {
		asHex = "encode(ST_AsBinary(geom), 'hex')"
	}
	var got []string
	for _, row := range s.query("SELECT " + asHex + " FROM " + table + " ORDER BY name") {
		wkb, err := hex.DecodeString(row)
		must(s.t, err)
		g, err := sf.UnmarshalWKB(wkb)
		must(s.t, err)
		text := g.AsText()
		if !g.IsMultiPolygon() {
			text = strings.Trim(text, "POLYGNESTRI()")
		}
		got = append(got, text)
	}
	sameLines(s.t, "shapes of "+table+" at "+s.Name(), got, want)
}

func TestAMergedShapeIsToldOfAndCanBeReverted(t *testing.T) {
	portable(t, parcels(t, ""), func(t *testing.T, n *network) {
		n.a.draw("plot", "p1", moved(plot1, "2 0", "2 -1"))
		n.b.draw("plot", "p1", moved(plot1, "2 4", "2 5"))
		n.a.push()
		up := t.TempDir()
		n.b.satchel("export", up)
		files, err := filepath.Glob(filepath.Join(up, "*.satchel"))
		must(t, err)
		contains(t, n.c.satchel("diff", files[0]), "merged from the edits of b and a")
		// The next edit builds on a shape that central has never had.
		n.b.push()
		n.b.draw("plot", "p1", moved(plot1, "2 4", "2 6", "0 2", "-1 2"))
		n.converge()
		n.c.conflicts(0)
		n.c.hasShapes("plot", moved(plot1, "2 0", "2 -1", "2 4", "2 6", "0 2", "-1 2"), plot2, plot3)
		for _, s := range []*site{n.c, n.b} {
			contains(t, s.satchel("log"), "1 shape merged")
			contains(t, s.satchel("log", "plot", "1"), "merged from the edits of b and ")
		}

		n.c.satchel("revert", "--unit", "a", "--since", "1")
		n.converge()
		n.c.hasShapes("plot", moved(plot1, "2 4", "2 6", "0 2", "-1 2"), plot2, plot3)
	})
}

func TestAConflictOffersWhatDoesNotClash(t *testing.T) {
	portable(t, parcels(t, ""), func(t *testing.T, n *network) {
		n.a.draw("plot", "p1", moved(plot1, "2 0", "2 -1"))
		n.b.draw("plot", "p1", moved(plot1, "2 0", "2 -2", "2 4", "2 5"))
		n.settle()
		id := n.b.conflicts(1)[0].ID
		contains(t, n.b.satchel("conflicts", "show", id), "--keep merged")
		n.b.satchel("conflicts", "resolve", id, "--keep", "merged")
		n.converge()
		n.c.hasShapes("plot", moved(plot1, "2 0", "2 -1", "2 4", "2 5"), plot2, plot3)
	})
}

func TestAMergeOfFeaturesStandsOrFallsWhole(t *testing.T) {
	t.Parallel()
	nudged := moved(plot1, "4 2", "5 2")
	for rule, side := range map[string]string{"vertex": "unit", "column": "central", "feature": "unit"} {
		t.Run(rule, func(t *testing.T) {
			portable(t, parcels(t, rule), func(t *testing.T, n *network) {
				n.a.draw("plot", "p1", nudged)
				n.a.draw("plot", "p2", moved(plot2, "4 2", "5 2"))
				n.b.mergePlots("p1", "p2", plots12)
				n.b.exec("UPDATE plot SET name = 'p3 by b' WHERE fid = 3")
				n.a.push()
				n.b.pull()
				foreseen := n.b.conflictIDs(n.b)
				n.converge()
				n.c.hasShapes("plot", nudged, moved(plot2, "4 2", "5 2"), plot3)
				n.expect("SELECT name FROM owner UNION SELECT name FROM plot WHERE fid = 3 ORDER BY 1", "Ada", "Bo", "p3 by b")
				open := n.c.conflicts(3)
				sameLines(t, "conflicts that b foresaw", foreseen, n.c.conflictIDs(n.b))
				for _, c := range open {
					equal(t, "the group of "+c.Layer+" "+c.Key, c.Group != "" && c.Group == open[0].Group, true)
				}
				contains(t, n.c.satchel("conflicts", "show", open[0].ID), "the same choice settles them")
				contains(t, n.c.satchel("conflicts", "resolve", open[0].ID, "--keep", side), "resolved 3 conflicts")
				n.converge()
				if n.c.conflicts(0); side == "unit" {
					n.c.hasShapes("plot", plots12, plot3)
					n.expect("SELECT name FROM owner", "Ada")
				} else {
					n.c.hasShapes("plot", nudged, moved(plot2, "4 2", "5 2"), plot3)
					n.expect("SELECT name FROM owner ORDER BY 1", "Ada", "Bo")
				}
			})
		})
	}
}

func TestAJunctionMovesInEveryLayerOrInNone(t *testing.T) {
	portable(t, parcels(t, ""), func(t *testing.T, n *network) {
		shift := func(s *site, to string) {
			s.draw("plot", "p1", moved(plot1, "4 2", to))
			s.draw("plot", "p2", moved(plot2, "4 2", to))
			s.draw("fence", "f1", "LINESTRING(4 0,"+to+",4 4)")
		}
		n.a.exec("UPDATE fence SET name = 'f1 by a'")
		n.a.draw("plot", "p1", moved(plot1, "2 0", "2 -1"))
		shift(n.b, "3 2")
		n.b.exec("UPDATE fence SET name = 'f1 by b'")
		n.converge()
		n.c.hasShapes("plot", moved(plot1, "2 0", "2 -1"), plot2, plot3)
		n.b.satchel("conflicts", "resolve", n.b.conflicts(3)[0].ID, "--keep", "unit")
		n.converge()
		n.c.hasShapes("plot", moved(plot1, "2 0", "2 -1", "4 2", "3 2"), moved(plot2, "4 2", "3 2"), plot3)
		n.c.hasShapes("fence", "4 0,3 2,4 4")
	})
}

func TestOnePlotIsNotMergedIntoTwoNeighbours(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.mergePlots("p1", "p2", plots12)
	n.b.mergePlots("p3", "p2", plots23)
	n.converge()
	n.c.hasShapes("plot", plots12, plot3)
	id := n.c.conflictIDs(n.b)[0]
	contains(t, n.c.satchel("conflicts", "show", id), "would also make these changes", "plot 1")
	contains(t, n.c.satchel("conflicts", "resolve", id, "--keep", "unit"), "1 other feature")
	n.converge()
	n.c.hasShapes("plot", plot1, plots23)
}

func TestARevertLeavesAMergeWholeIfPartOfItHasChanged(t *testing.T) {
	n := geoPackages(t, parcels(t, "column"))
	n.a.draw("plot", "p1", moved(plot1, "4 2", "5 2"))
	n.a.draw("plot", "p2", moved(plot2, "4 2", "5 2"))
	n.converge()
	n.b.draw("plot", "p1", moved(plot1, "4 2", "5 2", "0 2", "-1 2"))
	n.converge()
	n.c.exits(4, "plot 2: it goes together", "revert", "--unit", "a", "--since", "1")
	n.c.hasShapes("plot", moved(plot1, "4 2", "5 2", "0 2", "-1 2"), moved(plot2, "4 2", "5 2"), plot3)
}

func TestAGroupIsOneConflictInTheConsole(t *testing.T) {
	n := geoPackages(t, parcels(t, ""))
	n.a.draw("plot", "p1", moved(plot1, "4 2", "5 2", "0 2", "-1 2"))
	n.a.draw("plot", "p3", moved(plot3, "10 0", "10 -1"))
	n.b.mergePlots("p1", "p2", plots12)
	n.b.draw("plot", "p3", moved(plot3, "10 0", "10 -2", "10 4", "10 5"))
	n.converge()
	b := browse(t, n.c.console())
	b.open("conflicts")
	equal(t, "the list", b.wait("tbody th", "e.textContent", "plot"), "plot 1 and 2 others|plot 3")
	b.click("tbody th a")
	b.shows("#together", "plot 2")
	b.lacks("button[value=both]")
	b.press("u")
	b.shows("h1", "plot 3")
	b.press("m")
	b.shows("main", "No open conflicts")
	n.c.hasShapes("plot", moved(plots12, "0 2", "-1 2"), moved(plot3, "10 0", "10 -1", "10 4", "10 5"))

	n.converge()
	n.a.draw("plot", "p3", moved(plot3, "10 0", "10 -3", "10 4", "10 5"))
	n.b.draw("plot", "p3", moved(plot3, "10 0", "10 -1", "10 4", "10 6"))
	n.converge()
	b.open("history?layer=plot&key=3")
	b.shows("main", "merged from the edits of b and a")
}

func TestShapesMergeInANetworkOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	n := &network{t: t, stick: t.TempDir()}
	n.c, n.a, n.b = n.newSite(geoPackage), n.newSite(geoPackage), n.newSite(geoPackage)
	for _, s := range n.sites() {
		s.binary = firstRelease(t)
	}
	parcels(t, "").prepare(n.c.db)
	n.c.satchel("init", "--db", n.c.db.Address())
	n.c.satchel("layer", "add", "--all")
	for name, s := range map[string]*site{"a": n.a, "b": n.b} {
		n.c.satchel("unit", "add", name, "--invite", name+".invite")
		s.satchel("join", filepath.Join(n.c.home, name+".invite"), "--db", s.db.Address())
	}
	n.goRound(2)
	n.c.binary = ""
	editBothEnds := func(name, ring, bottom, top string) {
		n.a.draw("plot", name, moved(ring, bottom+" 0", bottom+" -1"))
		n.b.draw("plot", name, moved(ring, top+" 4", top+" 5"))
		n.goRound(2)
	}
	// The layer keeps its rule until that is set.
	editBothEnds("p1", plot1, "2", "2")
	contains(t, n.b.satchel("conflicts", "resolve", "--all", "--keep", "central"), "1 conflict")
	n.c.satchel("layer", "set", "plot", "--merge", "vertex")
	n.goRound(1)
	editBothEnds("p3", plot3, "10", "10")
	first, third := moved(plot1, "2 0", "2 -1"), moved(plot3, "10 0", "10 -1", "10 4", "10 5")

	n.a.draw("plot", "p2", moved(plot2, "6 0", "6 -1"))
	n.b.mergePlots("p1", "p2", moved(plots12, "2 0", "2 -1"))
	n.goRound(2)
	for _, s := range n.sites() {
		equal(t, "the plots", len(s.query("SELECT fid FROM plot")), 3)
	}
	// That release settles each feature by itself, so central takes only a choice of its own side in all of them.
	n.b.satchel("conflicts", "resolve", "--all", "--layer", "plot", "--keep", "unit")
	n.goRound(2)
	n.c.adopt(node.Open(n.c.folder()))
	n.c.hasShapes("plot", first, moved(plot2, "6 0", "6 -1"), third)
	contains(t, n.b.satchel("conflicts", "list"), "only central can keep")
	n.b.satchel("conflicts", "resolve", "--all", "--layer", "plot", "--keep", "central")
	n.goRound(2)
	contains(t, n.c.satchel("conflicts", "list"), "plot")
	n.b.satchel("conflicts", "resolve", "--all", "--keep", "central")
	n.goRound(2)
	n.a.binary, n.b.binary = "", ""
	n.goRound(1)
	n.expectCalm()
	for _, s := range n.sites() {
		s.adopt(node.Open(s.folder()))
		s.hasShapes("plot", first, moved(plot2, "6 0", "6 -1"), third)
	}
}

var benchBinary = flag.String("bench-binary", "", "another satchel for BenchmarkShapes to time")

// BenchmarkShapes times central on one revision that moves a corner of every border in a row of plots: when all of that goes
// in, when one plot is rejected and takes the others with it, and when that group is kept.
func BenchmarkShapes(b *testing.B) {
	for _, plots := range []int{2_000, 20_000} {
		b.Run(fmt.Sprint(plots), func(b *testing.B) {
			for b.Loop() {
				measureShapes(b, plots)
			}
		})
	}
}

func measureShapes(b *testing.B, plots int) {
	each := func(db database, statement string, bulge float64) {
		var sql strings.Builder
		for i := range plots {
			west, east := float64(i)/1000, float64(i+1)/1000
			ring := fmt.Sprintf("%[1]v 0,%[2]v 0,%[4]v 0.001,%[2]v 0.002,%[1]v 0.002,%[3]v 0.001,%[1]v 0",
				west, east, west+bulge, east+bulge)
			fmt.Fprintf(&sql, statement, shapeIn(db, ring), i+1)
		}
		must(b, db.Exec("BEGIN;"+sql.String()+"COMMIT"))
	}
	n := newNetwork(b, geoPackage, geoPackage, setup{prepare: func(db database) {
		must(b, db.Create([]table{{"plot", "fid {serial}, name TEXT", "POLYGON"}}))
		each(db, "INSERT INTO plot (geom, fid) VALUES (%s, %d);", 0)
	}})
	n.c.satchel("version") // this builds it
	n.c.binary = *benchBinary
	timed := func(what string, args ...string) {
		start := time.Now()
		peak, _ := n.c.peakOf(args...)
		b.ReportMetric(time.Since(start).Seconds(), what+"-s")
		b.ReportMetric(peak, what+"-MB")
	}
	const update = "UPDATE plot SET geom = %s WHERE fid = %d;"
	each(n.a.db, update, 0.0001)
	timed("accepted", "import", n.c.keep(n.a.send()))
	if *benchBinary != "" {
		return
	}
	n.a.pull()
	n.b.pull()
	n.b.exec("DELETE FROM plot WHERE fid = 1")
	n.b.push()
	each(n.a.db, update, 0.0002)
	timed("rejected", "import", n.c.keep(n.a.send()))
	ids := n.c.conflictIDs(n.a)
	equal(b, "the conflicts", len(ids), plots)
	timed("kept", "conflicts", "resolve", ids[0], "--keep", "unit")
	n.c.conflicts(0)
}
