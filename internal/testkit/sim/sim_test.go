package sim

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds = flag.Uint64("seeds", 36, "the last seed to run")
	from  = flag.Uint64("from", 1, "the first seed to run")
	seed  = flag.Uint64("seed", 0, "run only this seed")
)

// warnings fails the run, since satchel has nothing to warn of in these networks but files that are late, in the way or over a budget.
type warnings struct{ *atomic.Bool }

var expected = regexp.MustCompile(`the file follows once you put it there|the other file of that name is now|` +
	`--file-budget leaves the rest|go the other way|not in --units|what was changed here is kept`)

func (w warnings) Write(line []byte) (int, error) {
	if expected.Match(line) {
		return len(line), nil
	}
	w.Store(true)
	return os.Stderr.Write(line)
}

func TestMain(m *testing.M) {
	// Little is live, and each collection empties the pools of compressors.
	debug.SetGCPercent(3000)
	debug.SetMemoryLimit(1 << 30)
	w := warnings{new(atomic.Bool)}
	log.SetOutput(w)
	if status := m.Run(); status != 0 || w.Load() {
		os.Exit(1)
	}
}

// tally counts what the runs went through, so that a simulation that has
// stopped reaching the hard cases does not pass unnoticed.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (c *tally) add(what string, n int) {
	c.Lock()
	defer c.Unlock()
	c.counts[what] += n
}

func runSeeds(t *testing.T, n uint64, engines func(*world) engine) {
	cases := []string{"conflict", "awaiting", "resolved", "renumbered", "repeat", "outdated", "refused", "removed", "order", "forbidden",
		"column", "sequel", "reshaped", "repaired",
		"rotated", "revoked", "unit restored", "central restored",
		"held at a unit", "held at central", "resumed", "reverted", "unsealed copy", "wrong clock",
		"superseded", "lost", "dense", "tiny blocks", "visit left out"}
	eachSeed(t, n, cases, func(t *testing.T, seed uint64, total *tally) {
		w := newWorld(t, seed, total, engines)
		w.run()
	})
}

// These seeds have found faults: a revert in a restored copy, a resolution that needs a number while a layer is held, and a
// child whose parent's number has gone to another row in a held layer.
func TestSeedsThatOnceFailed(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{421, 427, 644} {
		w := newWorld(t, seed, &tally{counts: map[string]int{}}, func(*world) engine { return geoPackage{} })
		w.run()
	}
}

// rare lists the cases that are demanded only of a run of over 30 seeds, such as the default one on GeoPackages.
var rare = []string{"unsealed copy", "relay repeated", "relay repaired", "visit left out"}

// eachSeed fails a run of several that does not reach all of the cases.
func eachSeed(t *testing.T, n uint64, cases []string, run func(*testing.T, uint64, *tally)) {
	first, last := *from, n
	if *seed != 0 {
		first, last = *seed, *seed
	}
	long := last-first >= 30
	total := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		t.Log(total.counts)
		for _, what := range cases {
			if total.counts[what] == 0 && last > first && (long || !slices.Contains(rare, what)) {
				t.Errorf("no seed reached %q", what)
			}
		}
	})
	// A parallel subtest would keep its world in memory until the last seed has run.
	var workers sync.WaitGroup
	var taken atomic.Uint64
	taken.Store(first - 1)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for s := taken.Add(1); s <= last; s = taken.Add(1) {
				t.Run(fmt.Sprint(s), func(t *testing.T) {
					defer explain(t, s)
					run(t, s, total)
				})
			}
		})
	}
	workers.Wait()
}

// eachStory runs seeds that have found faults, each under the name of what happens in it.
func eachStory(t *testing.T, stories map[string]uint64, run func(*testing.T, uint64, *tally)) {
	for name, seed := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, seed, &tally{counts: map[string]int{}})
		})
	}
}

func explain(t *testing.T, seed uint64) {
	if t.Failed() {
		t.Logf("seed %d failed; see its story with: go test ./internal/testkit/sim -run %s -seed %[1]d -v",
			seed, strings.Split(t.Name(), "/")[0])
	}
}

func TestGeoPackages(t *testing.T) {
	runSeeds(t, *seeds, func(*world) engine { return geoPackage{} })
}

// TestSuspects starts each seed with rival species under dense numbers, since chance seldom leads to a question about a column.
func TestSuspects(t *testing.T) { eachSeed(t, max(*seeds/6, 1), []string{"suspect"}, runRivals) }

func runRivals(t *testing.T, seed uint64, total *tally) {
	w := newWorld(t, 3*seed, total, func(*world) engine { return geoPackage{} })
	w.plantRivals()
	w.run()
}

func TestRareStories(t *testing.T) {
	eachStory(t, map[string]uint64{
		"a resumed row does not take back a number that it has left": 459,
		"a conflict record has a reference that central has lost":    303,
		"an edit has a reference that central has lost":              349,
	}, runRivals)
}

func TestRelays(t *testing.T) {
	cases := []string{
		"conflict", "sequel", "relay published", "relay delivered",
		"relay superseded", "relay repeated", "relay evicted", "relay forged", "relay repaired",
	}
	eachSeed(t, max(*seeds/3, 1), cases, func(t *testing.T, seed uint64, total *tally) {
		w := newWorld(t, seed, total, func(*world) engine { return geoPackage{} })
		w.addRelays()
		w.run()
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
