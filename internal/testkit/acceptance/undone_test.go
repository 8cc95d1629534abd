package acceptance

import (
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// These are of a unit that is restored, with its folder, to a backup whose saves the original has sent since.

func TestACopyUndoesEditsThatTheOriginalHasSent(t *testing.T) {
	for name, save := range copies {
		for order, originalFirst := range map[string]bool{"original first": true, "copy first": false} {
			t.Run(name+", "+order, func(t *testing.T) {
				portable(t, points(), func(t *testing.T, n *network) {
					n.a.exec("INSERT INTO t (name) VALUES ('kept'), ('oops'); UPDATE t SET n = 10 WHERE fid < 3")
					putBack := save(n.a)
					original := n.a.send()
					if originalFirst {
						n.c.receive(original, importer.Applied)
					}
					putBack()
					n.a.exec("DELETE FROM t WHERE name = 'oops'; UPDATE t SET n = fid WHERE fid < 3; " +
						"UPDATE t SET name = 'zwei' WHERE fid = 2")
					n.a.satchel("export", n.stick)
					n.c.satchel("import", n.stick)
					n.c.receive(original, importer.Applied, importer.Repeat)
					n.converge()
					n.expect("SELECT name, n FROM t ORDER BY name", "kept|∅", "one|1", "three|3", "zwei|2")
					n.c.conflicts(0)
				})
			})
		}
	}
}

func TestACopyDeletesARowThatWasChangedSince(t *testing.T) {
	for name, change := range map[string]func(*network){
		"by the original": func(n *network) { n.a.exec("UPDATE t SET n = 7 WHERE name = 'new'") },
		"by another unit": func(n *network) {
			n.converge()
			n.b.exec("UPDATE t SET n = 7 WHERE name = 'new'")
		},
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO t (name) VALUES ('new')")
				putBack := copies["with its folder"](n.a)
				change(n)
				n.converge()
				putBack()
				n.a.exec("DELETE FROM t WHERE name = 'new'")
				n.converge()
				n.expect("SELECT n FROM t WHERE name = 'new'", "7")
				n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
				n.converge()
				n.expect(added)
			})
		})
	}
}

func TestACopyDeletesARowThatWaitsAtCentral(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('new')")
		putBack := copies["with its folder"](n.a)
		release := n.c.hide("t", "name")
		n.a.push()
		putBack()
		n.a.exec("DELETE FROM t WHERE name = 'new'")
		n.a.push()
		release()
		n.converge()
		n.expect(added)
		n.c.conflicts(0)
	})
}

func TestACopysUndoKeepsAnEarlierEditThatWaits(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		release := n.c.hide("t", "name")
		n.a.exec("UPDATE t SET name = 'early' WHERE fid = 1")
		n.a.push()
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		putBack := copies["with its folder"](n.a)
		n.a.push()
		putBack()
		n.a.exec("UPDATE t SET n = 1 WHERE fid = 1")
		n.a.push()
		release()
		n.converge()
		n.expect("SELECT name, n FROM t WHERE fid = 1", "early|1")
	})
}

func TestACopysUndoKeepsAnEarlierConflict(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.b.exec("UPDATE t SET name = 'b', n = 5 WHERE fid = 1")
		n.b.push()
		n.a.exec("UPDATE t SET name = 'early' WHERE fid = 1")
		n.a.push()
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		putBack := copies["with its folder"](n.a)
		n.a.push()
		n.c.conflicts(1)
		putBack()
		n.a.exec("UPDATE t SET n = 1 WHERE fid = 1")
		n.converge()
		n.c.conflicts(1)
	})
}

func TestACopyUndoesAnUpdateThatHadWaited(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		putBack := copies["with its folder"](n.a)
		release := n.c.hide("t", "name")
		n.a.push()
		release()
		n.converge()
		putBack()
		n.a.exec("UPDATE t SET n = 1 WHERE fid = 1")
		n.converge()
		n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
		n.converge()
		n.expect("SELECT n FROM t WHERE fid = 1", "1")
	})
}

func TestACopyUndoesOneCellOfAnEditThatWaits(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		putBack := copies["with its folder"](n.a)
		release := n.c.hide("t", "name")
		n.a.push()
		putBack()
		n.a.exec("UPDATE t SET n = 1, name = 'eins' WHERE fid = 1")
		n.a.push()
		release()
		n.converge()
		n.expect("SELECT name, n FROM t WHERE fid = 1", "eins|1")
		n.c.conflicts(0)
	})
}

func TestACopyGoesOnFromEditsThatTheOriginalHasSent(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('new'); UPDATE t SET n = 10 WHERE fid < 3")
		putBack := copies["with its folder"](n.a)
		n.converge()
		putBack()
		n.a.exec("UPDATE t SET n = 11 WHERE fid = 1 OR name = 'new'; DELETE FROM t WHERE fid = 2")
		n.converge()
		n.expect("SELECT name, n FROM t ORDER BY name", "new|11", "one|11", "three|3")
		n.c.conflicts(0)
	})
}

func TestARestoredUnitsNumberMeansItsNewRow(t *testing.T) {
	s := visits("tree_id INTEGER").dense()
	s.allowEdits = true
	plant := func(name string) string {
		return "INSERT INTO trees (name) VALUES ('" + name + "'); INSERT INTO visits (name, tree_id) SELECT name, max(fid) FROM trees"
	}
	n := geoPackages(t, s)
	putBack := copies["with its folder"](n.a)
	n.a.exec("INSERT INTO trees (name) VALUES ('first')")
	n.a.exchange()
	n.c.exec("INSERT INTO trees (name) VALUES ('of central')")
	answer := n.a.answer()
	n.a.exec(plant("old"))
	n.a.receive(answer, importer.Applied)
	n.a.exec("UPDATE trees SET name = name || '!' WHERE fid = 1")
	n.a.push()
	putBack()
	n.a.exec("INSERT INTO trees (name) VALUES ('second')")
	n.a.push()
	n.a.exec(plant("new"))
	n.settle()
	n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
	n.converge()
	n.expect(visited("tree_id"), "new|new", "old|old")
}
