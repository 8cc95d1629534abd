package ledger

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Base is satchel's own copy of every row, as of the last seal or import. A seal compares the tables with it.
type Base struct {
	*Node
	layers    *Layers
	citations *Citations
	// recent caches [Base.mayHaveRecent].
	recent map[wire.LayerID]bool
}

// Prefetch readies the records of a batch of rows.
func (bs *Base) Prefetch(ly *Layer, ids []string) {
	if bs.mayHaveRecent(ly) {
		bs.state.Prefetch(state.Prefixed(state.KeyRecent+ly.Prefix, ids))
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return bs.recentOf(ly, id) != "" })
	}
	bs.state.Prefetch(state.Prefixed(state.KeyBase+ly.Prefix, ids))
}

// Get returns the record of a row, which is zero if there is none.
func (bs *Base) Get(ly *Layer, id string) Record {
	if recent := bs.recentOf(ly, id); recent != "" {
		return bs.decodeRecord(ly, recent)
	}
	return bs.decodeRecord(ly, bs.state.Get(state.KeyBase+ly.Prefix+id))
}

// All yields every record of a layer, with its id.
func (bs *Base) All(ly *Layer) iter.Seq2[string, Record] {
	return func(yield func(string, Record) bool) {
		for pairs := range bs.state.Scan(state.KeyBase + ly.Prefix) {
			ids, records := bs.decodeBatch(ly, pairs)
			for i, id := range ids {
				if !yield(id, records[i]) {
					return
				}
			}
		}
	}
}

// Next returns the batch of a layer's rows that follows an identity. A row that was deleted is nil.
func (bs *Base) Next(ly *Layer, after string) (ids []string, rows []wire.Row) {
	stem := state.KeyBase + ly.Prefix
	for pairs := range bs.state.Spans(state.SpanAfter(stem, after)) {
		ids, records := bs.decodeBatch(ly, pairs)
		for _, r := range records {
			rows = append(rows, r.Row)
		}
		return ids, rows
	}
	return nil, nil
}

// Batches yields every record of a layer, with their ids.
func (bs *Base) Batches(ly *Layer) iter.Seq2[[]string, []Record] {
	stem := state.KeyBase + ly.Prefix
	return func(yield func([]string, []Record) bool) {
		for pairs := range bs.state.Scan(stem) {
			bs.TrimCaches()
			if !yield(bs.decodeBatch(ly, pairs)) {
				return
			}
		}
	}
}

// Store replaces a row's record, and keeps up all that is derived from it: the layer's count and sum, and the indexes.
// old must be the record that is stored now.
func (bs *Base) Store(ly *Layer, id string, old, now Record) { bs.StoreCiting(ly, id, old, now, 0) }

// StoreOwn is [Base.Store] for a row that was written at this node.
func (bs *Base) StoreOwn(ly *Layer, id string, old, now Record) {
	bs.StoreCiting(ly, id, old, now, CitedHere)
}

// StoreCiting is [Base.Store] with the flags, such as [CitedHere], that the row's attachments get in their index.
func (bs *Base) StoreCiting(ly *Layer, id string, old, now Record, flags uint64) {
	for _, w := range bs.watches {
		w.stored(ly, id, old.Standing(), now.Standing())
	}
	bs.citations.Cite(ly, id, old.Row, now.Row, flags)
	if old.Row != nil {
		ly.Rows--
		ly.Sum -= ly.Hash(old.Row, true)
	}
	if now.Row != nil {
		ly.Rows++
		ly.Sum += ly.Hash(now.Row, true)
	}
	bs.link(ly, id, old.Row, now.Row)
	if now.Last != nil && old.Last == nil {
		bs.state.Put(state.KeyDied+state.Num(bs.Meta.Age/Day)+ly.Prefix+id, state.Present)
	}
	if now.Mend {
		bs.state.Put(state.KeyMend+ly.Prefix+id, state.Present)
	} else if old.Mend {
		bs.state.Put(state.KeyMend+ly.Prefix+id, "")
	}
	bs.put(ly, id, old, now)
}

// ToMend yields the ids of the rows that the table is to be given again.
func (bs *Base) ToMend(ly *Layer) iter.Seq[[]string] {
	return bs.state.Suffixes(state.KeyMend + ly.Prefix)
}

// Count returns how many of the rows that are to be mended have that fit.
func (bs *Base) Count(ly *Layer, fit Fit) (n int64) {
	for ids := range bs.ToMend(ly) {
		bs.TrimCaches()
		bs.Prefetch(ly, ids)
		for _, id := range ids {
			if bs.Get(ly, id).Fit == fit {
				n++
			}
		}
	}
	return n
}

// Recount works out a layer's count and sum from its base, and reports whether they were right.
func (bs *Base) Recount(ly *Layer) bool {
	rows, sum := ly.Rows, ly.Sum
	ly.Rows, ly.Sum = 0, 0
	for _, r := range bs.All(ly) {
		if r.Row != nil {
			ly.Rows++
			ly.Sum += ly.Hash(r.Row, true)
		}
	}
	return rows == ly.Rows && sum == ly.Sum
}

// IDs yields, in batches, the identity of every row that a layer has had.
func (bs *Base) IDs(ly *Layer) iter.Seq[[]string] {
	return bs.state.Suffixes(state.KeyBase + ly.Prefix)
}
