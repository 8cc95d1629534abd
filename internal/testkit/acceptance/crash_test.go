package acceptance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

var kills = flag.Int("kills", 40, "how many runs TestKills kills on each store")

// killer ends commands at random moments of their usual length.
type killer struct {
	usual  map[string]time.Duration
	counts map[string]int
	total  int
}

// moment lets the first run of each kind end, to learn its length.
func (k *killer) moment(kind string) time.Duration {
	if k.usual[kind] == 0 {
		return time.Hour
	}
	return rand.N(k.usual[kind] * 5 / 4)
}

// run kills a command a few times, and reports whether one of the runs got to its end.
func (k *killer) run(s *site, args ...string) bool {
	s.t.Helper()
	kind := s.home + args[0]
	if args[0] == "join" {
		kind = args[0]
	}
	for range 1 + rand.N(3) {
		c, start := s.command(args...), time.Now()
		must(s.t, c.Start())
		timer := time.AfterFunc(k.moment(kind), func() { _ = c.Process.Kill() })
		err := c.Wait()
		timer.Stop()
		if c.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
			k.counts[args[0]]++
			k.total++
			continue
		}
		if err != nil && args[0] != "join" {
			s.t.Fatalf("satchel %q after a kill: %v; then %+v", args, err, finish(s.t, s.command(args...)))
		}
		k.usual[kind] = time.Since(start)
		return err == nil
	}
	return false
}

func TestKills(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		k := &killer{usual: map[string]time.Duration{}, counts: map[string]int{}}
		rows, bumps := 0, 0
		for round := 0; k.total < *kills || len(k.counts) < 5; round++ {
			u := []*site{n.a, n.b}[round%2]
			u.exec(fmt.Sprintf(`WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 70)
				INSERT INTO t (name, n) SELECT '%d-' || n, 0 FROM i; UPDATE t SET n = n + 1 WHERE fid = %d`, round, 1+round%2))
			rows, bumps = rows+70, bumps+1
			for _, s := range []*site{u, n.c, u} {
				if rand.N(2) == 0 {
					k.run(s, "sync", n.stick)
				} else {
					k.run(s, "import", n.stick)
					k.run(s, "export", n.stick)
				}
			}
			// A chain is finite.
			if round < 60 {
				k.run(n.sites()[round%3], "key", "rotate")
			}
			if round%4 == 0 {
				n.killJoin(k, fmt.Sprint("late", round), u)
			}
		}
		t.Log(k.total, k.counts)
		n.converge()
		n.expect("SELECT count(*), count(DISTINCT name), sum(n) FROM t", fmt.Sprintf("%d|%[1]d|%d", rows+3, bumps+6))
		n.c.conflicts(0)
		for _, s := range n.sites() {
			s.satchel("verify")
		}
	})
}

// killJoin runs the same command again after a kill, as a person would.
func (n *network) killJoin(k *killer, name string, like *site) {
	e := postGIS
	if _, ok := like.db.(gpkgFile); ok {
		e = geoPackage
	}
	s, invite := n.newSite(e), filepath.Join(n.t.TempDir(), "invite")
	must(n.t, n.c.AddUnit(n.t.Context(), name, node.UnitOptions{Invite: invite}))
	if args := []string{"join", invite, "--db", s.db.Address()}; !k.run(s, args...) {
		// The kill may have come when all was done.
		if r := finish(n.t, s.command(args...)); r.status != 0 {
			contains(n.t, r.stderr, "is a satchel node already")
		}
	}
	s.adopt(node.Open(s.folder()))
	n.c.receive(s.send(), importer.Applied)
	must(n.t, n.c.RevokeUnit(n.t.Context(), name))
	must(n.t, s.Close())
	s.Node = nil
}

// A kill in the commit that makes the file leaves pages that its journal takes back.
func TestJoinAfterAKillWhileItMadeTheGeoPackage(t *testing.T) {
	n := geoPackages(t, points())
	s, invite := n.newSite(geoPackage), filepath.Join(t.TempDir(), "invite")
	must(t, n.c.AddUnit(t.Context(), "late", node.UnitOptions{Invite: invite}))

	source := filepath.Join(t.TempDir(), "cut.gpkg")
	c, err := sqlite3.Open(source)
	must(t, err)
	must(t, c.Exec("PRAGMA cache_size = 1; BEGIN; CREATE TABLE half AS SELECT zeroblob(1000000)"))
	for _, suffix := range []string{"", "-journal"} {
		data, err := os.ReadFile(source + suffix)
		must(t, err)
		equal(t, "the uncommitted pages are on disk", len(data) > 0, true)
		must(t, os.WriteFile(s.db.Address()+suffix, data, 0o600))
	}
	must(t, c.Close())

	s.satchel("join", invite, "--db", s.db.Address())
	s.adopt(node.Open(s.folder()))
	n.c.receive(s.send(), importer.Applied)
}

// cramped runs a command that can write no file past a size, as on a disk that fills.
func (s *site) cramped(kilobytes int, args ...string) ran {
	c := s.command(args...)
	limited := exec.Command("bash", append([]string{"-c", `ulimit -f "$0" && exec "$@"`, strconv.Itoa(kilobytes)}, c.Args...)...)
	limited.Dir, limited.Env = c.Dir, c.Env
	return finish(s.t, limited)
}

func TestADiskThatFills(t *testing.T) {
	portable(t, blobs(), func(t *testing.T, n *network) {
		if _, ok := n.a.db.(gpkgFile); ok {
			n.a.addBlobs(1)
		} else {
			n.a.exec("INSERT INTO t (b) SELECT (SELECT string_agg(sha256((i * 10000 + j)::text::bytea), '') " +
				"FROM generate_series(1, 3125) j) FROM generate_series(1, 10) i")
		}
		for _, s := range []*site{n.a, n.c, n.b} {
			failures := 0
			for size := 0; s.cramped(size, "sync", n.stick).status != 0; size += 150 {
				failures++
				if size > 20000 {
					t.Fatalf("at %s: %+v", s.Name(), s.cramped(size, "sync", n.stick))
				}
			}
			equal(t, "the disk was too small at first", failures > 3, true)
		}
		n.converge()
		n.expect("SELECT count(*), sum(length(b)) FROM t", "10|1000000")
		n.c.conflicts(0)
	})
}

func TestAFullDatabaseServerMakesNoConflict(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	n.a.satchel("sync", n.stick)
	for _, table := range []string{"t", "satchel_sync.state"} {
		n.c.exec(`CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
			CREATE TRIGGER fill BEFORE INSERT ON ` + table + ` FOR EACH ROW EXECUTE FUNCTION fill()`)
		n.c.exits(1, "No space left", "sync", n.stick)
		n.c.exec("DROP FUNCTION fill CASCADE")
	}
	n.converge()
	n.expect(added, "new")
}
