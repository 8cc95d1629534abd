package acceptance

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/relay"
)

// depot is a relay's machine. It has no node and no database.
type depot struct {
	*site
	args []string
}

func (n *network) depot(args ...string) depot {
	return depot{&site{t: n.t, net: n, home: n.t.TempDir()}, append([]string{"relay", "--network", n.c.Network()}, args...)}
}

// carry runs the relay once, and returns the outcomes in order.
func (o depot) carry(status int) string {
	o.t.Helper()
	var events []relay.Event
	must(o.t, json.Unmarshal([]byte(o.exits(status, "", append(o.args, "--once", "--json")...).stdout), &events))
	var outcomes []string
	for _, e := range events {
		outcomes = append(outcomes, string(e.Outcome))
	}
	return strings.Join(outcomes, " ")
}

// run starts the relay, and returns the address of its metrics too.
func (o depot) run(args ...string) (*process, string) {
	o.t.Helper()
	p := o.start(slices.Concat(o.args, args, []string{"--metrics", "127.0.0.1:0"})...)
	return p, p.await(`for=metrics url=(\S+)`) + "/metrics"
}

func counts(t testing.TB, url string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		eventually(t, "the metrics have "+line, func() bool {
			_, text := get(t, url)
			return strings.Contains(text, line+"\n")
		})
	}
}

func relayed(outcome string, n int) string {
	return fmt.Sprintf("satchel_relay_bundles_total{outcome=%q} %d", outcome, n)
}

func bundlesIn(t testing.TB, folder string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, "*-to-*.satchel"))
	must(t, err)
	return files
}

func (p parcel) leave(t testing.TB, folder, name string) {
	t.Helper()
	path := filepath.Join(folder, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	// A relay that is running must not find half of it.
	must(t, os.WriteFile(path+".tmp", p.content, 0o600))
	must(t, os.Rename(path+".tmp", path))
}

func TestByStickRelayAndBucket(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		bucket := n.byBucket().central
		o := n.depot("--from", n.stick, "--to", bucket)
		n.a.exec("INSERT INTO t (name) VALUES ('from a')")
		n.a.satchel("sync", n.stick)
		equal(t, "the way up", o.carry(0), "taken published")
		equal(t, "a second run", o.carry(0), "")
		equal(t, "a's bundle stands", n.a.visit(n.stick).Exported[0].Waiting, true)
		n.c.satchel("sync", bucket)
		contains(t, o.carry(0), "delivered", "published")
		for range 3 {
			n.a.satchel("sync", n.stick)
			n.b.satchel("sync", n.stick)
			o.carry(0)
			n.c.satchel("sync", bucket)
			o.carry(0)
		}
		n.expect(added, "from a")
		equal(t, "a's unacknowledged edits", n.a.status().Unacknowledged, 0)
		equal(t, "what is left on the stick", len(bundlesIn(t, n.stick)), 0)
		equal(t, "an idle run", o.exits(0, "", append(o.args, "--once")...), ran{})
	})
}

func TestTwoRelaysSideBySideAndOneKilled(t *testing.T) {
	n := geoPackages(t, points())
	bucket := n.byBucket().central
	n.c.satchel("remote", "add", "bucket", bucket)
	n.c.start("serve", "--listen", "none", "--every", "1s")
	first, _ := n.depot("--from", n.stick, "--to", bucket).run("--every", "1s")
	n.depot("--from", n.stick, "--to", bucket).run("--every", "1s")
	for i := range 6 {
		n.a.exec(fmt.Sprintf("INSERT INTO t (name) VALUES ('%d'); UPDATE t SET n = n + 1 WHERE fid = 1", i))
		n.a.satchel("sync", n.stick)
		if i == 2 {
			first.await("msg=taken")
			first.kill()
		} else if i%2 == 1 {
			n.c.soon("SELECT n FROM t WHERE fid = 1", fmt.Sprint(i+2))
		}
	}
	eventually(t, "both units have it all", func() bool {
		n.a.satchel("sync", n.stick)
		n.b.satchel("sync", n.stick)
		return n.a.status().Unacknowledged == 0 && len(n.b.query(added)) == 6
	})
	n.expect(added, "0", "1", "2", "3", "4", "5")
	n.expect("SELECT n FROM t WHERE fid = 1", "7")
	n.c.conflicts(0)
}

func TestWhatStopsAtARelay(t *testing.T) {
	n := geoPackages(t, points())
	up := t.TempDir()
	n.c.satchel("unit", "revoke", "b")
	n.c.satchel("export", up, "--unit", "a")
	o := n.depot("--from", n.stick, "--to", up)
	o.carry(0)
	p, metrics := o.run("--every", "1s")

	good, forged := n.a.send(), n.a.send()
	forged.content[len(forged.content)-100]++
	forged.leave(t, n.stick, forged.File)
	newNetwork(t, geoPackage, geoPackage, points()).a.send().leave(t, n.stick, "foreign.satchel")
	stolen := n.b.send()
	stolen.leave(t, n.stick, stolen.File)
	good.leave(t, n.stick, good.File)
	good.leave(t, n.stick, "Copy of "+strings.ToUpper(good.File))
	good.leave(t, n.stick, "b/up/"+good.File)
	counts(t, metrics, relayed("forged", 1), relayed("foreign", 1), relayed("revoked", 1),
		relayed("repeated", 1), relayed("misplaced", 1), relayed("published", 1))
	p.kill()
	passed, _ := filepath.Glob(filepath.Join(up, "*-to-central-*.satchel"))
	equal(t, "bundles passed on", len(passed), 1)
	copied, err := os.ReadFile(passed[0])
	must(t, err)
	equal(t, "the copy is the original", bytes.Equal(copied, good.content), true)

	// cron hears of each once.
	contains(t, o.carry(3), "forged", "foreign", "revoked", "misplaced")
	equal(t, "the next run", o.carry(0), "")
}

func TestRevocationsPassFromRelayToRelay(t *testing.T) {
	n := geoPackages(t, points())
	middle, up := t.TempDir(), t.TempDir()
	near, far := n.depot("--from", n.stick, "--to", middle), n.depot("--from", middle, "--to", up)
	n.c.satchel("unit", "add", "boss", "--admin", "--invite", "boss.invite")
	invited := func(by *site, name string) *site {
		s := n.newSite(geoPackage)
		s.satchel("join", filepath.Join(by.home, name+".invite"), "--db", s.db.Address())
		return s
	}
	direct := t.TempDir()
	boss := invited(n.c, "boss")
	n.c.satchel("sync", direct)
	boss.satchel("sync", direct)
	boss.satchel("unit", "add", "honest", "--invite", "honest.invite")
	boss.satchel("sync", direct)
	n.c.satchel("sync", direct)
	n.c.satchel("unit", "revoke", "boss")
	n.c.satchel("unit", "reinvite", "a", "--invite", "a.invite")
	n.c.satchel("sync", up)
	far.carry(0)
	near.carry(0)

	boss.satchel("unit", "add", "puppet", "--invite", "puppet.invite")
	for _, c := range []struct {
		unit   *site
		status int
		want   string
	}{
		{boss, 3, "revoked"}, {invited(boss, "puppet"), 3, "revoked"}, {n.a, 3, "revoked"},
		{invited(boss, "honest"), 0, "taken published"}, {invited(n.c, "a"), 0, "taken published"},
	} {
		c.unit.satchel("export", n.stick)
		equal(t, "at the relay", near.carry(c.status), c.want)
	}

	// A list that central did not sign stops no one.
	lists, _ := filepath.Glob(filepath.Join(up, "*.revocations.satchel"))
	text, err := os.ReadFile(lists[0])
	must(t, err)
	must(t, os.WriteFile(lists[0], bytes.Replace(text, []byte(`"kept"`), []byte(`"revoked"`), 1), 0o600))
	contains(t, far.carry(3), "forged", "taken taken", "published published")
}

func TestARelayDropsOnlyWhatIsTrulySuperseded(t *testing.T) {
	n := geoPackages(t, points())
	up := t.TempDir()
	o := n.depot("--from", n.stick, "--to", up)
	saved := n.a.backup()
	for _, name := range []string{"first", "second"} {
		n.a.exec("INSERT INTO t (name) VALUES ('" + name + "')")
		n.a.satchel("export", n.stick)
	}
	equal(t, "two exports", o.carry(0), "taken superseded taken published")
	// The restored unit's serials pass those of the only bundle that has its earlier edits.
	n.a.restore(saved)
	n.a.exec("INSERT INTO t (name) VALUES ('third')")
	for range 3 {
		n.a.satchel("export", n.stick)
		o.carry(0)
	}
	equal(t, "bundles that wait for central", len(bundlesIn(t, up)), 2)
	n.c.satchel("sync", up)
	n.c.expect(added, "first", "second", "third")
}

func TestARelayCarriesEveryLinkOfAChainAndEveryPart(t *testing.T) {
	s := blobs()
	s.allowEdits = true
	n := geoPackages(t, s)
	up := t.TempDir()
	o := n.depot("--from", n.stick, "--to", up, "--units", "A", "--max-size", "500kB")
	n.c.addBlobs(2)
	for range 3 {
		n.c.satchel("sync", up, "--max-size", "700kB")
		o.carry(0)
		n.c.exec("INSERT INTO t (b) VALUES (x'00')")
	}
	v := n.a.visit(n.stick)
	equal(t, "bundles for a", len(v.Imported), 2)
	n.a.expect("SELECT count(*) FROM t WHERE length(b) = 1", "2")
	equal(t, "bundles for b", len(n.b.visit(n.stick).Imported), 0)
}

func TestEveryStickGetsACopyAndALostOneIsMadeGood(t *testing.T) {
	n := geoPackages(t, points())
	slot := filepath.Join(t.TempDir(), "slot")
	o := n.depot("--from", n.stick, "--to", slot)
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	n.a.satchel("sync", n.stick)
	o.exits(1, "plug the drive in", append(o.args, "--once")...)
	for range 2 {
		must(t, os.RemoveAll(slot))
		must(t, os.Mkdir(slot, 0o700))
		equal(t, "a new stick", o.carry(0), "published")
	}
	must(t, os.Truncate(bundlesIn(t, slot)[0], 700))
	equal(t, "a damaged copy", o.carry(0), "published")
	must(t, os.Remove(bundlesIn(t, slot)[0]))
	equal(t, "a lost copy", o.carry(0), "delivered")
	n.a.satchel("sync", n.stick)
	equal(t, "the unit's next", o.carry(0), "taken published")
	equal(t, "at central", n.c.visit(slot).Imported[0].Outcome, importer.Applied)
	n.c.expect(added, "new")
}

func TestRelaysThatFeedEachOtherFallSilent(t *testing.T) {
	n := geoPackages(t, points())
	up := t.TempDir()
	there, back := n.depot("--from", n.stick, "--to", up), n.depot("--from", up, "--to", n.stick)
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	n.a.satchel("sync", n.stick)
	equal(t, "there", there.carry(0), "taken published")
	equal(t, "back", back.carry(0), "taken")
	n.c.satchel("sync", up, "--unit", "a")
	there.carry(0)
	back.carry(0)
	equal(t, "another round", there.carry(0)+back.carry(0), "")
	equal(t, "bundles for central", len(n.c.visit(up, "--unit", "a").Imported), 0)
}

func TestACacheKeepsWithinItsLimits(t *testing.T) {
	n := geoPackages(t, blobs())
	up := filepath.Join(t.TempDir(), "away")
	o := n.depot("--from", n.stick, "--to", up, "--cache-size", "100kB")
	for _, u := range []*site{n.a, n.b} {
		blob := make([]byte, 60e3)
		_, _ = rand.Read(blob)
		u.exec(fmt.Sprintf("INSERT INTO t (b) VALUES (x'%x')", blob))
		u.satchel("sync", n.stick)
	}
	cached := func() int {
		files, _ := filepath.Glob(filepath.Join(o.folder(), "relay", "cache", "*", "*", "*"))
		return len(files)
	}
	equal(t, "with no way on", o.carry(1), "taken evicted taken")
	equal(t, "in the cache", cached(), 1)
	must(t, os.Mkdir(up, 0o700))
	o.carry(0)
	n.c.satchel("import", up)
	n.c.expect("SELECT count(*) FROM t", "2")

	_, metrics := o.run("--cache-age", "1s", "--every", "1s")
	counts(t, metrics, "satchel_relay_cache_bytes 0")
	equal(t, "in the cache after its age", cached(), 0)
	n.a.addBlobs(1)
	n.a.satchel("sync", n.stick)
	counts(t, metrics, relayed("oversized", 1))
}

func TestARelayOffersItsCache(t *testing.T) {
	n := geoPackages(t, points())
	m := mosquitto(t)
	p, metrics := n.depot("--listen", "127.0.0.1:0", "--tls-cert", m.file("cert.pem"), "--tls-key", m.file("key.pem")).run()
	url := p.await(`for=listen url=(\S+)`)
	for _, s := range n.sites() {
		s.satchel("remote", "add", "ship", url, "--ca-file", m.file("ca.pem"))
	}
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	n.a.satchel("sync")
	counts(t, metrics, relayed("taken", 1))
	equal(t, "a's bundle stands", n.a.visit().Exported[0].Waiting, true)
	for range 3 {
		for _, s := range n.sites() {
			s.satchel("sync")
		}
	}
	n.expect(added, "new")
	n.c.satchel("unit", "revoke", "b")
	n.c.satchel("sync")
	eventually(t, "b is turned away", func() bool { return strings.Contains(finish(t, n.b.command("sync")).stderr, "unit b is revoked") })
}

func TestARelaySaysWhatIsWrongWithItsFlags(t *testing.T) {
	n := geoPackages(t, points())
	up := t.TempDir()
	n.a.satchel("export", n.stick)
	for _, c := range []struct {
		status int
		words  string
		args   []string
	}{
		{2, "32 letters", []string{"--network", "abc", "--from", n.stick, "--to", up}},
		{2, "central's with --to", []string{"--from", n.stick}},
		{2, "--tls-cert", []string{"--listen", "127.0.0.1:0"}},
		{1, "cannot call a server", []string{"--from", n.stick, "--to", "https://127.0.0.1:1", "--once"}},
		{1, "overlap", []string{"--from", n.stick, "--to", filepath.Join(n.stick, "out"), "--once"}},
		{1, "own folder", []string{"--from", ".", "--to", up, "--once"}},
		{1, "only endpoint and profile", []string{"--from", n.stick, "--to", "s3://bucket?secret=x", "--once"}},
		{0, "the other way", []string{"--to", n.stick, "--from", up, "--once"}},
		{0, "not in --units: a", []string{"--from", n.stick, "--to", up, "--units", "aa", "--once"}},
	} {
		o := n.depot(c.args...)
		o.exits(c.status, c.words, o.args...)
	}
	o := n.depot("--from", n.stick, "--to", up, "--network", " "+strings.ToUpper(n.c.Network()))
	equal(t, "an id in capitals", o.carry(0), "taken published")
	o.exits(1, "is that of network", append(o.args, "--network", strings.Repeat("a", 32), "--once")...)
	o.run()
	o.exits(1, "another relay is running", append(o.args, "--once")...)
}
