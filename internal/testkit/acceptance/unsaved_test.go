package acceptance

import (
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// underAnEditor has b change the name of the first row, which reaches a site while an editor has its file open.
func underAnEditor(t *testing.T, s setup, atCentral bool) (*network, *site) {
	s.allowEdits = true
	n := geoPackages(t, s)
	at := n.a
	if atCentral {
		at = n.c
	}
	must(t, at.editor().Exec(startEditing))
	for _, name := range []string{"first", "theirs"} {
		n.b.exec("UPDATE t SET name = '" + name + "' WHERE fid = 1")
		n.settle()
	}
	return n, at
}

func atBothEnds(t *testing.T, test func(t *testing.T, atCentral bool)) {
	t.Parallel()
	t.Run("unit", func(t *testing.T) { test(t, false) })
	t.Run("central", func(t *testing.T) { test(t, true) })
}

func TestASaveOfWhatWasTypedBeforeAnImportIsAConflict(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAnEditor(t, points(), atCentral)
		at.exec("UPDATE t SET name = 'typed' WHERE fid = 1; UPDATE t SET name = 'free' WHERE fid = 2")
		n.converge()
		c := n.c.conflicts(1)[0]
		stays, waits, author := "theirs", "typed", n.a
		if atCentral {
			stays, waits, author = waits, stays, n.b
		}
		equal(t, "the cause", c.Reason, "both sides changed name")
		equal(t, "the versions", sides(c, "name"), "one|"+waits+"|"+stays)
		n.expect("SELECT name FROM t WHERE fid < 3 ORDER BY fid", stays, "free")
		author.resolve(node.KeepUnit(), author.conflicts(1)...)
		n.converge()
		n.expect("SELECT name FROM t WHERE fid = 1", waits)
		n.c.conflicts(0)
	})
}

func TestADeleteThatWasMadeBeforeAnImportIsAConflict(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n, at := underAnEditor(t, points(), atCentral)
		at.exec("DELETE FROM t WHERE fid = 1")
		n.converge()
		keep := node.KeepCentral()
		if atCentral {
			keep = node.KeepUnit()
		}
		n.c.resolve(keep, n.c.conflicts(1)...)
		n.converge()
		n.expect("SELECT name FROM t WHERE fid = 1", "theirs")
	})
}

func TestSavesThatCannotBeFromBeforeAnImportGoIn(t *testing.T) {
	for name, saves := range map[string][]string{
		"another column": {"UPDATE t SET n = 7 WHERE fid = 1"},
		"the old value":  {"UPDATE t SET name = 'one', n = 7 WHERE fid = 1"},
		"a second save":  {"UPDATE t SET n = 9 WHERE fid = 2", "UPDATE t SET name = 'later', n = 7 WHERE fid = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				n, at := underAnEditor(t, points(), atCentral)
				for _, save := range saves {
					at.exec(save)
					n.converge()
				}
				n.c.conflicts(0)
				n.expect("SELECT n FROM t WHERE fid = 1", "7")
			})
		})
	}
}

func TestAnEditorThatHasClosedOrSavedIsNotDoubted(t *testing.T) {
	for name, closes := range map[string]bool{"closed": true, "saved": false} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, points())
			editor := n.a.editor()
			must(t, editor.Exec(startEditing))
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.b.push()
			if closes {
				n.a.pull()
				must(t, editor.Close())
				n.a.sync()
			} else {
				n.c.sync()
				n.a.satchel("sync", "--all-saved", n.stick)
			}
			n.a.expect("SELECT name FROM t WHERE fid = 1", "theirs")
			n.a.exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.expect("SELECT name FROM t WHERE fid = 1", "mine")
		})
	}
}

func TestAnUnsavedEditInQGISMeetsAnImport(t *testing.T) {
	t.Parallel()
	for _, python := range qgisPythons(t) {
		t.Run(filepath.Base(python), func(t *testing.T) {
			s := visits("objekt INTEGER")
			s.tables[0].columns += ", note TEXT"
			n := geoPackages(t, s)
			// The crew leaves its tree's note unsaved.
			crew := crew{startQGIS(t, python, "crew.py", n.a.db.Address(), "a")}
			crew.add(1)
			n.settle()
			n.b.exec("UPDATE trees SET note = 'felled' WHERE name = 'a 0'")
			n.settle()
			crew.add(0)
			n.settle()
			equal(t, "the versions", sides(n.c.conflicts(1)[0], "note"), "NULL|a 0|felled")
			n.expect("SELECT note FROM trees WHERE name = 'a 0'", "felled")
		})
	}
}
