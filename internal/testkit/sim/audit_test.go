package sim

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// record is a conflict record at central: its base and the unit's version.
type record struct {
	event
	// forgotten says that its unit has lost the edit; resumed, that central took several edits in as one.
	forgotten, resumed bool
	// narrowed says that later edits of its unit's have gone in, and taken the place of some of its values.
	narrowed bool
}

func (w *world) conflictRecords() (records []record) {
	central := w.members[0]
	var stored []*ledger.Conflict
	w.inLedger(central, func(db *replica.DB) {
		stored = slices.Collect(db.Conflicts.All(""))
		for r := range db.Log.After(0) {
			if r.Author != 0 && r.Source.Seq == 0 {
				w.tally.add("resumed", int(r.Counts.Total()))
			}
		}
	})
	for _, s := range stored {
		c, err := central.node.PeekConflict(w.t.Context(), s.ID)
		must(w.t, err)
		w.checkBorder(c)
		w.tally.add(c.Code, 1)
		w.tally.add(c.Resolution, 1)
		r := record{event: event{versionOf(c.Rows.Base), versionOf(c.Rows.Unit)}, forgotten: w.forgotten[s.Revision.ID]}
		r.resumed = s.Resolution == ledger.KeptUnit && (s.Added || s.OverBase != nil)
		r.narrowed = s.OverUnit != nil
		if !r.forgotten && slices.ContainsFunc(slices.Concat(c.Rows.Base, c.Rows.Unit), func(cell node.Cell) bool {
			return cell.Value.Kind == wire.Unset
		}) {
			w.t.Fatalf("the record of conflict %s is not whole: %+v", c.ID, *c.Rows)
		}
		w.log("record ", c.ID, " of ", c.Unit, " in ", s.Revision.Seq, ": ",
			c.Code, " ", c.Resolution, " ", r.event, " ", versionOf(c.Rows.Central))
		records = append(records, r)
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
	if drawn := cell(c.Rows.Unit, "drawn"); drawn != cell(c.Rows.Base, "drawn") && drawn != "" &&
		cell(c.Rows.Unit, "border") != string(lineWKB(drawn)) {
		w.t.Fatalf("the record of conflict %s lacks the line %s", c.ID, drawn)
	}
}

func versionOf(row node.Row) (v version) {
	for _, cell := range row {
		if into := map[string]*string{"tag": &v.tag, "a": &v.a, "b": &v.b}[cell.Column]; into != nil && cell.Value.Kind != wire.Unset {
			*into = cell.String()
		}
	}
	return v
}

// isSumOf reports whether an event is what a record of several edits asks for.
func (e event) isSumOf(r record) bool {
	return r.resumed && slices.Contains(events(r.before, r.after), e)
}

// checkNothingInvented finds an edit that applied twice, or over a value that its author never saw.
func (w *world) checkNothingInvented(trail []auditEntry, records []record) {
	applied := map[event]int{}
	for _, entry := range trail {
		applied[entry.event]++
		// Central may resume an insert that its author has meanwhile deleted and made again, by a choice or a revert.
		wasDeleted := entry.before.tag == "" && applied[event{before: entry.after}] == applied[entry.event]-1
		if wasDeleted && applied[entry.event] == w.made[entry.event]+1 && slices.ContainsFunc(records, entry.isSumOf) {
			continue
		}
		once := w.permitted[entry.event] || slices.ContainsFunc(records, entry.isSumOf)
		if applied[entry.event] <= w.made[entry.event] || once && applied[entry.event] == 1 {
			continue
		}
		cascaded := entry.after.tag == "" && slices.ContainsFunc(w.deleted[entry.parent], func(d deletion) bool {
			return !slices.ContainsFunc([]string{entry.before.a, entry.before.b}, func(value string) bool {
				step, ok := d.by.seen[value]
				return !ok || step > d.step
			})
		})
		if !cascaded {
			w.t.Fatalf("central overwrote %v with %v, which was done %d times and applied %d times",
				entry.before, entry.after, w.made[entry.event], applied[entry.event])
		}
	}
}

// checkNothingLost finds an edit that is neither in the audit trail nor in a conflict record.
func (w *world) checkNothingLost(trail []auditEntry, records []record) {
	kept := map[string]bool{}
	keep := func(v version) {
		kept[v.tag+v.a], kept[v.tag+v.b] = true, true
	}
	gone := map[string]bool{}
	// came and went hold the last place in the trail at which a value came, and a row went.
	came, went := map[string]int{}, map[string]int{}
	for i, entry := range trail {
		keep(entry.after)
		came[entry.after.a] = i
		if entry.after.tag == "" {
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
		keep(r.after)
		if r.forgotten {
			keep(version{a: r.after.a, b: r.after.b})
		}
		// A rejected delete is on record, and a row that never went in needs none.
		if r.before.tag != r.after.tag {
			gone[r.before.tag], gone[r.after.tag] = true, true
		}
	}
	final := w.read(w.members[0])
	for e, times := range w.made {
		// Each copy of a database may delete a row that neither has sealed, and central never hears of it.
		if e.after.tag == "" && !kept[e.before.tag+e.before.a] && final[e.before.tag].tag == "" && w.made[event{after: e.before}] == 0 {
			continue
		}
		// So it is too if a revert of that delete is the only way in which the row has come to central.
		if revived := w.revived[e.before.tag]; e.after.tag == "" && revived > 0 && w.made[event{after: e.before}] == revived {
			continue
		}
		if times == 0 || e.before.tag == e.after.tag && kept[e.after.a] {
			continue
		}
		if slices.ContainsFunc(records, func(r record) bool { return r.narrowed && w.wasReplaced(e, r.after) }) {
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

// checkOwed finds a value that a restore took from central, and that no unit has given back though it had it.
func (w *world) checkOwed(trail []auditEntry, records []record) {
	for _, value := range w.owed {
		has := func(v version) bool { return v.a == value || v.b == value }
		replaced := slices.ContainsFunc(slices.Collect(maps.Keys(w.made)), func(e event) bool { return has(e.before) })
		if !replaced && !slices.ContainsFunc(trail, func(e auditEntry) bool { return has(e.after) }) &&
			!slices.ContainsFunc(records, func(r record) bool { return has(r.after) }) {
			w.t.Fatalf("central has lost its own value %s, which a unit had", value)
		}
	}
}

// wasReplaced reports whether every value that an edit set is in a later version of its row, or was changed on the way there.
func (w *world) wasReplaced(e event, later version) bool {
	leadsTo := func(value string) bool {
		for reached := []string{value}; len(reached) < 100; {
			if slices.Contains(reached, later.a) || slices.Contains(reached, later.b) {
				return true
			}
			known := len(reached)
			for next := range w.made {
				if next.before.tag == next.after.tag && slices.Contains(reached, next.before.a) && !slices.Contains(reached, next.after.a) {
					reached = append(reached, next.after.a)
				}
			}
			if len(reached) == known {
				break
			}
		}
		return false
	}
	return e.after.tag != "" && e.after.tag == later.tag && leadsTo(e.after.a) && (e.after.b == "" || leadsTo(e.after.b))
}
