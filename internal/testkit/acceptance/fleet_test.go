package acceptance

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/testkit/s3test"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

var fleetSize = flag.Int("units", 200, "how many units BenchmarkFleet has")

// fleet is a PostGIS central and GeoPackage units, each of which has made 100 edits to
// one layer that all of them get whole: 60 updates, 10 deletes and 30 inserts.
type fleet struct {
	*network
	units []*site
	rows  int
	// kills counts the processes killed.
	kills atomic.Int32
}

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
		u.exec(fmt.Sprintf(`BEGIN; UPDATE t SET n = n + 1 WHERE fid BETWEEN %[1]d + 1 AND %[1]d + 60;
			DELETE FROM t WHERE fid BETWEEN %[1]d + 61 AND %[1]d + 70;
			WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 30)
			INSERT INTO t (name, n, geom) SELECT '%[2]s ' || n, 1, ST_Point(11 + n / 31.0, 49 + %[3]f, 4326) FROM i; COMMIT`,
			70*i, u.Name(), rand.Float64()))
		must(t, f.c.SetUnit(t.Context(), u.Name(), node.UnitSettings{Every: new(time.Hour)}))
		f.units = append(f.units, u)
	}
	_, err = executable()
	must(t, err)
	return f
}

func (f *fleet) each(atOnce int, do func(*site) error) {
	var all sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, u := range f.units {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			if err := do(u); err != nil {
				f.t.Errorf("%s: %v", u.Name(), err)
			}
		})
	}
	all.Wait()
	if f.t.Failed() {
		f.t.FailNow()
	}
}

// call has every unit, all at once, send its edits and download the answer with its verdict.
func (f *fleet) call(address string) {
	ctx := f.t.Context()
	f.each(len(f.units), func(u *site) error {
		box, err := u.OpenBox(ctx, address, node.BoxOptions{})
		if err != nil {
			return err
		}
		c, err := (*nodedir.Dir)(u.Node).Courier(ctx, box)
		if err != nil {
			return err
		}
		for tries := range 300 {
			// Three deaths over one bundle set it aside, and the unit sends it again.
			if tries == 0 || c.Attended() {
				if _, err := export.Run(ctx, u.Node, c, export.Options{IfNeeded: true}); err != nil {
					return err
				}
				_ = c.Await(ctx) // a job that cost too many workers is asked for again
			}
			if got, err := u.download(c); got || err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			time.Sleep(time.Second)
		}
		return errors.New("no answer came")
	})
}

func (s *site) download(c *courier.Courier) (verdict bool, _ error) {
	ctx := s.t.Context()
	bundles, err := c.Bundles(ctx, s.Name()+"/down")
	if len(bundles) == 0 {
		return false, err
	}
	f, err := c.Fetch(ctx, bundles[len(bundles)-1])
	if err != nil {
		return false, err
	}
	content, err := io.ReadAll(f)
	err = errors.Join(err, f.Close(), os.WriteFile(filepath.Join(s.home, "answer.satchel"), content, 0o600))
	if err != nil {
		return false, err
	}
	r, err := wire.NewReader(bytes.NewReader(content), (*nodedir.Dir)(s.Node).Keys().Decrypters())
	if err != nil {
		return false, err
	}
	defer r.Close()
	for {
		section, err := r.Next()
		if _, more := section.(*wire.Range); !more {
			_, verdict = section.(*wire.Verdicts)
			return verdict, ignoreEOF(err)
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// apply has each unit import what it downloaded.
func (f *fleet) apply() {
	f.each(runtime.GOMAXPROCS(0), func(u *site) error {
		if r := finish(f.t, u.command("import", "answer.satchel")); r.status != 0 || !strings.HasPrefix(r.stdout, "applied") {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
}

// byServer calls central's server. Unless pause is 0, a worker is killed about that often.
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
	f.call(url)
	server.kill()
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
	for _, pair := range f.env {
		name, value, _ := strings.Cut(pair, "=")
		f.t.Setenv(name, value)
	}
	first := f.c.start("serve", "--listen", "none", "--every", "3s")
	second := twin.start("serve", "--listen", "none", "--every", "3s")
	go func() {
		for !first.over() && strings.Count(first.output()+second.output(), "msg=imported") < len(f.units)/2 {
			time.Sleep(20 * time.Millisecond)
		}
		first.kill()
		f.kills.Add(1)
	}()
	f.call(b.URL())
	<-first.ended
	second.kill()
}

// check finds every edit once at central, and then brings some units to central's rows.
func (f *fleet) check() {
	f.t.Helper()
	n := len(f.units)
	for _, u := range f.units {
		equal(f.t, "unacknowledged", u.status().Unacknowledged, 0)
	}
	f.c.expect("SELECT count(*), count(DISTINCT name), sum(n), max(n) FROM t", fmt.Sprintf("%d|%[1]d|%d|1", f.rows+20*n, 90*n))
	f.c.conflicts(0)
	const rows = "SELECT fid, name, n FROM t ORDER BY 1"
	for _, u := range []*site{f.units[0], f.units[n/2], f.units[n-1]} {
		u.exchange()
		sameLines(f.t, "rows", u.query(rows), f.c.query(rows))
	}
}

// BenchmarkFleet times from the start of the server until every unit has its answer,
// and then how long the units take to apply those. Give -benchtime 1x.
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
				start := time.Now()
				f.apply()
				b.ReportMetric(time.Since(start).Seconds(), "s-to-apply")
				b.ReportMetric(float64(f.kills.Load()), "kills")
				f.check()
			}
		})
	}
}
