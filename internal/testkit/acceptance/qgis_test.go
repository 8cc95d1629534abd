package acceptance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// crew is a QGIS that has a unit's file open for editing.
type crew struct {
	t     *testing.T
	asks  io.Writer
	tells *json.Decoder
	log   *bytes.Buffer
}

func (s *site) openInQGIS(t *testing.T) crew {
	python := os.Getenv("SATCHEL_TEST_QGIS")
	if python == "" {
		t.Skip("SATCHEL_TEST_QGIS does not name a Python that has QGIS")
	}
	c := exec.Command(python, filepath.Join("testdata", "crew.py"), s.db.Address(), s.Name())
	log := new(bytes.Buffer)
	c.Env, c.Stderr = append(os.Environ(), "QT_QPA_PLATFORM=offscreen", "PROJ_NETWORK=OFF", "HOME="+t.TempDir()), log
	asks, err := c.StdinPipe()
	must(t, err)
	tells, err := c.StdoutPipe()
	must(t, err)
	must(t, c.Start())
	t.Cleanup(func() { _, _ = c.Process.Kill(), c.Wait() })
	return crew{t, asks, json.NewDecoder(tells), log}
}

// add saves so many trees with their visits, and returns the fid of each tree that the crew has made so far.
func (c crew) add(trees int) (fids map[string]int64) {
	_, err := fmt.Fprintln(c.asks, trees)
	err = cmp.Or(err, c.tells.Decode(&fids))
	if err != nil {
		c.t.Fatalf("QGIS: %v\n%s", err, c.log)
	}
	return fids
}

func TestTwoCrewsSyncWithQGISOpen(t *testing.T) {
	s := visits("objekt INTEGER")
	s.tables[0].columns += ", note TEXT"
	n := geoPackages(t, s)
	crews := []crew{n.a.openInQGIS(t), n.b.openInQGIS(t)}
	born := map[string]int64{}
	for range 3 {
		for _, c := range crews {
			for name, fid := range c.add(300) {
				born[name] = cmp.Or(born[name], fid)
			}
		}
		n.a.expect("PRAGMA journal_mode", "wal")
		for _, s := range []*site{n.a, n.b, n.c, n.a, n.b} {
			for _, r := range s.visit(n.stick).Imported {
				equal(t, "an import at "+s.Name(), fmt.Sprint(r.Outcome, r.Renumbered, r.Conflicts), "applied0 0")
			}
		}
	}
	for _, c := range crews {
		c.add(0)
	}
	n.converge()
	var want []string
	for _, name := range slices.Sorted(maps.Keys(born)) {
		want = append(want, fmt.Sprintf("%s|%d|2", name, born[name]))
	}
	equal(t, "trees", len(want), 1800)
	n.expect("SELECT t.name, t.fid, count(*) FROM trees t JOIN visits v ON v.objekt = t.fid AND v.name = t.name "+
		"GROUP BY t.fid ORDER BY 1", want...)
	n.expect("SELECT count(*) FROM visits", "3600")
	n.expect("SELECT count(*), sum(note = name) FROM trees WHERE note IS NOT NULL", "6|6")
}
