package acceptance

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// holds checks that exactly one layer is held, for a reason with these words.
func (s *site) holds(layer, words string) {
	s.t.Helper()
	problems := s.status().Problems
	if len(problems) != 1 || problems[0].Subject != layer || !strings.Contains(problems[0].Text, words) {
		s.t.Fatalf("%s: got %+v, want %s held with %q", s.Name(), problems, layer, words)
	}
}

func polesAndLamps() setup {
	return setup{
		tables: []table{{"pole", "fid {serial}, name TEXT", ""}, {"lamp", "fid {serial}, name TEXT, pole_id INTEGER", ""}},
		layers: node.LayerOptions{References: []node.Reference{{Column: "pole_id", Layer: "pole"}}},
	}
}

func TestAHeldLayerIsRenumberedWithItsRelatives(t *testing.T) {
	for _, held := range []string{"pole", "lamp"} {
		t.Run(held, func(t *testing.T) {
			portable(t, polesAndLamps().dense(), func(t *testing.T, n *network) {
				n.b.exec("INSERT INTO pole (name) VALUES ('b')")
				n.b.push()
				n.a.exec("INSERT INTO pole (name) VALUES ('a'); INSERT INTO lamp (name, pole_id) VALUES ('a', 1)")
				n.a.push()
				n.a.exec("INSERT INTO pole (name) VALUES ('unsealed'); ALTER TABLE " + held + " RENAME COLUMN name TO label")
				n.a.pull()
				n.a.holds(held, `"name"`)
				n.a.exec("ALTER TABLE " + held + " RENAME COLUMN label TO name")
				n.converge()
				n.expect("SELECT fid, name FROM pole ORDER BY 1", "1|b", "2|a", "3|unsealed")
				n.expect("SELECT pole_id FROM lamp", "2")
			})
		})
	}
}

func TestRowsWithNoKeyHoldTheirLayer(t *testing.T) {
	n := geoPackages(t, setup{tables: []table{{"t", "k TEXT PRIMARY KEY, v TEXT", ""}}})
	n.a.exec("INSERT INTO t (v) VALUES ('x'), ('y')")
	n.a.exchange()
	n.a.holds("t", "nothing in its key")
	n.a.exec("UPDATE t SET k = v")
	n.converge()
	n.expect("SELECT k FROM t ORDER BY 1", "x", "y")
}

func TestAMergeOverTheRowLimitIsAConflict(t *testing.T) {
	n := geoPackages(t, setup{tables: []table{{"t", "fid {serial}, v BLOB, w BLOB", ""}}, seed: "INSERT INTO t (fid) VALUES (1)"})
	n.a.exec("UPDATE t SET v = zeroblob(25 << 20)")
	n.b.exec("UPDATE t SET w = zeroblob(25 << 20)")
	n.a.push()
	equal(t, "conflicts", n.b.push().Conflicts, 1)
	n.b.pull()
	n.b.expect("SELECT length(v), length(w) FROM t", "26214400|∅")
}

func TestAUsersGuardDoesNotStopRenumbering(t *testing.T) {
	n := geoPackages(t, points().dense())
	n.a.exec("CREATE TRIGGER guard BEFORE UPDATE ON t BEGIN SELECT RAISE(ABORT, 'rows are final'); END")
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.b.push()
	n.a.exec("INSERT INTO t (name) VALUES ('a')")
	n.converge()
	n.expect("SELECT fid FROM t WHERE name = 'a'", "5")
	n.a.refuses("UPDATE t SET n = 0", "rows are final")
}

func TestDiscardMakesADroppedTableAgain(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("DROP TABLE t")
		n.a.holds("t", "is gone")
		must(t, n.a.DiscardLayer(t.Context(), "t"))
		n.a.exec("INSERT INTO t (name) VALUES ('four')")
		n.converge()
		n.expect("SELECT count(*), max(fid) FROM t", "4|4")
	})
}

func TestALayerThatCannotBeMadeIsHeldUntilItCan(t *testing.T) {
	n := geoPackages(t, points())
	n.c.exec("CREATE TABLE u (fid INTEGER PRIMARY KEY, v TEXT); CREATE INDEX by_v ON u (v); INSERT INTO u VALUES (1, 'x')")
	n.a.exec("CREATE TABLE mine (v); CREATE INDEX by_v ON mine (v)")
	_, err := n.c.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"u"}})
	must(t, err)
	n.a.exchange()
	n.a.holds("u", "by_v already exists")
	n.a.exec("DROP TABLE mine")
	n.converge()
	n.expect("SELECT v FROM u", "x")
}

func TestALayerThatARestoreTookFromCentralBlocksNoOther(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.c.exec("CREATE TABLE u (fid INTEGER PRIMARY KEY, v TEXT)")
	_, err := n.c.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"u"}})
	must(t, err)
	n.converge()
	n.c.restore(saved)
	n.a.exec("INSERT INTO u (v) VALUES ('kept'); UPDATE t SET n = 9 WHERE fid = 1")
	n.settle()
	n.c.expect("SELECT n FROM t WHERE fid = 1", "9")
	n.a.holds("u", "central no longer has")
	n.a.expect("SELECT v FROM u", "kept")
	if slices.Contains(n.c.layerNames(), "u") {
		t.Fatal("central has the layer")
	}
}
