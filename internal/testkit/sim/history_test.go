package sim

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// historian checks what satchel says of the past and of bundles against what the tables do.
type historian struct {
	// past holds central's tables by the revision after which they were read. It is nil in a run with no historian.
	past map[wire.Position][]string
}

func TestHistory(t *testing.T) {
	runHistory(t, max(*seeds/9, 1), func(*world) engine { return geoPackage{} })
}

func TestRareStoriesOfDiff(t *testing.T) {
	eachStory(t, map[string]uint64{
		"an import seals an edit that has waited for its column": 12,
		"an import replaces a row that was another version":      11,
	}, func(t *testing.T, seed uint64, total *tally) {
		runWithHistorian(t, seed, total, func(*world) engine { return geoPackage{} })
	})
}

func runWithHistorian(t *testing.T, seed uint64, total *tally, engines func(*world) engine) {
	w := newWorld(t, seed, total, engines)
	w.remote, w.past = false, map[wire.Position][]string{}
	w.run()
	w.checkSnapshots()
}

func runHistory(t *testing.T, n uint64, engines func(*world) engine) {
	cases := []string{"snapshot", "foreseen at central", "foreseen at a unit", "foreseen conflict"}
	eachSeed(t, n, cases, func(t *testing.T, seed uint64, total *tally) { runWithHistorian(t, seed, total, engines) })
}

// dumpAll returns every row, each after the columns that its table has.
func (w *world) dumpAll(db *sql.DB, e engine) (all []string) {
	for _, tb := range tables {
		columns := strings.Join(append(addedColumns(w.t, db, tb), "tag, a, b", tb.columns), ", ")
		all = append(all, tb.name+": "+columns)
		all = append(all, slices.Sorted(slices.Values(lines(query(w.t, db, e.adapt("SELECT "+columns+" FROM "+tb.name)))))...)
	}
	return all
}

// remember reads central's tables, if satchel has seen all that they hold.
func (w *world) remember(m *member) {
	if w.past == nil || !m.central || m.held != "" || !w.hasSealed(m) {
		return
	}
	w.inLedger(m, func(db *replica.DB) {
		if w.past[db.Meta.Head] == nil {
			w.past[db.Meta.Head] = w.dumpAll(m.db, m.engine)
		}
	})
}

func (w *world) checkSnapshots() {
	central := w.members[0]
	var kept []wire.Position
	w.inLedger(central, func(db *replica.DB) {
		for r := range db.Log.After(0) {
			if w.past[r.Position] != nil {
				kept = append(kept, r.Position)
			}
		}
	})
	for _, at := range kept {
		path := filepath.Join(w.t.TempDir(), "then.gpkg")
		_, err := central.node.History().Snapshot(w.t.Context(), path, node.SnapshotOptions{AsOf: fmt.Sprint(at.Seq)})
		must(w.t, err)
		db := geoPackage{}.connect(w.t, path, false)
		got := w.dumpAll(db, geoPackage{})
		must(w.t, db.Close())
		if want := w.past[at]; !slices.Equal(got, want) {
			w.t.Fatalf("the snapshot of revision %d has\n%s\nand central had\n%s", at.Seq, without(got, want), without(want, got))
		}
		w.tally.add("snapshot", 1)
	}
}

func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return slices.Contains(others, l) }), "\n")
}

// foresee asks what a box would do. If that is one bundle's work, it checks that take does just so.
func (w *world) foresee(m *member, box *stick, take func()) {
	if w.past == nil || m.held != "" {
		take()
		return
	}
	// A seal can undo forbidden edits, which is no bundle's doing.
	dir := (*nodedir.Dir)(m.node)
	var sealed uint64
	must(w.t, dir.Do(w.t.Context(), store.Write, func(db *replica.DB) error {
		_, err := orders.Seal(db)
		sealed = db.Meta.Head.Seq
		return err
	}))
	w.remember(m)
	before, open := w.read(m), w.reasons(m)
	foreseen, results := w.dryRun(m, box)
	if !maps.Equal(before, w.read(m)) || !maps.Equal(open, w.reasons(m)) {
		w.t.Fatalf("%s: a dry run has changed something", m.name)
	}
	take()
	applied := slices.DeleteFunc(results, func(r importer.Result) bool { return r.Outcome == importer.Repeat || r.Damaged })
	if len(applied) == 1 && applied[0].Outcome == importer.Applied {
		w.checkForeseen(m, foreseen, before, open, sealed)
	}
}

func (w *world) dryRun(m *member, box *stick) (foreseen []node.Change, results []importer.Result) {
	// It draws on a copy of the ids, and so leaves the import the same ones.
	dir, now := (*nodedir.Dir)(m.node), func() time.Time { return w.now.Add(m.skew) }
	same := new(rand.ChaCha8)
	*same = *w.ids
	dir.Simulate(now, same)
	defer dir.Simulate(now, w.ids)
	must(w.t, m.node.History().DryRun(w.t.Context(), node.DiffOptions{Each: func(c node.Change) error {
		foreseen = append(foreseen, c)
		return nil
	}}, func(ctx context.Context) (err error) {
		results, err = importer.Run(ctx, m.node, box, importer.Options{DryRun: true})
		return err
	}))
	return foreseen, results
}

// reasons returns those of the open conflicts, by id.
func (w *world) reasons(m *member) map[string]string {
	open, err := m.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	reasons := map[string]string{}
	for _, c := range open {
		reasons[c.ID] = c.Reason
	}
	return reasons
}

func (w *world) checkForeseen(m *member, foreseen []node.Change, before view, open map[string]string, sealed uint64) {
	had := m.tables
	w.findTables(m)
	if len(had) != len(m.tables) && had != nil {
		return
	}
	want, conflicts := maps.Clone(before), map[string]string{}
	for _, c := range foreseen {
		switch was := versionOf(c.Before); {
		case c.Conflict != "":
			conflicts[c.ConflictID] = c.Conflict
		case was != before[was.tag]:
			w.t.Fatalf("%s: diff says that %v was %v", m.name, before[was.tag], was)
		default:
			delete(want, was.tag)
		}
	}
	for _, c := range foreseen {
		if c.Conflict == "" && c.After != nil {
			want[versionOf(c.After).tag] = versionOf(c.After)
			w.checkForeseenRow(m, c)
		}
	}
	if got := w.read(m); !maps.Equal(got, want) {
		a, b := strings.Split(fmt.Sprint(got), "}"), strings.Split(fmt.Sprint(want), "}")
		w.t.Fatalf("%s: the import left\n%s\nand diff said\n%s", m.name, without(a, b), without(b, a))
	}
	opened := w.reasons(m)
	maps.DeleteFunc(opened, func(id, _ string) bool { return open[id] != "" })
	if !maps.Equal(w.underForeseenIDs(m, opened, conflicts, sealed), conflicts) {
		w.t.Fatalf("%s: the import opened %v, and diff said %v", m.name, opened, conflicts)
	}
	w.tally.add("foreseen conflict", len(conflicts))
	w.tally.add(map[bool]string{true: "foreseen at central", false: "foreseen at a unit"}[m.central], len(foreseen))
}

// underForeseenIDs gives the conflicts of edits that the import itself has sealed the ids that diff gave those with their reasons. No dry
// run can know the id of a revision that is yet to be made. Such an edit has waited for a column that the answer brings.
func (w *world) underForeseenIDs(m *member, opened, foreseen map[string]string, sealed uint64) map[string]string {
	renamed := maps.Clone(opened)
	w.inLedger(m, func(db *replica.DB) {
		for id, words := range opened {
			if m.central || db.Conflicts.Get(id).Revision.Seq <= sealed {
				continue
			}
			for other, said := range foreseen {
				if said == words && renamed[other] == "" && foreseen[id] == "" {
					delete(renamed, id)
					renamed[other] = words
					break
				}
			}
		}
	})
	return renamed
}

// checkForeseenRow compares the keys, references and other plain values that a row was to get.
func (w *world) checkForeseenRow(m *member, c node.Change) {
	var columns, want []string
	for _, cell := range c.After {
		if kind := cell.Value.Kind; kind == bundle.Int || kind == bundle.Text {
			columns, want = append(columns, cell.Column), append(want, cell.String())
		}
	}
	text := fmt.Sprintf("SELECT %s FROM %s WHERE tag = '%s'", strings.Join(columns, ", "), c.Layer, versionOf(c.After).tag)
	if got := query(w.t, m.db, m.engine.adapt(text)); len(got) != 1 || !slices.Equal(got[0], want) {
		w.t.Fatalf("%s: %s gives %v, and diff said %v", m.name, text, got, want)
	}
}
