package acceptance

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/importer"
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
			// A dial can time out a moment before its context says so.
			deadline, _ := ctx.Deadline()
			stopped := !time.Now().Before(deadline)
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
					if _, err := satchel.Sync(t.Context(), handle, box, satchel.SyncOptions{}); err != nil {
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
