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

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/node"
)

// shapingWorld is a network whose editors work on one coverage.
type shapingWorld struct {
	*world
	// drawn has every corner that an editor has made, and arrived those that central's table or a conflict has held.
	drawn, arrived map[corner]bool
	// undrawn has those that an editor has taken away again, which may have been before anyone else heard of them.
	undrawn map[corner]bool
	// refused has the groups whose unit's side could not be kept, so that each counts once.
	refused map[string]bool
	// torn says that a person has confirmed a save that may leave a gap or an overlap.
	torn bool
}

func TestShapes(t *testing.T) {
	cases := []string{
		"moved", "added", "removed", "merged", "split", "cut", "blended", "group", "undid", "kept unit", "kept central",
		"settled at a unit", "settled at central", "awaiting", "outdated",
	}
	eachSeed(t, max(1, *seeds/3), cases, runShapes)
}

func TestRareStoriesOfShapes(t *testing.T) {
	eachStory(t, map[string]uint64{
		"a group outlasts the record that joined it":          130,
		"the last of a group is kept alone":                   183,
		"a split is reverted whose piece has been merged":     209,
		"a piece is cut from a feature that never went in":    395,
		"a shape is drawn on a merge that only the unit made": 870,
	}, runShapes)
}

func newShapingWorld(t *testing.T, seed uint64, total *tally) shapingWorld {
	w := shapingWorld{drawn: map[corner]bool{}, arrived: map[corner]bool{}, undrawn: map[corner]bool{}, world: &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 3)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}),
		tally: total, now: time.Unix(1_800_000_000, 0),
	}}
	w.refused = map[string]bool{}
	return w
}

func runShapes(t *testing.T, seed uint64, total *tally) {
	w := newShapingWorld(t, seed, total)
	w.found([]string{"vertex", "vertex", "vertex", "column", "feature"}[seed%5])
	w.run()
}

func (w shapingWorld) found(rule string) {
	t, dir := w.t, w.t.TempDir()
	place := geoPackage{}.place(t, dir, true)
	central, err := node.Init(t.Context(), dir, place, node.InitOptions{AllowEdits: true})
	must(t, err)
	w.enrol(&member{name: "central", central: true, engine: geoPackage{}}, central, dir, place)
	_, err = w.members[0].db.Exec(`CREATE TABLE parcel (fid INTEGER PRIMARY KEY AUTOINCREMENT, geom POLYGON, a TEXT);
		INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES ('parcel', 'features', 4326);
		INSERT INTO gpkg_geometry_columns VALUES ('parcel', 'geom', 'POLYGON', 4326, 0, 0)`)
	must(t, err)
	must(t, w.save(w.members[0], nil, freshCoverage()))
	_, err = central.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"parcel"}, Merge: rule})
	must(t, err)
	for _, name := range []string{"u1", "u2"} {
		m, dir := &member{name: name, engine: geoPackage{}}, t.TempDir()
		opts := node.UnitOptions{Invite: filepath.Join(dir, "invite"), Life: century}
		must(t, central.AddUnit(t.Context(), name, opts))
		place := m.engine.place(t, dir, false)
		n, err := node.Join(t.Context(), dir, opts.Invite, place, node.JoinOptions{})
		must(t, err)
		w.enrol(m, n, dir, place)
		w.take(m, w.send(w.members[0], m))
	}
}

func (w shapingWorld) run() {
	central := w.members[0]
	for range steps / 2 {
		w.now = w.now.Add(time.Hour)
		m, anyone := w.members[1+w.rand.IntN(2)], w.members[w.choose(0, 1, 1, 2, 2)]
		switch n := w.rand.IntN(24); {
		case n < 7:
			w.edit(anyone)
		case n < 10:
			w.send(m, central)
		case n < 13:
			w.take(central, w.handful(central, min(len(central.inbox), 2)))
		case n < 16:
			w.send(central, m)
		case n < 19:
			w.take(m, w.handful(m, 1))
		case n < 23:
			w.settleOne(anyone)
		default:
			w.revertOne()
		}
	}
	w.exchangeAll()
	for w.settleOne(central) {
		w.exchangeAll()
	}
	w.check()
}

func (w shapingWorld) exchangeAll() {
	for range 3 {
		for _, m := range w.members[1:] {
			w.take(w.members[0], w.send(m, w.members[0]))
			w.take(m, w.send(w.members[0], m))
		}
	}
}

// save writes the difference between two coverages in one transaction.
func (w shapingWorld) save(m *member, before, after coverage) error {
	var sql []string
	for _, fid := range after.fids() {
		if was, exists := before[fid]; !exists {
			sql = append(sql, fmt.Sprintf("INSERT INTO parcel (geom) VALUES (x'%x')", after[fid].blob(w.rand)))
		} else if !slices.Equal(was, after[fid]) {
			sql = append(sql, fmt.Sprintf("UPDATE parcel SET geom = x'%x' WHERE fid = %d", after[fid].blob(w.rand), fid))
		}
	}
	for _, fid := range before.fids() {
		if after[fid] == nil {
			sql = append(sql, fmt.Sprint("DELETE FROM parcel WHERE fid = ", fid))
		}
	}
	if _, err := m.db.Exec("BEGIN; " + strings.Join(sql, "; ") + "; COMMIT"); err != nil {
		_, undo := m.db.Exec("ROLLBACK")
		must(w.t, undo)
		return err
	}
	w.noteEdit(before, after)
	return nil
}

func (w shapingWorld) noteEdit(before, after coverage) {
	was, is := before.corners(), after.corners()
	for p := range is {
		w.drawn[p] = true
	}
	for p := range was {
		w.undrawn[p] = w.undrawn[p] || !is[p]
	}
}

func (c coverage) corners() map[corner]bool {
	all := map[corner]bool{}
	for _, p := range slices.Concat(slices.Collect(maps.Values(c))...) {
		all[p] = true
	}
	return all
}

func (w shapingWorld) edit(m *member) {
	before := readCoverage(w.t, m.db)
	after, name := before.edited(w.rand)
	err := w.save(m, before, after)
	w.log(m.name, ": ", name, " ", before.changedIn(after), " ", err)
	if err == nil && w.rand.IntN(8) == 0 {
		w.tokens++
		_, err = m.db.Exec("UPDATE parcel SET a = ? WHERE fid = ?", w.tokens, before.fids()[w.rand.IntN(len(before))])
	}
	// A feature that is in conflict is locked.
	if err != nil && !strings.Contains(err.Error(), "conflict") {
		w.t.Fatal(err)
	}
	w.tally.add(name, 1)
	w.inspect(m)
}

// changedIn tells, for the story, which corners each polygon has lost and gained.
func (c coverage) changedIn(after coverage) (story string) {
	all := maps.Clone(c)
	maps.Copy(all, after)
	for _, fid := range all.fids() {
		only := func(r, other ring) ring {
			return slices.DeleteFunc(slices.Clone(r), func(p corner) bool { return slices.Contains(other, p) })
		}
		if gone, come := only(c[fid], after[fid]), only(after[fid], c[fid]); len(gone)+len(come) > 0 {
			story += fmt.Sprint(fid, ":-", gone, "+", come, " ")
		}
	}
	return story
}

func (w shapingWorld) take(m *member, box stick) {
	w.watching(m, func() { w.takeStrictly(m, box) })
}

// watching runs a step that may change a node's table, and then inspects that.
func (w shapingWorld) watching(m *member, step func()) {
	var before coverage
	if *seed != 0 && m.seen["parcel"] > 0 {
		before = readCoverage(w.t, m.db)
	}
	step()
	m.seen["parcel"]++
	if before != nil {
		w.log("    ", before.changedIn(readCoverage(w.t, m.db)))
	}
	w.inspect(m)
}

// inspect demands that a node has a whole coverage, of corners that someone has drawn.
func (w shapingWorld) inspect(m *member) {
	c := readCoverage(w.t, m.db)
	if fault := c.fault(); fault != "" && !w.torn {
		w.t.Fatalf("at %s %s", m.name, fault)
	}
	for p := range c.corners() {
		if !w.drawn[p] {
			w.t.Fatalf("%s has the corner %v, which nobody drew", m.name, p)
		}
		w.arrived[p] = w.arrived[p] || m.central
	}
}

// settleOne reports whether the node had a conflict.
func (w shapingWorld) settleOne(m *member) bool {
	open, err := m.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	if len(open) == 0 {
		return false
	}
	for _, c := range open {
		w.noteRecord(m, c.ID)
	}
	c, err := m.node.Conflict(w.t.Context(), open[w.rand.IntN(len(open))].ID)
	must(w.t, err)
	how, name := node.KeepUnit(), "kept unit"
	if n := w.rand.IntN(3); n == 0 {
		how, name = node.KeepCentral(), "kept central"
	} else if n == 1 && c.Mergeable {
		how, name = node.KeepMerged(), "kept merged"
	}
	w.watching(m, func() {
		before := readCoverage(w.t, m.db)
		done, err := m.node.Resolve(w.t.Context(), []string{c.ID}, how)
		// A unit's choice may undo its own later edit, which it has been shown, before that is sent.
		if !m.central && done.Undone > 0 && c.Together.UndoCount > 0 {
			w.noteEdit(before, readCoverage(w.t, m.db))
		}
		w.log(m.name, ": ", name, " of ", c.Unit, "'s ", c.Key, " (", c.Code, "): ", done, " ", err)
		if err != nil {
			why := refusalOf(w.t, err)
			if !w.refused[c.Group+why] {
				w.tally.add(why, 1)
			}
			w.refused[c.Group+why] = true
		}
		w.tally.add(name, min(len(done.IDs), 1))
		w.tally.add("group", min(len(done.IDs)/2, 1))
		w.tally.add("undid", done.Undone)
		w.tally.add("settled at "+map[bool]string{true: "central", false: "a unit"}[m.central], min(len(done.IDs), 1))
	})
	if c.Awaiting {
		w.tally.add("awaiting", 1)
	}
	return true
}

// refusalOf names the refusals that a choice of the unit's side may meet.
func refusalOf(t *testing.T, err error) string {
	for _, words := range []string{
		"has a conflict of its own", "only part of the unit's row", "no longer fit", "has since been drawn", "undo only the shape",
		"have it settled at central",
	} {
		if strings.Contains(err.Error(), words) {
			return words
		}
	}
	t.Fatal(err)
	return ""
}

// noteRecord counts the corners of a rejected edit as kept.
func (w shapingWorld) noteRecord(m *member, id string) {
	c, err := m.node.PeekConflict(w.t.Context(), id)
	must(w.t, err)
	for _, cell := range c.Rows.Unit {
		if cell.Value.Kind == bundle.Geometry {
			for _, p := range ringOf(w.t, []byte(cell.Value.Data)) {
				w.arrived[p] = true
			}
		}
	}
}

func (w shapingWorld) revertOne() {
	central := w.members[0]
	log, err := central.node.Log(w.t.Context(), node.LogFilter{Layer: "parcel", Limit: 4})
	must(w.t, err)
	if r := log[w.rand.IntN(len(log))]; len(r.Layers) > 0 {
		w.watching(central, func() {
			done, err := central.node.Revert(w.t.Context(), node.RevertOptions{Revisions: []uint64{r.Number}})
			w.log("central: revert ", done)
			must(w.t, err)
		})
	}
}

// check demands that all nodes agree, and that each corner which stayed drawn has reached central's table or a conflict.
func (w shapingWorld) check() {
	central := w.members[0]
	want := readCoverage(w.t, central.db)
	for _, m := range w.members {
		status, err := m.node.Status(w.t.Context())
		must(w.t, err)
		if got := readCoverage(w.t, m.db); !maps.EqualFunc(got, want, slices.Equal) || status.NeedsAttention() {
			w.t.Fatalf("%s differs from central in %q, or has trouble: %+v", m.name, want.changedIn(got), status)
		}
	}
	log, err := central.node.Log(w.t.Context(), node.LogFilter{Layer: "parcel"})
	must(w.t, err)
	for _, r := range log {
		for _, l := range r.Layers {
			w.tally.add("blended", int(l.MergedShapes))
		}
	}
	for p := range w.drawn {
		if !w.arrived[p] && !w.undrawn[p] {
			w.t.Fatalf("the corner %v was lost", p)
		}
	}
}
