package ledger

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/wire"
)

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

// with returns r for a table and a base that both hold row.
func (r Record) with(row wire.Row) Record {
	if row != nil {
		r.Last = nil
	} else if r.Row != nil {
		r.Last = r.Row
	}
	r.Row, r.Fit, r.Stored, r.Mend = row, Exact, nil, false
	return r
}

// apart returns r for a table that holds row, whatever the base has.
func (r Record) apart(row wire.Row) Record {
	r.Fit, r.Stored, r.Mend = Apart, row, true
	return r
}

// isOtherVersion reports whether the table's row is more than a respelling of the base row.
func (r Record) isOtherVersion() bool { return r.Fit == Behind || r.Fit == Apart }

func (r Record) encode() string {
	if !r.Known() {
		return ""
	}
	t := Tuple{Rows: []wire.Row{r.Row}}
	if r.Last != nil || r.Stored != nil || r.Sent != nil {
		t.Rows = append(t.Rows, r.Last, r.Stored, r.Sent)
	}
	if r.Fit != Exact || r.Seq != 0 {
		t.Nums = []uint64{uint64(r.Fit)<<1 | flag(r.Mend), r.Seq, r.OtherSeq, uint64(r.By)}
	}
	return t.encode()
}

func (l *Ledger) decodeRecord(ly *Layer, s string) Record {
	if s == "" {
		return Record{}
	}
	t := l.tuple(s, 4, 4)
	return Record{
		Row: ly.Whole(t.Rows[0]), Last: ly.Whole(t.Rows[1]), Stored: ly.Whole(t.Rows[2]), Sent: ly.partial(t.Rows[3]),
		Fit: Fit(t.Nums[0] >> 1), Mend: t.Nums[0]&1 != 0, Seq: t.Nums[1], OtherSeq: t.Nums[2], By: wire.NodeID(t.Nums[3]),
	}
}

// Prefetch readies the records of a batch of rows.
func (l *Ledger) Prefetch(ly *Layer, ids []string) { l.state.prefetch(prefixed(keyBase+ly.key, ids)) }

// Record returns the record of a row, which is zero if there is none.
func (l *Ledger) Record(ly *Layer, id string) Record {
	return l.decodeRecord(ly, l.state.get(keyBase+ly.key+id))
}

// Records yields every record of a layer, with its id.
func (l *Ledger) Records(ly *Layer) iter.Seq2[string, Record] {
	return func(yield func(string, Record) bool) {
		for id, value := range l.state.pairs(keyBase + ly.key) {
			if !yield(id, l.decodeRecord(ly, value)) {
				return
			}
		}
	}
}

// store replaces a record, and keeps up all that is derived from it.
func (l *Ledger) store(ly *Layer, id string, old, now Record) { l.storeCiting(ly, id, old, now, 0) }

// storeOwn is store for a row that was written at this node.
func (l *Ledger) storeOwn(ly *Layer, id string, old, now Record) {
	l.storeCiting(ly, id, old, now, citedHere)
}

func (l *Ledger) storeCiting(ly *Layer, id string, old, now Record, flags uint64) {
	l.cite(ly, id, old.Row, now.Row, flags)
	if old.Row != nil {
		ly.Rows--
		ly.Sum -= ly.Hash(old.Row, true)
	}
	if now.Row != nil {
		ly.Rows++
		ly.Sum += ly.Hash(now.Row, true)
	}
	l.link(ly, id, old.Row, now.Row)
	if now.Last != nil && old.Last == nil {
		l.state.put(keyDied+be64(l.Meta.Age/day)+ly.key+id, present)
	}
	if now.Mend {
		l.state.put(keyMend+ly.key+id, present)
	} else if old.Mend {
		l.state.put(keyMend+ly.key+id, "")
	}
	l.state.put(keyBase+ly.key+id, now.encode())
}

// toMend yields the ids of the rows that the table is to be given again.
func (l *Ledger) toMend(ly *Layer) iter.Seq[[]string] { return l.ids(keyMend + ly.key) }

// ids yields what follows prefix in the keys that start with it.
func (l *Ledger) ids(prefix string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for pairs := range l.state.scan(prefix) {
			ids := make([]string, len(pairs))
			for i, p := range pairs {
				ids[i] = p.Key[len(prefix):]
			}
			if !yield(ids) {
				return
			}
		}
	}
}

// Behind counts the rows of a layer that the table would not take.
func (l *Ledger) Behind(ly *Layer) (n int64) {
	for ids := range l.toMend(ly) {
		l.Breathe()
		l.Prefetch(ly, ids)
		for _, id := range ids {
			n += int64(flag(l.Record(ly, id).Fit == Behind))
		}
	}
	return n
}
