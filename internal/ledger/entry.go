package ledger

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Entry is what one revision did to one row.
type Entry struct {
	Layer *Layer
	// ID is the row's identity, and Seq the revision's number.
	ID  string
	Seq uint64
	// Before is nil for an insert, and After for a delete. In an update, After
	// holds the key and the touched columns; so does Before at central, while a
	// unit keeps the whole row for its conflict records.
	Before, After wire.Row
	// Echo says that the result is not what the author has, so it is sent there too.
	Echo bool
	// Prev is the revision that changed the row before.
	Prev uint64
	// formerID is the identity under which a unit's entry is kept, if central has replaced the row's key since.
	formerID string
	// Saves are those of the author's from which the edit came.
	Saves Saves
	Blend Blend
}

// Saves says which of an editor's saves an edit came from: the first and the last run of them that touched the row.
// Runs are counted from 1 among those that the revision has in the layer. Both are 0 if no save explains the edit.
//
// A unit that is restored with its folder seals saves that it has sealed before. By these, central can tell which
// edits it has had, and which were undone since.
type Saves struct {
	First uint64 `msgpack:"First"`
	Last  uint64 `msgpack:"Last"`
}

// Op returns what the entry did.
func (e Entry) Op() wire.Op { return OpOf(e.Before, e.After) }

// OpOf returns the kind of edit that leads from one version of a row to another. A version is nil where there is no
// row.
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

func entryKey(seq uint64, ly *Layer, id string) string {
	return state.KeyEntry + state.Num(seq) + ly.Prefix + id
}

func renamedKey(seq uint64, ly *Layer, id string) string {
	return state.KeyRenamed + state.Num(seq) + ly.Prefix + id
}

// splitNumberedKey takes apart a key that is a kind, a number, a layer and a row, as an entry's is.
func splitNumberedKey(key string) (number uint64, layer wire.LayerID, id string) {
	const layerAt = 1 + state.NumSize
	return uint64(state.NumOf(key[1:])), state.LayerID(key[layerAt:]), key[layerAt+state.LayerIDSize:]
}

func (e Entry) encode(s *state.State) string {
	t := state.Tuple{Nums: []uint64{state.Flag(e.Echo), e.Prev}, Rows: []wire.Row{e.Before, e.After}}
	if e.formerID != "" {
		t.Rows = append(t.Rows, wire.Row{{Kind: wire.Blob, Data: e.ID}})
	} else if e.Blend.From != nil {
		t.Rows = append(t.Rows, nil)
	}
	t.Rows = append(t.Rows, e.Blend.rows()...)
	if e.Saves != (Saves{}) {
		t.Nums = append(t.Nums, e.Saves.First, e.Saves.Last)
	}
	return s.Pack(t)
}

func (lg *Log) decodeEntry(ly *Layer, id string, seq uint64, s string) Entry {
	t := lg.state.Tuple(s, 4, 2)
	e := Entry{
		Layer:  ly,
		ID:     id,
		Seq:    seq,
		Before: ly.Widen(t.Rows[0]),
		After:  ly.Widen(t.Rows[1]),
		Echo:   t.Nums[0] != 0,
		Prev:   t.Nums[1],
		Saves:  Saves{First: t.Nums[2], Last: t.Nums[3]},
	}
	if e.Op() == wire.Update {
		e.After = ly.partial(t.Rows[1])
		if lg.IsCentral() {
			e.Before = ly.partial(t.Rows[0])
		}
	}
	if len(t.Rows) > 3 {
		e.Blend = blendOf(t.Rows[3:])
	}
	if len(t.Rows) > 2 && t.Rows[2] != nil {
		e.formerID = id
		e.ID = t.Rows[2][0].Data
	}
	return e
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
				seq, layer, id := splitNumberedKey(p.Key)
				ly := lg.layers.Get(layer)
				if len(batch) > 0 && (batch[0].Seq != seq || batch[0].Layer != ly) {
					if !yield(batch) {
						return
					}
					batch = nil
				}
				batch = append(batch, lg.decodeEntry(ly, id, seq, p.Value))
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// Entry returns what a revision did to a row, if anything.
func (lg *Log) Entry(seq uint64, ly *Layer, id string) (Entry, bool) {
	s := lg.state.Get(entryKey(seq, ly, id))
	if s == "" && ly.Aliased && !lg.IsCentral() {
		s = lg.state.Get(entryKey(seq, ly, lg.state.Get(renamedKey(seq, ly, id))))
	}
	e := lg.decodeEntry(ly, id, seq, s)
	return e, s != "" && e.ID == id
}

// EntryIDs returns the rows that entries are about.
func EntryIDs(entries []Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return ids
}

// ChangedIDs yields, in order and in batches, the identities of the rows that a revision changed in a layer.
func (lg *Log) ChangedIDs(seq uint64, ly *Layer) iter.Seq[[]string] {
	return lg.state.Suffixes(state.KeyEntry + state.Num(seq) + ly.Prefix)
}
