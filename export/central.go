package export

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
)

// answer is central's bundle for one unit: the present state of what was
// touched since the position that the unit last reported.
type answer struct {
	l       *ledger.Ledger
	unit    *ledger.Peer
	from    bundle.Position
	restart bool
	// whole marks the layers that go as a snapshot.
	whole    map[*ledger.Layer]bool
	verdicts []bundle.Verdict
	// own marks central's revisions that judged the unit's: true if they are left out.
	own map[uint64]bool
	// touched holds, for each row, whether it goes whole, and else the columns that go.
	touched *ledger.Set
	// born holds the keys of the unit's own new rows, and conflicts the ids of its records.
	born, conflicts *ledger.Set
}

// planAnswer plans it, and returns what sets its content apart.
func planAnswer(l *ledger.Ledger, unit *ledger.Peer, m *message) string {
	a := &answer{
		l: l, unit: unit, from: unit.Report.Position, whole: map[*ledger.Layer]bool{}, own: map[uint64]bool{},
		touched: l.NewSet(), born: l.NewSet(), conflicts: l.NewSet(),
	}
	a.restart = unit.Gap || !l.Has(a.from)
	defined := false
	for _, ly := range l.Layers() {
		wanted := slices.ContainsFunc(unit.Report.Layers, func(r bundle.LayerReport) bool { return r.ID == ly.ID && r.Want })
		if a.restart || ly.Added > a.from.Seq || wanted {
			a.whole[ly] = true
		}
		defined = defined || a.defines(ly)
	}
	if a.restart {
		a.gatherAll()
	} else {
		a.gatherRange()
	}
	m.head.Restart, m.body = a.restart, a.write
	m.news = defined || len(a.whole) > 0 || !a.touched.Empty() || !a.conflicts.Empty()
	m.written.Carried = !a.restart && len(a.whole) == 0 && a.from != l.Meta.Head || a.from.Seq == 0
	return fmt.Sprint(a.from, a.restart, len(a.whole), a.verdicts)
}

func (a *answer) defines(ly *ledger.Layer) bool { return a.whole[ly] || ly.Changed > a.from.Seq }

func (a *answer) include(c *ledger.Conflict) {
	if c.Author == a.unit.ID {
		a.conflicts.Put(a.l.Layer(c.Layer), c.ID, ledger.Tuple{})
	}
}

func (a *answer) gatherAll() {
	for p := range a.l.AllJudged(a.unit) {
		a.verdicts = append(a.verdicts, bundle.Verdict{Position: p})
	}
	for c := range a.l.Conflicts("") {
		a.include(c)
	}
}

func (a *answer) gatherRange() {
	l := a.l
	for r := range l.Revisions(a.from.Seq) {
		if r.Author == a.unit.ID {
			// Only its last bundle shows what the unit still has: it may have been restored.
			_, inLast := l.Judged(a.unit, r.Source.ID)
			a.verdicts = append(a.verdicts, bundle.Verdict{Position: r.Source, LeftOut: inLast})
			a.own[r.Seq] = inLast
		}
		for c := range l.Mentioned(r) {
			a.include(c)
		}
	}
	for entries := range l.Entries(a.from.Seq+1, l.Meta.Head.Seq) {
		for _, e := range entries {
			leftOut, own := a.own[e.Seq]
			if own && e.Layer.Numbered && e.Op() == bundle.Insert {
				a.born.Put(e.Layer, e.ID, ledger.Tuple{Rows: []bundle.Row{e.Layer.KeyOf(e.After)}})
			}
			if !a.whole[e.Layer] && (!leftOut || e.Echo) {
				a.touch(e)
			}
		}
	}
}

func (a *answer) touch(e ledger.Entry) {
	var columns bundle.Row
	if t, seen := a.touched.Get(e.Layer, e.ID); e.Op() == bundle.Update && (!seen || t.Rows[0] != nil) {
		if columns = make(bundle.Row, len(e.After)); seen {
			columns = t.Rows[0]
		}
		for i, v := range e.After {
			if v.Kind != bundle.Unset {
				columns[i].Kind = bundle.Null
			}
		}
	}
	a.touched.Put(e.Layer, e.ID, ledger.Tuple{Rows: []bundle.Row{columns}})
}

func (a *answer) write(out *output) {
	l := a.l
	l.Offer(a.unit)
	first := a.from.Seq + 1
	if a.restart {
		first = 0
	}
	out.write(&bundle.Range{From: []bundle.RevisionID{a.from.ID}})
	for ids := range l.Offers(a.unit, first) {
		out.write(&bundle.Range{From: ids})
	}
	for verdicts := range slices.Chunk(a.verdicts, store.BatchRows) {
		out.write(&bundle.Verdicts{Judged: verdicts})
		out.result.Revisions += len(verdicts)
	}
	for _, ly := range l.Layers() {
		if a.defines(ly) {
			out.write(&ly.Layer)
		}
	}
	// The unit's own rows get their numbers first, so that few have to move twice.
	for ly, items := range a.born.All() {
		keys := make([]bundle.Row, len(items))
		for i, it := range items {
			keys[i] = it.Rows[0]
		}
		a.writeNumbers(out, ly, keys)
	}
	for ly, items := range a.conflicts.All() {
		l.PrefetchConflicts(ledger.IDs(items))
		for _, it := range items {
			c := l.Conflict(it.ID)
			a.writeNumbers(out, ly, []bundle.Row{c.Base, c.Unit, c.Central})
			out.write(&c.Conflict)
		}
	}
	for _, ly := range l.Layers() {
		if a.whole[ly] {
			a.writeSnapshot(out, ly)
		}
		for items := range a.touched.Batches(ly) {
			a.writeTouched(out, ly, items)
		}
	}
}

func (a *answer) writeNumbers(out *output, ly *ledger.Layer, rows []bundle.Row) {
	for _, numbers := range a.l.NumbersOf(ly, rows...) {
		out.write(numbers)
	}
}

// blocks returns a batcher that writes rows as changes, after the numbers that they need.
func (a *answer) blocks(out *output, ly *ledger.Layer, op bundle.Op) *store.Batcher {
	return &store.Batcher{To: func(rows []bundle.Row) error {
		if op != bundle.Delete {
			a.writeNumbers(out, ly, rows)
		}
		block := &bundle.Block{Layer: ly.ID, Changes: make([]bundle.Change, len(rows))}
		for i, row := range rows {
			block.Changes[i] = bundle.Change{Op: op, New: row}
		}
		out.write(block)
		return nil
	}}
}

func (a *answer) writeSnapshot(out *output, ly *ledger.Layer) {
	l := a.l
	l.Progress.Start("writing "+ly.Name, ly.Rows)
	out.write(&bundle.Snapshot{Layer: ly.ID})
	inserts := a.blocks(out, ly, bundle.Insert)
	for _, r := range l.Records(ly) {
		if l.Breathe(); r.Row != nil {
			l.Fail(inserts.Add(r.Row))
		}
	}
	l.Fail(inserts.Flush())
}

func (a *answer) writeTouched(out *output, ly *ledger.Layer, items []ledger.Item) {
	l := a.l
	l.Prefetch(ly, ledger.IDs(items))
	inserts, updates, deletes := a.blocks(out, ly, bundle.Insert), a.blocks(out, ly, bundle.Update), a.blocks(out, ly, bundle.Delete)
	for _, it := range items {
		switch r, columns := l.Record(ly, it.ID), it.Rows[0]; {
		case r.Row == nil:
			l.Fail(deletes.Add(ly.KeyOf(r.Last)))
		case columns == nil:
			l.Fail(inserts.Add(r.Row))
		default:
			for i, v := range columns {
				if v.Kind != bundle.Unset {
					columns[i] = r.Row[i]
				}
			}
			l.Fail(updates.Add(columns))
		}
	}
	for _, b := range []*store.Batcher{deletes, updates, inserts} {
		l.Fail(b.Flush())
	}
}
