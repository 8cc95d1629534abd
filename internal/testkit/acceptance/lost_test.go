package acceptance

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// explain answers the question about a column of visits, and takes back what the units have offered.
func (n *network) explain(column string) {
	n.t.Helper()
	n.settle()
	n.c.satchel("layer", "set", "visits", "--reference", column+"=trees")
	n.settle()
	for _, layer := range []string{"trees", "visits"} {
		open, err := n.c.Conflicts(n.t.Context(), node.ConflictFilter{Layer: layer})
		must(n.t, err)
		for _, c := range open {
			equal(n.t, "a conflict needs the edit to be made again", c.Code == "reissued", false)
			n.c.resolve(node.KeepUnit(), c)
		}
	}
	n.recover()
}

func TestARestoredCentralsNewRowTakesNoLink(t *testing.T) {
	s := visits("tree_id INTEGER")
	s.allowEdits = true
	for name, save := range copies {
		for when, steps := range map[string]func(n *network, restore func()){
			"resent": func(n *network, restore func()) {
				n.converge()
				restore()
			},
			"unsent": func(_ *network, restore func()) { restore() },
			"noticed": func(n *network, restore func()) {
				n.converge()
				restore()
				n.a.answer()
			},
		} {
			t.Run(name+", "+when, func(t *testing.T) {
				portable(t, s, func(t *testing.T, n *network) {
					putBack := save(n.c)
					n.c.exec("INSERT INTO trees (name) VALUES ('lost')")
					n.a.exchange()
					n.a.exec("INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = 'lost'")
					steps(n, putBack)
					n.c.exec("INSERT INTO trees (name) VALUES ('new')")
					n.b.answer()
					n.a.push()
					n.explain("tree_id")
					n.expect(visited("tree_id"), "lost|lost")
				})
			})
		}
	}
}

func TestDenseRowsThatReturnInAnotherOrderKeepTheirLinks(t *testing.T) {
	const visit = "INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = "
	portable(t, visits("tree_id INTEGER").dense(), func(t *testing.T, n *network) {
		putBack := copies["with its folder"](n.c)
		n.a.exec("INSERT INTO trees (name) VALUES ('first')")
		n.b.exec("INSERT INTO trees (name) VALUES ('second')")
		n.converge()
		n.a.exec(visit + "'second'")
		n.b.exec(visit + "'first'")
		n.converge()
		putBack()
		n.b.exchange()
		n.b.exchange()
		n.explain("tree_id")
		n.expect(visited("tree_id"), "first|first", "second|second")
	})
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

func TestAnOfferMeansTheNumbersThatCentralHadGiven(t *testing.T) {
	s := visits("tree_id INTEGER").dense()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		putBack := copies["with its folder"](n.c)
		n.a.exec("INSERT INTO trees (name) VALUES ('of a')")
		n.c.exec("INSERT INTO trees (name) VALUES ('lost')")
		n.converge()
		n.c.exec("INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = 'lost'")
		n.converge()
		n.expect(visited("tree_id"), "lost|lost")
		putBack()
		n.a.exchange()
		n.a.exchange()
		n.settle()
		n.explain("tree_id")
		n.expect(visited("tree_id"), "lost|lost")
	})
}

func TestLostParentsDoNotClearASuspect(t *testing.T) {
	s := visits("objekt INTEGER")
	s.allowEdits = true
	const visit = "INSERT INTO visits (name, objekt) SELECT name, fid FROM trees WHERE name = "
	portable(t, s, func(t *testing.T, n *network) {
		putBack := copies["with its folder"](n.c)
		n.c.exec("INSERT INTO trees (name) VALUES ('lost1'), ('lost2')")
		n.a.exchange()
		n.a.exec(visit + "'lost2'")
		n.a.exchange()
		n.a.exec(visit + "'lost1'")
		n.converge()
		putBack()
		n.c.exec("INSERT INTO trees (name) VALUES ('new')")
		n.b.answer()
		n.a.push()
		n.explain("objekt")
		n.expect(visited("objekt"), "lost1|lost1", "lost2|lost2")
	})
}

func TestAHeldLayerKeepsItsLinksThroughARestoreOfCentral(t *testing.T) {
	s := visits("tree_id INTEGER").dense()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		putBack := copies["alone"](n.c)
		n.c.exec("INSERT INTO trees (name) VALUES ('lost')")
		n.c.exec("INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = 'lost'")
		n.a.exchange()
		putBack()
		n.c.exec("INSERT INTO trees (name) VALUES ('new')")
		release := n.a.hide("visits", "name")
		n.a.push()
		n.a.receive(n.a.answer(), importer.Postponed)
		release()
		n.a.expect(visited("tree_id"), "lost|lost")
		n.explain("tree_id")
		n.expect(visited("tree_id"), "lost|lost")
	})
}

func TestARestoreThatLosesAReferenceBlocksNoUnit(t *testing.T) {
	portable(t, visits("tree_id INTEGER"), func(t *testing.T, n *network) {
		const visit = "INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = "
		n.a.exec("INSERT INTO trees (name) VALUES ('sent'), ('unsent')")
		n.converge()
		putBack := copies["with its folder"](n.c)
		n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
		n.converge()
		n.a.exec(visit + "'sent'")
		n.a.push()
		putBack()
		n.a.exec(visit + "'unsent'")
		n.a.push()
		n.recover()
		n.expect(visited("tree_id"), "sent|sent", "unsent|unsent")
	})
}

func TestASecondRestoreToBeforeAnyUnitHadCalled(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	first := n.c.copyDatabase()
	n.converge()
	n.c.exec("UPDATE t SET n = 20 WHERE fid = 2")
	n.a.answer()
	n.c.putBack(first)
	n.a.answer()
	n.c.exec("UPDATE t SET name = 'closed' WHERE fid = 1")
	n.a.answer()
	second := n.c.backup()
	n.recover()
	n.c.exec("UPDATE t SET name = 'one' WHERE fid = 1")
	n.converge()
	n.c.restore(second)
	n.a.push()
	n.settle()
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.recover()
	n.expect("SELECT name FROM t WHERE fid = 1", "one")
}

func TestAnEditThatUndidOneInTheBackupIsOffered(t *testing.T) {
	s := points()
	s.allowEdits = true
	for name, save := range copies {
		t.Run(name, func(t *testing.T) {
			portable(t, s, func(t *testing.T, n *network) {
				n.c.exec("UPDATE t SET name = 'a slip' WHERE fid = 1")
				putBack := save(n.c)
				n.converge()
				n.c.exec("UPDATE t SET name = 'one' WHERE fid = 1")
				n.converge()
				putBack()
				n.a.push()
				n.settle()
				n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
				n.recover()
				n.expect("SELECT name FROM t WHERE fid = 1", "one")
			})
		})
	}
}

func TestARestoreToAnOlderBackupAndThenToANewer(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	n.converge()
	older := n.c.backup()
	for _, name := range strings.Fields("1 2 3 4 5 6 7 8 open closed") {
		n.c.exec("UPDATE t SET name = '" + name + "' WHERE fid = 1")
		n.converge()
	}
	newer := n.c.backup()
	n.c.restore(older)
	n.a.push()
	n.settle()
	n.c.resolve(node.KeepCentral(), n.c.conflicts(1)...)
	n.c.exec("UPDATE t SET name = 'open' WHERE fid = 1")
	n.recover()
	n.c.restore(newer)
	n.a.push()
	n.recover()
	equal(t, "the offer", sides(n.c.conflicts(1)[0], "name"), "closed|open|closed")
}

func TestASecondRestoreThatLosesAReferenceBlocksNoUnit(t *testing.T) {
	n := geoPackages(t, visits("tree_id INTEGER"))
	n.a.exec("INSERT INTO trees (name) VALUES ('x')")
	n.converge()
	older := n.c.backup()
	n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
	n.converge()
	newer := n.c.backup()
	n.a.exec("INSERT INTO visits (name, tree_id) SELECT name, fid FROM trees WHERE name = 'x'")
	n.converge()
	n.c.restore(newer)
	n.a.exchange()
	n.c.restore(older)
	n.a.push()
	n.recover()
	n.expect(visited("tree_id"), "x|x")
}
