package acceptance

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/syncer"
	"github.com/satchel-sync/satchel/node"
)

func TestAnyOrderOfDeliveryAppliesEachEditOnce(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		var sent []parcel
		for range 3 {
			n.a.exec("UPDATE t SET n = n + 10 WHERE fid = 1; INSERT INTO t (name, n) SELECT 'new', n FROM t WHERE fid = 1")
			sent = append(sent, n.a.send())
		}
		// Each revision builds on the one before, so any other order would conflict.
		equal(t, "revisions judged", n.c.receive(sent[2], importer.Applied).Revisions, 3)
		cut := sent[1]
		cut.content = cut.content[:len(cut.content)-80]
		equal(t, "revisions judged", n.c.receive(sent[0], importer.Applied, importer.Outdated).Revisions, 0)
		n.c.receive(sent[0], importer.Repeat)
		n.c.receive(cut, importer.Refused)
		equal(t, "revisions judged", n.c.receive(sent[1], importer.Applied, importer.Outdated).Revisions, 0)
		n.a.answer() // lost
		n.converge()
		n.expect("SELECT n FROM t ORDER BY fid", "31", "2", "3", "11", "21", "31")
		n.c.conflicts(0)
	})
}

func TestInterruptedImportLeavesBeforeOrAfter(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (n) SELECT i FROM " + series(1500))
		box := n.a.send().box(t)
		for wait := time.Millisecond; ; wait *= 2 {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			_, err := importer.Run(ctx, n.c.Node, box, importer.Options{})
			stopped := ctx.Err() != nil
			cancel()
			if !stopped {
				must(t, err)
				break
			}
			if count := n.c.query("SELECT count(*) FROM t")[0]; count != "3" && count != "1503" {
				t.Fatalf("an import stopped after %v left %s rows", wait, count)
			}
		}
		n.converge()
		n.expect("SELECT count(*) FROM t", "1503")
	})
}

func TestRevisionWithNoEffectIsAcknowledged(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 42")
		n.b.exec("UPDATE t SET n = 42")
		n.a.push()
		n.b.pull()
		equal(t, "rows updated", n.b.push().Updated, 0)
		equal(t, "revisions acknowledged", n.b.pull().Revisions, 1)
		n.converge()
	})
}

func TestRowBornAndDeletedInRangeIsDeleted(t *testing.T) {
	portable(t, points(), func(_ *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('brief')")
		n.a.exchange()
		// Central never hears that b has the row.
		n.b.pull()
		n.b.expect("SELECT count(*) FROM t", "4")
		n.a.exec("DELETE FROM t WHERE name = 'brief'")
		n.a.push()
		n.b.pull()
		n.b.expect("SELECT count(*) FROM t", "3")
		n.converge()
	})
}

func TestValueChangedAndChangedBackInRangeIsSent(t *testing.T) {
	portable(t, points(), func(_ *testing.T, n *network) {
		for _, value := range []string{"10", "1"} {
			n.a.exec("UPDATE t SET n = " + value + " WHERE fid = 1")
			n.a.push()
			n.b.pull()
			n.b.expect("SELECT n FROM t WHERE fid = 1", value)
		}
		n.converge()
	})
}

func TestOlderAnswerDoesNotUndoANewerOne(t *testing.T) {
	portable(t, points(), func(_ *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.a.push()
		older := n.b.answer()
		n.a.exec("UPDATE t SET n = 20 WHERE fid = 1")
		n.a.push()
		n.b.pull()
		n.b.receive(older, importer.Outdated)
		n.b.expect("SELECT n FROM t WHERE fid = 1", "20")
		n.converge()
	})
}

func TestAnswerLeavesOutTheUnitsOwnRows(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = n + 10; INSERT INTO t (n) VALUES (14)")
		n.a.push()
		equal(t, "rows for their author", n.a.answer().Rows, 0)
		equal(t, "rows for the other unit", n.b.answer().Rows, 4)
		n.converge()
	})
}

func TestTwoSyncsAtOnceDoNoHarm(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('a')")
		n.b.exec("INSERT INTO t (name) VALUES ('b')")
		box := openBox(t, n.stick)
		for _, s := range []*site{n.a, n.b, n.c, n.a, n.b} {
			// A second handle has its own connection and lock, as another process would.
			twin, err := node.Open(s.folder())
			must(t, err)
			var runs sync.WaitGroup
			for _, handle := range []*node.Node{s.Node, s.Node, twin} {
				runs.Go(func() {
					if _, err := syncer.Run(t.Context(), handle, box, syncer.Options{}); err != nil {
						t.Errorf("sync at %s: %v", s.Name(), err)
					}
				})
			}
			runs.Wait()
			must(t, twin.Close())
		}
		n.converge()
		n.expect("SELECT name FROM t WHERE fid > 3 ORDER BY name", "a", "b")
	})
}

// backup copies a node's folder and its GeoPackage.
func (s *site) backup() string {
	s.t.Helper()
	saved := s.t.TempDir()
	copyHome(s.t, saved, s.home)
	return saved
}

func (s *site) restore(saved string) {
	s.t.Helper()
	if s.Node != nil {
		must(s.t, s.Close())
	}
	must(s.t, os.RemoveAll(s.home))
	copyHome(s.t, s.home, saved)
	s.adopt(node.Open(s.folder()))
}

func copyHome(t testing.TB, to, from string) {
	t.Helper()
	must(t, os.CopyFS(to, os.DirFS(from)))
	keys, err := filepath.Glob(filepath.Join(to, "node", "keys", "*"))
	must(t, err)
	for _, key := range keys {
		must(t, os.Chmod(key, 0o600))
	}
}

const added = "SELECT name FROM t WHERE fid > 3 ORDER BY name"

func TestRestoredUnitLosesNoEdit(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.a.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('before'); UPDATE t SET n = 10 WHERE fid = 1")
	n.converge()
	n.a.restore(saved)
	n.a.exec("INSERT INTO t (name) VALUES ('after'); UPDATE t SET n = 20 WHERE fid = 2")
	n.converge()
	n.expect(added, "after", "before")
	n.expect("SELECT n FROM t WHERE fid < 3 ORDER BY fid", "10", "20")
	n.c.conflicts(0)
}

func TestRestoredUnitIgnoresAnswersThatDoNotFit(t *testing.T) {
	for name, edit := range map[string]func(*network){
		"one that leaves out a revision it lacks": func(n *network) {
			n.a.exec("INSERT INTO t (name) VALUES ('first'), ('second')")
			n.a.push()
		},
		"one that starts after its position": func(n *network) {
			n.b.exec("INSERT INTO t (name) VALUES ('first')")
			n.converge()
			n.b.exec("INSERT INTO t (name) VALUES ('second')")
			n.b.push()
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, points())
			saved := n.a.backup()
			edit(n)
			answer := n.a.answer()
			n.a.restore(saved)
			n.a.receive(answer, importer.Outdated)
			n.a.expect(added)
			n.converge()
			n.expect(added, "first", "second")
		})
	}
}

func TestOlderGeoPackageOverANewerOneLosesNothingSealed(t *testing.T) {
	n := geoPackages(t, points())
	older, err := os.ReadFile(n.a.db.Address())
	must(t, err)
	n.a.exec("INSERT INTO t (name) VALUES ('sealed')")
	n.a.send() // lost
	must(t, n.a.Close())
	must(t, os.WriteFile(n.a.db.Address(), older, 0o600))
	n.a.adopt(node.Open(n.a.folder()))
	n.a.exec("INSERT INTO t (name) VALUES ('later')")
	n.converge()
	n.expect(added, "later", "sealed")
}

func TestTwoLiveCopiesOfAUnitAreReported(t *testing.T) {
	n := geoPackages(t, points())
	twin := n.newSite(geoPackage)
	twin.restore(n.a.backup())
	for range 2 {
		n.a.exec("INSERT INTO t (name) VALUES ('original')")
		n.a.exchange()
		twin.exec("INSERT INTO t (name) VALUES ('copy')")
		twin.exchange()
	}
	problems := n.c.status().Problems
	if !slices.ContainsFunc(problems, func(p node.Problem) bool { return p.Subject == "a" }) {
		t.Errorf("central does not report the copy: %+v", problems)
	}
	n.a.exchange()
	n.settle()
	n.agree()
	n.expect(added, "copy", "copy", "original", "original")
}

func TestRestoredCentralGetsTheEditsAgain(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('a before'); UPDATE t SET n = 10 WHERE fid = 1")
	n.b.exec("INSERT INTO t (name) VALUES ('b before')")
	n.converge()
	n.c.restore(saved)
	n.b.exec("INSERT INTO t (name) VALUES ('b after')")
	// Central cannot judge this revision until it has the one before it again.
	equal(t, "revisions judged", n.b.push().Revisions, 0)
	n.a.exec("UPDATE t SET n = 11 WHERE fid = 1")
	n.converge()
	n.expect(added, "a before", "b after", "b before")
	n.expect("SELECT n FROM t WHERE fid = 1", "11")
	n.c.conflicts(0)
}

func TestRestoredCentralDoesNotTakeAnUndoForNothingToDo(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.converge()
	n.c.restore(saved)
	// Central has this value only because it forgot b's edit, which is about to come again.
	n.a.exec("UPDATE t SET n = 1 WHERE fid = 1")
	n.a.push()
	n.b.push()
	n.converge()
	equal(t, "the unit's n", cell(n.a.conflicts(1)[0].Rows.Unit, "n"), "1")
	n.expect("SELECT n FROM t WHERE fid = 1", "10")
}
