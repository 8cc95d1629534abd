package acceptance

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
)

var damageSeeds = flag.Uint64("damage-seeds", 3, "how many seeds TestDamagedSticks has for each kind of load")

func filesOn(t testing.TB, folder, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, pattern))
	must(t, err)
	return files
}

// spoil rewrites a file.
func spoil(t testing.TB, path string, how func([]byte) []byte) {
	t.Helper()
	must(t, os.WriteFile(path, how([]byte(contentOf(t, path))), 0o600))
}

// harm is a way in which a stick fails. It may spoil so many bytes of a file.
type harm func(r *rand.Rand, b []byte, bytes int) []byte

var harms = map[string]harm{
	"flipped bits": func(r *rand.Rand, b []byte, bytes int) []byte {
		// Each costs a cell, of 512 bytes in these small files.
		for _, cell := range r.Perm(len(b)/512 + 1)[:min(bytes/512, len(b)/512+1)] {
			b[min(cell*512+r.IntN(512), len(b)-1)] ^= 1 << r.IntN(8)
		}
		return b
	},
	"zeroed sectors": func(r *rand.Rand, b []byte, bytes int) []byte {
		from := r.IntN(max(len(b)-bytes, 0)/4096+1) * 4096
		clear(b[from:min(from+bytes, len(b))])
		return b
	},
	"a lost tail": func(_ *rand.Rand, b []byte, bytes int) []byte { return b[:max(len(b)-bytes, 0)] },
	"a damaged label": func(r *rand.Rand, b []byte, bytes int) []byte {
		b[r.IntN(150)] ^= 1 << r.IntN(8)
		clear(b[min(512, len(b)):min(bytes, len(b))])
		return b
	},
}

// A load is what a unit puts on a stick, and the file of that which is harmed.
var loads = map[string]struct {
	prepare func(*site)
	pattern string
	flags   []string
}{
	"one row": {prepare: func(s *site) { s.exec("INSERT INTO t (name) VALUES ('one')") }, pattern: "*.satchel"},
	"rows":    {prepare: addLongName, pattern: "*.satchel"},
	"parts":   {prepare: addLongName, pattern: "*.satchel.*", flags: []string{"--max-size", "32kB"}},
	"files": {
		prepare: func(s *site) { s.shoot("photo", fmt.Sprintf("DCIM/%x.jpg", noise(4)), noise(90_000)) },
		pattern: "*.files.satchel",
	},
}

func addLongName(s *site) { s.exec("INSERT INTO t (name) VALUES (hex(randomblob(80000)))") }

func (s *site) imports(status int, words string, sources ...string) (results []importer.Result) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.exits(status, words, append([]string{"import", "--json"}, sources...)...).stdout), &results))
	return results
}

func TestDamagedSticks(t *testing.T) {
	t.Parallel()
	for name, load := range loads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNetwork(t, geoPackage, geoPackage, photos())
			for way, harm := range harms {
				for seed := range *damageSeeds {
					t.Log(way, ", seed ", seed)
					r, stick := rand.New(rand.NewPCG(seed, uint64(len(way)))), t.TempDir()
					load.prepare(n.a)
					n.a.satchel(append([]string{"export", stick}, load.flags...)...)
					files := filesOn(t, stick, load.pattern)
					victim := files[r.IntN(len(files))]
					if way == "a damaged label" {
						victim = files[0]
					}
					if len(contentOf(t, victim)) > 20_000 {
						n.refusesBeyond(victim, func(b []byte) []byte { return harm(r, b, 16_384) })
					}
					spoil(t, victim, func(b []byte) []byte { return harm(r, b, 4096) })
					n.mendsWithin(stick, seed%3 == 2)
				}
			}
			n.converge()
			sameLines(t, "photos", n.c.album(), n.a.album())
		})
	}
}

// refusesBeyond checks that central takes nothing of a bundle with too much damage in one of its files.
func (n *network) refusesBeyond(victim string, harm func([]byte) []byte) {
	n.t.Helper()
	stem, _, _ := strings.Cut(filepath.Base(victim), ".")
	worse := n.t.TempDir()
	for _, file := range filesOn(n.t, filepath.Dir(victim), stem+".*") {
		run(n.t, "cp", file, worse)
	}
	spoil(n.t, filepath.Join(worse, filepath.Base(victim)), harm)
	const state = "SELECT hex(v) FROM gpkgext_satchel_state UNION ALL SELECT name FROM t"
	before, photos := n.c.query(state), n.c.album()
	r := finish(n.t, n.c.command("import", worse))
	if r.status != 3 && r.status != 4 {
		n.t.Fatalf("%+v", r)
	}
	contains(n.t, r.stderr, "are damaged or missing, and its parity mends at most")
	sameLines(n.t, "the database", n.c.query(state), before)
	sameLines(n.t, "the photos", n.c.album(), photos)
	equal(n.t, "files in the inbox", len(filesOn(n.t, n.c.folder(), "inbox/*")), 0)
}

// mendsWithin has central take a stick of a's with a damaged bundle, directly or from a relay.
func (n *network) mendsWithin(stick string, byRelay bool) {
	n.t.Helper()
	if byRelay {
		onward := n.t.TempDir()
		contains(n.t, n.depot("--from", stick, "--to", onward).carry(0), "repaired")
		equal(n.t, "side files from the relay", len(filesOn(n.t, onward, "*.parity")), len(bundlesIn(n.t, onward)))
		stick = onward
	}
	repairs := 0
	for _, r := range n.c.visit(stick, "--unit", "a").Imported {
		equal(n.t, "the outcome of "+r.File+r.Reason, r.Outcome, importer.Applied)
		repairs += strings.Count(r.Repaired, "replace it")
	}
	equal(n.t, "central has made a repair", repairs == 1, !byRelay)
	sameLines(n.t, "what is left of a's", filesOn(n.t, stick, "a-to-*"), nil)
	sameLines(n.t, "rows", n.c.query("SELECT name FROM t ORDER BY 1"), n.a.query("SELECT name FROM t ORDER BY 1"))
	n.a.satchel("import", stick)
}

func flipAt(places ...int) func([]byte) []byte {
	return func(b []byte) []byte {
		for _, at := range places {
			b[at] ^= 1
		}
		return b
	}
}

func TestDamagedCopiesAreCombinedInAnyOrder(t *testing.T) {
	n := geoPackages(t, blobs())
	for i, flags := range [][]string{{"--parity", "none", "--max-size", "300kB"}, {"--parity", "none"}, {"--parity", "1%"}} {
		first, second := t.TempDir(), t.TempDir()
		n.a.addBlobs(1)
		n.a.satchel(append([]string{"export", first}, flags...)...)
		equal(t, "side files", len(filesOn(t, first, "*.parity")), i/2)
		must(t, os.CopyFS(second, os.DirFS(first)))
		spoil(t, filesOn(t, first, "*.satchel*")[0], func(b []byte) []byte { clear(b[:100_000]); return b })
		spoil(t, slices.Max(filesOn(t, first, "*.satchel*")), flipAt(100_100))
		spoil(t, filesOn(t, second, "*.satchel*")[0], func(b []byte) []byte { clear(b[150_000:250_000]); return flipAt(280_000)(b) })
		n.c.exits(3, "refused", "import", second)
		n.c.exits(0, "repaired", "import", "--dry-run", second, first)
		n.c.exits(0, "repaired", "import", first, second)
		n.c.expect("SELECT count(*) FROM t", fmt.Sprint(10*(i+1)))
		n.a.pull()
	}
}

func TestFalseParityHarmsNoGoodBundle(t *testing.T) {
	n := geoPackages(t, points())
	other := t.TempDir()
	n.c.satchel("export", other, "--unit", "b")
	for i, parity := range []string{contentOf(t, filesOn(t, other, "*.parity")[0]), noise(5000), ""} {
		stick := t.TempDir()
		n.a.exec(fmt.Sprint("UPDATE t SET n = 10 + ", i))
		n.a.satchel("export", stick)
		must(t, os.Rename(bundlesIn(t, stick)[0], filepath.Join(stick, "RENAMED.SATCHEL")))
		must(t, os.WriteFile(filepath.Join(stick, "renamed.parity"), []byte(parity), 0o600))
		got := n.c.imports(0, "", stick)
		equal(t, "rows", got[0].Updated, 3)
		equal(t, "the repair", got[0].Repaired, "")
	}
}

func TestParityComesAndGoesWithItsBundle(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 9")
	n.a.satchel("remote", "add", "bare", n.stick, "--parity", "none")
	n.a.satchel("sync")
	sameLines(t, "side files", filesOn(t, n.stick, "*.parity"), nil)
	n.a.satchel("sync", n.stick)
	bundle := bundlesIn(t, n.stick)[0]
	spoil(t, filesOn(t, n.stick, "*.parity")[0], func(b []byte) []byte { return b[:50] })
	n.a.satchel("sync", n.stick)
	spoil(t, bundle, flipAt(900))
	n.c.exits(0, "the drive may be failing, so replace it", "import", bundle)

	// The first release deletes only the bundle.
	must(t, os.Remove(bundle))
	foreign := filepath.Join(n.stick, "snapraid.parity")
	must(t, os.WriteFile(foreign, nil, 0o600))
	n.c.satchel("sync", n.stick, "--parity", "none")
	equal(t, "side files, while the bundle may yet come", len(filesOn(t, n.stick, "*.parity")), 2)
	n.a.satchel("sync", n.stick, "--parity", "none")
	sameLines(t, "side files", filesOn(t, n.stick, "*.parity"), []string{foreign})

	server, url := n.c.serve()
	n.a.exec("UPDATE t SET n = 10")
	n.a.satchel("export", url)
	server.await("msg=exported")
	sameLines(t, "side files at the server", filesOn(t, n.c.folder(), "box/*/*/*.parity"), nil)
}

func TestFindAndServeMendALabel(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 9")
	n.a.satchel("export", n.stick)
	spoil(t, bundlesIn(t, n.stick)[0], flipAt(3))
	contains(t, n.c.satchel("find", n.stick), n.stick)
	n.c.satchel("remote", "add", "stick", n.stick)
	n.c.start("serve", "--listen", "none").await(`(?s)repaired a bundle.*msg=imported`)
	n.c.expect("SELECT sum(n) FROM t", "27")
}

// BenchmarkParity exports one bundle of 2 GB with and without parity, and imports it with 4% of it lost. Give -benchtime 1x.
func BenchmarkParity(b *testing.B) {
	for b.Loop() {
		n := newNetwork(b, geoPackage, geoPackage, photos())
		n.a.shoot("film", "DCIM/film.mp4", "")
		run(b, "sh", "-c", `head -c 2000000000 /dev/urandom >"$0"`, n.a.path("DCIM/film.mp4"))
		n.a.satchel("sync", b.TempDir(), "--rows-only")
		timed := func(s *site, args ...string) (peak, seconds float64) {
			start := time.Now()
			peak, _ = s.peakOf(args...)
			return peak, time.Since(start).Seconds()
		}
		// The first export would also pay for memory that the machine has not used before.
		var plain float64
		for range 2 {
			bare := b.TempDir()
			_, plain = timed(n.a, "export", bare, "--parity", "none")
			must(b, os.RemoveAll(bare))
		}
		writing, protected := timed(n.a, "export", n.stick)
		run(b, "dd", "if=/dev/zero", "of="+filesOn(b, n.stick, "*.files.satchel")[0], "bs=1000000", "seek=700", "count=80", "conv=notrunc")
		reading, mended := timed(n.c, "import", n.stick)
		run(b, "cmp", n.a.path("DCIM/film.mp4"), n.c.path("DCIM/film.mp4"))
		b.ReportMetric(plain, "plain-s")
		b.ReportMetric(protected, "protected-s")
		b.ReportMetric(mended, "import-s")
		b.ReportMetric(writing, "export-MB")
		b.ReportMetric(reading, "import-MB")
	}
}

func TestADamagedBundleForAnotherNodeIsNoLastingError(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET name = 'a' WHERE fid = 1")
	lost := n.a.send()
	must(t, os.WriteFile(filepath.Join(n.stick, lost.File), make([]byte, len(lost.content)), 0o600))
	for _, s := range []*site{n.a, n.b} {
		s.exits(3, "refused "+lost.File, "import", n.stick)
	}
	must(t, os.Remove(filepath.Join(n.stick, lost.File)))
	for _, u := range []*site{n.a, n.b} {
		u.exchange()
		equal(t, "the last error of "+u.Name(), u.status().LastError, "")
	}
}
