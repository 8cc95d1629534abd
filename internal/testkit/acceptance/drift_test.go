package acceptance

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// unnoticed edits a table and takes the triggers' notes away.
func (s *site) unnoticed(sql string) {
	s.t.Helper()
	if _, ok := s.db.(gpkgFile); ok {
		s.exec(sql + "; DELETE FROM gpkgext_satchel_notes")
	} else {
		s.exec(sql + "; DELETE FROM satchel_sync.notes")
	}
}

func twoLayers() setup {
	s := points()
	s.tables, s.seed = append(s.tables, table{"u", "fid {serial}, name TEXT", ""}), s.seed+"; INSERT INTO u (name) VALUES ('x'), ('y')"
	return s
}

func TestRepairTurnsUnnoticedChangesIntoEdits(t *testing.T) {
	portable(t, twoLayers(), func(t *testing.T, n *network) {
		n.a.unnoticed("UPDATE t SET n = 10 WHERE fid = 1; DELETE FROM t WHERE fid = 2; INSERT INTO t (name) VALUES ('new')")
		n.a.exec("UPDATE u SET name = 'noted' WHERE fid = 1")
		want := "t: no trigger noted: 1 row added, 1 changed, 1 deleted\nu: 2 rows, all in order\nnext: mend it, with `satchel repair`\n"
		equal(t, "verify", n.a.exits(4, "", "verify").stdout, want)
		n.a.satchel("repair", "--dry-run")
		equal(t, "verify after a dry run", n.a.exits(4, "", "verify").stdout, want)
		contains(t, n.a.satchel("repair"), "t: taken as edits: 1 row added, 1 changed, 1 deleted")
		n.converge()
		n.expect("SELECT name, n FROM t ORDER BY fid", "one|10", "three|3", "new|∅")
		for _, s := range n.sites() {
			s.satchel("verify")
		}
	})
}

func TestRepairLeavesAReplacedTableHeld(t *testing.T) {
	n := geoPackages(t, points())
	for _, name := range n.a.query("SELECT name FROM sqlite_master WHERE type = 'trigger' AND name LIKE '%satchel%'") {
		n.a.exec("DROP TRIGGER " + ident(name))
	}
	n.a.exec("UPDATE t SET n = n + 1")
	contains(t, n.a.exits(4, "", "repair").stdout, "t: held: its table was replaced")
	n.a.exec("UPDATE t SET n = fid WHERE fid > 1")
	n.a.satchel("repair")
	n.converge()
	n.expect("SELECT n FROM t ORDER BY fid", "2", "2", "3")
}

func TestRepairFetchesOnlyTheLayerThatDiffers(t *testing.T) {
	portable(t, twoLayers(), func(t *testing.T, n *network) {
		// A faulty import would leave the table and the base alike, and both wrong.
		must(t, (*nodedir.Dir)(n.a.Node).Do(t.Context(), store.Write, func(db *replica.DB) error {
			_, err := orders.Seal(db)
			must(t, err)
			ly, err := db.Layers.Find("t")
			must(t, err)
			draft := db.NewDraft()
			draft.Put(ly, ly.Identity(wire.Row{wire.IntValue(2)}), nil)
			must(t, db.Tables.Force(draft))
			return db.Tables.AdoptDraft(draft)
		}))
		n.a.exchange()
		n.a.push()
		contains(t, n.a.exits(4, "", "verify").stdout, "t: it differs from central's digest")
		contains(t, n.c.status().Problems[0].Text, "unit a: its copy differs from central's in t")
		equal(t, "proven equal", [2]bool{n.c.status().Units[0].Equal, n.c.status().Units[1].Equal}, [2]bool{false, true})
		contains(t, n.c.satchel("status"), ", not since")

		n.a.exec("UPDATE t SET n = 30 WHERE fid = 3")
		contains(t, n.a.satchel("repair"), "the next exchange brings a fresh copy")
		n.a.push()
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		equal(t, "rows fetched", n.a.receive(n.a.answer(), importer.Applied).Loaded, 3)
		n.converge()
		n.expect("SELECT n FROM t ORDER BY fid", "10", "2", "30")
		n.a.satchel("verify")
		equal(t, "all are proven equal", !strings.Contains(n.c.satchel("status"), "not since") && n.c.status().Units[0].Equal, true)
	})
}

func TestVerifyFindsADamagedBase(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE gpkgext_satchel_state SET v = CAST(replace(v, 'three', 'thrae') AS BLOB) " +
		"WHERE instr(v, CAST('three' AS BLOB)) AND hex(k) LIKE '01%'")
	contains(t, n.a.exits(4, "", "verify").stdout, "satchel's own copy does not add up")
	n.a.satchel("repair")
	n.converge()
	n.c.conflicts(0)
	n.a.satchel("verify")
}

func TestAnyDamageToABundleChangesNothing(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	up := n.a.send()
	try := func(s *site, p parcel) {
		const state = "SELECT hex(k), hex(v) FROM gpkgext_satchel_state UNION ALL SELECT name, n FROM t"
		before := s.query(state)
		for i := range p.content {
			flipped := append([]byte{}, p.content...)
			flipped[i] ^= 1 << (i % 8)
			s.receive(parcel{content: flipped}, importer.Refused)
			s.receive(parcel{content: p.content[:i]}, importer.Refused)
		}
		sameLines(t, "state", s.query(state), before)
		s.receive(p, importer.Applied)
	}
	try(n.c, up)
	try(n.a, n.a.answer())
}
