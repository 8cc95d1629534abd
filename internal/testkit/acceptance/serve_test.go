package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/testkit/s3test"
)

func (s *site) soon(sql string, want string) {
	s.t.Helper()
	eventually(s.t, sql+" gives "+want, func() bool { return strings.Join(s.query(sql), " ") == want })
}

func TestServersKeepANetworkInStep(t *testing.T) {
	s := points()
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		b := s3test.New(t)
		n.env = b.Env(b.Host)
		n.c.satchel("remote", "add", "bucket", b.URL(), "--units", "a")
		n.c.satchel("remote", "add", "stick", n.stick, "--units", "B")
		n.a.satchel("remote", "add", "bucket", b.URL())
		n.b.satchel("remote", "add", "stick", n.stick)
		must(t, os.WriteFile(filepath.Join(n.stick, "junk.satchel"), nil, 0o600))
		central := n.c.start("serve", "--listen", "none", "--every", "1s", "--metrics", "127.0.0.1:0")
		n.a.start("serve", "--every", "1s")
		n.b.start("serve", "--every", "1s")
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.b.exec("UPDATE t SET n = 20 WHERE fid = 2")
		n.c.exec("UPDATE t SET n = 30 WHERE fid = 3")
		for _, s := range n.sites() {
			s.soon("SELECT n FROM t ORDER BY fid", "10 20 30")
		}
		equal(t, "b's files in the bucket", strings.Contains(strings.Join(b.Keys(t), " "), "/b/"), false)
		equal(t, "reports of the junk", strings.Count(central.output(), "junk.satchel"), 1)

		url := central.await(`for=metrics url=(\S+)`)
		status, _ := get(t, url+"/healthz")
		equal(t, "health", status, 200)
		_, metrics := get(t, url+"/metrics")
		contains(t, metrics, `satchel_bundles_total{outcome="applied"}`, `satchel_last_sync_timestamp_seconds{peer="a"}`,
			`satchel_remote_failures{remote="stick"} 0`)

		must(t, central.Process.Signal(syscall.SIGTERM))
		<-central.ended
		equal(t, "exit status", central.ProcessState.ExitCode(), 0)
		logs, _ := filepath.Glob(filepath.Join(n.c.folder(), "logs", "*.log"))
		text, err := os.ReadFile(logs[len(logs)-1])
		must(t, err)
		contains(t, string(text), `"msg":"stopped"`)
	})
}

func TestServeKeepsToWindowsAndRecordsFailures(t *testing.T) {
	n := geoPackages(t, points())
	now := time.Now().UTC()
	n.c.satchel("unit", "set", "a", "--window", now.Add(2*time.Hour).Format("15:04")+"-"+now.Add(3*time.Hour).Format("15:04"))
	n.c.satchel("unit", "set", "b", "--every", "1s")
	stick := filepath.Join(n.stick, "away")
	n.c.satchel("remote", "add", "stick", stick)
	stale := filepath.Join(n.c.folder(), "spool", "bundle-1")
	must(t, os.WriteFile(stale, nil, 0o600))
	must(t, os.Chtimes(stale, now.AddDate(0, 0, -1), now.AddDate(0, 0, -1)))

	central := n.c.start("serve", "--listen", "none")
	central.await("a visit failed")
	eventually(t, "the failure is on record", func() bool { return n.c.status().Remotes[0].Failures > 0 })
	contains(t, n.c.exits(4, "", "status", "--check").stdout, "the last visit to stick failed", "plug the drive in")
	_, err := os.Stat(stale)
	equal(t, "the janitor has been", os.IsNotExist(err), true)

	must(t, os.Mkdir(stick, 0o777))
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.a.satchel("sync", stick)
	for i := range 2 {
		n.b.exec(fmt.Sprintf("UPDATE t SET n = %d WHERE fid = 2", 20+i))
		n.b.satchel("sync", stick)
		n.c.soon("SELECT n FROM t ORDER BY fid", fmt.Sprintf("1 %d 3", 20+i))
	}
	equal(t, "failures", n.c.status().Remotes[0].Failures, 0)
	n.c.satchel("unit", "set", "a", "--window", "none")
	n.c.soon("SELECT n FROM t WHERE fid = 1", "10")
}

func TestTheServerRefusesWhomItShould(t *testing.T) {
	n := geoPackages(t, blobs())
	_, url := n.c.serve("--max-upload", "500kB")
	n.a.addBlobs(1)
	n.a.exits(1, "over this server's limit of 500 kB", "sync", url)
	n.c.satchel("unit", "revoke", "b")
	n.b.exits(1, "unit b is revoked", "sync", url)
	newNetwork(t, geoPackage, geoPackage, points()).a.exits(1, "central of another network", "sync", url)
	stored, _ := filepath.Glob(filepath.Join(n.c.folder(), "box", "*", "up", "*"))
	equal(t, "files stored", len(stored), 0)
}

func TestServeSetsAsideABundleThatStallsItsWorkers(t *testing.T) {
	n := postgresNetwork(t, points())
	n.c.exec(`CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(4); RETURN NEW; END';
		CREATE TRIGGER hang BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION hang()`)
	central, url := n.c.serve("--stall", "2s")
	n.a.exec("INSERT INTO t (name) VALUES ('slow')")
	n.a.satchel("export", url)
	kept := central.await(`set a bundle aside.* kept=(\S+)`)
	eventually(t, "status tells of it", func() bool { return len(n.c.status().Problems) == 1 })
	contains(t, n.c.status().Problems[0].Text, "unit a: its bundle is set aside as "+kept)
	n.b.exec("UPDATE t SET n = 9")
	n.b.satchel("sync", url)
	n.c.expect("SELECT sum(n) FROM t", "27")

	n.c.exec("DROP TRIGGER hang ON t")
	n.c.satchel("import", filepath.Join(n.c.folder(), kept))
	central.kill()
	n.converge()
	n.expect("SELECT name FROM t WHERE fid = 4", "slow")
}

func TestTwoServersShareADatabaseAndABucket(t *testing.T) {
	f := newFleet(t, 6, 600)
	f.bySharedBucket()
	f.apply()
	f.check()
}

func TestWorkersKilledAtRandomLoseNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 6, 600)
	f.byServer(100 * time.Millisecond)
	f.apply()
	f.check()
}

func TestAUnitsServerDoesNotHoldItsGeoPackage(t *testing.T) {
	n := geoPackages(t, points().dense())
	w := n.byServer()
	n.a.satchel("remote", "add", "hq", w.unit)
	// QGIS leaves the file so when it crashes.
	n.a.exec("PRAGMA journal_mode = WAL")
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.b.satchel("sync", w.unit)
	n.a.exec("INSERT INTO t (name) VALUES ('renumbered')")
	n.a.start("serve", "--every", "1s")
	n.a.soon("SELECT fid FROM t WHERE name = 'renumbered'", "5")
}

func TestAFileThatIsReplacedUnderAnOpenNode(t *testing.T) {
	n := geoPackages(t, points())
	content, err := os.ReadFile(n.a.db.Address())
	must(t, err)
	other := gpkgFile(n.a.db.Address() + ".new")
	must(t, os.WriteFile(other.Address(), content, 0o600))
	must(t, other.Exec("UPDATE t SET n = 9"))
	n.a.status()
	must(t, os.Rename(other.Address(), n.a.db.Address()))
	equal(t, "rows", n.a.push().Updated, 3)
}
