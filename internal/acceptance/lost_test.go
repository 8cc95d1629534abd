package acceptance

import (
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func (s *site) codes() (codes []string) {
	s.t.Helper()
	open, err := s.Conflicts(s.t.Context(), node.ConflictFilter{})
	must(s.t, err)
	for _, c := range open {
		codes = append(codes, c.Layer+" "+c.Code)
	}
	return slices.Sorted(slices.Values(codes))
}

func TestARestoredCentralsNewRowTakesNoLink(t *testing.T) {
	s := visits("tree_id INTEGER")
	s.allowEdits = true
	for name, noticed := range map[string]bool{"before the restore is noticed": false, "after": true} {
		t.Run(name, func(t *testing.T) {
			portable(t, s, func(t *testing.T, n *network) {
				saved := n.c.copyDatabase()
				n.c.exec("INSERT INTO trees (name) VALUES ('lost')")
				n.a.exchange()
				n.a.exec("INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = 'lost'")
				n.converge()
				n.c.putBack(saved)
				if noticed {
					n.a.answer()
				}
				n.c.exec("INSERT INTO trees (name) VALUES ('new')")
				n.settle()
				if !noticed {
					sameLines(t, "conflicts", slices.Compact(n.c.codes()), []string{"trees lost", "visits reissued"})
					n.expect("SELECT count(*) FROM visits", "0")
					return
				}
				n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
				n.recover()
				n.expect(visited("tree_id"), "lost|lost")
			})
		})
	}
}

func TestAnOfferOfALostRowMovesNoLink(t *testing.T) {
	s := visits("objekt INTEGER")
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		n.storeProject()
		n.converge()
		saved := n.c.copyDatabase()
		n.c.exec("INSERT INTO trees (name) VALUES ('lost')")
		n.a.exchange()
		n.c.putBack(saved)
		n.c.exec("INSERT INTO trees (name) VALUES ('new')")
		n.a.exchange()
		// The first save on the number may be an open editor's, and is set aside.
		const visit = "INSERT INTO visits (name, objekt) SELECT 'a', fid FROM trees WHERE name = 'new'"
		n.a.sendEach(visit, visit)
		n.recover()
		n.expect(visited("objekt"), "a|new")
	})
}

func TestALayerThatWasHeldOffersWhatCentralHasLost(t *testing.T) {
	s := points()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		saved := n.c.copyDatabase()
		n.c.exec("INSERT INTO t (name, n) VALUES ('made at central', 10); UPDATE t SET n = 10 WHERE fid = 1")
		n.a.exchange()
		n.c.putBack(saved)
		release := n.a.hide("t", "name")
		n.a.exchange()
		n.a.exchange()
		release()
		n.settle()
		n.c.resolve(node.KeepUnit(), n.c.conflicts(2)...)
		n.recover()
		n.expect("SELECT name FROM t WHERE n = 10 ORDER BY 1", "made at central", "one")
	})
}

func TestASecondRestoreSoonAfterTheFirst(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	first := n.c.backup()
	n.a.exec("UPDATE t SET n = 20 WHERE fid = 2")
	n.converge()
	n.c.restore(first)
	n.a.push()
	n.recover()
	n.c.exec("UPDATE t SET name = 'closed' WHERE fid = 1")
	n.converge()
	second := n.c.backup()
	n.c.exec("UPDATE t SET name = 'one' WHERE fid = 1")
	n.converge()
	n.c.restore(second)
	n.a.push()
	n.settle()
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.recover()
	n.expect("SELECT name FROM t WHERE fid = 1", "one")
}
