package acceptance

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// sameEngine is the engine of the network's central.
func (n *network) sameEngine() engine {
	if _, pg := n.c.db.(pgDatabase); pg {
		return postGIS
	}
	return geoPackage
}

// office has yet to join, and holds a copy of points, changed by edits.
func (n *network) office(edits string) *site {
	n.t.Helper()
	s := n.newSite(n.sameEngine())
	must(n.t, s.db.Create(points().tables))
	s.exec(points().seed + ";" + edits)
	return s
}

// conflictOn returns the open conflict whose unit's row has that name.
func (s *site) conflictOn(name string, open int) node.Conflict {
	s.t.Helper()
	for _, c := range s.conflicts(open) {
		if cell(c.Rows.Unit, "name") == name {
			return c
		}
	}
	s.t.Fatalf("%s has no conflict for %s", s.Name(), name)
	return node.Conflict{}
}

// expectBackup checks that GDAL finds these words in the site's one backup.
func (s *site) expectBackup(words string) {
	s.t.Helper()
	files, err := filepath.Glob(filepath.Join(s.folder(), "backups", "*.gpkg"))
	must(s.t, err)
	equal(s.t, "backups", len(files), 1)
	if out := string(run(s.t, "ogrinfo", "-al", files[0])); !strings.Contains(out, words) || !strings.Contains(out, "POINT (1 1)") {
		s.t.Fatalf("the backup lacks %q or its geometry:\n%s", words, out)
	}
}

const everyPoint = "SELECT fid, name, n FROM t ORDER BY fid"

func TestOfficeAdoptsItsCopy(t *testing.T) {
	s := points()
	s.seed += "; INSERT INTO t (name, n) VALUES ('four', 4), ('five', 5), ('six', 6), ('seven', 7)"
	portable(t, s, func(t *testing.T, n *network) {
		o := n.office(`UPDATE t SET name = 'dos' WHERE fid = 2; UPDATE t SET name = 'tres', n = 30 WHERE fid = 3;
			INSERT INTO t (fid, name, n) VALUES (4, 'cuatro', 4), (5, 'other', 50), (20, 'kept', 20), (21, 'given up', 21)`)
		invite := n.inviteFor("office", node.UnitOptions{})
		_, err := node.Join(t.Context(), o.folder(), invite, o.db.Address(), node.JoinOptions{})
		mentions(t, err, "already has rows", "--existing adopt")
		o.enter(invite, "adopt")
		o.pull()
		central := []string{"1|one|1", "2|two|2", "3|three|3", "4|four|4", "5|five|5", "6|six|6", "7|seven|7"}
		o.expect(everyPoint, central...)
		n.c.expect(everyPoint, central...)
		// The two copies have no common past, and so no base.
		equal(t, "sides at central", sides(n.c.conflictOn("tres", 6), "n"), "-|30|3")

		o.resolve(node.KeepUnit(), o.conflictOn("dos", 6), o.conflictOn("kept", 6))
		o.resolve(node.Take("n"), o.conflictOn("tres", 4))
		o.resolve(node.KeepBoth(), o.conflictOn("other", 3))
		o.resolve(node.KeepCentral(), o.conflictOn("cuatro", 2), o.conflictOn("given up", 2))
		o.exec("INSERT INTO t (name, n) VALUES ('new', 60)")
		o.exchange()
		n.b.pull()
		n.b.push()
		n.b = o
		n.converge()
		n.c.conflicts(0)
		n.expect("SELECT name, n FROM t ORDER BY n",
			"one|1", "dos|2", "four|4", "five|5", "six|6", "seven|7", "kept|20", "three|30", "other|50", "new|60")
	})
}

func TestOfficeWithAnAreaOrACopyByGDAL(t *testing.T) {
	s := points()
	s.layers.ByArea = true
	portable(t, s, func(t *testing.T, n *network) {
		for name, e := range map[string]engine{"file": geoPackage, "server": postGIS} {
			o := n.newSite(e)
			run(t, "ogr2ogr", "-preserve_fid", "-dim", "XY", "-f", map[string]string{"file": "GPKG", "server": "PostgreSQL"}[name],
				o.forGDAL(), n.c.forGDAL(), "t")
			o.exec("UPDATE t SET n = 20 WHERE fid = 2")
			o.enter(n.inviteFor(name, node.UnitOptions{}), "adopt")
			o.pull()
			equal(t, "sides at "+name, sides(o.conflicts(1)[0], "n"), "-|20|2")
			o.resolve(node.KeepCentral(), o.conflicts(1)...)
			o.exchange()
			o.expect(everyPoint, "1|one|1", "2|two|2", "3|three|3")
			equal(t, "problems at "+name, len(o.status().Problems), 0)
		}

		// An equal row outside the area is central's own, and so no conflict.
		o := n.office("UPDATE t SET n = 10 WHERE fid = 1")
		o.enter(n.inviteFor("office", node.UnitOptions{UnitSettings: node.UnitSettings{Area: new("0,0,2.5,2.5")}}), "adopt")
		o.exchange()
		o.expect(everyPoint, "1|one|1", "2|two|2")
		n.c.expect(everyPoint, "1|one|1", "2|two|2", "3|three|3")
		equal(t, "sides in the area", sides(o.conflicts(1)[0], "n"), "-|10|1")
		n.c.conflicts(1)
	})
}

func TestOfficeCopyIsReplacedOrHeld(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		const edits = "UPDATE t SET name = 'dos' WHERE fid = 2; DELETE FROM t WHERE fid = 3; INSERT INTO t (name) VALUES ('only here')"
		central := []string{"1|one|1", "2|two|2", "3|three|3"}
		o := n.office(edits)
		o.enter(n.inviteFor("office", node.UnitOptions{}), "replace")
		o.expect(everyPoint, central...)
		o.expectBackup("only here")
		n.c.conflicts(0)

		for way, conflicts := range map[string]int{"confirm": 2, "discard": 0} {
			// The rows come after the join, so that no one has said what to do with them.
			o := n.newSite(n.sameEngine())
			must(t, o.db.Create(points().tables))
			o.adopt(node.Join(t.Context(), o.folder(), n.inviteFor(way, node.UnitOptions{}), o.db.Address(), node.JoinOptions{}))
			o.exec(points().seed + ";" + edits)
			o.pull()
			o.exchange()
			equal(t, "held", o.held("t"), true)
			o.expect("SELECT name FROM t ORDER BY fid", "one", "dos", "only here")
			must(t, releases[way](o))
			o.exchange()
			o.exchange()
			equal(t, "held after "+way, o.held("t"), false)
			o.expect(everyPoint, central...)
			o.conflicts(conflicts)
			if way == "discard" {
				o.expectBackup("only here")
			}
		}
		n.c.expect(everyPoint, central...)
	})
}
