package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

// typingWorld is a network whose editors stay open, and save long after they have typed.
type typingWorld struct {
	*world
	// buffers holds each editor's unsaved edits, by cell.
	buffers map[*member]map[spot]typed
	// saved lists the values that editors have saved. known marks those that someone has seen and replaced, or has decided about.
	saved *[]string
	known map[string]bool
}

const asQGIS = "SET application_name = 'QGIS';"

type spot struct{ tag, column string }

// typed is a value, and the one that its editor saw in the cell.
type typed struct{ value, over string }

func TestUnsavedEdits(t *testing.T) {
	runTyping(t, max(1, *seeds/6), func(*world) engine { return geoPackage{} })
}

func TestUnsavedEditsOnMixedEngines(t *testing.T) {
	pgtest.Plain(t)
	runTyping(t, max(1, *mixedSeeds/3), eitherEngine)
}

func runTyping(t *testing.T, n uint64, engines func(*world) engine) {
	cases := []string{"saved over an import at central", "saved over an import at a unit", "conflict", "resolved"}
	eachSeed(t, n, cases, func(t *testing.T, seed uint64, total *tally) {
		w := typingWorld{buffers: map[*member]map[spot]typed{}, saved: new([]string), known: map[string]bool{}, world: &world{
			t: t, rand: rand.New(rand.NewPCG(seed, 3)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}),
			tally: total, engines: engines, now: time.Unix(1_800_000_000, 0),
		}}
		w.found()
		w.run()
		w.check()
	})
}

func (w typingWorld) found() {
	t, dir := w.t, w.t.TempDir()
	hub := w.engines(w.world)
	place := hub.place(t, dir, true)
	central, err := node.Init(t.Context(), dir, place, node.InitOptions{AllowEdits: true})
	must(t, err)
	w.enrol(&member{name: "central", central: true, engine: hub}, central, dir, place)
	_, err = w.members[0].db.Exec("INSERT INTO tree (tag, a, b) VALUES ('t0', '', ''), ('t1', '', ''), ('t2', '', '')")
	must(t, err)
	_, err = central.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"species", "tree"}})
	must(t, err)
	for _, name := range []string{"u1", "u2"} {
		m, dir := &member{name: name, engine: w.engines(w.world)}, t.TempDir()
		invite := filepath.Join(dir, "invite")
		must(t, central.AddUnit(t.Context(), name, node.UnitOptions{Invite: invite, Life: century}))
		place := m.engine.place(t, dir, false)
		n, err := node.Join(t.Context(), dir, invite, place, node.JoinOptions{})
		must(t, err)
		w.enrol(m, n, dir, place)
		w.takeStrictly(m, w.send(w.members[0], m))
	}
	for _, m := range w.members {
		// That is how QGIS has a database while it edits. In PostgreSQL it reads through a connection of its own.
		db, edit := m.db, "PRAGMA journal_mode = WAL; SELECT count(*) FROM tree"
		if m.engine == (postGIS{}) {
			db, edit = m.engine.connect(t, m.place, m.central), asQGIS
			t.Cleanup(func() { must(t, db.Close()) })
		}
		_, err := db.Exec(edit)
		must(t, err)
		w.buffers[m] = map[spot]typed{}
	}
}

func (w typingWorld) run() {
	central := w.members[0]
	for range steps {
		w.now = w.now.Add(time.Hour)
		m, unit := w.members[w.rand.IntN(3)], w.members[1+w.rand.IntN(2)]
		switch n := w.rand.IntN(20); {
		case n < 6:
			w.typeInto(m, spot{fmt.Sprint("t", w.rand.IntN(3)), []string{"a", "b"}[w.rand.IntN(2)]})
		case n < 10:
			w.save(m)
		case n < 13:
			w.takeStrictly(central, w.send(unit, central))
		case n < 16:
			w.takeStrictly(unit, w.send(central, unit))
		case n < 17:
			w.takeStrictly(m, w.handful(m, min(len(m.inbox), 2)))
		default:
			w.decide(m)
		}
	}
	for range 3 {
		for _, unit := range w.members[1:] {
			w.takeStrictly(central, w.send(unit, central))
			w.takeStrictly(unit, w.send(central, unit))
		}
	}
}

func (w typingWorld) valueAt(m *member, at spot) string {
	return query(w.t, m.db, fmt.Sprintf("SELECT %s FROM tree WHERE tag = '%s'", at.column, at.tag))[0][0]
}

func (w typingWorld) typeInto(m *member, at spot) {
	w.tokens++
	edit, again := w.buffers[m][at]
	if !again {
		edit.over = w.valueAt(m, at)
	}
	edit.value = fmt.Sprint("v", w.tokens)
	w.buffers[m][at] = edit
	w.log(m.name, ": types ", edit, " into ", at)
}

// save keeps the edits, as QGIS does, if a row is locked.
func (w typingWorld) save(m *member) {
	script, stale := "BEGIN;", 0
	if m.engine == (postGIS{}) {
		script += asQGIS
	}
	inOrder := func(a, b spot) int { return strings.Compare(a.tag+a.column, b.tag+b.column) }
	for _, at := range slices.SortedFunc(maps.Keys(w.buffers[m]), inOrder) {
		edit := w.buffers[m][at]
		script += fmt.Sprintf("UPDATE tree SET %s = '%s' WHERE tag = '%s';", at.column, edit.value, at.tag)
		if edit.over != w.valueAt(m, at) {
			stale++
		}
	}
	_, err := m.db.Exec(script + "COMMIT")
	w.log(m.name, ": ", script, " ", err)
	if err != nil && strings.Contains(err.Error(), "conflict") {
		_, err = m.db.Exec("ROLLBACK")
		must(w.t, err)
		return
	}
	must(w.t, err)
	w.tally.add("saved over an import at "+map[bool]string{true: "central", false: "a unit"}[m.central], stale)
	for _, edit := range w.buffers[m] {
		*w.saved = append(*w.saved, edit.value)
		w.known[edit.over] = true
	}
	clear(w.buffers[m])
}

// versions returns the values that a conflict shows.
func (w typingWorld) versions(m *member, id string) (values []string) {
	c, err := m.node.Conflict(w.t.Context(), id)
	must(w.t, err)
	for _, cell := range slices.Concat(c.Rows.Unit, c.Rows.Central, c.Rows.Current) {
		values = append(values, cell.String())
	}
	return values
}

func (w typingWorld) decide(m *member) {
	open, err := m.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	for _, c := range open {
		values := w.versions(m, c.ID)
		how := []node.Resolution{node.KeepCentral(), node.KeepUnit()}[w.rand.IntN(2)]
		_, err := m.node.Resolve(w.t.Context(), []string{c.ID}, how)
		w.log(m.name, ": resolve ", values, how, err)
		must(w.t, err)
		w.tally.add("resolved", 1)
		for _, value := range values {
			w.known[value] = true
		}
	}
}

// check wants each saved value in central's table or in a conflict, unless a person has seen it go.
func (w typingWorld) check() {
	const all = "SELECT tag, a, b FROM tree ORDER BY tag"
	central := w.members[0]
	kept := slices.Concat(query(w.t, central.db, all)...)
	for _, m := range w.members[1:] {
		if rows := slices.Concat(query(w.t, m.db, all)...); !slices.Equal(rows, kept) {
			w.t.Errorf("%s has %v, and central %v", m.name, rows, kept)
		}
	}
	open, err := central.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	for _, c := range open {
		kept = append(kept, w.versions(central, c.ID)...)
	}
	for _, value := range *w.saved {
		if !w.known[value] && !slices.Contains(kept, value) {
			w.t.Errorf("%s was overwritten by someone who never saw it", value)
		}
	}
}
