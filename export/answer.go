package export

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// write gives out the sections of an answer that has been planned.
func (a *answer) write(out *output) {
	l := a.l
	l.Offer(a.unit, a.reports)
	first := a.from.Seq + 1
	if a.restart {
		first = 0
	}
	out.write(&wire.Range{From: []wire.RevisionID{a.from.ID}})
	for ids := range l.Offers(a.unit, first) {
		out.write(&wire.Range{From: ids})
	}
	for verdicts := range slices.Chunk(a.verdicts, store.BatchRows) {
		out.write(&wire.Verdicts{Judged: verdicts})
		out.written.Revisions += len(verdicts)
	}
	if a.tellsRoster() {
		for _, u := range l.Units() {
			out.write(&wire.Roster{Unit: u})
		}
	}
	for _, c := range a.census {
		out.write(&c)
	}
	for _, ly := range a.layers {
		if a.defines(ly) {
			out.write(&ly.Layer)
		}
	}
	// The unit's own rows get their numbers first, so that few have to move twice.
	for ly, items := range a.born.All() {
		keys := make([]wire.Row, len(items))
		for i, it := range items {
			keys[i] = it.Rows[0]
		}
		a.writeNumbers(out, ly, keys)
	}
	for ly, items := range a.conflicts.All() {
		l.PrefetchConflicts(ledger.IDs(items))
		for _, it := range items {
			c := l.Conflict(it.ID)
			a.conceal(ly, c)
			a.writeNumbers(out, ly, []wire.Row{c.Base, c.Unit, c.Central})
			out.write(c.Outgoing())
		}
	}
	for _, ly := range a.layers {
		if a.whole[ly] {
			a.writeSnapshot(out, ly)
		}
		for items := range a.touched.Batches(ly) {
			a.writeTouched(out, ly, items)
		}
	}
}

// conceal takes out of a record what its unit is not to see.
func (a *answer) conceal(ly *ledger.Layer, c *ledger.Conflict) {
	if ly.Mode == policy.Backup && c.Central != nil && !policy.Owns(&ly.Layer, a.unit.Name, c.Central) {
		c.Central = nil
	}
	if a.unit.Share(ly) != nil {
		return
	}
	// The unit had the layer in a time that central has lost, or never. It fills in its own rows.
	c.Central, c.OverBase = nil, nil
	if c.Base != nil && c.Unit != nil {
		c.Unit = ly.KeyOf(c.Unit).Patched(ly.Diff(c.Base, c.Unit))
	}
	if c.Base != nil {
		c.Base = ly.KeyOf(c.Base)
	}
}

func (a *answer) writeNumbers(out *output, ly *ledger.Layer, rows []wire.Row) {
	for _, numbers := range a.l.NumbersOf(ly, rows...) {
		out.write(numbers)
	}
}

// blocks returns a batcher that writes rows as changes, after the numbers that they need.
func (a *answer) blocks(out *output, ly *ledger.Layer, op wire.Op) *store.Batcher {
	return &store.Batcher{To: func(rows []wire.Row) error {
		for i, c := range ly.Columns {
			for n := 0; c.Dropped && n < len(rows); n++ {
				if rows[n][i].Kind != wire.Unset {
					rows[n][i] = c.Blank()
				}
			}
		}
		if op == wire.Insert || op == wire.Update {
			a.writeNumbers(out, ly, rows)
		}
		block := &wire.Block{Layer: ly.ID, Changes: make([]wire.Change, len(rows))}
		for i, row := range rows {
			block.Changes[i] = wire.Change{Op: op, New: row}
		}
		out.write(block)
		return nil
	}}
}

func (a *answer) writeSnapshot(out *output, ly *ledger.Layer) {
	l := a.l
	l.Progress.Start("writing "+ly.Name, ly.Rows)
	out.write(&wire.Snapshot{Layer: ly.ID, Partial: a.filtered(ly)})
	inserts := a.blocks(out, ly, wire.Insert)
	if a.filtered(ly) {
		for ids := range l.Members(a.unit, ly) {
			l.Breathe()
			l.Prefetch(ly, ids)
			for _, id := range ids {
				l.Fail(inserts.Add(l.Record(ly, id).Row))
			}
		}
	} else {
		for _, r := range l.Records(ly) {
			if l.Breathe(); r.Row != nil {
				l.Fail(inserts.Add(r.Row))
			}
		}
	}
	l.Fail(inserts.Flush())
}

func (a *answer) writeTouched(out *output, ly *ledger.Layer, items []ledger.Item) {
	l := a.l
	l.Prefetch(ly, ledger.IDs(items))
	inserts, updates, deletes := a.blocks(out, ly, wire.Insert), a.blocks(out, ly, wire.Update), a.blocks(out, ly, wire.Delete)
	removals, filtered := a.blocks(out, ly, wire.Remove), a.filtered(ly)
	if filtered {
		l.PrefetchMembers(a.unit, ly, ledger.IDs(items))
	}
	for _, it := range items {
		switch r, columns := l.Record(ly, it.ID), it.Rows[0]; {
		case r.Row == nil:
			l.Fail(deletes.Add(ly.KeyOf(r.Last)))
		case filtered && !l.IsMember(a.unit, ly, it.ID):
			l.Fail(removals.Add(ly.KeyOf(r.Row)))
		case columns == nil:
			l.Fail(inserts.Add(r.Row))
		default:
			for i, v := range columns {
				if v == present {
					columns[i] = r.Row[i]
				}
			}
			l.Fail(updates.Add(columns))
		}
	}
	for _, b := range []*store.Batcher{deletes, removals, updates, inserts} {
		l.Fail(b.Flush())
	}
}
