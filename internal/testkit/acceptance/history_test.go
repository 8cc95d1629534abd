package acceptance

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

func (s *site) log(filter node.LogFilter, want int) []node.Revision {
	s.t.Helper()
	log, err := s.Log(s.t.Context(), filter)
	must(s.t, err)
	if len(log) != want {
		s.t.Fatalf("the log at %s for %+v has %d revisions, want %d: %+v", s.Name(), filter, len(log), want, log)
	}
	return log
}

func (s *site) revert(opts node.RevertOptions, want string) {
	s.t.Helper()
	done, err := s.Revert(s.t.Context(), opts)
	must(s.t, err)
	equal(s.t, fmt.Sprint("reverted, with the reasons ", done.Reasons),
		fmt.Sprintf("+%d ~%d -%d left %d", done.Inserted, done.Updated, done.Deleted, done.Left), want)
}

func TestLogAndRevert(t *testing.T) {
	portable(t, points().dense(), func(t *testing.T, n *network) {
		start := n.c.log(node.LogFilter{Limit: 1}, 1)[0].Number
		n.b.exec("INSERT INTO t (name) VALUES ('b')")
		n.b.push()
		n.a.exec("INSERT INTO t (name) VALUES ('a'); UPDATE t SET n = 10 WHERE fid = 1; " +
			"UPDATE t SET n = 20 WHERE fid = 2; DELETE FROM t WHERE fid = 3")
		n.a.exchange()
		n.a.exec("UPDATE t SET n = 11 WHERE fid = 1; UPDATE t SET n = 5 WHERE name = 'a'")
		n.a.exchange()
		n.b.pull()
		n.b.exec("UPDATE t SET n = 21 WHERE fid = 2; UPDATE t SET name = 'uno' WHERE fid = 1")
		n.b.exchange()

		for _, s := range []*site{n.c, n.a} {
			first := s.log(node.LogFilter{Layer: "t", Unit: "a"}, 2)[1]
			equal(t, "a's first revision at "+s.Name(), fmt.Sprint(first.Unit, first.Layers), "a[{t 1 2 1 0 0 1 [{4 5}]}]")
			equal(t, "it was made just now", time.Since(first.Made).Abs() < time.Hour, true)
			born := s.log(node.LogFilter{Layer: "t", Key: "5"}, 2)
			equal(t, "the new feature", cell(born[1].Feature.After, "name")+cell(born[0].Feature.After, "n"), "a5")
		}
		feature := n.c.log(node.LogFilter{Layer: "t", Key: "2", Limit: 2}, 2)
		equal(t, "the last change", feature[0].Unit+cell(feature[0].Feature.Before, "n")+cell(feature[0].Feature.After, "n"), "b2021")
		gone := n.c.log(node.LogFilter{Layer: "t", Key: "3", Unit: "a"}, 1)[0].Feature
		equal(t, "the deleted feature", cell(gone.Before, "name")+cell(gone.After, "name"), "three-")
		_, err := n.c.Log(t.Context(), node.LogFilter{Layer: "t", Key: "99"})
		mentions(t, err, "no feature")
		_, err = n.c.Revert(t.Context(), node.RevertOptions{Revisions: []uint64{999}})
		mentions(t, err, "no revision 999")

		before := n.c.query(everyPoint)
		n.c.revert(node.RevertOptions{Unit: "a", Since: start, DryRun: true}, "+1 ~1 -1 left 1")
		n.c.expect(everyPoint, before...)
		n.c.revert(node.RevertOptions{Unit: "a", Since: start}, "+1 ~1 -1 left 1")
		n.converge()
		n.expect(everyPoint, "1|uno|1", "2|two|21", "3|three|3", "4|b|∅")

		t.Log("a revert of the revert, and one at a unit")
		n.c.revert(node.RevertOptions{Revisions: []uint64{n.c.log(node.LogFilter{Layer: "t", Limit: 1}, 1)[0].Number}}, "+1 ~1 -1 left 0")
		n.b.revert(node.RevertOptions{Revisions: []uint64{n.b.log(node.LogFilter{Layer: "t", Limit: 1}, 1)[0].Number}}, "+0 ~2 -0 left 0")
		n.converge()
		n.expect(everyPoint, "1|one|11", "2|two|20", "4|b|∅", "5|a|5")
	})
}

// stateSize counts the entries of satchel's state.
func (s *site) stateSize() int {
	s.t.Helper()
	size := 0
	must(s.t, (*nodedir.Dir)(s.Node).AsEditor(s.t.Context(), func(tx store.Tx) error {
		stored := state.Open(tx, s.t.TempDir())
		for pairs := range stored.Spans([]store.Span{{From: "!", To: "\xff"}}) {
			size += len(pairs)
		}
		return stored.Err()
	}))
	return size
}

func TestRetentionBoundsTheState(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		now := time.Now()
		for _, s := range n.sites() {
			(*nodedir.Dir)(s.Node).Simulate(func() time.Time { return now }, rand.Reader)
			must(t, s.SetKeepDays(t.Context(), 10))
		}
		n.b.exec("UPDATE t SET name = 'old news' WHERE fid = 2")
		late := n.b.send()
		n.a.exec("DELETE FROM t WHERE fid = 3")
		repeat := n.a.send()
		n.c.receive(repeat, importer.Applied)
		n.b.exchange()
		var sizes [][2]int
		for i := range 10 {
			for range 18 {
				now = now.Add(8 * time.Hour)
				for _, s := range n.sites() {
					s.tick()
				}
			}
			n.a.exec(fmt.Sprintf("UPDATE t SET n = %d WHERE fid = 1", 100+i))
			n.a.exchange()
			n.b.exchange()
			sizes = append(sizes, [2]int{n.c.stateSize(), n.a.stateSize()})
		}
		// Central keeps the id of each revision that it judged, and the time of its save, so that a repeat may be any age.
		equal(t, "entries at central and at a", sizes[9], [2]int{sizes[4][0] + 10, sizes[4][1]})
		n.c.log(node.LogFilter{Layer: "t"}, 2)
		_, err := n.c.Revert(t.Context(), node.RevertOptions{Revisions: []uint64{2}})
		mentions(t, err, "older than the history")

		again, err := importer.Run(t.Context(), n.c.Node, repeat.box(t), importer.Options{})
		must(t, err)
		equal(t, "edits and conflicts from a repeat", again[0].Deleted+int64(again[0].Conflicts), 0)
		equal(t, "rows updated by a late bundle", n.c.receive(late, importer.Applied).Updated, 0)
		n.converge()
		n.c.conflicts(0)
		n.expect(everyPoint, "1|one|109", "2|old news|2")
	})
}

func TestDryRunAndDetach(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		rehearse := func(s *site, p parcel) {
			t.Helper()
			rows, size := s.query(everyPoint), s.stateSize()
			dry, err := importer.Run(t.Context(), s.Node, p.box(t), importer.Options{DryRun: true})
			must(t, err)
			s.expect(everyPoint, rows...)
			equal(t, "entries after a dry run", s.stateSize(), size)
			real := s.receive(p, importer.Applied)
			equal(t, "rows of the dry run", [2]int64{dry[0].Inserted, dry[0].Updated}, [2]int64{1, 1})
			equal(t, "rows of the real run", [2]int64{real.Inserted, real.Updated}, [2]int64{1, 1})
		}
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1; INSERT INTO t (name) VALUES ('a')")
		mentions(t, n.a.Detach(t.Context(), node.DetachOptions{}), "unsent")
		rehearse(n.c, n.a.send())
		rehearse(n.b, n.b.answer())
		mentions(t, n.a.Detach(t.Context(), node.DetachOptions{}), "not acknowledged")
		n.a.pull()
		n.b.exec("UPDATE t SET n = 20 WHERE fid = 2")

		for _, s := range n.sites() {
			must(t, s.Detach(t.Context(), node.DetachOptions{Force: s == n.b}))
			// The project of a PostGIS unit is in the node's folder, and is as useful afterwards as the tables.
			left, err := os.ReadDir(s.folder())
			if !os.IsNotExist(err) && (len(left) != 1 || left[0].Name() != s.Name()+".qgs") {
				t.Fatalf("the folder of %s stays, with %v (%v)", s.Name(), left, err)
			}
			if _, file := s.db.(gpkgFile); file {
				s.expect("SELECT name FROM sqlite_master WHERE sql LIKE '%satchel%' " +
					"UNION SELECT table_name FROM gpkg_extensions WHERE extension_name LIKE '%satchel%'")
			} else {
				s.expect("SELECT nspname FROM pg_namespace WHERE nspname LIKE '%satchel%' " +
					"UNION SELECT tgname FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = 't'::regclass")
			}
			s.exec("INSERT INTO t (name) VALUES ('free')")
			s.expect("SELECT name FROM t ORDER BY fid", "one", "two", "three", "a", "free")
		}
	})
}

func TestNodeMovesWithItsGeoPackage(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.a.send()
	for _, s := range []*site{n.a, n.c} {
		must(t, s.Close())
		drive := filepath.Join(t.TempDir(), "another drive")
		must(t, os.Rename(s.home, drive))
		s.home, s.db = drive, geoPackage(t, drive)
		s.adopt(node.Open(s.folder()))
	}
	n.a.exec("UPDATE t SET n = 20 WHERE fid = 2")
	n.converge()
	n.expect("SELECT n FROM t ORDER BY fid", "10", "20", "3")
}
