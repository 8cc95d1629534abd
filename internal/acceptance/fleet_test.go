package acceptance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/s3test"
	"github.com/satchel-sync/satchel/node"
)

var fleetSize = flag.Int("units", 200, "how many units BenchmarkFleet has")

// fleet is a PostGIS central and GeoPackage units, each of which has made 100 edits to
// one layer that all of them get whole: 60 updates, 10 deletes and 30 inserts.
type fleet struct {
	*network
	units []*site
	rows  int
	// answered counts the units that have their answers; kills, the processes killed.
	answered, kills atomic.Int32
}

// atOnce is how many units sync at a time.
const atOnce = 16

func newFleet(t testing.TB, units, rows int) *fleet {
	f := &fleet{network: &network{t: t, stick: t.TempDir()}, rows: rows}
	f.c = f.newSite(postGIS)
	f.c.exec(fmt.Sprintf(`CREATE TABLE t (fid serial PRIMARY KEY, name text, n integer, geom geometry(POINT, 4326));
		INSERT INTO t (name, n, geom) SELECT 'tree ' || i, 0, ST_Point(11 + random(), 49 + random(), 4326) FROM generate_series(1, %d) i;
		CREATE INDEX ON t USING gist (geom); ANALYZE t`, rows))
	f.c.adopt(node.Init(t.Context(), f.c.folder(), f.c.db.Address(), node.InitOptions{}))
	_, err := f.c.AddLayers(t.Context(), node.LayerOptions{All: true})
	must(t, err)
	for i := range units {
		u := f.join(fmt.Sprint("u", i), geoPackage)
		u.exec(fmt.Sprintf(`BEGIN; UPDATE t SET n = n + 1 WHERE fid BETWEEN %[1]d + 1 AND %[1]d + 60; DELETE FROM t WHERE fid BETWEEN %[1]d + 61 AND %[1]d + 70;
			WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 30)
			INSERT INTO t (name, n, geom) SELECT '%[2]s ' || n, 1, ST_Point(11 + n / 31.0, 49 + %[3]f, 4326) FROM i; COMMIT`, 70*i, u.Name(), rand.Float64()))
		// An open file is taken for an editor's, and renumbering would wait.
		must(t, u.Close())
		u.Node, f.units = nil, append(f.units, u)
	}
	_, err = executable()
	must(t, err)
	return f
}

func (f *fleet) each(do func(*site)) {
	var all sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, u := range f.units {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			do(u)
		})
	}
	all.Wait()
}

// try runs one sync, and reports whether it applied an answer with a verdict.
func (f *fleet) try(u *site, box string) bool {
	r := finish(f.t, u.command("sync", box, "--json"))
	if r.status != 0 {
		f.t.Errorf("a sync: %+v", r)
		return true
	}
	imported, _, _ := strings.Cut(r.stdout, `"exported"`)
	if !strings.Contains(imported, `"revisions": 1`) {
		return false
	}
	f.answered.Add(1)
	return true
}

// byServer has each unit sync once. Unless pause is 0, a worker is killed about that often.
func (f *fleet) byServer(pause time.Duration) {
	server, url := f.c.serve()
	stop := make(chan struct{})
	defer close(stop)
	go func() {
		for pause > 0 {
			select {
			case <-stop:
				return
			case <-time.After(pause/2 + rand.N(pause)):
				f.killWorker(server)
			}
		}
	}()
	f.each(func(u *site) {
		// Three deaths over one bundle set it aside, and the unit sends it again.
		for tries := 1; !f.try(u, url); tries++ {
			if pause == 0 || tries == 20 {
				f.t.Errorf("%d syncs brought no answer", tries)
				return
			}
		}
	})
}

func (f *fleet) killWorker(server *process) {
	// A test must end however slow its machine is.
	if int(f.kills.Load()) >= len(f.units) {
		return
	}
	var workers []string
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", server.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		workers = append(workers, strings.Fields(string(text))...)
	}
	if workers != nil {
		if pid, err := strconv.Atoi(workers[rand.N(len(workers))]); err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil {
			f.kills.Add(1)
		}
	}
}

// bySharedBucket runs two servers from two folders, and kills one once half of the edits are in.
func (f *fleet) bySharedBucket() {
	b := s3test.New(f.t)
	f.env = b.Env(b.Host)
	f.c.satchel("remote", "add", "bucket", b.URL())
	twin := &site{t: f.t, net: f.network, home: f.t.TempDir()}
	must(f.t, os.CopyFS(twin.folder(), os.DirFS(f.c.folder())))
	f.each(func(u *site) { f.try(u, b.URL()) })
	first := f.c.start("serve", "--listen", "none", "--every", "2s")
	second := twin.start("serve", "--listen", "none", "--every", "2s")
	answers := func() int { return strings.Count(first.output()+second.output(), "msg=exported") }
	eventually(f.t, "half are answered", func() bool { return answers() >= len(f.units)/2 })
	first.kill()
	f.kills.Add(1)
	f.each(func(u *site) {
		for giveUp := time.Now().Add(3 * time.Minute); !f.try(u, b.URL()) && time.Now().Before(giveUp); {
			time.Sleep(time.Second)
		}
	})
	second.kill()
}

// check finds every edit once at central, and then brings some units to central's rows.
func (f *fleet) check() {
	f.t.Helper()
	n := len(f.units)
	equal(f.t, "units answered", int(f.answered.Load()), n)
	f.c.expect("SELECT count(*), count(DISTINCT name), sum(n), max(n) FROM t", fmt.Sprintf("%d|%[1]d|%d|1", f.rows+20*n, 90*n))
	f.c.conflicts(0)
	const rows = "SELECT fid, name, n FROM t ORDER BY 1"
	for _, u := range []*site{f.units[0], f.units[n/2], f.units[n-1]} {
		u.adopt(node.Open(u.folder()))
		equal(f.t, "unacknowledged", u.status().Unacknowledged, 0)
		u.exchange()
		sameLines(f.t, "rows", u.query(rows), f.c.query(rows))
	}
}

// BenchmarkFleet times from the start of the server until every unit has applied its
// answer. All of it runs on this machine. Give -benchtime 1x.
func BenchmarkFleet(b *testing.B) {
	for _, c := range []struct {
		name string
		run  func(*fleet)
	}{
		{"https", func(f *fleet) { f.byServer(0) }},
		{"workers killed", func(f *fleet) { f.byServer(time.Second) }},
		{"two servers", (*fleet).bySharedBucket},
	} {
		b.Run(c.name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				f := newFleet(b, *fleetSize, 100**fleetSize)
				b.StartTimer()
				c.run(f)
				b.StopTimer()
				b.ReportMetric(float64(f.kills.Load()), "kills")
				f.check()
			}
		})
	}
}
