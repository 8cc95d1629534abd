package acceptance

import (
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// grove has 200 more trees, two of them with a visit.
func grove(column string) setup {
	s := visits(column)
	s.seed += "; INSERT INTO trees (name) SELECT 'bulk' FROM " + series(200) +
		"; INSERT INTO visits (name, tree_id) VALUES ('v1', 10), ('v2', 11)"
	return s
}

var treeColumns = map[string]string{"declared": "tree_id INTEGER REFERENCES trees (fid) ON DELETE CASCADE", "suspect": "tree_id INTEGER"}

func TestADiscardBringsBackTheChildrenOfDeletedRows(t *testing.T) {
	for name, column := range treeColumns {
		for way, flags := range map[string][]string{"all": nil, "deletes": {"--deletes"}} {
			t.Run(name+"/"+way, func(t *testing.T) {
				portable(t, grove(column), func(t *testing.T, n *network) {
					n.a.exec("DELETE FROM visits; DELETE FROM trees WHERE name = 'bulk'; " +
						"INSERT INTO visits (name, tree_id) VALUES ('good', 1)")
					n.a.push()
					n.c.expect("SELECT count(*) FROM visits WHERE name <> 'good'", "2")
					n.a.satchel(append([]string{"layer", "discard", "trees"}, flags...)...)
					n.converge()
					n.expect("SELECT name, tree_id FROM visits ORDER BY 1", "good|1", "v1|10", "v2|11")
					n.expect("SELECT count(*) FROM trees", "203")
				})
			})
		}
	}
}

func TestANewChildWaitsForItsHeldParent(t *testing.T) {
	for name, column := range treeColumns {
		for way, want := range map[string][]string{"confirm": {"a|a", "b|b"}, "discard": {"b|b"}} {
			t.Run(name+"/"+way, func(t *testing.T) {
				portable(t, grove(column).dense(), func(t *testing.T, n *network) {
					n.b.plant("tree_id")
					n.b.push()
					n.a.plant("tree_id")
					n.a.exec("DELETE FROM trees WHERE name = 'bulk' AND fid > 11")
					n.a.exchange()
					n.a.satchel("layer", way, "trees")
					n.settle()
					n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
					n.converge()
					n.expect(visited("tree_id"), append(want, "v1|bulk", "v2|bulk")...)
					n.c.conflicts(0)
				})
			})
		}
	}
}

func TestACascadeIsSetAsideWithItsDelete(t *testing.T) {
	portable(t, visits(treeColumns["declared"]).dense(), func(t *testing.T, n *network) {
		n.b.plant("tree_id")
		n.b.push()
		n.a.exec("INSERT INTO trees (name) VALUES ('a')")
		n.a.exchange()
		n.a.exec("DELETE FROM visits WHERE tree_id = 4; DELETE FROM trees WHERE fid = 4")
		n.settle()
		n.a.resolve(node.KeepCentral(), n.a.conflicts(2)...)
		n.converge()
		n.expect(visited("tree_id"), "b|b")
	})
}

func TestANumberInALayerThatPassedOverItsAnswer(t *testing.T) {
	portable(t, visits("objekt INTEGER").dense(), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO trees (name) VALUES ('b')")
		n.b.push()
		n.a.exec("INSERT INTO trees (name) VALUES ('a')")
		n.a.push()
		release := n.a.hide("trees", "name")
		n.a.pull()
		n.a.exec("INSERT INTO visits (name, objekt) VALUES ('a', 4)")
		n.a.exchange()
		release()
		n.settle()
		equal(t, "code", n.c.conflicts(1)[0].Code, "suspect")
		n.c.satchel("layer", "set", "visits", "--reference", "objekt=trees")
		n.converge()
		n.expect(visited("objekt"), "a|a")
	})
}

func TestADeleteSparesChildrenThatAHeldLayerPassedOver(t *testing.T) {
	portable(t, visits(treeColumns["declared"]), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO visits (name, tree_id) VALUES ('b', 1)")
		n.b.push()
		release := n.a.hide("visits", "name")
		n.a.exchange()
		n.a.exec("DELETE FROM trees WHERE fid = 1")
		release()
		n.settle()
		equal(t, "code", n.c.conflicts(1)[0].Code, "unseen-children")
		n.expect("SELECT name FROM visits", "b")
	})
}

func TestADiscardLeavesNumbersThatOnlyLookLikeKeys(t *testing.T) {
	s := grove("tree_id INTEGER")
	s.tables[1].columns += ", stems INTEGER DEFAULT 7"
	s.seed += "; UPDATE visits SET tree_id = 1"
	portable(t, s, func(t *testing.T, n *network) {
		n.a.exec("DELETE FROM trees WHERE name = 'bulk'; UPDATE visits SET stems = 900 WHERE name = 'v1'; " +
			"DELETE FROM visits WHERE name = 'v2'")
		n.a.satchel("layer", "discard", "trees")
		n.converge()
		n.expect("SELECT name, stems FROM visits", "v1|900")
	})
}

func TestAResumedDeleteSparesItsAuthorsLaterRows(t *testing.T) {
	portable(t, visits(treeColumns["declared"]), func(t *testing.T, n *network) {
		release := n.c.hide("trees", "name")
		n.a.exec("DELETE FROM trees WHERE fid = 1")
		n.a.exchange()
		n.a.exec("INSERT INTO visits (name, tree_id) VALUES ('later', 1)")
		n.a.push()
		release()
		n.settle()
		equal(t, "code", n.c.conflicts(1)[0].Code, "unseen-children")
		n.expect("SELECT name FROM visits", "later")
	})
}

func TestADeleteSparesTheRowsOfAnotherCopy(t *testing.T) {
	n := geoPackages(t, visits(treeColumns["declared"]))
	saved := n.a.copyDatabase()
	n.a.exec("INSERT INTO visits (name, tree_id) VALUES ('other copy', 1)")
	n.a.push()
	n.a.putBack(saved)
	n.a.exec("DELETE FROM trees WHERE fid = 1")
	n.settle()
	equal(t, "code", n.c.conflicts(1)[0].Code, "unseen-children")
	n.expect("SELECT name FROM visits", "other copy")
}
