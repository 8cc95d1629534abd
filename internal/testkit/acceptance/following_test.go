package acceptance

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// A name says where a row belongs: unit a's area is the west.
const inspections = `CREATE TABLE plot (id serial PRIMARY KEY, name text UNIQUE, geom geometry(Point, 4326));
	CREATE TABLE visit (id serial PRIMARY KEY, name text, plot int REFERENCES plot, previous int REFERENCES visit);
	CREATE TABLE sample (id serial PRIMARY KEY, name text, visit int REFERENCES visit, photo text);
	CREATE TABLE path (id serial PRIMARY KEY, name text, start int REFERENCES plot, goal int REFERENCES plot);
	CREATE TABLE sign (id serial PRIMARY KEY, name text, plot text);
	INSERT INTO plot (name, geom) VALUES ('west', 'SRID=4326;POINT(1 1)'), ('east', 'SRID=4326;POINT(9 1)'), ('nowhere', NULL);
	INSERT INTO visit (name, plot) VALUES ('west', 1), ('east', 2), ('nowhere', 3), ('of no plot', NULL);
	INSERT INTO visit (name, plot, previous) VALUES ('east, after west', 2, 1),
		('west, as a remark', NULL, 1), ('east, as a remark', NULL, 2);
	INSERT INTO sample (name, visit) VALUES ('west', 1), ('east', 2);
	INSERT INTO sign (name, plot) VALUES ('west', 'west'), ('east', 'east'), ('of a plot that is gone', 'gone')`

func withInspections(t *testing.T, test func(*testing.T, *network)) {
	withEachUnit(t, inspections, func(t *testing.T, n *network) {
		n.c.satchel("config", "allow-edits", "true")
		n.c.satchel("layer", "set", "sign", "--reference", "plot=plot.name")
		n.c.satchel("unit", "set", n.a.Name(), "--area", "0,0,2,2")
		n.rest(0)
		test(t, n)
	}, node.LayerOptions{ByArea: true, Attachments: []node.Attachments{{Column: "photo", Dir: "DCIM"}}})
}

func (s *site) hasNamed(table string, want ...string) {
	s.t.Helper()
	got := s.query("SELECT name FROM " + table)
	sameLines(s.t, table, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func TestARowWithNoGeometryFollowsItsParent(t *testing.T) {
	withInspections(t, func(t *testing.T, n *network) {
		n.b.put("DCIM/west.jpg", "west")
		n.b.put("DCIM/east.jpg", "east")
		n.b.exec("UPDATE sample SET photo = 'DCIM/' || name || '.jpg'")
		n.settle()
		n.a.hasNamed("plot", "west", "nowhere")
		n.a.hasNamed("visit", "west", "nowhere", "of no plot", "west, as a remark")
		n.a.hasNamed("sample", "west")
		n.a.hasNamed("sign", "west")
		sameLines(t, "photos", n.a.album(), []string{"west"})
		contains(t, n.c.satchel("layer", "list"), "sync following visit")

		// The plots change places, and all that belongs to them goes along.
		n.c.exec("UPDATE plot SET geom = ST_SetSRID(ST_MakePoint(10 - ST_X(geom), 1), 4326)")
		n.settle()
		n.a.hasNamed("sample", "east")
		n.a.hasNamed("sign", "east")
		sameLines(t, "photos", n.a.album(), []string{"east", "west"})
		// One visit refers to an earlier one elsewhere. That comes along with its plot, and those bring nothing more.
		n.a.hasNamed("visit", "east", "east, after west", "east, as a remark", "nowhere", "of no plot", "west")
		n.a.hasNamed("plot", "east", "nowhere", "west")

		n.c.exec("UPDATE visit SET previous = NULL WHERE plot = 2; UPDATE plot SET name = 'gone' WHERE name = 'east'")
		n.rest(0)
		n.a.hasNamed("plot", "gone", "nowhere")
		n.a.hasNamed("sign", "of a plot that is gone")
		n.c.satchel("unit", "set", n.a.Name(), "--area", "none")
		n.rest(0)
		n.a.hasNamed("sample", "east", "west")
	})
}

func TestTheReferenceToFollowCanBeChosen(t *testing.T) {
	withInspections(t, func(t *testing.T, n *network) {
		n.c.exec("INSERT INTO path (name, start, goal) VALUES ('out', 1, 2), ('in', 2, 1), ('elsewhere', 2, 2)")
		for _, c := range []struct {
			follow string
			want   []string
		}{
			{"all", []string{"in", "out"}}, {"Start", []string{"out"}},
			{"none", []string{"elsewhere", "in", "out"}}, {"goal", []string{"in"}},
		} {
			n.c.satchel("layer", "set", "path", "--follow", c.follow)
			n.rest(0)
			n.a.hasNamed("path", c.want...)
			n.a.hasNamed("plot", "east", "nowhere", "west")
			n.a.hasNamed("sample", "west")
		}
		n.c.exits(1, "refers to no layer", "layer", "set", "path", "--follow", "name")
		n.c.satchel("layer", "set", "plot", "--by-area=false")
		n.rest(0)
		n.a.hasNamed("sample", "east", "west")
	})
}

func TestAPlotThatCameAlongCannotBeDeletedFromUnderItsVisits(t *testing.T) {
	withInspections(t, func(t *testing.T, n *network) {
		n.c.exec("INSERT INTO path (name, start, goal) VALUES ('out', 1, 2)")
		n.rest(0)
		n.a.exec("DELETE FROM path; DELETE FROM plot WHERE name = 'east'")
		n.settle()
		n.c.hasNamed("plot", "east", "nowhere", "west")
		n.c.hasNamed("sample", "east", "west")
	})
}

func TestRowsThatOnlyReferToEachOtherGoToNoArea(t *testing.T) {
	withInspections(t, func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO visit (name, previous) VALUES ('new', 4)")
		n.b.exec("UPDATE visit SET previous = (SELECT id FROM visit WHERE name = 'new') WHERE id = 4")
		n.settle()
		n.a.hasNamed("visit", "west", "nowhere", "west, as a remark")
		n.c.exec("UPDATE visit SET plot = 1 WHERE name = 'new'")
		n.rest(0)
		n.a.hasNamed("visit", "west", "nowhere", "west, as a remark", "new", "of no plot")
	})
}

func TestALongChainOfVisitsFollowsItsFirst(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, inspections+`;
		INSERT INTO visit (id, name, previous) SELECT i, 'chain', CASE i WHEN 101 THEN 1 ELSE i - 1 END FROM generate_series(101, 2100) i`,
		node.LayerOptions{ByArea: true})
	n.c.satchel("unit", "set", "a", "--area", "0,0,2,2")
	n.rest(0)
	n.a.expect("SELECT count(*) FROM visit WHERE name = 'chain'", "2000")
	n.c.satchel("unit", "set", "a", "--area", "8,0,10,2")
	n.rest(0)
	n.a.expect("SELECT count(*) FROM visit WHERE name = 'chain'", "0")
}

func TestAreasOfTheFirstReleaseAreWorkedOutAgain(t *testing.T) {
	t.Parallel()
	n := &network{t: t, stick: t.TempDir()}
	n.c, n.a, n.b = n.newSite(postGIS), n.newSite(geoPackage), n.newSite(geoPackage)
	for _, s := range n.sites() {
		s.binary = firstRelease(t)
	}
	// The first release took this datum for WGS 84.
	const unknown = `GEOGCS["Local",DATUM["Local 1900",SPHEROID["Bessel",6377397.155,299.1528128]],PRIMEM["Greenwich",0],` +
		`UNIT["degree",0.0174532925199433]]`
	n.c.connect("postgres").exec("INSERT INTO spatial_ref_sys (srid, srtext) VALUES (900000, '" + unknown + "')")
	n.c.exec(inspections + `; CREATE TABLE stone (id serial PRIMARY KEY, name text, geom geometry(Point, 900000));
		INSERT INTO stone (name, geom) VALUES ('west', 'SRID=900000;POINT(1 1)'), ('east', 'SRID=900000;POINT(9 1)')`)
	n.c.satchel("init", "--db", n.c.db.Address())
	n.c.satchel("layer", "add", "--all", "--by-area")
	for name, s := range map[string]*site{"a": n.a, "b": n.b} {
		n.c.satchel("unit", "add", name, "--invite", name+".invite", "--area", "0,0,2,2")
		s.satchel("join", filepath.Join(n.c.home, name+".invite"), "--db", s.db.Address())
	}
	n.goRound(2)
	n.a.hasNamed("sample", "east", "west")

	n.c.binary, n.a.binary = "", ""
	n.b.exec("UPDATE stone SET name = 'moved'")
	for range 3 {
		n.c.exits(4, "in the layer's own system", "sync", n.stick)
		n.a.satchel("sync", n.stick)
		n.b.satchel("sync", n.stick)
	}
	for _, u := range []*site{n.a, n.b} {
		u.hasNamed("sample", "west")
		u.hasNamed("stone", "moved")
		u.satchel("verify")
	}
	contains(t, n.a.satchel("query", "SELECT count(*) FROM sample"), "only the unit's own part of sample")
	n.c.satchel("layer", "set", "stone", "--by-area=false")
	n.goRound(2)
	n.b.hasNamed("stone", "east", "moved")
	n.expectCalm()
}
