package acceptance

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

func TestMovedPointHasOneWinnerAndAFullRecord(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET geom = ST_Point(10, 10, 4326) WHERE fid = 1")
		n.b.exec("UPDATE t SET geom = ST_Point(20, 20, 4326) WHERE fid = 1")
		n.converge()
		n.expect("SELECT ST_X(geom) FROM t WHERE fid = 1", "10")
		n.a.conflicts(0)
		for _, s := range []*site{n.b, n.c} {
			c := s.conflicts(1)[0]
			equal(t, "layer, key and unit", [3]string{c.Layer, c.Key, c.Unit}, [3]string{"t", "1", "b"})
			equal(t, "geom", strings.ReplaceAll(sides(c, "geom"), " (", "("), "POINT(1 1)|POINT(20 20)|POINT(10 10)")
			equal(t, "name", sides(c, "name"), "one|one|one")
		}
	})
}

func TestUpdateAfterDeleteBringsTheRowBackWithItsKey(t *testing.T) {
	for _, where := range []string{"unit", "central"} {
		t.Run("at "+where, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				n.a.exec("DELETE FROM t WHERE fid = 1; INSERT INTO t (name) VALUES ('four')")
				n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
				n.converge()
				n.expect("SELECT fid FROM t ORDER BY fid", "2", "3", "4")
				s := map[string]*site{"unit": n.b, "central": n.c}[where]
				c := s.conflicts(1)[0]
				equal(t, "n", sides(c, "n"), "1|10|-")
				s.resolve(node.KeepUnit(), c)
				n.converge()
				n.expect("SELECT fid, n, ST_X(geom) FROM t WHERE name = 'one'", "1|10|1")
				n.c.conflicts(0)
			})
		})
	}
}

func TestDeleteAfterUpdateIsAConflict(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.b.exec("DELETE FROM t WHERE fid = 1")
		n.converge()
		n.expect("SELECT name, n FROM t WHERE fid = 1", "one|10")
		c := n.b.conflicts(1)[0]
		equal(t, "n", sides(c, "n"), "1|-|10")
		n.b.resolve(node.KeepUnit(), c)
		n.converge()
		n.expect("SELECT fid FROM t ORDER BY fid", "2", "3")
	})
}

func editApart(n *network) {
	n.a.exec("UPDATE t SET name = 'uno' WHERE fid = 1; UPDATE t SET n = 42 WHERE fid = 2; DELETE FROM t WHERE fid = 3")
	n.b.exec("UPDATE t SET n = 10 WHERE fid = 1; UPDATE t SET n = 42 WHERE fid = 2; DELETE FROM t WHERE fid = 3")
}

func TestOtherColumnsAndEqualEditsMerge(t *testing.T) {
	portable(t, points(), func(_ *testing.T, n *network) {
		editApart(n)
		n.converge()
		n.expect("SELECT name, n FROM t ORDER BY fid", "uno|10", "two|42")
		n.c.conflicts(0)
	})
}

func TestMergeByFeatureDoesNotMixColumns(t *testing.T) {
	s := points()
	s.layers.Merge = "feature"
	portable(t, s, func(_ *testing.T, n *network) {
		editApart(n)
		n.converge()
		n.expect("SELECT name, n FROM t ORDER BY fid", "uno|1", "two|42")
		n.b.resolve(node.KeepUnit(), n.b.conflicts(1)...)
		n.converge()
		n.expect("SELECT name, n FROM t ORDER BY fid", "one|10", "two|42")
	})
}

func TestIgnoredColumnStaysLocal(t *testing.T) {
	s := points()
	s.layers.Ignore = []string{"n"}
	portable(t, s, func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 10")
		equal(t, "rows sent", n.a.send().Rows, 0)
		n.b.exec("UPDATE t SET name = 'uno', n = 20 WHERE fid = 1")
		n.converge()
		const first = "SELECT name, n FROM t WHERE fid = 1"
		n.c.expect(first, "uno|1")
		n.a.expect(first, "uno|10")
		n.b.expect(first, "uno|20")
		n.c.conflicts(0)
	})
}

// clash has a and b both rename the first row. Each changes one more column of it.
func clash(n *network) {
	n.a.exec("UPDATE t SET name = 'a', geom = ST_Point(9, 9, 4326) WHERE fid = 1")
	n.b.exec("UPDATE t SET name = 'b', n = 10 WHERE fid = 1")
	n.a.push()
}

func TestEachWayToResolve(t *testing.T) {
	ways := map[string]struct {
		how  node.Resolution
		want []string
	}{
		"keep central": {node.KeepCentral(), []string{"1|a|1|9"}},
		"keep unit":    {node.KeepUnit(), []string{"1|b|10|9"}},
		"take":         {node.Take("n"), []string{"1|a|10|9"}},
		"keep both":    {node.KeepBoth(), []string{"1|a|1|9", "4|b|10|1"}},
	}
	places := map[string]func(*network) *site{
		"at the unit":        func(n *network) *site { n.b.exchange(); return n.b },
		"at central":         func(n *network) *site { n.settle(); return n.c },
		"before the verdict": func(n *network) *site { n.b.pull(); return n.b },
	}
	for way, w := range ways {
		for place, reach := range places {
			t.Run(way+" "+place, func(t *testing.T) {
				portable(t, points().dense(), func(t *testing.T, n *network) {
					clash(n)
					s := reach(n)
					c := s.conflicts(1)[0]
					equal(t, "awaiting the verdict", c.Awaiting, place == "before the verdict")
					s.resolve(w.how, c)
					n.converge()
					n.expect("SELECT fid, name, n, ST_X(geom) FROM t WHERE fid NOT IN (2, 3) ORDER BY fid", w.want...)
					n.c.conflicts(0)
					n.b.exec("UPDATE t SET n = 0 WHERE fid = 1")
				})
			})
		}
	}
}

func TestFeatureInConflictIsLockedAtItsUnitOnly(t *testing.T) {
	portable(t, points(), func(_ *testing.T, n *network) {
		clash(n)
		n.converge()
		n.b.refuses("UPDATE t SET n = 0 WHERE fid = 1", "conflict")
		n.b.refuses("DELETE FROM t WHERE fid = 1", "conflict")
		n.b.exec("UPDATE t SET n = 20 WHERE fid = 2")
		n.a.exec("UPDATE t SET n = 5 WHERE fid = 1")
		n.converge()
		n.expect("SELECT n FROM t ORDER BY fid", "5", "20", "3")
		n.b.refuses("UPDATE t SET n = 0 WHERE fid = 1", "conflict")
	})
}

func TestCentralIsLockedUnlessEditsAreAllowed(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		locked := func() {
			for _, sql := range []string{"INSERT INTO t (n) VALUES (0)", "UPDATE t SET n = 0", "DELETE FROM t"} {
				n.c.refuses(sql, "central")
			}
		}
		locked()
		must(t, n.c.SetAllowEdits(t.Context(), true))
		n.c.exec("UPDATE t SET n = 10 WHERE fid = 1; INSERT INTO t (n) VALUES (40)")
		must(t, n.c.SetAllowEdits(t.Context(), false))
		n.a.exec("INSERT INTO t (n) VALUES (50)")
		n.converge()
		n.expect("SELECT n FROM t ORDER BY n", "2", "3", "10", "40", "50")
		locked()
	})
}

func TestUnsentEditsSurviveAnAnswer(t *testing.T) {
	portable(t, points(), func(_ *testing.T, n *network) {
		n.a.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
		n.a.push()
		answer := n.b.answer()
		n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.b.receive(answer, importer.Applied)
		n.b.expect("SELECT name, n FROM t WHERE fid = 1", "uno|10")
		n.converge()
		n.expect("SELECT name, n FROM t WHERE fid = 1", "uno|10")
	})
}

func TestTheSameChoiceAtBothEndsTakesEffectOnce(t *testing.T) {
	for name, first := range map[string]func(*site){
		"the unit sends first":  func(s *site) { s.push() },
		"central answers first": func(s *site) { s.pull() },
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(_ *testing.T, n *network) {
				n.clash()
				n.a.exec("INSERT INTO t (name) VALUES ('new')")
				n.a.push()
				for _, s := range []*site{n.c, n.b} {
					open := s.conflicts(3)
					s.resolve(node.KeepBoth(), open[0])
					s.resolve(node.KeepUnit(), open[1])
					s.resolve(node.KeepCentral(), open[2])
				}
				first(n.b)
				n.converge()
				n.c.conflicts(0)
				n.expect("SELECT name FROM t ORDER BY fid", "a", "b", "a", "new", "b")
			})
		})
	}
}
