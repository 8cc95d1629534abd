package acceptance

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

var pgbenchTime = flag.Duration("pgbench", 5*time.Second, "how long pgbench writes while exchanges run")

func TestRoundTripThroughPgBouncer(t *testing.T) {
	t.Parallel()
	pooled := func(t testing.TB, _ string) database {
		db := pgtest.New(t)
		return pgDatabase{db, db.Pooled(t)}
	}
	n := newNetwork(t, pooled, pooled, points().dense())
	n.a.exec("INSERT INTO t (name) VALUES ('a'); UPDATE t SET n = 10 WHERE fid = 1; DELETE FROM t WHERE fid = 3")
	n.b.exec("INSERT INTO t (name) VALUES ('b'); UPDATE t SET n = 20 WHERE fid = 1")
	n.converge()
	n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
	n.converge()
	n.expect("SELECT fid, name, n FROM t ORDER BY 1", "1|one|20", "2|two|2", "4|a|∅", "5|b|∅")
}

// moveCluster dumps the node's database, restores it in the other cluster, and points the node there.
func (s *site) moveCluster() {
	s.t.Helper()
	dump, there := filepath.Join(s.t.TempDir(), "dump"), pgtest.Elsewhere(s.t)
	run(s.t, "pg_dump", "--format=custom", "--file", dump, s.postgres().URL())
	run(s.t, "pg_restore", "--exit-on-error", "--dbname", there.As("postgres"), dump)
	must(s.t, s.Close())
	s.db = pgDatabase{there, there.URL()}
	must(s.t, node.SetDatabase(s.t.Context(), s.folder(), s.db.Address()))
	s.adopt(node.Open(s.folder()))
}

func TestNodesRestoredInAnotherClusterCarryOn(t *testing.T) {
	n := postgresNetwork(t, points())
	n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.b.push()
	n.a.exec("UPDATE t SET n = 11 WHERE fid = 1")
	n.a.exchange()
	n.a.exec("INSERT INTO t (name) VALUES ('on the road')")
	travelling := n.a.send()
	n.a.exec("INSERT INTO t (name) VALUES ('unsealed'); DELETE FROM t WHERE fid = 3")
	n.a.moveCluster()
	n.c.moveCluster()

	n.c.refuses("DELETE FROM t", "central")
	n.a.refuses("UPDATE t SET n = 0 WHERE fid = 1", "conflict")
	n.a.exec("INSERT INTO t (name) VALUES ('after')")
	equal(t, "rows inserted", n.c.startImport(travelling)().Inserted, 1)
	n.a.resolve(node.KeepUnit(), n.a.conflicts(1)...)
	n.converge()
	n.expect("SELECT fid, name, n FROM t ORDER BY 1", "1|one|11", "2|two|2", "4|on the road|∅", "5|unsealed|∅", "6|after|∅")
	n.c.conflicts(0)
}

// benchScript counts each transaction twice, in a tally and as a pole, so that
// an edit lost at every node alike still shows. It writes to three layers, in
// an order that satchel cannot know.
const benchScript = `\set k random(1, 100)
BEGIN;
UPDATE tally SET n = n + 1 WHERE k = :k;
INSERT INTO pole (name, geom) VALUES ('bench', ST_Point(:k, :client_id, 4326)) RETURNING fid \gset
INSERT INTO lamp (pole, k) VALUES (:fid, :k), (:fid, 0);
DELETE FROM lamp WHERE pole = :fid AND k = 0;
COMMIT;
`

func TestExchangesUnderPgbenchLoseNothing(t *testing.T) {
	n := newNetwork(t, postGIS, postGIS, madeBy(t, `CREATE TABLE tally (k int PRIMARY KEY, n int, note text);
		CREATE TABLE pole (fid serial PRIMARY KEY, name text, geom geometry(Point, 4326));
		CREATE TABLE lamp (fid serial PRIMARY KEY, pole int REFERENCES pole, k int); CREATE INDEX ON lamp (pole);
		INSERT INTO tally SELECT generate_series(1, 100), 0`))
	script := filepath.Join(t.TempDir(), "script.sql")
	must(t, os.WriteFile(script, []byte(benchScript), 0o600))
	var output bytes.Buffer
	bench := exec.CommandContext(t.Context(), "pgbench", "--no-vacuum", "--client=8",
		fmt.Sprintf("--time=%.0f", pgbenchTime.Seconds()), "--file", script, n.a.postgres().URL())
	bench.Stdout, bench.Stderr = &output, &output
	must(t, bench.Start())
	done := make(chan error, 1)
	go func() { done <- bench.Wait() }()

	exchanges := 0
	for ; len(done) == 0; exchanges++ {
		// The other unit takes keys and edits the same rows, so each import has rows to renumber and edits to replay.
		n.b.exec(fmt.Sprintf("INSERT INTO pole (name) VALUES ('b'); UPDATE tally SET note = '%d'", exchanges))
		n.b.push()
		n.a.exchange()
	}
	err := <-done
	processed := regexp.MustCompile(`actually processed: ([1-9]\d*)`).FindStringSubmatch(output.String())
	if err != nil || processed == nil || regexp.MustCompile(`failed transactions: [1-9]`).Match(output.Bytes()) {
		t.Fatalf("pgbench: %v\n%s", err, &output)
	}
	t.Logf("%s transactions and %d exchanges in %v", processed[1], exchanges, *pgbenchTime)
	n.converge()
	n.c.conflicts(0)
	n.expect("SELECT sum(n) FROM tally", processed[1])
	n.expect("SELECT count(*) FROM pole p JOIN lamp l ON l.pole = p.fid AND l.k = ST_X(p.geom)", processed[1])
	n.expect("SELECT count(*) FROM lamp", processed[1])
	n.expect("SELECT count(*) FROM pole WHERE name = 'b'", fmt.Sprint(exchanges))
}
