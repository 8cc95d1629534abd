package acceptance

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func codes() setup {
	return setup{
		tables: []table{{"t", "fid {serial}, code TEXT UNIQUE, name TEXT", ""}},
		seed:   "INSERT INTO t (code, name) VALUES ('P', 'one'), ('Q', 'two'), ('R', 'three')",
	}
}

// forest has an oak with one tree, and an elm with none.
func forest(onDelete string) setup {
	return setup{
		tables: []table{
			{"species", "id {serial}, name TEXT", ""},
			{"tree", "id {serial}, name TEXT, species_id INTEGER REFERENCES species (id) " + onDelete, "POINT"},
		},
		seed: "INSERT INTO species (name) VALUES ('oak'), ('elm'); INSERT INTO tree (name, species_id) VALUES ('old', 1)",
	}
}

const planted = "SELECT t.name, s.name FROM tree t LEFT JOIN species s ON s.id = t.species_id ORDER BY t.name"

func TestNewChildrenStayWithTheirNewParents(t *testing.T) {
	portable(t, forest("").dense(), func(_ *testing.T, n *network) {
		n.a.exec("INSERT INTO species (name) VALUES ('ash'); INSERT INTO tree (name, species_id) VALUES ('a', 3)")
		n.b.exec("INSERT INTO species (name) VALUES ('beech'); INSERT INTO tree (name, species_id) VALUES ('b', 3)")
		n.converge()
		n.expect(planted, "a|ash", "b|beech", "old|oak")
		n.c.conflicts(0)
	})
}

func TestParentDeletedWhileAChildIsAdded(t *testing.T) {
	for name, onDelete := range map[string]string{"plain": "", "cascade": "ON DELETE CASCADE", "set null": "ON DELETE SET NULL"} {
		edit := func(n *network) {
			n.a.exec("DELETE FROM species WHERE name = 'elm'")
			n.b.exec("INSERT INTO tree (name, species_id) VALUES ('b', 2)")
		}
		t.Run(name+", delete first", func(t *testing.T) {
			portable(t, forest(onDelete), func(t *testing.T, n *network) {
				edit(n)
				n.converge()
				n.expect(planted, "old|oak")
				c := n.b.conflicts(1)[0]
				equal(t, "name", sides(c, "name"), "-|b|-")
				n.b.resolve(node.KeepUnit(), c)
				n.converge()
				n.expect(planted, "b|elm", "old|oak")
			})
		})
		t.Run(name+", child first", func(t *testing.T) {
			portable(t, forest(onDelete), func(t *testing.T, n *network) {
				edit(n)
				n.b.push()
				n.converge()
				n.expect(planted, "b|elm", "old|oak")
				equal(t, "name", sides(n.a.conflicts(1)[0], "name"), "elm|-|elm")
			})
		})
	}
}

func TestRejectedDeleteKeepsItsChildren(t *testing.T) {
	portable(t, forest(""), func(_ *testing.T, n *network) {
		n.a.exec("UPDATE species SET name = 'red oak' WHERE id = 1")
		n.b.exec("DELETE FROM tree; DELETE FROM species")
		n.converge()
		n.expect(planted, "old|red oak")
		n.expect("SELECT name FROM species", "red oak")
		n.b.conflicts(2)
	})
}

func TestCascadeAtCentralReachesEveryUnit(t *testing.T) {
	n := geoPackages(t, forest("ON DELETE CASCADE"))
	// The editor enforces no foreign keys, so the tree is still there at a.
	n.a.exec("DELETE FROM species WHERE name = 'oak'")
	n.converge()
	n.expect(planted)
	n.expect("SELECT name FROM species", "elm")
	n.c.conflicts(0)
}

func TestOldOrphansBlockNothing(t *testing.T) {
	s := forest("")
	s.seed += "; INSERT INTO tree (name, species_id) VALUES ('orphan', 99)"
	n := geoPackages(t, s)
	n.a.exec("UPDATE tree SET name = 'stray' WHERE name = 'orphan'; INSERT INTO tree (name, species_id) VALUES ('a', 2)")
	n.converge()
	n.expect(planted, "a|elm", "old|oak", "stray|∅")
	n.c.conflicts(0)
}

const coded = "SELECT code, name FROM t ORDER BY code"

func TestDifferentUniqueValuesAreBothKept(t *testing.T) {
	portable(t, codes(), func(_ *testing.T, n *network) {
		n.a.exec("INSERT INTO t (code, name) VALUES ('A', 'a')")
		n.b.exec("INSERT INTO t (code, name) VALUES ('B', 'b')")
		n.converge()
		n.expect(coded, "A|a", "B|b", "P|one", "Q|two", "R|three")
		n.c.conflicts(0)
	})
}

const swap = "UPDATE t SET code = 'tmp' WHERE fid = 1; UPDATE t SET code = 'P' WHERE fid = 2; UPDATE t SET code = 'Q' WHERE fid = 1"

func TestUniqueValuesCanBeSwapped(t *testing.T) {
	for _, column := range []string{"code TEXT UNIQUE", "code TEXT NOT NULL UNIQUE"} {
		t.Run(column, func(t *testing.T) {
			s := codes()
			s.tables[0].columns = "fid {serial}, name TEXT, " + column
			portable(t, s, func(_ *testing.T, n *network) {
				n.a.exec(swap)
				n.converge()
				n.expect(coded, "P|two", "Q|one", "R|three")
				n.c.conflicts(0)
			})
		})
	}
}

func TestSameUniqueValueIsOneConflict(t *testing.T) {
	for _, clause := range []string{"", "ON CONFLICT REPLACE", "ON CONFLICT IGNORE", "ON CONFLICT ROLLBACK"} {
		t.Run("UNIQUE "+clause, func(t *testing.T) {
			s := codes()
			s.tables[0].columns = "fid {serial}, name TEXT, code TEXT UNIQUE " + clause
			test := func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO t (code, name) VALUES ('X', 'a')")
				n.b.exec("INSERT INTO t (code, name) VALUES ('W', 'b'), ('X', 'b'), ('Y', 'b')")
				n.converge()
				n.expect(coded, "P|one", "Q|two", "R|three", "W|b", "X|a", "Y|b")
				equal(t, "code", sides(n.c.conflicts(1)[0], "code"), "-|X|-")
			}
			if clause == "" {
				portable(t, s, test)
			} else {
				test(t, geoPackages(t, s))
			}
		})
	}
}

func TestRejectionSpreadsUntilNoViolationRemains(t *testing.T) {
	portable(t, codes(), func(_ *testing.T, n *network) {
		n.a.exec("INSERT INTO t (code, name) VALUES ('X', 'a')")
		// Each edit needs the value that the one before it gives up.
		n.b.exec(`UPDATE t SET code = 'X' WHERE fid = 1; UPDATE t SET code = 'P' WHERE fid = 2;
			INSERT INTO t (code, name) VALUES ('Q', 'b'); UPDATE t SET name = 'free' WHERE fid = 3`)
		n.converge()
		n.expect(coded, "P|one", "Q|two", "R|free", "X|a")
		n.b.conflicts(3)
	})
}

func TestHalfASwapIsNotApplied(t *testing.T) {
	portable(t, codes(), func(_ *testing.T, n *network) {
		n.a.exec("UPDATE t SET code = 'R2' WHERE fid = 3; UPDATE t SET name = 'uno' WHERE fid = 1")
		n.b.exec(swap + "; UPDATE t SET name = 'eins' WHERE fid = 1")
		n.converge()
		n.expect(coded, "P|uno", "Q|two", "R2|three")
		n.b.resolve(node.KeepUnit(), n.b.conflicts(2)...)
		n.converge()
		n.expect(coded, "P|two", "Q|eins", "R2|three")
	})
}

func TestMergeThatBreaksACheckIsAConflict(t *testing.T) {
	s := setup{
		tables: []table{{"t", "fid {serial}, low INTEGER, high INTEGER, CHECK (low < high)", ""}},
		seed:   "INSERT INTO t (low, high) VALUES (1, 10), (1, 10)",
	}
	portable(t, s, func(_ *testing.T, n *network) {
		n.a.exec("UPDATE t SET low = 8 WHERE fid = 1")
		n.b.exec("UPDATE t SET high = 5")
		n.converge()
		n.expect("SELECT low, high FROM t ORDER BY fid", "8|10", "1|5")
		n.b.conflicts(1)
	})
}

func TestRowsThatReplaceDeletesAreCaptured(t *testing.T) {
	for name, index := range map[string]string{
		"plain":      "(code)",
		"collated":   "(code COLLATE NOCASE)",
		"partial":    "(code) WHERE code != 'free'",
		"expression": "(lower(code))",
	} {
		t.Run(name, func(t *testing.T) {
			s := codes()
			s.tables[0].columns = "fid {serial}, code TEXT, name TEXT"
			s.seed += "; CREATE UNIQUE INDEX by_code ON t " + index
			n := geoPackages(t, s)
			n.a.exec("INSERT OR REPLACE INTO t (code, name) VALUES ('P', 'new')")
			n.b.exec("UPDATE OR REPLACE t SET code = 'Q' WHERE fid = 3")
			n.converge()
			n.expect("SELECT fid, code, name FROM t ORDER BY fid", "3|Q|three", "4|P|new")
			n.c.conflicts(0)
		})
	}
}

func TestCentralsTriggerRefusesOnlyItsRow(t *testing.T) {
	for _, raise := range []string{"ABORT, 'too big'", "FAIL, 'too big'", "ROLLBACK, 'too big'", "IGNORE"} {
		t.Run(raise, func(t *testing.T) {
			n := geoPackages(t, points())
			for event, when := range map[string]string{"INSERT": "NEW.n > 99", "UPDATE": "NEW.n > 99", "DELETE": "OLD.fid = 3"} {
				n.c.exec("CREATE TRIGGER guard_" + event + " BEFORE " + event + " ON t WHEN " + when +
					" BEGIN SELECT RAISE(" + raise + "); END")
			}
			n.a.exec(`UPDATE t SET n = 100 WHERE fid = 1; UPDATE t SET n = 20 WHERE fid = 2; DELETE FROM t WHERE fid = 3;
				INSERT INTO t (n) VALUES (4), (500), (6)`)
			n.converge()
			n.expect("SELECT n FROM t ORDER BY fid", "1", "20", "3", "4", "6")
			for _, c := range n.a.conflicts(3) {
				if raise != "IGNORE" && !strings.Contains(c.Reason, "too big") {
					t.Errorf("the reason %q lacks the trigger's message", c.Reason)
				}
			}
		})
	}
}

func TestWhatCentralsTriggersWriteIsTheTruth(t *testing.T) {
	s := points()
	s.tables = append(s.tables, table{"history", "id {serial}, name TEXT", ""})
	n := geoPackages(t, s)
	n.c.exec(`CREATE TRIGGER tidy AFTER INSERT ON t BEGIN
		UPDATE t SET name = upper(NEW.name) WHERE fid = NEW.fid; INSERT INTO history (name) VALUES (NEW.name); END`)
	n.a.exec("INSERT INTO t (name) VALUES ('new'); INSERT INTO history (name) VALUES ('by hand')")
	n.converge()
	n.expect("SELECT name FROM t WHERE fid > 3", "NEW")
	n.expect("SELECT name FROM history ORDER BY name", "by hand", "new")
	n.c.conflicts(0)
}

func TestWhatAUnitsTriggerWritesDuringAnImportStaysThere(t *testing.T) {
	n := geoPackages(t, points())
	n.b.exec("CREATE TRIGGER bump AFTER UPDATE OF name ON t BEGIN UPDATE t SET n = n + 100 WHERE fid = NEW.fid; END")
	n.a.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
	n.local = []string{"n"}
	n.converge()
	n.c.expect("SELECT name, n FROM t WHERE fid = 1", "uno|1")
	if notes := strings.Join(n.b.status().Notes, "\n"); !strings.Contains(notes, " n in t") {
		t.Errorf("status does not name the column: %q", notes)
	}
}

func TestEditStampsMergeAndDoNotEcho(t *testing.T) {
	n := geoPackages(t, setup{
		tables: []table{{"t", "fid {serial}, name TEXT, n INTEGER, stamp TEXT", ""}},
		seed:   "INSERT INTO t (name, n, stamp) VALUES ('one', 1, 'never')",
		layers: node.LayerOptions{Latest: []string{"stamp"}},
	})
	for _, s := range n.sites() {
		// A random stamp differs at each firing, however fast the test runs.
		s.exec(`CREATE TABLE audit (name TEXT, n INTEGER);
			CREATE TRIGGER stamp AFTER UPDATE OF name, n ON t BEGIN UPDATE t SET stamp = hex(randomblob(8)) WHERE fid = NEW.fid; END;
			CREATE TRIGGER audit AFTER UPDATE OF name, n ON t BEGIN INSERT INTO audit VALUES (NEW.name, NEW.n); END`)
	}
	n.a.exec("UPDATE t SET name = 'uno'")
	n.b.exec("UPDATE t SET n = 10")
	// Each node's own trigger has the last word on its stamp.
	n.local = []string{"stamp"}
	n.converge()
	n.expect("SELECT name, n FROM t WHERE stamp != 'never'", "uno|10")
	n.expect("SELECT count(*) FROM audit", "2")
	n.c.conflicts(0)
}
