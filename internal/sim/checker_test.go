package sim

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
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
}

func newChecker() checker {
	return checker{map[event]int{}, map[string][]deletion{}, map[string][]string{}}
}

func (w *world) read(m *member) view {
	v := view{}
	if m.tables == nil {
		return v
	}
	var parts []string
	for _, tb := range m.tables {
		parts = append(parts, "SELECT tag, a, b FROM "+tb.name)
	}
	for _, row := range query(w.t, m.db, strings.Join(parts, " UNION ALL ")) {
		if _, twice := v[row[0]]; twice {
			w.t.Fatalf("%s has row %s twice", m.name, row[0])
		}
		v[row[0]] = version{row[0], row[1], row[2]}
		for _, value := range row {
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
	if !m.central && query(w.t, m.db, m.engine.unsealed())[0][0] == "0" {
		w.expect(m, m.sealed, edited)
		m.sealed = w.read(m)
	}
	w.inspect(m)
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
	for _, r := range query(w.t, w.members[0].db, "SELECT old_tag, old_a, old_b, new_tag, new_a, new_b, parent FROM audit WHERE n > "+after+" ORDER BY n") {
		for _, e := range events(version{r[0], r[1], r[2]}, version{r[3], r[4], r[5]}) {
			entries = append(entries, auditEntry{e, r[6]})
		}
	}
	return entries
}

// inspect checks what must hold at every moment.
func (w *world) inspect(m *member) {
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
		if _, lax := m.engine.(geoPackage); lax || p.Kind != "refused" {
			w.t.Fatalf("%s: %s", m.name, p.Text)
		}
	}
}

func (w *world) check() {
	w.checkConverged()
	w.checkQuiet()
	records := w.conflictRecords()
	trail := w.audit("0")
	w.checkNothingInvented(trail)
	w.checkNothingLost(trail, records)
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
		s.Problems = slices.DeleteFunc(s.Problems, func(p node.Problem) bool { return p.Kind == "declined" })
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
		// A unit that has lost its state does not get back the records of layers that it no longer has.
		if c.Unit == of.name && (w.kind == 0 || of.has(c.Layer)) {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids)
	return ids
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

// conflictRecords returns the base and the unit's version of every record at central.
func (w *world) conflictRecords() (records []event) {
	central := w.members[0].node
	var ids []string
	must(w.t, (*site.Site)(central).Do(w.t.Context(), store.Read, func(l *ledger.Ledger) error {
		for c := range l.Conflicts("") {
			ids = append(ids, c.ID)
		}
		return nil
	}))
	for _, id := range ids {
		c, err := central.Conflict(w.t.Context(), id)
		must(w.t, err)
		w.checkBorder(c)
		records = append(records, event{w.versionOf(c, c.Rows.Base), w.versionOf(c, c.Rows.Unit)})
	}
	return records
}

// checkBorder finds a rejected edit of a line whose record does not have that line.
func (w *world) checkBorder(c node.Conflict) {
	cell := func(row node.Row, name string) string {
		if i := slices.IndexFunc(row, func(c node.Cell) bool { return c.Column == name }); i >= 0 {
			return row[i].Value.Data
		}
		return ""
	}
	if drawn := cell(c.Rows.Unit, "drawn"); drawn != cell(c.Rows.Base, "drawn") && drawn != "" && cell(c.Rows.Unit, "border") != string(lineWKB(drawn)) {
		w.t.Fatalf("the record of conflict %s lacks the line %s", c.ID, drawn)
	}
}

func (w *world) versionOf(c node.Conflict, row node.Row) (v version) {
	for _, cell := range row {
		// Only its unit can complete a record, and it may have been restored, revoked or denied the layer.
		if cell.Value.Kind == 0 && w.kind != 0 {
			continue
		} else if cell.Value.Kind == 0 {
			w.t.Fatalf("the record of conflict %s is not whole: %+v", c.ID, *c.Rows)
		}
		if into := map[string]*string{"tag": &v.tag, "a": &v.a, "b": &v.b}[cell.Column]; into != nil {
			*into = cell.String()
		}
	}
	return v
}

// checkNothingInvented finds an edit that applied twice, or over a value that its author never saw.
func (w *world) checkNothingInvented(trail []auditEntry) {
	applied := map[event]int{}
	for _, entry := range trail {
		if applied[entry.event]++; applied[entry.event] <= w.made[entry.event] {
			continue
		}
		cascaded := entry.after.tag == "" && slices.ContainsFunc(w.deleted[entry.parent], func(d deletion) bool {
			return !slices.ContainsFunc([]string{entry.before.a, entry.before.b}, func(value string) bool {
				step, ok := d.by.seen[value]
				return !ok || step > d.step
			})
		})
		if !cascaded {
			w.t.Fatalf("central overwrote %v with %v, which was done %d times and applied %d times", entry.before, entry.after, w.made[entry.event], applied[entry.event])
		}
	}
}

// checkNothingLost finds an edit that is neither in the audit trail nor in a conflict record.
func (w *world) checkNothingLost(trail []auditEntry, records []event) {
	kept := map[string]bool{}
	keep := func(v version) {
		kept[v.tag+v.a], kept[v.tag+v.b] = true, true
	}
	gone := map[string]bool{}
	// came and went hold the last place in the trail at which a value came, and a row went.
	came, went := map[string]int{}, map[string]int{}
	for i, entry := range trail {
		keep(entry.after)
		if came[entry.after.a] = i; entry.after.tag == "" {
			went[entry.before.tag] = i
		}
		// A value taken from one version of a key into another needs no edit if the first went in after all, or was kept at central.
		for _, tag := range w.takenInto[entry.after.a] {
			kept[tag+entry.after.a] = true
		}
		gone[entry.before.tag] = gone[entry.before.tag] || entry.after.tag == ""
	}
	for _, r := range records {
		// A record that was never completed has the edited values, with no tag or that of an earlier row with its key.
		if keep(r.after); w.kind != 0 {
			keep(version{a: r.after.a, b: r.after.b})
		}
		// A rejected delete is on record, and a row that never went in needs none.
		if r.before.tag != r.after.tag {
			gone[r.before.tag], gone[r.after.tag] = true, true
		}
	}
	for e, times := range w.made {
		if times == 0 || e.before.tag == e.after.tag && kept[e.after.a] {
			continue
		}
		// A unit that takes a value into a row changes nothing if central has put the whole version with that value in the row's place.
		if at, replaced := went[e.after.tag]; replaced && e.before.tag == e.after.tag && came[e.after.a] > at {
			continue
		}
		if v := e.after; v.tag == "" && !gone[e.before.tag] || v.tag != "" && (!kept[v.tag+v.a] || v.b != "" && !kept[v.tag+v.b]) {
			w.t.Fatalf("the edit from %v to %v is lost", e.before, e.after)
		}
	}
}
