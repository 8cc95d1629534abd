package sim

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/node"
)

// The second has a result that is far larger than its inputs. Plain SQLite can run them all.
var questions = []string{
	"SELECT count(*), max(a) FROM tree",
	"SELECT x.fid, y.fid, x.a || y.tag, y.fid * 1.1 / (x.fid + 0.3) FROM tree x, tree y ORDER BY 1, 2",
	"SELECT x.tag, y.a, y.fid * 1.7 / (x.fid + 0.1) FROM tree x, tree y WHERE y.fid % 2 = 0 AND x.fid % 3 > 0 ORDER BY x.fid, y.fid",
}

// askingWorld is a network whose units have areas, and ask about the whole of a layer that changes.
type askingWorld struct {
	*world
	// truth holds, by central's revision, what its table gave for each question.
	truth map[uint64][]string
	// asked holds the questions that each unit is to get the answers to, by id.
	asked map[*member]map[string]int
}

func TestQueries(t *testing.T) {
	cases := []string{"ran at unit", "ran at central", "repeat", "outdated", "unit restored", "area moved"}
	eachSeed(t, max(1, *seeds/6), cases, func(t *testing.T, seed uint64, total *tally) {
		w := askingWorld{truth: map[uint64][]string{}, asked: map[*member]map[string]int{}, world: &world{
			t: t, rand: rand.New(rand.NewPCG(seed, 2)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}),
			tally: total, now: time.Unix(1_800_000_000, 0),
		}}
		w.found()
		w.run()
	})
}

func (w askingWorld) found() {
	t, dir := w.t, w.t.TempDir()
	place := geoPackage{}.place(t, dir, true)
	central, err := node.Init(t.Context(), dir, place, node.InitOptions{AllowEdits: true})
	must(t, err)
	w.enrol(&member{name: "central", central: true, engine: geoPackage{}}, central, dir, place)
	for range 60 {
		w.edit(w.members[0])
	}
	_, err = central.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"species", "tree"}, ByArea: true})
	must(t, err)
	for _, name := range []string{"u1", "u2"} {
		m, dir := &member{name: name, engine: geoPackage{}}, t.TempDir()
		opts := node.UnitOptions{Invite: filepath.Join(dir, "invite"), Life: century}
		opts.Area, opts.MayAsk = w.area(), &[]string{"all"}
		must(t, central.AddUnit(t.Context(), name, opts))
		place := m.engine.place(t, dir, false)
		n, err := node.Join(t.Context(), dir, opts.Invite, place, node.JoinOptions{})
		must(t, err)
		w.enrol(m, n, dir, place)
		w.takeStrictly(m, w.send(w.members[0], m))
		w.asked[m] = map[string]int{}
	}
}

func (w askingWorld) area() *string {
	west := w.rand.IntN(6)
	return new(fmt.Sprintf("%d.5,-1,%d.5,10", west, west+3))
}

func (w askingWorld) edit(m *member) {
	w.tokens++
	const anyTree = "(SELECT fid FROM tree ORDER BY (fid * %d) %% 101, fid LIMIT 1)"
	place, tree := m.engine.point(w.rand.IntN(10), w.rand.IntN(10)), fmt.Sprintf(anyTree, w.tokens)
	sql := []string{
		fmt.Sprintf("UPDATE tree SET a = 'a%d' WHERE fid = %s", w.tokens, tree),
		fmt.Sprintf("UPDATE tree SET geom = %s WHERE fid = %s", place, tree),
		"DELETE FROM tree WHERE fid = " + tree,
		fmt.Sprintf("INSERT INTO tree (geom, tag, a) VALUES (%s, 't%d', '')", place, w.tokens),
	}[min(3, w.rand.IntN(7))]
	w.log(m.name, ": ", sql)
	// A feature that is in conflict is locked.
	if _, err := m.db.Exec(sql); err != nil && !strings.Contains(err.Error(), "conflict") {
		w.t.Fatal(err)
	}
}

func (w askingWorld) run() {
	central := w.members[0]
	for range steps {
		w.now = w.now.Add(time.Hour)
		m := w.members[1+w.rand.IntN(2)]
		switch n := w.rand.IntN(24); {
		case n < 5:
			w.edit(w.members[w.rand.IntN(3)])
		case n < 8:
			w.ask(m)
		case n < 11:
			w.send(m, central)
		case n < 14:
			w.takeStrictly(central, w.handful(central, min(len(central.inbox), 3)))
		case n < 18:
			w.send(central, m)
		case n < 22:
			w.takeStrictly(m, w.handful(m, 1))
		case n < 23:
			w.tally.add("area moved", 1)
			must(w.t, central.node.SetUnit(w.t.Context(), m.name, node.UnitSettings{Area: w.area()}))
		default:
			w.backUpOrRestore(m)
		}
	}
	for _, m := range w.members[1:] {
		for range 4 {
			w.takeStrictly(central, w.send(m, central))
			w.takeStrictly(m, w.send(central, m))
		}
		w.checkAnswers(m)
	}
}

func (w askingWorld) ask(m *member) {
	which := w.rand.IntN(len(questions))
	q, err := m.node.Ask(w.t.Context(), questions[which], "")
	must(w.t, err)
	w.log(m.name, ": ask ", which, " as ", q.ID, ": ", q.State, " ", q.Reason)
	if q.State == node.QueryWaiting {
		w.asked[m][q.ID] = which
	} else if !strings.Contains(q.Reason, "wait for central already") {
		w.t.Fatalf("%s has answered by itself: %s %s", m.name, q.State, q.Reason)
	}
}

func (w askingWorld) send(from, to *member) (box stick) {
	w.log(from.name, ": export for ", to.name)
	var opts export.Options
	if from.central {
		opts.Unit = to.name
	}
	written, err := export.Run(w.t.Context(), from.node, &box, opts)
	must(w.t, err)
	w.post(&box, written)
	if from.central {
		var head uint64
		w.inLedger(from, func(db *replica.DB) { head = db.Meta.Head.Seq })
		w.truth[head] = nil
		for _, sql := range questions {
			w.truth[head] = append(w.truth[head], strings.Join(lines(query(w.t, from.db, sql)), "\n"))
		}
	}
	return box
}

// backUpOrRestore puts back a copy of a unit's file. That loses the queries since, and asks again those that were waiting.
func (w askingWorld) backUpOrRestore(m *member) {
	if m.saved == "" {
		m.saved = w.t.TempDir()
		w.reopen(m, func() { must(w.t, os.CopyFS(m.saved, os.DirFS(m.dir))) })
		return
	}
	w.log(m.name, ": restore")
	w.tally.add("unit restored", 1)
	w.reopen(m, func() {
		content, err := os.ReadFile(filepath.Join(m.saved, "data.gpkg"))
		must(w.t, err)
		must(w.t, os.WriteFile(m.place, content, 0o600))
	})
	m.saved = ""
	kept, err := m.node.Queries(w.t.Context())
	must(w.t, err)
	for id := range w.asked[m] {
		if !slices.ContainsFunc(kept, func(q node.Query) bool { return q.ID == id }) {
			delete(w.asked[m], id)
		}
	}
}

// checkAnswers demands that each query has what central's table gave at the revision that it names. Features that central
// has sent must have given that result.
func (w askingWorld) checkAnswers(m *member) {
	for id, which := range w.asked[m] {
		q, err := m.node.Query(w.t.Context(), id)
		must(w.t, err)
		var rows [][]string
		for _, cells := range q.Rows {
			rows = append(rows, nil)
			for _, c := range cells {
				rows[len(rows)-1] = append(rows[len(rows)-1], c.String())
			}
		}
		truth := w.truth[q.Revision]
		if q.State != node.QueryDone || truth == nil || strings.Join(lines(rows), "\n") != truth[which] {
			w.t.Fatalf("%s: query %s is %s %s, and its %d rows are not those of revision %d",
				m.name, id, q.State, q.Reason, len(rows), q.Revision)
		}
		w.tally.add("ran at "+q.RanAt, 1)
		w.inLedger(m, func(db *replica.DB) {
			if db.Queries.Get(db.Meta.Node.ID, id).WantsResult {
				w.t.Fatalf("%s: query %s had to be asked again", m.name, id)
			}
		})
	}
}
