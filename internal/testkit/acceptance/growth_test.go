package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// These tests are of the results of work that scripts/bench times.

func upTo(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE k(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM k WHERE i < %d) SELECT i FROM k) AS k", n)
}

func TestAShiftOfUniqueValuesFallsOnlyAsFarAsItIsBlocked(t *testing.T) {
	// The codes 1 to 30 and 41 to 50 are in use.
	seed := "INSERT INTO t (code) SELECT i + i / 31 * 10 FROM " + upTo(40)
	portable(t, setup{tables: []table{{"t", "fid {serial}, code INTEGER UNIQUE", ""}}, seed: seed}, func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (code) VALUES (31)")
		n.b.exec("UPDATE t SET code = -code; UPDATE t SET code = 1 - code")
		n.converge()
		n.expect("SELECT code - fid, count(*) FROM t WHERE fid <= 40 GROUP BY 1 ORDER BY 1", "0|30", "11|10")
		equal(t, "conflicts", n.c.status().Conflicts, 30)
	})
}

func TestAChainFallsWithItsRootOrStaysWithItsLeaf(t *testing.T) {
	n := geoPackages(t, setup{
		tables: []table{{"t", "fid {serial}, parent INTEGER REFERENCES t (fid) ON DELETE CASCADE", ""}},
		seed:   "INSERT INTO t (parent) SELECT CASE WHEN i > 70 THEN i - 1 END FROM " + upTo(100),
	})
	n.a.exec("DELETE FROM t WHERE fid = 1; INSERT INTO t (parent) VALUES (90)")
	n.b.exec("DELETE FROM t WHERE fid > 70; " +
		"INSERT INTO t (fid, parent) SELECT 500 + i, CASE i WHEN 1 THEN 1 ELSE 499 + i END FROM " + upTo(30))
	n.converge()
	n.expect("SELECT count(*), max(parent) FROM t", "100|99")
	equal(t, "conflicts", n.c.status().Conflicts, 60)
}

func TestConflictsShareTheCellsThatNobodyChanged(t *testing.T) {
	const photo = 200_000
	n := geoPackages(t, setup{
		tables: []table{{"t", "fid {serial}, caption TEXT, photo BLOB", ""}},
		seed:   fmt.Sprintf("INSERT INTO t (photo) SELECT randomblob(%d) FROM %s", photo, upTo(10)),
	})
	sizeOf := func(path string) int {
		info, err := os.Stat(path)
		must(t, err)
		return int(info.Size())
	}
	before := sizeOf(n.b.db.Address())
	n.a.exec("UPDATE t SET caption = 'a'")
	n.b.exec("UPDATE t SET caption = 'b'")
	n.a.push()
	n.b.push()
	answer := n.b.answer()
	n.b.receive(answer, importer.Applied)
	for what, size := range map[string]int{
		"the answer": len(answer.content),
		"the file":   sizeOf(n.b.db.Address()) - before,
		"the map":    sizeOf(filepath.Join(n.b.folder(), "conflicts.gpkg")),
	} {
		if size >= photo {
			t.Errorf("%s takes %d bytes, as if it had a photo", what, size)
		}
	}
	n.b.resolve(node.KeepBoth(), n.b.conflicts(10)[0])
	n.b.resolve(node.KeepCentral(), n.b.conflicts(9)...)
	choices := n.b.send()
	equal(t, "the choices have one photo", len(choices.content) < 2*photo, true)
	n.c.receive(choices, importer.Applied)
	n.converge()
	n.expect("SELECT caption, count(*), count(DISTINCT photo), min(length(photo)) FROM t GROUP BY 1", "a|10|10|200000", "b|1|1|200000")
}

func TestABulkEditStillBringsWhatTheTableMakesOfIt(t *testing.T) {
	n := postgresNetwork(t, setup{
		tables: []table{{"t", "fid {serial}, n INTEGER, name TEXT", ""}},
		seed:   "INSERT INTO t (n) SELECT i FROM " + upTo(200),
	})
	n.a.exec("UPDATE t SET n = n + 1")
	n.converge()
	n.c.exec(`CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name := NEW.n; RETURN NEW; END';
		CREATE TRIGGER stamp BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp()`)
	n.a.exec("UPDATE t SET n = n + 1")
	n.converge()
	n.expect("SELECT count(*) FROM t WHERE n = fid + 2 AND name = n::text", "200")
}
