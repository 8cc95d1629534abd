package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel-sync/satchel/node"
)

const everyTree = "SELECT t.name, s.name FROM tree t JOIN species s ON s.id = t.species_id ORDER BY 1"

// hide has a layer held, and returns the function that ends that.
func (s *site) hide(table, column string) (release func()) {
	s.exec(fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO hidden", table, column))
	return func() { s.exec(fmt.Sprintf("ALTER TABLE %s RENAME COLUMN hidden TO %s", table, column)) }
}

func TestAResumedEditIsJudgedAsItsAuthors(t *testing.T) {
	portable(t, forest("ON DELETE CASCADE"), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO tree (name, species_id) VALUES ('b', 2)")
		n.b.push()
		release := n.c.hide("species", "name")
		n.a.exec("DELETE FROM species WHERE id = 2; INSERT INTO species (name) VALUES ('yew')")
		n.a.exec("INSERT INTO tree (name, species_id) SELECT 'a', id FROM species WHERE name = 'yew'")
		equal(t, "edits that wait", n.a.push().Conflicts, 3)
		release()
		n.converge()
		n.expect(everyTree, "a|yew", "b|elm", "old|oak")
		equal(t, "the cause", n.c.conflicts(1)[0].Code, "unseen-children")
		n.c.revert(node.RevertOptions{Unit: "a"}, "+0 ~0 -2 left 0")
	})
}

func TestRevertLeavesARowThatOthersHaveBuiltOn(t *testing.T) {
	portable(t, forest("ON DELETE CASCADE"), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO species (name) VALUES ('yew')")
		n.converge()
		n.b.exec("INSERT INTO tree (name, species_id) SELECT 'b', id FROM species WHERE name = 'yew'")
		n.converge()
		n.c.revert(node.RevertOptions{Unit: "a"}, "+0 ~0 -0 left 1")
		n.a.revert(node.RevertOptions{Unit: "a"}, "+0 ~0 -0 left 1")
		n.converge()
		n.expect(everyTree, "b|yew", "old|oak")
	})
}

// sendEach seals each edit apart, and delivers them with no answer.
func (s *site) sendEach(edits ...string) {
	for _, edit := range edits {
		s.exec(edit)
		s.push()
	}
}

func TestAFeatureHasOneConflictWithTheLastWord(t *testing.T) {
	for name, c := range map[string]struct {
		edits []string
		// open is the conflict that is left, if any, and kept the row once the unit's side is kept.
		open, kept string
	}{
		"corrected to central's": {[]string{"name = 'typo'", "name = 'b'"}, "", "b|1"},
		"set back":               {[]string{"name = 'typo'", "name = 'one'"}, "", "b|1"},
		"three edits":            {[]string{"name = 'x'", "name = 'y', n = 5", "name = 'z'"}, "one|z|b 1|5|1", "z|5"},
		"one of two corrected":   {[]string{"name = 'x', n = 5", "name = 'b'"}, "b|b|b 1|5|1", "b|5"},
		"another column goes in": {[]string{"name = 'x'", "n = 5"}, "one|x|b 5|5|1", "x|5"},
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
				for _, edit := range c.edits {
					n.a.sendEach("UPDATE t SET " + edit + " WHERE fid = 1")
				}
				n.converge()
				if c.open != "" {
					open := n.a.conflicts(1)[0]
					equal(t, "the conflict", sides(open, "name")+" "+sides(open, "n"), c.open)
					n.a.resolve(node.KeepUnit(), open)
					n.converge()
				}
				n.c.conflicts(0)
				n.expect("SELECT name, n FROM t WHERE fid = 1", c.kept)
			})
		})
	}
}

func TestAUnitThatFindsItsOwnConflictsHasOneForEachFeature(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
		for _, name := range []string{"x", "y", "z"} {
			n.a.exec("UPDATE t SET name = '" + name + "' WHERE fid = 1")
			n.a.send()
		}
		n.a.pull()
		n.a.resolve(node.KeepBoth(), n.a.conflicts(1)...)
		n.converge()
		n.expect("SELECT name FROM t ORDER BY name", "b", "three", "two", "z")
		n.c.conflicts(0)
	})
}

func TestTheLaterOfTwoChoicesMeetsAConflict(t *testing.T) {
	for name, c := range map[string]struct {
		central, unit node.Resolution
		stands, asked string
	}{
		"the unit keeps its own":   {node.KeepCentral(), node.KeepUnit(), "b", "a"},
		"the unit keeps central's": {node.KeepUnit(), node.KeepCentral(), "a", "b"},
		"the unit keeps both":      {node.KeepCentral(), node.KeepBoth(), "b", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
				n.a.sendEach("UPDATE t SET name = 'a' WHERE fid = 1")
				n.converge()
				n.c.resolve(c.central, n.c.conflicts(1)...)
				n.a.resolve(c.unit, n.a.conflicts(1)...)
				n.converge()
				n.expect("SELECT name FROM t WHERE fid NOT IN (2, 3)", c.stands)
				open := n.c.conflicts(1)[0]
				equal(t, "the conflict", open.Code+" "+cell(open.Rows.Unit, "name"), "two-choices "+c.asked)
			})
		})
	}
}

func TestAResolutionOverwritesNothingThatWasNotShown(t *testing.T) {
	s := points()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
		n.a.sendEach("UPDATE t SET name = 'a' WHERE fid = 1")
		id := n.c.conflicts(1)[0].ID
		n.c.exec("UPDATE t SET name = 'unsealed' WHERE fid = 1")
		n.c.exits(1, "changed since it was shown", "conflicts", "resolve", id, "--keep", "unit")
		contains(t, n.c.satchel("conflicts", "show", id), "NOW", "unsealed")
		n.c.exec("UPDATE t SET name = 'again' WHERE fid = 1")
		n.c.exits(1, "changed since it was shown", "conflicts", "resolve", id, "--keep", "unit")
		contains(t, n.c.satchel("conflicts", "show", id), "again")
		n.c.satchel("conflicts", "resolve", id, "--keep", "unit")
		n.c.expect("SELECT name FROM t WHERE fid = 1", "a")
	})
}

func TestKeepingTwoUnitsEditsOfOneFeatureDropsNeither(t *testing.T) {
	s := points()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		n.c.exec("UPDATE t SET name = 'c' WHERE fid = 1")
		n.a.sendEach("UPDATE t SET name = 'a' WHERE fid = 1")
		n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
		n.c.exits(1, "stays open", "conflicts", "resolve", "--all", "--keep", "unit")
		left := n.c.conflicts(1)[0]
		equal(t, "what is left", cell(left.Rows.Unit, "name")+" against "+cell(left.Rows.Current, "name"), "b against a")
	})
}

func TestAChoiceInAHeldLayerIsRefusedAndPromisesNothing(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
		n.a.sendEach("UPDATE t SET name = 'a' WHERE fid = 1")
		id := n.c.conflicts(1)[0].ID
		release := n.c.hide("t", "n")
		said := n.c.exits(1, "release it, and choose again", "conflicts", "resolve", id, "--keep", "unit").stderr
		equal(t, "a promise to try again", strings.Contains(said, "tried again"), false)
		release()
		n.c.satchel("conflicts", "resolve", id, "--keep", "unit")
		n.converge()
		n.expect("SELECT name FROM t WHERE fid = 1", "a")
	})
}

// manyPoints has enough rows for a delete of most to look like an accident.
func manyPoints() setup {
	s := points()
	s.seed += "; INSERT INTO t (name) SELECT 'bulk' FROM " + series(200)
	return s
}

const goodEditsAndAnAccident = `UPDATE t SET n = 10 WHERE fid <= 3; INSERT INTO t (name, n) VALUES ('new', 10), ('newer', 10);
	DELETE FROM t WHERE name = 'bulk'`

func TestDeletedRowsComeBackWithoutUndoingOtherEdits(t *testing.T) {
	for name, c := range map[string]struct {
		args []string
		want string
	}{"only the deletes": {[]string{"--deletes"}, "205|5"}, "everything": {nil, "203|0"}} {
		t.Run(name, func(t *testing.T) {
			portable(t, manyPoints(), func(t *testing.T, n *network) {
				n.a.exec(goodEditsAndAnAccident)
				n.a.exits(4, "layer discard t --deletes", "export", n.stick)
				n.a.satchel(append([]string{"layer", "discard", "t"}, c.args...)...)
				n.a.expectBackup("newer")
				n.converge()
				n.expect("SELECT count(*), count(CASE WHEN n = 10 THEN 1 END) FROM t", c.want)
			})
		})
	}
}

func TestTheConsoleBringsDeletedRowsBack(t *testing.T) {
	n := geoPackages(t, manyPoints())
	n.a.exec(goodEditsAndAnAccident)
	b := browse(t, n.a.console())
	b.shows("h1", "1 layer held back")
	b.shows(".held", "200 of its 203 rows were deleted")
	b.click(".held .primary")
	b.shows("h1", "5 edits to send")
	n.a.expect("SELECT count(*) FROM t", "205")
}

func TestTheConsoleSettlesOnlyWhatWasChosenAndShown(t *testing.T) {
	s := points()
	s.seed += "; INSERT INTO t (name) VALUES ('four'), ('five')"
	s.allowEdits = true
	n := geoPackages(t, s)
	n.clash()
	ids := n.c.conflicts(5)
	b := browse(t, n.c.console())
	box := func(i int) string { return "input[name=id][value='" + ids[i].ID + "']" }

	b.open("conflicts")
	b.shows("#list", "t 5")
	b.click(box(1))
	b.click(box(2))
	b.press("\r")
	b.click("tbody a")
	b.wait("#map", "e.className", "leaflet-container")
	b.click("input[data-side=base]")
	b.press("\r")
	b.shows("h1", "t 1")
	n.c.conflicts(5)

	n.c.exec("UPDATE t SET name = 'never shown' WHERE fid = 1")
	b.click("button[value=unit]")
	b.shows("#refusal", "Nothing was saved")
	b.shows(".versions", "never shown")
	b.click("button[value=unit]")
	b.shows("h1", "t 2")
	n.c.expect("SELECT name FROM t WHERE fid = 1", "b")

	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("history.go(-3), true"))
	must(t, err)
	b.shows("#list", "t 5")
	ticked, err := b.each("input[name=id]:checked", "e.value")
	must(t, err)
	if ticked != "" && ticked != ids[1].ID+"|"+ids[2].ID {
		t.Fatalf("after going back, the ticks are on %s", ticked)
	}
	if ticked == "" {
		b.click(box(1))
		b.click(box(2))
	}
	b.click("button[name=keep][value=central]")
	b.wait("#list", "e.querySelectorAll('input[name=id]').length + ' left'", "2 left")
	left := n.c.conflicts(2)
	equal(t, "conflicts that were not ticked", left[0].ID+left[1].ID, ids[3].ID+ids[4].ID)
}

func TestAConflictCanBeResolvedAfterItsColumnBecameAReference(t *testing.T) {
	portable(t, visits("tree_id INTEGER"), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO trees (name) VALUES ('x'), ('y'); INSERT INTO visits (name, tree_id) VALUES ('y', 1)")
		n.converge()
		n.a.sendEach("UPDATE visits SET tree_id = (SELECT fid FROM trees WHERE name = 'x')")
		n.b.sendEach("UPDATE visits SET tree_id = (SELECT fid FROM trees WHERE name = 'y')")
		n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
		n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
		n.converge()
		n.expect(visited("tree_id"), "y|y")
	})
}
