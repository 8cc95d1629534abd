package ledger

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Entry is what one revision did to one row.
type Entry struct {
	Layer *Layer
	ID    string
	Seq   uint64
	// Before is nil for an insert, and After for a delete. In an update, After
	// holds the key and the touched columns; so does Before at central, while a
	// unit keeps the whole row for its conflict records.
	Before, After wire.Row
	// Echo says that the result is not what the author has, so it is sent there too.
	Echo bool
	// Prev is the revision that changed the row before.
	Prev uint64
	// Saves are, at central, those of a unit's from which the edit came.
	Saves Saves
}

// Op returns what the entry did.
func (e Entry) Op() wire.Op { return OpOf(e.Before, e.After) }

func OpOf(before, after wire.Row) wire.Op {
	switch {
	case before == nil:
		return wire.Insert
	case after == nil:
		return wire.Delete
	}
	return wire.Update
}

// Result returns the whole row after an entry of a unit's.
func (e Entry) Result() wire.Row {
	if e.Op() == wire.Update {
		return e.Before.Patched(e.After)
	}
	return e.After
}

// Undo returns the row before the entry, given the row after it.
func (e Entry) Undo(row wire.Row) wire.Row {
	if e.Op() == wire.Update && row != nil {
		return row.Patched(e.Before)
	}
	return e.Before
}

// Redo returns the row after the entry, given a version from before it.
func (e Entry) Redo(row wire.Row) wire.Row {
	if e.Op() != wire.Update {
		return e.After
	}
	if row == nil {
		return nil
	}
	return row.Patched(e.After)
}

// Entries yields the entries of the revisions from first to last, in batches
// that each belong to one revision and one layer.
func (lg *Log) Entries(first, last uint64) iter.Seq[[]Entry] {
	return lg.entries(store.Span{From: state.KeyEntry + state.Num(first), To: state.KeyEntry + state.Num(last+1)})
}

// LayerEntries yields what one revision did to one layer.
func (lg *Log) LayerEntries(seq uint64, ly *Layer) iter.Seq[[]Entry] {
	return lg.entries(state.SpanOf(state.KeyEntry + state.Num(seq) + ly.Prefix))
}

func (lg *Log) entries(span store.Span) iter.Seq[[]Entry] {
	return func(yield func([]Entry) bool) {
		for pairs := range lg.state.Spans([]store.Span{span}) {
			lg.TrimCaches()
			var batch []Entry
			for _, p := range pairs {
				seq, ly := binary.BigEndian.Uint64([]byte(p.Key[1:9])), lg.layers.Get(state.LayerID(p.Key[9:]))
				if len(batch) > 0 && (batch[0].Seq != seq || batch[0].Layer != ly) {
					if !yield(batch) {
						return
					}
					batch = nil
				}
				batch = append(batch, lg.decodeEntry(ly, p.Key[13:], seq, p.Value))
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// Entry returns what a revision did to a row, if anything.
func (lg *Log) Entry(seq uint64, ly *Layer, id string) (Entry, bool) {
	s := lg.state.Get(state.KeyEntry + state.Num(seq) + ly.Prefix + id)
	return lg.decodeEntry(ly, id, seq, s), s != ""
}

func (e Entry) encode() string {
	t := state.Tuple{Nums: []uint64{state.Flag(e.Echo), e.Prev}, Rows: []wire.Row{e.Before, e.After}}
	if e.Saves != (Saves{}) {
		t.Nums = append(t.Nums, e.Saves.First, e.Saves.Last)
	}
	return t.Encode()
}

func (lg *Log) decodeEntry(ly *Layer, id string, seq uint64, s string) Entry {
	t := lg.state.Tuple(s, 4, 2)
	e := Entry{Layer: ly, ID: id, Seq: seq, Before: ly.Whole(t.Rows[0]), After: ly.Whole(t.Rows[1]), Echo: t.Nums[0] != 0, Prev: t.Nums[1]}
	e.Saves = Saves{First: t.Nums[2], Last: t.Nums[3]}
	if e.Op() == wire.Update {
		e.After = ly.partial(t.Rows[1])
		if lg.IsCentral() {
			e.Before = ly.partial(t.Rows[0])
		}
	}
	return e
}

// EntryIDs returns the rows that entries are about.
func EntryIDs(entries []Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return ids
}

// Change is one row's part in the open revision.
type Change struct {
	Before, After wire.Row
	// also sets further cells that count as touched, though they did not change.
	also  wire.Row
	Echo  bool
	saves Saves
}

// Write writes a change into the open revision, and returns rec stamped with it.
func (lg *Log) Write(ly *Layer, id string, rec Record, c Change) Record {
	e := Entry{Before: c.Before, After: c.After, Echo: c.Echo, Prev: rec.Seq, Saves: c.saves}
	touched := []wire.Row{c.also}
	if rec.Seq == lg.open.Seq {
		// A cascade or a trigger went on where the edit left off.
		first, _ := lg.Entry(rec.Seq, ly, id)
		lg.open.Counts.Add(first.Op(), -1)
		e.Saves = first.Saves
		e.Before, e.Prev = first.Undo(c.Before), first.Prev
		if e.Before == nil && e.After == nil {
			e.Before = c.Before
		}
		touched = append(touched, first.After)
		if first.Op() == wire.Delete {
			touched = append(touched, c.After)
		}
	} else if !lg.IsCentral() && rec.Seq <= lg.Meta.Acked {
		lg.upstream.set(ly, id, rec.Row)
	}
	lg.open.Counts.Add(e.Op(), 1)
	if e.Op() == wire.Update {
		before, after := ly.KeyOf(e.Before), ly.KeyOf(e.Before)
		for _, patch := range append(touched, ly.Diff(e.Before, e.After)) {
			for i, v := range patch {
				if v.Kind != wire.Unset {
					before[i], after[i] = e.Before[i], e.After[i]
				}
			}
		}
		e.After = after
		if lg.IsCentral() {
			e.Before = before
		}
	}
	lg.state.Put(state.KeyEntry+state.Num(lg.open.Seq)+ly.Prefix+id, e.encode())
	if rec.By != lg.open.Author {
		rec.OtherSeq = rec.Seq
	}
	if rec.Sent != nil && !c.Echo {
		rec.Sent = forget(ly, rec.Sent, c, rec.By != lg.open.Author)
	}
	rec.Seq, rec.By = lg.open.Seq, lg.open.Author
	return rec
}

// forget drops from sent what a new edit makes obsolete.
func forget(ly *Layer, sent wire.Row, c Change, otherAuthor bool) wire.Row {
	if otherAuthor || c.Before == nil || c.After == nil {
		return nil
	}
	sent = slices.Clone(sent)
	for i, v := range ly.Diff(c.Before, c.After) {
		if v.Kind != wire.Unset {
			sent[i] = wire.Value{}
		}
	}
	return sent
}

// SeenBy reports whether a unit that had reached central's revision seq knew
// the row as it is now.
func (r Record) SeenBy(unit wire.NodeID, seq uint64) bool {
	if r.By == unit {
		return r.OtherSeq <= seq
	}
	return r.Seq <= seq
}

// History yields the entries of a row, newest first, as far as they are kept.
func (lg *Log) History(ly *Layer, id string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for seq := lg.base.Get(ly, id).Seq; seq != 0; {
			e, ok := lg.Entry(seq, ly, id)
			if !ok || !yield(e) {
				return
			}
			seq = e.Prev
		}
	}
}

// A unit that is restored with its folder seals saves that it has sealed before. Each revision
// names its runs of saves, so central can tell which edits it has had, and which were undone since.

// Saves are the first and the last run that touched a row, counted from 1 among
// those that its revision has in the layer. Both are 0 if no save explains the edit.
type Saves struct {
	First uint64 `msgpack:"First"`
	Last  uint64 `msgpack:"Last"`
}

// RowAfter returns a row as one of this node's revisions left it.
func (lg *Log) RowAfter(seq uint64, ly *Layer, id string) wire.Row {
	row := lg.base.Get(ly, id).Row
	for e := range lg.History(ly, id) {
		if e.Seq <= seq {
			break
		}
		row = e.Undo(row)
	}
	return row
}

// HadSinceRestore reports whether central's row has had, at some time since it
// was restored, each value that a unit offers as lost. A nil patch offers a delete.
func (lg *Log) HadSinceRestore(ly *Layer, id string, patch wire.Row) bool {
	lacking, wasGone := slices.Clone(patch), false
	meet := func(version wire.Row) {
		wasGone = wasGone || version == nil
		for i := range min(len(version), len(lacking)) {
			if c := &ly.Columns[i]; c.Dropped || c.Latest || c.Same(version[i], lacking[i]) {
				lacking[i] = wire.Value{}
			}
		}
	}
	meet(lg.base.Get(ly, id).Row)
	for e := range lg.History(ly, id) {
		if e.Seq <= lg.Meta.RestoredAt {
			break
		}
		meet(e.Before)
		meet(e.After)
	}
	if patch == nil {
		return wasGone
	}
	return !slices.ContainsFunc(lacking, func(v wire.Value) bool { return v.Kind != wire.Unset })
}

// madeIn returns the revision that first had a row, or nil if that is older than the history.
func (lg *Log) madeIn(ly *Layer, id string) (r *Revision, known bool) {
	for e := range lg.History(ly, id) {
		if e.Prev == 0 && e.Op() == wire.Insert {
			return lg.Get(e.Seq), true
		}
	}
	return nil, lg.base.Get(ly, id).Known()
}
