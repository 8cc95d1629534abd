package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func TestFeaturesEnterAndLeaveAreas(t *testing.T) {
	s := points()
	s.layers.ByArea = true
	portable(t, s, func(t *testing.T, n *network) {
		const names = "SELECT name FROM t ORDER BY fid"
		moves := func(want string) {
			t.Helper()
			n.a.push()
			r := n.a.pull()
			equal(t, "loaded, inserted, removed and deleted", fmt.Sprint(r.Loaded, r.Inserted, r.Removed, r.Deleted), want)
			n.a.calm()
		}
		n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,2.5,2.5")})
		moves("0 0 1 0")
		n.a.expect(names, "one", "two")

		n.b.exec("UPDATE t SET n = 30 WHERE fid = 3")
		n.b.exchange()
		n.a.push()
		equal(t, "rows sent for an edit elsewhere", n.a.answer().Rows, 0)

		n.b.exec("UPDATE t SET geom = ST_Point(2, 1, 4326) WHERE fid = 3; UPDATE t SET geom = ST_Point(5, 5, 4326) WHERE fid = 2")
		n.b.exchange()
		moves("0 1 1 0")
		n.a.expect("SELECT name, n FROM t ORDER BY fid", "one|1", "three|30")

		n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,6,6")})
		n.a.push()
		equal(t, "rows sent for a wider area", n.a.answer().Rows, 1)
		moves("0 1 0 0")

		// The removal arrives while a has an edit that it has not sent.
		n.a.exec("UPDATE t SET n = 22 WHERE fid = 2")
		n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,2.5,2.5")})
		n.a.pull()
		n.a.expect("SELECT n FROM t WHERE fid = 2", "22")
		n.a.exchange()
		n.c.expect("SELECT n FROM t WHERE fid = 2", "22")
		n.a.expect(names, "one", "three")

		n.a.exec(`UPDATE t SET geom = ST_Point(9, 9, 4326) WHERE fid = 1;
			INSERT INTO t (name, geom) VALUES ('abroad', ST_Point(8, 8, 4326)), ('nowhere', NULL), ('edge', ST_Point(2.5, 1, 4326))`)
		moves("0 0 2 0")
		n.a.expect(names, "three", "nowhere", "edge")

		// A conflict keeps its feature at the unit until it is resolved.
		n.b.exec("UPDATE t SET n = 31, geom = ST_Point(7, 7, 4326) WHERE fid = 3")
		n.a.exec("UPDATE t SET n = 32 WHERE fid = 3")
		n.b.exchange()
		n.a.exchange()
		n.a.resolve(node.KeepUnit(), n.a.conflicts(1)...)
		n.a.exchange()
		n.c.expect("SELECT n FROM t WHERE fid = 3", "32")
		n.a.expect(names, "nowhere", "edge")

		mentions(t, n.c.SetUnit(t.Context(), "a", node.UnitSettings{Area: new("0,0,200,10")}), "longitude 180")
		n.c.changeUnit("a", node.UnitSettings{Area: new("")})
		moves("0 4 0 0")
		n.converge()
		n.expect(names, "one", "two", "three", "abroad", "nowhere", "edge")
	})
}

func TestReferencedRowsComeIntoAnArea(t *testing.T) {
	s := setup{
		tables: []table{
			{"depot", "id {serial}, name TEXT, head INTEGER REFERENCES depot (id)", "POINT"},
			{"pole", "id {serial}, name TEXT, depot INTEGER REFERENCES depot (id)", "POINT"},
		},
		seed: `INSERT INTO depot (name, head, geom) VALUES
				('head', NULL, ST_Point(9, 9, 4326)), ('branch', 1, ST_Point(8, 8, 4326)), ('other', NULL, ST_Point(7, 7, 4326));
			INSERT INTO pole (name, depot, geom) VALUES ('near', 2, ST_Point(1, 1, 4326)), ('far', 3, ST_Point(7, 7, 4326))`,
		layers: node.LayerOptions{ByArea: true},
	}
	portable(t, s, func(t *testing.T, n *network) {
		const depots = "SELECT name FROM depot ORDER BY id"
		n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,2,2"), Layers: &[]string{"pole"}})
		n.a.exchange()
		n.a.expect(depots, "head", "branch")
		n.a.expect("SELECT name FROM pole", "near")

		// The branch is to leave, but a has an unsent pole that refers to it.
		n.a.exec("INSERT INTO pole (name, depot, geom) VALUES ('new', 2, ST_Point(1, 2, 4326))")
		n.b.exec("UPDATE pole SET depot = 3 WHERE id = 1")
		n.b.exchange()
		n.a.pull()
		n.a.expect(depots, "head", "branch", "other")
		n.a.exchange()
		n.a.expect(depots, "head", "branch", "other")
		n.a.calm()

		n.a.exec("DELETE FROM pole WHERE name = 'new'")
		n.a.exchange()
		n.a.expect(depots, "other")

		// Here it looks unused, but a pole outside the area refers to it.
		n.a.exec("DELETE FROM pole; DELETE FROM depot")
		n.a.exchange()
		n.c.expect(depots, "head", "branch", "other")
		n.c.expect("SELECT count(*) FROM pole WHERE name = 'far'", "1")
		if len(n.a.conflictIDs(n.a)) == 0 {
			t.Fatal("the delete of the depot left no conflict")
		}
		n.a.calm()
	})
}

// Each store describes a system in its own way. The two places are 20 m to either side of 6.5° east.
func TestAreasOfProjectedLayers(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, e engine, prepare func(database)) {
		n := centralOnly(t, e, prepare, node.LayerOptions{ByArea: true})
		u := n.enrol(func(invite string) error {
			return n.c.AddUnit(t.Context(), "a", node.UnitOptions{
				Invite: invite, UnitSettings: node.UnitSettings{Area: new("6,53,6.5,54")},
			})
		})
		u.pull()
		u.expect("SELECT name FROM t", "in")
	}
	t.Run("gpkg", func(t *testing.T) {
		check(t, geoPackage, func(db database) {
			source := filepath.Join(t.TempDir(), "t.csv")
			must(t, os.WriteFile(source, []byte("name,WKT\nin,POINT(229341 579836)\nout,POINT(229381 579836)\n"), 0o600))
			run(t, "ogr2ogr", "-a_srs", "EPSG:28992", db.Address(), source)
		})
	})
	t.Run("postgis", func(t *testing.T) {
		check(t, postGIS, func(db database) {
			must(t, db.Exec(`CREATE TABLE t (name text PRIMARY KEY, geom geometry(POINT, 28992));
				INSERT INTO t VALUES ('in', ST_Point(229341, 579836, 28992)), ('out', ST_Point(229381, 579836, 28992))`))
		})
	})
}
