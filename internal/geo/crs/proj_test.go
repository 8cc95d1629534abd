package crs

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	every = flag.Int("every", 60, "compare every nth EPSG system with PROJ; 1 takes some minutes")
	saved = flag.String("saved", "", "a file with the output of testdata/proj.py, to be read instead of running that")
)

// common are the systems that must not be refused. There is one for each projection.
const common = `4326 4807 4267 4277 4490 32633 32737 25832 26915 31983 7855 3857 27700 2154 3035 31467 2193 3067 2180 2263 2229
	5070 3347 3112 3577 28992 2056 21781 31370 29903 23030 21037 3413 3031 32661 3395 3994 24200 3448 2048 6933 6414 3460 2097 5174
	5514 2065 27572 31281 23700 3375 29873 3078 3068 5880 27200 6247 3573 9311 27701 7415 20790 26714`

// reference is what PROJ says of one system.
type reference struct {
	Code             int32
	Name, GDAL, ESRI string
	Points           []struct {
		At     [2]float64
		Places [][2]float64
	}
}

// textAlone returns GDAL's text without the code that ends it. Four texts keep theirs, since they leave out that the
// projection is on a sphere.
func (r reference) textAlone() string {
	if slices.Contains([]int32{3973, 3974, 3975, 9311}, r.Code) {
		return r.GDAL
	}
	return wktCode().ReplaceAllString(r.GDAL, "]")
}

func askPROJ(t *testing.T) (all []reference) {
	out, err := os.ReadFile(*saved)
	if *saved == "" {
		pythons := filepath.SplitList(os.Getenv("SATCHEL_TEST_QGIS"))
		if len(pythons) == 0 {
			t.Skip("SATCHEL_TEST_QGIS names no Python with pyproj")
		}
		args := append([]string{"testdata/proj.py", strconv.Itoa(*every), "0"}, strings.Fields(common)...)
		out, err = exec.CommandContext(t.Context(), pythons[len(pythons)-1], args...).Output()
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		all = append(all, reference{})
		err = decoder.Decode(&all[len(all)-1])
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// worstMiss returns the most metres by which a point lands from where any of PROJ's operations puts it, there and back.
func (r reference) worstMiss(s *System) (worst float64) {
	for _, p := range r.Points {
		at := sf.XY{X: p.At[0], Y: p.At[1]}
		got, nearest := s.ToLonLat(at), math.Inf(1)
		for _, place := range p.Places {
			nearest = min(nearest, Around(got).Flatten(sf.XY{X: place[0], Y: place[1]}).Length())
		}
		worst = max(worst, nearest, Around(got).Flatten(s.ToLonLat(s.FromLonLat(got))).Length())
	}
	return worst
}

func TestEverySystemIsConvertedAsPROJDoesOrRefused(t *testing.T) {
	systems := askPROJ(t)
	for way, define := range map[string]func(reference) wire.CRS{
		"by its code":    func(r reference) wire.CRS { return EPSG(r.Code) },
		"by GDAL's text": func(r reference) wire.CRS { return wire.CRS{ID: 1, Name: r.Name, WKT: r.textAlone()} },
		"by ESRI's text": func(r reference) wire.CRS { return wire.CRS{ID: 1, Name: r.Name, WKT: r.ESRI} },
	} {
		var converted, refused, wrong int
		var worst float64
		for _, r := range systems {
			s, err := Open(define(r))
			if err != nil {
				refused++
				if way == "by its code" && slices.Contains(strings.Fields(common), strconv.Itoa(int(r.Code))) {
					t.Error(err)
				}
				continue
			}
			// The text of a withdrawn system names a datum that is in use, and PROJ then has nothing to compare with.
			if len(r.Points) == 0 && way != "by its code" {
				continue
			}
			if miss := r.worstMiss(s); len(r.Points) == 0 || !(miss <= 10) {
				wrong++
				t.Errorf("%d, %s, %s: %.1f m off at the worst of %d points", r.Code, r.Name, way, miss, len(r.Points))
			} else {
				converted++
				worst = max(worst, miss)
			}
		}
		t.Logf("%s: %d converted, to within %.1f m; %d refused; %d wrong", way, converted, worst, refused, wrong)
		if converted < len(systems)*3/4 {
			t.Errorf("%s, only %d of %d systems are converted", way, converted, len(systems))
		}
	}
}
