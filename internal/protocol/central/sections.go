package central

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// write writes the sections of an answer that has been planned. The unit reads them in this same order.
func (a *answer) write(out *protocol.Output) {
	db := a.db
	db.Exchanges.NoteOffer(a.unit, a.reports)

	// The range and the verdicts are read by readRange and readVerdicts, in unit/receive.go.
	first := a.from.Seq + 1
	if a.restart {
		first = 0
	}
	out.Write(&wire.Range{From: []wire.RevisionID{a.from.ID}})
	for ids := range db.Exchanges.Offers(a.unit, first) {
		out.Write(&wire.Range{From: ids})
	}
	for verdicts := range slices.Chunk(a.verdicts, store.BatchRows) {
		out.Write(&wire.Verdicts{Judged: verdicts})
		out.Written.Revisions += len(verdicts)
	}

	// The roster, the census and the definitions are read in unit/layers.go.
	if a.tellsRoster() {
		for _, u := range db.Peers.Units() {
			out.Write(&wire.Roster{Unit: u})
		}
	}
	for _, c := range a.census {
		out.Write(&c)
	}
	for _, ly := range a.layers {
		if a.defines(ly) {
			out.Write(&ly.Layer)
		}
	}

	// The aliases are read in unit/aliases.go.
	for s := range a.aliases() {
		out.Write(s)
	}

	a.writeBlended(out)

	// These numbers and the conflict records are read in unit/conflicts.go.
	// The unit's own rows get their numbers first, so that few have to move twice.
	for ly, items := range a.born.All() {
		keys := make([]wire.Row, len(items))
		for i, it := range items {
			keys[i] = it.Value
		}
		a.writeNumbers(out, ly, keys)
	}
	for ly, items := range a.conflicts.All() {
		db.Conflicts.Prefetch(ledger.IDs(items))
		for _, it := range items {
			db.TrimCaches()
			c := db.Conflicts.Get(it.ID)
			a.conceal(ly, c)
			a.writeNumbers(out, ly, []wire.Row{c.Base, c.Unit, c.Central})
			if a.unitHasRowsOf(ly, c) {
				out.Write(protocol.Abridge(ly, *c.Outgoing()))
			} else {
				out.Write(c.Outgoing())
			}
		}
	}

	// The rows are read in unit/rows.go.
	for _, ly := range a.layers {
		if a.whole[ly] {
			a.writeSnapshot(out, ly)
		}
		for items := range a.touched.Batches(ly) {
			a.writeTouched(out, ly, items)
		}
	}
	for s := range a.aliases() {
		a.deleteAliased(out, s)
	}
}

// unitHasRowsOf reports whether the unit still has the edit in a record, or has had the record before.
func (a *answer) unitHasRowsOf(ly *ledger.Layer, c *ledger.Conflict) bool {
	if !a.unit.ReadsFormat2() || a.restart || !a.follows(ly) {
		return false
	}
	if r := a.db.Log.Get(c.Opened); a.own[c.Opened] && r.Source == c.Revision {
		return c.Cause.Code != reason.TwoChoices && c.Cause.Code != reason.Repeated
	}
	return c.Resolution != "" && c.Opened != 0 && c.Opened <= a.from.Seq
}

// writeBlended tells the unit which of its edits were merged with others. takeMerged in unit/rows.go reads that.
func (a *answer) writeBlended(out *protocol.Output) {
	for ly, items := range a.blended.All() {
		var sections []*wire.Merged
		for _, it := range items {
			seq := uint64(state.NumOf(it.ID))
			e, _ := a.db.Log.Entry(seq, ly, it.ID[state.NumSize:])
			s := &wire.Merged{Layer: ly.ID, Revision: a.db.Log.Get(seq).Source, From: e.Blend.From}
			if n := len(sections); n == 0 || sections[n-1].Revision != s.Revision || !slices.Equal(sections[n-1].From, s.From) {
				sections = append(sections, s)
			}
			s = sections[len(sections)-1]
			s.Keys = append(s.Keys, it.Value)
		}
		for _, s := range sections {
			out.Write(s)
		}
	}
}

// aliases yields the keys of the unit's rows that central has replaced within the answer's range.
func (a *answer) aliases() iter.Seq[*wire.Aliases] {
	if a.restart {
		return a.db.Aliases.Announced(a.unit.ID, 0)
	}
	return a.db.Aliases.Announced(a.unit.ID, a.from.Seq)
}

// deleteAliased deletes the rows that a unit still has under their old keys, if it has not followed an alias. The first
// release follows none.
func (a *answer) deleteAliased(out *protocol.Output, s *wire.Aliases) {
	ly := a.db.Layers.Get(s.Layer)
	if !a.follows(ly) || !slices.Equal(s.Columns, ly.Key) {
		return
	}
	keys := make([]wire.Row, len(s.From))
	ids := make([]string, len(s.From))
	for n, cells := range s.From {
		keys[n] = ly.Spread(cells, s.Columns)
		ids[n] = ly.Identity(keys[n])
	}
	a.db.Base.Prefetch(ly, ids)
	deletes := a.blocks(out, ly, wire.Delete)
	for n, key := range keys {
		if a.db.Base.Get(ly, ids[n]).Row == nil {
			a.db.Fail(deletes.Add(key))
		}
	}
	a.db.Fail(deletes.Flush())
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
	c.Central = nil
	c.OverBase = nil
	if c.Base != nil && c.Unit != nil {
		c.Unit = ly.KeyOf(c.Unit).Patched(ly.Diff(c.Base, c.Unit))
	}
	if c.Base != nil {
		c.Base = ly.KeyOf(c.Base)
	}
}

// writeNumbers tells the unit the final number of each birth id in rows. takeNumbers in unit/rows.go reads them.
func (a *answer) writeNumbers(out *protocol.Output, ly *ledger.Layer, rows []wire.Row) {
	for _, numbers := range a.db.Numbers.NumbersOf(ly, rows...) {
		out.Write(numbers)
	}
}

// blocks returns a batcher that writes rows as changes, after the numbers that they need.
func (a *answer) blocks(out *protocol.Output, ly *ledger.Layer, op wire.Op) *store.Batcher {
	return &store.Batcher{To: func(rows []wire.Row) error {
		for i, c := range ly.Columns {
			if !c.Dropped {
				continue
			}
			for _, row := range rows {
				if row[i].Kind != wire.Unset {
					row[i] = c.Blank()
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
		out.Write(block)
		return nil
	}}
}

// writeSnapshot writes every row that the unit gets of a layer. takeSnapshot and takeBlock in unit/rows.go read them.
func (a *answer) writeSnapshot(out *protocol.Output, ly *ledger.Layer) {
	db := a.db
	db.Progress.Start("writing "+ly.Name, ly.Rows)
	out.Write(&wire.Snapshot{Layer: ly.ID, Partial: a.filtered(ly)})
	inserts := a.blocks(out, ly, wire.Insert)
	if a.filtered(ly) {
		for ids := range db.Parts.Members(a.unit, ly) {
			db.TrimCaches()
			db.Base.Prefetch(ly, ids)
			for _, id := range ids {
				db.Fail(inserts.Add(db.Base.Get(ly, id).Row))
			}
		}
	} else {
		for _, r := range db.Base.All(ly) {
			db.TrimCaches()
			if r.Row != nil {
				db.Fail(inserts.Add(r.Row))
			}
		}
	}
	db.Fail(inserts.Flush())
}

// writeTouched writes the present state of a batch of rows from [answer.touched]. takeBlock in unit/rows.go reads
// them.
func (a *answer) writeTouched(out *protocol.Output, ly *ledger.Layer, items []ledger.Item[wire.Row]) {
	db := a.db
	db.Base.Prefetch(ly, ledger.IDs(items))
	inserts := a.blocks(out, ly, wire.Insert)
	updates := a.blocks(out, ly, wire.Update)
	deletes := a.blocks(out, ly, wire.Delete)
	removals := a.blocks(out, ly, wire.Remove)
	filtered := a.filtered(ly)
	if filtered {
		db.Parts.PrefetchMembers(a.unit, ly, ledger.IDs(items))
	}
	for _, it := range items {
		r := db.Base.Get(ly, it.ID)
		columns := it.Value
		switch {
		case r.Row == nil:
			db.Fail(deletes.Add(ly.KeyOf(r.Last)))
		case filtered && !db.Parts.IsMember(a.unit, ly, it.ID):
			db.Fail(removals.Add(ly.KeyOf(r.Row)))
		case columns == nil:
			db.Fail(inserts.Add(r.Row))
		default:
			for i, v := range columns {
				if v == currentValue {
					columns[i] = r.Row[i]
				}
			}
			db.Fail(updates.Add(columns))
		}
	}
	for _, b := range []*store.Batcher{deletes, removals, updates, inserts} {
		db.Fail(b.Flush())
	}
}
