package acceptance

import (
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

func TestAnOpenEditorsNumberInASuspectColumn(t *testing.T) {
	portable(t, visits("tree_id INTEGER").dense(), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO trees (name) VALUES ('b')")
		n.b.push()
		n.a.exec("INSERT INTO trees (name) VALUES ('a')")
		n.a.exchange()
		n.a.exec("INSERT INTO visits (name, tree_id) VALUES ('meant for a', 4)")
		n.settle()
		equal(t, "code", n.c.conflicts(1)[0].Code, "renumbered")
		n.expect("SELECT count(*) FROM visits", "0")
	})
}

func TestASuspectOfAnotherType(t *testing.T) {
	for _, kind := range []string{"REAL", "TEXT"} {
		t.Run(kind, func(t *testing.T) {
			n := geoPackages(t, visits("objekt "+kind).dense())
			n.a.plant("objekt")
			n.b.plant("objekt")
			n.settle()
			equal(t, "code", n.c.conflicts(1)[0].Code, "suspect")
			n.expect(visited("objekt"), "a|a")
		})
	}
}

func TestAnEmptyColumnThatRefersToItsOwnLayer(t *testing.T) {
	s := setup{tables: []table{{"pipes", "fid {serial}, name TEXT, upstream INTEGER", ""}}, seed: "INSERT INTO pipes (name) VALUES ('old')"}
	portable(t, s.dense(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO pipes (name) VALUES ('a')")
		n.b.exec("INSERT INTO pipes (name) VALUES ('b'); UPDATE pipes SET upstream = 2 WHERE fid = 1")
		n.settle()
		n.c.conflicts(1)
		n.c.satchel("layer", "set", "pipes", "--reference", "upstream=pipes")
		n.converge()
		n.expect("SELECT p.name, u.name FROM pipes p JOIN pipes u ON u.fid = p.upstream", "old|b")
	})
}

func TestALaterEditLeavesAQuestionOpen(t *testing.T) {
	s := visits("tree_id INTEGER").dense()
	s.seed += "; INSERT INTO visits (name, tree_id) VALUES ('v', 1)"
	n := geoPackages(t, s)
	n.a.sendEach("INSERT INTO trees (name) VALUES ('a'); UPDATE visits SET tree_id = 4")
	n.b.sendEach("INSERT INTO trees (name) VALUES ('b'); UPDATE visits SET tree_id = 4", "UPDATE visits SET name = 'w'")
	n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.converge()
	n.expect(visited("tree_id"), "w|b")
}

func TestACopysDeleteEndsAQuestion(t *testing.T) {
	n := geoPackages(t, visits("tree_id INTEGER").dense())
	n.b.plant("tree_id")
	n.b.push()
	n.a.plant("tree_id")
	saved := n.a.copyDatabase()
	n.a.exchange()
	n.c.conflicts(1)
	n.a.putBack(saved)
	n.a.exec("DELETE FROM visits")
	n.settle()
	n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
	n.converge()
	n.expect(visited("tree_id"), "b|b")
	n.c.conflicts(0)
}

func TestAnOlderUnitCannotSettleAQuestion(t *testing.T) {
	n, _ := oldNetwork(t, geoPackage)
	n.c.binary = ""
	n.goRound(2)
	n.c.exec(`CREATE TABLE kinds (fid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
		CREATE TABLE obs (fid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, kind_id INTEGER)`)
	n.c.satchel("layer", "add", "kinds", "obs", "--numbers", "dense")
	n.goRound(2)
	n.a.exec("INSERT INTO kinds (name) VALUES ('a'); INSERT INTO obs (name, kind_id) VALUES ('a', 1)")
	n.b.exec("INSERT INTO kinds (name) VALUES ('b'); INSERT INTO obs (name, kind_id) VALUES ('b', 1)")
	n.goRound(2)
	const links = "SELECT o.name, k.name FROM obs o JOIN kinds k ON k.fid = o.kind_id ORDER BY 1"
	n.b.satchel("conflicts", "resolve", "--all", "--layer", "obs", "--keep", "unit")
	n.goRound(2)
	n.c.expect(links, "a|a")

	n.b.binary = ""
	n.goRound(2)
	n.b.exits(1, "is kind_id a reference?", "conflicts", "resolve", "--all", "--layer", "obs", "--keep", "unit")
	n.c.satchel("layer", "set", "obs", "--reference", "kind_id=kinds")
	n.goRound(2)
	n.expect(links, "a|a", "b|b")
}

func TestAnOlderCentralsWordsForASetAsideEdit(t *testing.T) {
	n, _ := oldNetwork(t, geoPackage)
	n.b.binary = ""
	n.goRound(2)
	n.a.exec("INSERT INTO species (name) VALUES ('xa')")
	n.b.exec("INSERT INTO species (name) VALUES ('xb')")
	n.goRound(2)
	n.b.exec("UPDATE species SET name = 'meant' WHERE name = 'xa'")
	n.goRound(2)
	contains(t, n.b.satchel("conflicts", "list"), "had just passed to another feature")
}

func TestAHeldLayersSentEditsKeepTheirParentsNumbers(t *testing.T) {
	portable(t, visits("tree_id INTEGER").dense(), func(t *testing.T, n *network) {
		n.b.sendEach("INSERT INTO trees (name) VALUES ('of b')")
		n.a.sendEach("INSERT INTO trees (name) VALUES ('of a'); INSERT INTO visits (name, tree_id) SELECT 'of a', max(fid) FROM trees")
		release := n.a.hide("visits", "name")
		n.a.receive(n.a.answer(), importer.Postponed)
		release()
		n.a.expect(visited("tree_id"), "of a|of a")
		n.settle()
		n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
		n.converge()
		n.expect(visited("tree_id"), "of a|of a")
	})
}

func TestAnOrphanFromCentralIsNotJoinedToAUnitsNewRow(t *testing.T) {
	portable(t, visits("tree_id INTEGER").dense(), func(t *testing.T, n *network) {
		n.b.sendEach(
			"INSERT INTO trees (name) VALUES ('felled'); INSERT INTO visits (name, tree_id) SELECT 'orphan', max(fid) FROM trees",
			"DELETE FROM trees WHERE name = 'felled'")
		answer := n.a.answer()
		n.a.exec("INSERT INTO trees (name) VALUES ('of a')")
		n.a.receive(answer, importer.Applied)
		n.a.expect("SELECT count(*) FROM visits JOIN trees ON trees.fid = tree_id WHERE visits.name = 'orphan'", "0")
		n.converge()
	})
}

func TestARevertAtAUnitBringsBackNoNumberThatHasMoved(t *testing.T) {
	portable(t, visits("tree_id INTEGER").dense(), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO trees (name) VALUES ('b')")
		n.b.push()
		n.a.plant("tree_id")
		n.a.send()
		n.a.exec("DELETE FROM visits")
		n.converge()
		undoDelete := node.RevertOptions{Revisions: []uint64{2}}
		done, err := n.a.Revert(t.Context(), undoDelete)
		must(t, err)
		equal(t, "edits that wait for the question", done.Left, 1)
		n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
		n.converge()
		_, err = n.a.Revert(t.Context(), undoDelete)
		must(t, err)
		n.converge()
		n.expect(visited("tree_id"), "a|a")
	})
}

func TestAWaitingRowKeepsNoNumberThatCentralsHeldLayerHasUsed(t *testing.T) {
	s := visits("tree_id INTEGER").dense()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		n.c.exec("INSERT INTO trees (name) VALUES ('central')")
		release := n.c.hide("trees", "name")
		n.a.plant("tree_id")
		n.a.push()
		n.c.expect("SELECT count(*) FROM visits", "0")
		release()
		n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
		n.converge()
		n.expect(visited("tree_id"), "a|a")
	})
}
