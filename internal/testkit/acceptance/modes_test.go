package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// enrol sets a new machine up from the invite that issue writes. It has had no bundle yet.
func (n *network) enrol(issue func(invite string) error) *site {
	n.t.Helper()
	e, invite := engine(geoPackage), filepath.Join(n.t.TempDir(), "invite")
	if _, ok := n.c.db.(pgDatabase); ok {
		e = postGIS
	}
	must(n.t, issue(invite))
	s := n.newSite(e)
	s.adopt(node.Join(n.t.Context(), s.folder(), invite, s.db.Address(), node.JoinOptions{}))
	return s
}

// unguarded makes an edit that the triggers would refuse.
func (s *site) unguarded(table, sql string) {
	s.t.Helper()
	if _, ok := s.db.(pgDatabase); ok {
		// Here the guard and the capture are one function, which yields to the marker.
		s.exec("INSERT INTO satchel_sync.marker DEFAULT VALUES; " + sql + "; DELETE FROM satchel_sync.marker")
		return
	}
	for _, name := range s.query("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = '" + table +
		"' AND (name LIKE '%lock%' OR name LIKE '%owner%')") {
		s.exec("DROP TRIGGER " + name)
	}
	s.exec(sql)
}

func (s *site) changeLayer(name string, settings node.LayerSettings) {
	s.t.Helper()
	_, err := s.SetLayer(s.t.Context(), name, settings)
	must(s.t, err)
}

// calm checks that a node has found no drift, and has nothing left to send.
func (s *site) calm() {
	s.t.Helper()
	if st := s.status(); len(st.Problems) > 0 || st.LastError != "" || st.Unsent+st.Unacknowledged != 0 {
		s.t.Fatalf("%s is not at rest: %+v", s.Name(), st)
	}
}

func TestPublishedLayersAndChangesOfMode(t *testing.T) {
	s := points()
	s.layers.Mode = "publish"
	portable(t, s, func(t *testing.T, n *network) {
		const rows = "SELECT name, n FROM t ORDER BY fid"
		for _, sql := range []string{"INSERT INTO t (name) VALUES ('x')", "UPDATE t SET n = 9", "DELETE FROM t WHERE fid = 1"} {
			n.a.refuses(sql, "publish")
		}

		n.a.unguarded("t", "INSERT INTO t (name) VALUES ('x'); UPDATE t SET n = 9 WHERE fid = 2; DELETE FROM t WHERE fid = 1")
		n.a.exchange()
		n.expect(rows, "one|1", "two|2", "three|3")
		for _, c := range n.c.conflicts(3) {
			equal(t, "reason", c.Reason, "layer t is published, so only an admin unit may edit it")
		}
		n.a.refuses("UPDATE t SET n = 9 WHERE fid = 3", "publish")
		n.a.resolve(node.KeepCentral(), n.a.conflicts(3)...)

		n.c.changeLayer("t", node.LayerSettings{Mode: "sync"})
		n.a.exchange()
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.a.exchange()

		// This edit is on the road when the layer is published again.
		n.a.exec("UPDATE t SET n = 20 WHERE fid = 2")
		n.c.changeLayer("t", node.LayerSettings{Mode: "publish"})
		n.converge()
		n.expect(rows, "one|10", "two|2", "three|3")
		equal(t, "the late edit", sides(n.a.conflicts(1)[0], "n"), "2|20|2")
		n.b.refuses("DELETE FROM t", "publish")

		_, err := n.c.SetLayer(t.Context(), "t", node.LayerSettings{Mode: "backup"})
		mentions(t, err, "--owner-column")
		_, err = n.c.SetLayer(t.Context(), "t", node.LayerSettings{Mode: "backup", OwnerColumn: "n"})
		mentions(t, err, "must be a text column")
		_, err = n.c.SetLayer(t.Context(), "t", node.LayerSettings{Mode: "backup", OwnerColumn: "nane"})
		mentions(t, err, "nane", "name")
		_, err = n.c.SetLayer(t.Context(), "t", node.LayerSettings{Mode: "public"})
		mentions(t, err, "not a mode")
	})
}

func ownedRows() setup {
	return setup{
		tables: []table{
			{"t", "code TEXT PRIMARY KEY NOT NULL, office TEXT, note TEXT", ""},
			{"u", "fid {serial}, office TEXT, note TEXT", "POINT"},
		},
		seed: `INSERT INTO t VALUES ('a1', 'a', 'mine'), ('b1', 'B', 'secret'), ('z1', NULL, 'secret');
			INSERT INTO u (office, note) VALUES ('a', 'mine'), ('b', 'secret')`,
		layers: node.LayerOptions{Mode: "backup", OwnerColumn: "office"},
	}
}

func TestBackupLayersKeepEachUnitToItsOwnRows(t *testing.T) {
	portable(t, ownedRows().dense(), func(t *testing.T, n *network) {
		const codes, numbered = "SELECT code, office FROM t ORDER BY code", "SELECT fid, office, note FROM u ORDER BY fid"
		n.a.expect(codes, "a1|a")
		n.b.expect(codes, "b1|B")
		n.a.refuses("INSERT INTO t VALUES ('a2', 'b', '')", "office")
		n.a.refuses("UPDATE t SET office = 'b'", "office")

		n.a.exec("INSERT INTO t (code) VALUES ('a2'); INSERT INTO t VALUES ('a3', '', ''); " +
			"UPDATE t SET office = NULL WHERE code = 'a1'; INSERT INTO u (note) VALUES ('new')")
		n.b.exec("INSERT INTO u (note) VALUES ('secret')")
		n.a.expect(codes, "a1|a", "a2|a", "a3|a")
		n.b.exchange()
		n.a.exchange()
		n.a.expect(numbered, "1|a|mine", "4|a|new")
		n.c.expect(numbered, "1|a|mine", "2|b|secret", "3|b|secret", "4|a|new")

		// Taking another unit's key, writing in its name, and giving it a row.
		n.a.exec("INSERT INTO t VALUES ('b1', 'a', 'taken'), ('z1', 'a', 'taken')")
		n.a.unguarded("t", "INSERT INTO t VALUES ('b2', 'b', 'forged'); UPDATE t SET office = 'b' WHERE code = 'a2'")
		n.a.exchange()
		n.b.exchange()
		n.c.expect(codes, "a1|a", "a2|a", "a3|a", "b1|B", "z1|∅")
		n.a.expect(codes, "a1|a", "a2|a", "a3|a")
		n.b.expect(codes, "b1|B")
		for _, c := range n.a.conflicts(4) {
			if text := fmt.Sprint(c.Reason, *c.Rows); strings.Contains(text, "secret") {
				t.Fatalf("a conflict shows another's row: %s", text)
			}
		}
		n.b.conflicts(0)
		n.a.resolve(node.KeepCentral(), n.a.conflicts(4)...)
		n.a.exchange()
		n.a.calm()

		old := n.a
		old.exec("UPDATE u SET note = 'late'")
		n.a = n.enrol(func(invite string) error { return n.c.ReinviteUnit(t.Context(), "a", node.UnitOptions{Invite: invite}) })
		if r := n.c.receive(old.send(), importer.Refused); !strings.Contains(r.Reason, "reinvited") {
			t.Fatalf("the old machine's bundle: %+v", r)
		}
		n.a.pull()
		n.a.expect(codes, "a1|a", "a2|a", "a3|a")
		n.a.exec("INSERT INTO u (note) VALUES ('again')")
		n.a.exchange()
		n.a.expect(numbered, "1|a|mine", "4|a|new", "5|a|again")
		n.c.receive(old.send(), importer.Refused)

		n.c.changeLayer("u", node.LayerSettings{Mode: "sync"})
		n.b.exchange()
		n.b.expect("SELECT count(*) FROM u", "5")
		n.b.exec("UPDATE u SET note = 'shared' WHERE fid = 1; INSERT INTO u (note) VALUES ('nobody')")
		n.b.exchange()
		n.c.expect("SELECT office, note FROM u WHERE fid IN (1, 6) ORDER BY fid", "a|shared", "∅|nobody")

		// An edit of a's row is on the road when the layer becomes a backup again.
		n.b.exec("UPDATE u SET note = 'too late' WHERE fid = 4")
		n.a.exchange()
		n.a.exec("UPDATE u SET note = 'private' WHERE fid = 4")
		n.c.changeLayer("u", node.LayerSettings{Mode: "backup", OwnerColumn: "office"})
		n.a.exchange()
		n.b.exchange()
		n.b.expect(numbered, "2|b|secret", "3|b|secret")
		n.a.expect(numbered, "1|a|shared", "4|a|private", "5|a|again")
		equal(t, "the late edit", sides(n.b.conflicts(1)[0], "note"), "new|too late|-")
		// The unit completes the record with its own whole rows.
		n.b.exchange()
		equal(t, "the late edit at central", sides(n.c.conflicts(1)[0], "note"), "new|too late|private")
		n.a.calm()
		n.b.calm()
	})
}

func TestOwnerNamesWithAccents(t *testing.T) {
	t.Parallel()
	for name, e := range map[string]engine{"gpkg": geoPackage, "postgis": postGIS} {
		t.Run(name, func(t *testing.T) {
			s := ownedRows()
			n := centralOnly(t, e, func(db database) {
				must(t, db.Create(s.tables[:1]))
				must(t, db.Exec("INSERT INTO t VALUES ('1', 'ÉVORA', ''), ('2', 'Évora', ''), ('3', 'evora', '')"))
			}, s.layers)
			u := n.join("évora", e)
			u.exec("UPDATE t SET note = 'edited'")
			u.refuses("UPDATE t SET office = 'evora'", "only the features of évora")
			u.exchange()
			n.c.expect("SELECT note FROM t ORDER BY code", "edited", "edited", "")
		})
	}
}

func TestBackupLayerReferringToRowsOfOtherUnits(t *testing.T) {
	s := setup{
		tables: []table{
			{"plot", "id {serial}, office TEXT, note TEXT", ""},
			{"visit", "id {serial}, office TEXT, plot_id INTEGER REFERENCES plot (id)", ""},
		},
		seed:   "INSERT INTO plot (office, note) VALUES ('a', 'mine'), ('b', 'secret')",
		layers: node.LayerOptions{Mode: "backup", OwnerColumn: "office"},
	}
	n := geoPackages(t, s)
	// GDAL enforces no foreign keys, so a slip of the finger is enough.
	n.a.exec("INSERT INTO visit (plot_id) VALUES (2)")
	n.a.exchange()
	n.a.exchange()
	n.a.expect("SELECT note FROM plot", "mine")
	n.a.conflicts(1)
}
