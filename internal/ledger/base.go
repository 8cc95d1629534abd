package ledger

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Base is satchel's own copy of every row, as of the last seal or import. A seal compares the tables with it.
type Base struct {
	*Node
	layers    *Layers
	citations *Citations
}

// Fit is how a table's row stands to its base row.
type Fit uint8

const (
	// Exact means that the table holds the base row.
	Exact Fit = iota
	// Altered means that a local trigger or a lossy editor changed some values.
	// That is no edit, and does not travel.
	Altered
	// Behind means that the table would not take the base row, and holds an older one.
	Behind
	// Apart means that the table holds a version that is no edit to send, as one
	// that another copy of the database has sent. The next import replaces it.
	Apart
)

// Record is what the base knows of one row. It outlives the row, so that the
// row can come back with its identity.
type Record struct {
	// Row is nil once the row is deleted; Last is then what it held.
	Row, Last wire.Row
	Fit       Fit
	// Stored is what the table holds, if the fit is not exact.
	Stored wire.Row
	// Sent holds, at central, the values that the last author sent where the
	// database stored others: rounded, respelt or set by a trigger.
	Sent wire.Row
	// Mend asks the next import to write Row again.
	Mend bool
	// Seq is this node's last revision to change the row, and By its author.
	// OtherSeq is the last one with another author.
	Seq, OtherSeq uint64
	By            wire.NodeID
}

// InTable returns the row as the table held it when last seen, or nil.
func (r Record) InTable() wire.Row {
	if r.Fit == Exact {
		return r.Row
	}
	return r.Stored
}

// Known reports whether the row has ever existed here.
func (r Record) Known() bool { return r.Row != nil || r.Last != nil || r.Stored != nil }

// With returns r for a table and a base that both hold row.
func (r Record) With(row wire.Row) Record {
	if row != nil {
		r.Last = nil
	} else if r.Row != nil {
		r.Last = r.Row
	}
	r.Row, r.Fit, r.Stored, r.Mend = row, Exact, nil, false
	return r
}

// WithApart returns r for a table that holds row, whatever the base has.
func (r Record) WithApart(row wire.Row) Record {
	r.Fit, r.Stored, r.Mend = Apart, row, true
	return r
}

// IsOtherVersion reports whether the table's row is more than a respelling of the base row.
func (r Record) IsOtherVersion() bool { return r.Fit == Behind || r.Fit == Apart }

func (r Record) encode() string {
	if !r.Known() {
		return ""
	}
	t := state.Tuple{Rows: []wire.Row{r.Row}}
	if r.Last != nil || r.Stored != nil || r.Sent != nil {
		t.Rows = append(t.Rows, r.Last, r.Stored, r.Sent)
	}
	if r.Fit != Exact || r.Seq != 0 {
		t.Nums = []uint64{uint64(r.Fit)<<1 | state.Flag(r.Mend), r.Seq, r.OtherSeq, uint64(r.By)}
	}
	return t.Encode()
}

func (bs *Base) decodeRecord(ly *Layer, s string) Record {
	if s == "" {
		return Record{}
	}
	t := bs.state.Tuple(s, 4, 4)
	return Record{
		Row: ly.Whole(t.Rows[0]), Last: ly.Whole(t.Rows[1]), Stored: ly.Whole(t.Rows[2]), Sent: ly.partial(t.Rows[3]),
		Fit: Fit(t.Nums[0] >> 1), Mend: t.Nums[0]&1 != 0, Seq: t.Nums[1], OtherSeq: t.Nums[2], By: wire.NodeID(t.Nums[3]),
	}
}

// Prefetch readies the records of a batch of rows.
func (bs *Base) Prefetch(ly *Layer, ids []string) {
	bs.state.Prefetch(state.Prefixed(state.KeyBase+ly.Prefix, ids))
}

// Get returns the record of a row, which is zero if there is none.
func (bs *Base) Get(ly *Layer, id string) Record {
	return bs.decodeRecord(ly, bs.state.Get(state.KeyBase+ly.Prefix+id))
}

// All yields every record of a layer, with its id.
func (bs *Base) All(ly *Layer) iter.Seq2[string, Record] {
	return func(yield func(string, Record) bool) {
		for id, value := range bs.state.Pairs(state.KeyBase + ly.Prefix) {
			if !yield(id, bs.decodeRecord(ly, value)) {
				return
			}
		}
	}
}

// Store replaces a record, and keeps up all that is derived from it.
func (bs *Base) Store(ly *Layer, id string, old, now Record) { bs.StoreCiting(ly, id, old, now, 0) }

// StoreOwn is store for a row that was written at this node.
func (bs *Base) StoreOwn(ly *Layer, id string, old, now Record) {
	bs.StoreCiting(ly, id, old, now, CitedHere)
}

func (bs *Base) StoreCiting(ly *Layer, id string, old, now Record, flags uint64) {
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
	bs.state.Put(state.KeyBase+ly.Prefix+id, now.encode())
}

// ToMend yields the ids of the rows that the table is to be given again.
func (bs *Base) ToMend(ly *Layer) iter.Seq[[]string] {
	return bs.state.Suffixes(state.KeyMend + ly.Prefix)
}

// Behind counts the rows of a layer that the table would not take.
func (bs *Base) Behind(ly *Layer) (n int64) {
	for ids := range bs.ToMend(ly) {
		bs.TrimCaches()
		bs.Prefetch(ly, ids)
		for _, id := range ids {
			n += int64(state.Flag(bs.Get(ly, id).Fit == Behind))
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
