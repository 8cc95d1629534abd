package acceptance

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// startEditing is what QGIS does to a file when editing starts.
const startEditing = "PRAGMA journal_mode = WAL; SELECT count(*) FROM t"

func TestCommitStillInTheWALIsExported(t *testing.T) {
	n := geoPackages(t, points())
	reader := n.a.editor()
	must(t, reader.Exec(startEditing+"; BEGIN; SELECT count(*) FROM t"))
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	log, err := os.Stat(n.a.db.Address() + "-wal")
	must(t, err)
	equal(t, "the edit is in the log", log.Size() > 0, true)
	equal(t, "rows updated", n.a.push().Updated, 1)
	must(t, reader.Exec("COMMIT"))
	n.converge()
	n.expect("SELECT n FROM t WHERE fid = 1", "10")
}

func TestImportWaitsForAnEditorsSave(t *testing.T) {
	for _, mode := range []string{"WAL", "DELETE"} {
		t.Run(mode, func(t *testing.T) {
			n := geoPackages(t, points())
			n.b.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
			n.b.push()
			box, writer := n.a.answer().box(t), n.a.editor()
			must(t, writer.Exec("PRAGMA journal_mode = "+mode+"; BEGIN IMMEDIATE; UPDATE t SET n = 10 WHERE fid = 1"))
			done := make(chan error)
			go func() {
				_, err := importer.Run(t.Context(), n.a.Node, box, importer.Options{})
				done <- err
			}()
			time.Sleep(200 * time.Millisecond)
			saved := writer.Exec("COMMIT")
			must(t, <-done)
			must(t, saved)
			n.a.expect("SELECT name, n FROM t WHERE fid = 1", "uno|10")
			n.converge()
		})
	}
}

func TestRenumberingWaitsWhileAnEditorHasTheFileOpen(t *testing.T) {
	n := geoPackages(t, points().dense())
	editor := n.a.editor()
	must(t, editor.Exec(startEditing))
	n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.b.push()
	equal(t, "rows updated with no renumbering", n.a.pull().Updated, 1)

	must(t, editor.Exec("INSERT INTO t (name) VALUES ('a')"))
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.b.push()
	n.a.push()
	answer := n.a.answer()
	equal(t, "it says why", n.a.receive(answer, importer.Postponed).Reason != "", true)
	// The editor still knows its feature by the old number.
	must(t, editor.Exec("UPDATE t SET n = 7 WHERE fid = 4"))
	must(t, editor.Close())
	n.a.receive(answer, importer.Applied)
	n.converge()
	n.expect("SELECT fid, name, n FROM t WHERE fid > 3 ORDER BY fid", "4|b|∅", "5|a|7")
}

func (s *site) held(layer string) bool {
	s.t.Helper()
	return slices.ContainsFunc(s.status().Problems, func(p node.Problem) bool { return p.Kind == "held" && p.Subject == layer })
}

// releases are the two ways out of a hold.
var releases = map[string]func(*site) error{
	"confirm": func(s *site) error { return s.ConfirmLayer(s.t.Context(), "t") },
	"discard": func(s *site) error { return s.DiscardLayer(s.t.Context(), "t") },
}

func TestMassDeleteIsHeld(t *testing.T) {
	for way, left := range map[string]string{"confirm": "50", "discard": "300"} {
		t.Run(way, func(t *testing.T) {
			s := points()
			s.seed = "INSERT INTO t (n) SELECT i FROM " + series(300)
			portable(t, s, func(t *testing.T, n *network) {
				n.a.exec("DELETE FROM t WHERE fid > 50")
				n.settle()
				equal(t, "held", n.a.held("t"), true)
				n.c.expect("SELECT count(*) FROM t", "300")
				must(t, releases[way](n.a))
				n.converge()
				n.expect("SELECT count(*) FROM t", left)
			})
		})
	}
}

func TestOverwrittenLayerIsHeld(t *testing.T) {
	for way, want := range map[string][]string{"confirm": {"1|one|10", "2|two|2"}, "discard": {"1|one|10", "2|two|2", "3|three|3"}} {
		t.Run(way, func(t *testing.T) {
			s := points()
			s.tables = append(s.tables, table{"other", "fid {serial}, name TEXT", ""})
			n := geoPackages(t, s)
			n.a.overwrite("fid < 3")
			n.a.exec("INSERT INTO other (name) VALUES ('goes on')")
			n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
			n.settle()
			equal(t, "held", n.a.held("t"), true)
			equal(t, "central needs attention", n.c.status().NeedsAttention(), true)
			n.c.expect("SELECT count(*) FROM t", "3")
			n.expect("SELECT name FROM other", "goes on")
			must(t, releases[way](n.a))
			n.converge()
			n.expect("SELECT fid, name, n FROM t ORDER BY fid", want...)
			n.a.exec("UPDATE t SET n = 20 WHERE fid = 2")
			n.converge()
			n.expect("SELECT n FROM t WHERE fid = 2", "20")
		})
	}
}

func TestOverwriteThatOnlyAddsRowsIsNotHeld(t *testing.T) {
	n := geoPackages(t, points())
	n.a.overwrite("fid > 0")
	n.a.exec("INSERT INTO t (name) VALUES ('unseen')")
	n.converge()
	n.expect(added, "unseen")
}

// overwrite has ogr2ogr replace the layer t with some of its rows, which drops its triggers.
func (s *site) overwrite(where string) {
	s.t.Helper()
	source := s.t.TempDir() + "/source.gpkg"
	run(s.t, "ogr2ogr", source, s.db.Address(), "t", "-where", where)
	run(s.t, "ogr2ogr", "-overwrite", s.db.Address(), source, "t")
}

func TestASyncStopsSendingWhileItsAnswerWaits(t *testing.T) {
	n := geoPackages(t, points().dense())
	w := n.byServer()
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.b.satchel("sync", w.unit)
	editor := n.a.editor()
	must(t, editor.Exec(startEditing+"; INSERT INTO t (name) VALUES ('a')"))
	equal(t, "bundles sent", strings.Count(n.a.exits(4, "", "sync", w.unit, "--json").stdout, `"to": "central"`), 1)
	must(t, editor.Close())
	n.a.satchel("sync", w.unit)
	n.a.expect("SELECT fid FROM t WHERE name = 'a'", "5")
}
