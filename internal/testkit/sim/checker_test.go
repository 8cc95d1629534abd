package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// version is the traceable part of a row. The zero version is no row.
type version struct{ tag, a, b string }

// view is a site's rows, by tag.
type view map[string]version

// event is an insert, a delete, or the change of one column, whose old and new
// values are then in before.a and after.a.
type event struct{ before, after version }

func events(before, after version) (out []event) {
	if before.tag != after.tag {
		return slices.DeleteFunc([]event{{before: before}, {after: after}}, func(e event) bool { return e == event{} })
	}
	for _, change := range [][2]string{{before.a, after.a}, {before.b, after.b}} {
		if change[0] != change[1] {
			out = append(out, event{version{tag: before.tag, a: change[0]}, version{tag: before.tag, a: change[1]}})
		}
	}
	return out
}

// deletion is who deleted a row, and in which step.
type deletion struct {
	by   *member
	step int
}

// checker knows what people did. It compares that with what reached central.
type checker struct {
	made    map[event]int
	deleted map[string][]deletion
	// takenInto lists, for a value, the rows that a resolution copied it to from a row of the same key.
	takenInto map[string][]string
	// revived counts, by tag, the times that a revert has brought a row back.
	revived map[string]int
	// tableOf holds the table of each tag.
	tableOf map[string]string
	// permitted holds the edits of a copy of a database, which may go in instead of the original's.
	permitted map[event]bool
	// forgotten holds the revisions that their units have lost, and whose records they thus cannot complete.
	forgotten map[wire.RevisionID]bool
	// owed holds the values that only units still had when central was restored.
	owed     []string
	everHeld bool
}

func newChecker() checker {
	return checker{
		made: map[event]int{}, deleted: map[string][]deletion{}, takenInto: map[string][]string{},
		revived: map[string]int{},
		tableOf: map[string]string{}, permitted: map[event]bool{}, forgotten: map[wire.RevisionID]bool{},
	}
}

func (w *world) read(m *member) view {
	v := view{}
	if m.tables == nil {
		return v
	}
	var parts []string
	for _, tb := range m.tables {
		parts = append(parts, "SELECT tag, a, b, '"+tb.name+"' FROM "+tb.name)
	}
	for _, row := range query(w.t, m.db, strings.Join(parts, " UNION ALL ")) {
		if _, twice := v[row[0]]; twice {
			w.t.Fatalf("%s has row %s twice", m.name, row[0])
		}
		v[row[0]] = version{row[0], row[1], row[2]}
		w.tableOf[row[0]] = row[3]
		for _, value := range row[:3] {
			if _, ok := m.seen[value]; !ok {
				m.seen[value] = w.step
			}
		}
	}
	return v
}

// expect records the net change between two views as edits that must not be lost.
func (w *world) expect(m *member, before, after view) {
	for tag, was := range before {
		for _, e := range events(was, after[tag]) {
			w.make(m, e)
		}
		if after[tag].tag == "" {
			w.deleted[tag] = append(w.deleted[tag], deletion{m, w.step})
		}
	}
	for tag, now := range after {
		if before[tag].tag == "" {
			w.make(m, event{after: now})
		}
	}
}

// make counts an edit. A revoked unit's must never go in.
func (w *world) make(m *member, e event) {
	if !m.void {
		w.made[e]++
	}
	if m.central {
		w.sinceBackup = append(w.sinceBackup, e)
	}
}

// observe runs satchel at a site. What was edited counts once satchel has looked.
func (w *world) observe(m *member, run func()) {
	edited := w.read(m)
	run()
	w.findTables(m)
	if !m.central && w.hasSealed(m) {
		w.permitCopy(m, edited)
		w.expect(m, w.butHeld(m, m.sealed), w.butHeld(m, edited))
		m.sealed = w.butHeld(m, w.read(m))
	}
	w.inspect(m)
}

// heldTables returns the layer ids of the table that a member holds, and of those whose edits wait for it.
func (w *world) heldTables(m *member) map[string]wire.LayerID {
	held := map[string]wire.LayerID{}
	if m.held == "" {
		return held
	}
	w.inLedger(m, func(db *replica.DB) {
		for _, ly := range db.Layers.Synced() {
			if ly.Name == m.held || ly.Dependent {
				held[ly.Name] = ly.ID
			}
		}
	})
	return held
}

// hasSealed reports whether satchel has looked at every edit but those of held tables.
func (w *world) hasSealed(m *member) bool {
	where := " WHERE true"
	for _, id := range w.heldTables(m) {
		where += fmt.Sprint(" AND layer != ", id)
	}
	return query(w.t, m.db, m.engine.unsealed()+where)[0][0] == "0"
}

// butHeld returns v with the rows of a held table as they were last sealed.
func (w *world) butHeld(m *member, v view) view {
	v = maps.Clone(v)
	held := w.heldTables(m)
	isHeld := func(tag string) bool { return w.tableOf[tag] == m.held || held[w.tableOf[tag]] != 0 }
	maps.DeleteFunc(v, func(tag string, _ version) bool { return isHeld(tag) })
	for tag, row := range m.sealed {
		if isHeld(tag) && m.has(w.tableOf[tag]) {
			v[tag] = row
		}
	}
	return v
}

// expectOrdered records what a resolution or a revert has made of the rows before.
func (w *world) expectOrdered(m *member, before view) {
	after := w.read(m)
	w.expect(m, before, after)
	m.sealed = w.butHeld(m, after)
}

// editCentral edits central's tables directly. What the audit trail shows of that was meant.
func (w *world) editCentral() {
	m := w.members[0]
	last := query(w.t, m.db, "SELECT coalesce(max(n), 0) FROM audit")[0][0]
	w.edit(m)
	for _, entry := range w.audit(last) {
		w.make(m, entry.event)
	}
}

type auditEntry struct {
	event
	parent string
}

func (w *world) audit(after string) (entries []auditEntry) {
	for _, r := range query(w.t, w.members[0].db,
		"SELECT old_tag, old_a, old_b, new_tag, new_a, new_b, parent FROM audit WHERE n > "+after+" ORDER BY n") {
		for _, e := range events(version{r[0], r[1], r[2]}, version{r[3], r[4], r[5]}) {
			entries = append(entries, auditEntry{e, r[6]})
		}
	}
	return entries
}

// inspect checks what must hold at every moment.
func (w *world) inspect(m *member) {
	w.remember(m)
	for _, tb := range m.tables {
		for _, parent := range tb.parents {
			if wrong := query(w.t, m.db, misjoined(tb, parent)); wrong != nil {
				w.t.Fatalf("%s: rows of %s are joined to the wrong %s: %v", m.name, tb.name, parent, wrong)
			}
		}
	}
	if m.has("plot") {
		if wrong := query(w.t, m.db, "SELECT tag, drawn, outline(border) FROM plot WHERE outline(border) != drawn"); wrong != nil {
			w.t.Fatalf("%s has lines that no one drew: %v", m.name, wrong)
		}
	}
	problems, err := m.node.Problems(w.t.Context())
	must(w.t, err)
	for _, p := range problems {
		// A database that enforces foreign keys cannot hold every state on the way.
		_, lax := m.engine.(geoPackage)
		passing := p.Kind == "refused" && (!lax || w.hasSetAside(m, p.Subject)) || p.Kind == "held" && m.held != ""
		if !passing {
			w.t.Fatalf("%s: %s", m.name, p.Text)
		}
	}
}

func (w *world) check() {
	w.checkConverged()
	w.checkQuiet()
	records := w.conflictRecords()
	trail := w.audit("0")
	w.checkNothingInvented(trail, records)
	w.checkNothingLost(trail, records)
	w.checkOwed(trail, records)
}

func (w *world) checkConverged() {
	central := w.members[0]
	dump := func(m *member, tb table, where string) []string {
		columns := strings.Join(append(addedColumns(w.t, central.db, tb), "tag, a, b", tb.columns), ", ")
		return slices.Sorted(slices.Values(lines(query(w.t, m.db, m.engine.adapt("SELECT "+columns+" FROM "+tb.name+" WHERE "+where)))))
	}
	for _, m := range w.members[1:] {
		part := w.partOf(m)
		for _, tb := range tables {
			if m.has(tb.name) != (part[tb.name] != "") {
				w.t.Fatalf("%s syncs %v, and should have %v", m.name, m.tables, part)
			}
		}
		for _, tb := range m.tables {
			if got, want := dump(m, tb, "true"), dump(central, tb, part[tb.name]); !slices.Equal(got, want) {
				w.t.Fatalf("%s differs in %s:\n%s\ncentral has:\n%s", m.name, tb.name, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
	}
	for _, m := range w.members {
		s, err := m.node.Status(w.t.Context())
		must(w.t, err)
		// Central and the admin unit may have given orders that clash.
		s.Problems = slices.DeleteFunc(s.Problems, func(p node.Problem) bool {
			return p.Kind == "declined" || p.Kind == "key" && w.misdatedKey(p.Subject)
		})
		// Less time has passed than history is kept for, whatever the clocks said.
		w.inLedger(m, func(db *replica.DB) {
			if db.Meta.Pruned != 0 {
				w.t.Fatalf("%s has forgotten its revisions up to %d", m.name, db.Meta.Pruned)
			}
		})
		if s.Unsent != 0 || s.Unacknowledged != 0 || len(s.Problems) != 0 {
			w.t.Fatalf("%s is not done: %+v", m.name, s)
		}
		if here, there := w.openIDs(m, m), w.openIDs(central, m); !slices.Equal(here, there) {
			w.t.Fatalf("%s has the open conflicts %v, and central has %v for it", m.name, here, there)
		}
	}
	for _, orphans := range []string{
		"SELECT tag FROM tree WHERE species_id NOT IN (SELECT fid FROM species)",
		"SELECT tag FROM visit WHERE tree_id NOT IN (SELECT fid FROM tree)",
		"SELECT tag FROM link WHERE species_id NOT IN (SELECT fid FROM species)",
	} {
		if found := query(w.t, central.db, orphans); found != nil {
			w.t.Fatalf("central has orphans: %v", found)
		}
	}
}

func (w *world) openIDs(at, of *member) (ids []string) {
	open, err := at.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	for _, c := range open {
		// A unit that has lost its state does not get back its earlier records in layers that it no longer has.
		if c.Unit == of.name && (of.has(c.Layer) || !w.isForgotten(c.ID)) {
			ids = append(ids, c.ID+" in "+c.Layer)
		}
	}
	slices.Sort(ids)
	return ids
}

// isForgotten reports whether a record's unit has lost its edit.
func (w *world) isForgotten(id string) (forgotten bool) {
	w.inLedger(w.members[0], func(db *replica.DB) {
		c := db.Conflicts.Get(id)
		forgotten = c != nil && w.forgotten[c.Revision.ID]
	})
	return forgotten
}

// hasSetAside reports whether a unit has taken edits out of its tables that central has yet to judge.
// A row that is put back may meet the unique value of an edit that stands, until the next import that the layer takes.
func (w *world) hasSetAside(m *member, layer string) (found bool) {
	w.inLedger(m, func(db *replica.DB) {
		judged := db.Meta.Acked
		if ly, err := db.Layers.Find(layer); err == nil && ly.Paused() {
			judged = 0
		}
		for r := range db.Log.After(judged) {
			found = found || r.Parked && !m.central
		}
	})
	return found
}

// checkQuiet forces one more exchange, which must carry no rows.
func (w *world) checkQuiet() {
	var box stick
	for _, m := range slices.Backward(w.members) {
		_, err := importer.Run(w.t.Context(), m.node, &box, importer.Options{})
		must(w.t, err)
		written, err := export.Run(w.t.Context(), m.node, &box, export.Options{})
		must(w.t, err)
		for _, r := range written {
			if r.Rows != 0 {
				w.t.Fatalf("after all has settled, %s still sends rows: %+v", m.name, r)
			}
		}
	}
}
