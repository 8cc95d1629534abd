package acceptance

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

var shapeSeeds = flag.Int("shape-seeds", 1, "how many seeds to run on each file of real shapes")

// withRealShapes runs a test for each seed, on the polygons and on the lines. GEOS judges the results, through GDAL.
func withRealShapes(t *testing.T, test func(t *testing.T, file, seed string)) {
	t.Parallel()
	for _, name := range []string{"osm_bayreuth_polygons", "osm_portoalegre_lines"} {
		for seed := 1; seed <= *shapeSeeds; seed++ {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				test(t, filepath.Join(testData(t), "bench", name+".gpkg"), strconv.Itoa(seed))
			})
		}
	}
}

func networkOf(t *testing.T, file string) *network {
	content, err := os.ReadFile(file)
	must(t, err)
	return newNetwork(t, geoPackage, geoPackage, setup{prepare: func(db database) { must(t, os.WriteFile(db.Address(), content, 0o600)) }})
}

func TestSeparateStretchesOfRealShapesBothGoIn(t *testing.T) {
	withRealShapes(t, func(t *testing.T, file, seed string) {
		for _, firstName := range []string{"a", "b"} {
			n := networkOf(t, file)
			edits := gdal[map[string]map[string]string](t, "shapes.py", "stretches", seed, n.a.db.Address(), n.b.db.Address())
			first, second := n.a, n.b
			if firstName == "b" {
				first, second = second, first
			}
			want, invalid := map[string]string{}, []string{}
			for _, fid := range slices.Sorted(maps.Keys(edits)) {
				if want[fid] = edits[fid]["both"]; want[fid] == "" {
					want[fid], invalid = edits[fid][firstName], append(invalid, fid)
				}
			}
			t.Logf("%d features, of which %d would be invalid", len(edits), len(invalid))
			equal(t, "whether enough features were edited", len(edits) >= 50, true)
			expected, err := json.Marshal(want)
			must(t, err)
			wanted := filepath.Join(t.TempDir(), "wanted.json")
			must(t, os.WriteFile(wanted, expected, 0o600))

			first.push()
			// The second unit hears of the first before central hears of it, so its replay has to merge too.
			second.pull()
			for _, s := range []*site{second, n.c} {
				sameLines(t, "wrong shapes at "+s.Name(), gdal[[]string](t, "shapes.py", "compare", s.db.Address(), wanted), nil)
				var keys []string
				for _, c := range s.conflicts(len(invalid)) {
					keys = append(keys, c.Key)
				}
				sameLines(t, "conflicts at "+s.Name(), slices.Sorted(slices.Values(keys)), invalid)
				second.push()
			}
			first.pull()
			second.pull()
			n.agree()
		}
	})
}

func TestARealCoverageStaysWhole(t *testing.T) {
	withRealShapes(t, func(t *testing.T, file, seed string) {
		original := filepath.Join(t.TempDir(), "faces.gpkg")
		faces := gdal[int](t, "shapes.py", "cover", seed, file, original)
		for way, how := range map[string]node.Resolution{"central's": node.KeepCentral(), "the unit's": node.KeepUnit()} {
			n := networkOf(t, original)
			isWhole := func(s *site, when string) {
				t.Helper()
				sameLines(t, "faults at "+s.Name()+" "+when, gdal[[]string](t, "shapes.py", "inspect", s.db.Address(), original), nil)
			}
			gdal[[]int](t, "shapes.py", "contend", seed, n.a.db.Address(), n.b.db.Address())
			n.a.push()
			n.b.pull()
			isWhole(n.b, "after its replay")
			expected := n.b.conflictIDs(n.b)
			n.b.exchange()
			isWhole(n.c, "with the conflicts open")
			open := n.c.conflictIDs(n.b)
			sameLines(t, "conflicts that the unit foresaw", expected, open)
			t.Logf("%d faces, %d conflicts", faces, len(open))
			equal(t, "whether there are enough conflicts", len(open) >= 10, true)

			// Some are settled one by one, and the rest at once.
			for _, id := range open[:5] {
				_, err := n.c.Conflict(t.Context(), id)
				must(t, err)
				_, err = n.c.Resolve(t.Context(), []string{id}, how)
				must(t, err)
			}
			isWhole(n.c, "after keeping some of "+way)
			n.b.pull()
			_, err := n.b.Resolve(t.Context(), shown(n.b), how)
			must(t, err)
			n.converge()
			n.c.conflicts(0)
			isWhole(n.c, "after keeping "+way)
		}
	})
}

// shown looks at every open conflict, and returns their ids.
func shown(s *site) (ids []string) {
	for _, c := range s.conflicts(len(s.conflictIDs(s))) {
		ids = append(ids, c.ID)
	}
	return ids
}
