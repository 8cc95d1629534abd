package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
)

// crew is a QGIS that has a unit's file open for editing.
type crew struct{ qgis }

func (s *site) openInQGIS(t *testing.T) crew {
	pythons := qgisPythons(t)
	return crew{startQGIS(t, pythons[len(pythons)-1], "crew.py", s.db.Address(), s.Name())}
}

// add saves so many trees with their visits, and returns the fid of each tree that the crew has made so far.
func (c crew) add(trees int) (fids map[string]int64) {
	c.ask(trees, &fids)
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
