package ledger

import (
	"encoding/binary"
	"iter"
	"slices"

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
func (e Entry) Op() wire.Op { return opOf(e.Before, e.After) }

func opOf(before, after wire.Row) wire.Op {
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
func (l *Ledger) Entries(first, last uint64) iter.Seq[[]Entry] {
	return l.entries(store.Span{From: keyEntry + be64(first), To: keyEntry + be64(last+1)})
}

// LayerEntries yields what one revision did to one layer.
func (l *Ledger) LayerEntries(seq uint64, ly *Layer) iter.Seq[[]Entry] {
	return l.entries(spanOf(keyEntry + be64(seq) + ly.key))
}

func (l *Ledger) entries(span store.Span) iter.Seq[[]Entry] {
	return func(yield func([]Entry) bool) {
		for pairs := range l.state.spans([]store.Span{span}) {
			l.Breathe()
			var batch []Entry
			for _, p := range pairs {
				seq, ly := binary.BigEndian.Uint64([]byte(p.Key[1:9])), l.byID[layerID(p.Key[9:])]
				if len(batch) > 0 && (batch[0].Seq != seq || batch[0].Layer != ly) {
					if !yield(batch) {
						return
					}
					batch = nil
				}
				batch = append(batch, l.decodeEntry(ly, p.Key[13:], seq, p.Value))
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// Entry returns what a revision did to a row, if anything.
func (l *Ledger) Entry(seq uint64, ly *Layer, id string) (Entry, bool) {
	s := l.state.get(keyEntry + be64(seq) + ly.key + id)
	return l.decodeEntry(ly, id, seq, s), s != ""
}

func (e Entry) encode() string {
	t := Tuple{Nums: []uint64{flag(e.Echo), e.Prev}, Rows: []wire.Row{e.Before, e.After}}
	if e.Saves != (Saves{}) {
		t.Nums = append(t.Nums, e.Saves.First, e.Saves.Last)
	}
	return t.encode()
}

func (l *Ledger) decodeEntry(ly *Layer, id string, seq uint64, s string) Entry {
	t := l.tuple(s, 4, 2)
	e := Entry{Layer: ly, ID: id, Seq: seq, Before: ly.Whole(t.Rows[0]), After: ly.Whole(t.Rows[1]), Echo: t.Nums[0] != 0, Prev: t.Nums[1]}
	e.Saves = Saves{First: t.Nums[2], Last: t.Nums[3]}
	if e.Op() == wire.Update {
		if e.After = ly.partial(t.Rows[1]); l.IsCentral() {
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

// change is one row's part in the open revision.
type change struct {
	before, after wire.Row
	// also sets further cells that count as touched, though they did not change.
	also  wire.Row
	echo  bool
	saves Saves
}

// log writes a change into the open revision, and returns rec stamped with it.
func (l *Ledger) log(ly *Layer, id string, rec Record, c change) Record {
	e := Entry{Before: c.before, After: c.after, Echo: c.echo, Prev: rec.Seq, Saves: c.saves}
	touched := []wire.Row{c.also}
	if rec.Seq == l.open.Seq {
		// A cascade or a trigger went on where the edit left off.
		first, _ := l.Entry(rec.Seq, ly, id)
		l.open.Counts.Add(first.Op(), -1)
		e.Saves = first.Saves
		if e.Before, e.Prev = first.Undo(c.before), first.Prev; e.Before == nil && e.After == nil {
			e.Before = c.before
		}
		if touched = append(touched, first.After); first.Op() == wire.Delete {
			touched = append(touched, c.after)
		}
	} else if !l.IsCentral() && rec.Seq <= l.Meta.Acked {
		l.setUpstream(ly, id, rec.Row)
	}
	l.open.Counts.Add(e.Op(), 1)
	if e.Op() == wire.Update {
		before, after := ly.KeyOf(e.Before), ly.KeyOf(e.Before)
		for _, patch := range append(touched, ly.Diff(e.Before, e.After)) {
			for i, v := range patch {
				if v.Kind != wire.Unset {
					before[i], after[i] = e.Before[i], e.After[i]
				}
			}
		}
		if e.After = after; l.IsCentral() {
			e.Before = before
		}
	}
	l.state.put(keyEntry+be64(l.open.Seq)+ly.key+id, e.encode())
	if rec.By != l.open.Author {
		rec.OtherSeq = rec.Seq
	}
	if rec.Sent != nil && !c.echo {
		rec.Sent = forget(ly, rec.Sent, c, rec.By != l.open.Author)
	}
	rec.Seq, rec.By = l.open.Seq, l.open.Author
	return rec
}

// forget drops from sent what a new edit makes obsolete.
func forget(ly *Layer, sent wire.Row, c change, otherAuthor bool) wire.Row {
	if otherAuthor || c.before == nil || c.after == nil {
		return nil
	}
	sent = slices.Clone(sent)
	for i, v := range ly.Diff(c.before, c.after) {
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
func (l *Ledger) History(ly *Layer, id string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for seq := l.Record(ly, id).Seq; seq != 0; {
			e, ok := l.Entry(seq, ly, id)
			if !ok || !yield(e) {
				return
			}
			seq = e.Prev
		}
	}
}
