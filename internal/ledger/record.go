package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Fit says whether the table holds a row's base version and, if not, why.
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

// Standing returns the row, or what the table holds instead if that is another version.
func (r Record) Standing() wire.Row {
	if r.IsOtherVersion() {
		return r.Stored
	}
	return r.Row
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
	r.Row = row
	r.Fit = Exact
	r.Stored = nil
	r.Mend = false
	return r
}

// WithApart returns r for a table that holds row, whatever the base has.
func (r Record) WithApart(row wire.Row) Record {
	r.Fit = Apart
	r.Stored = row
	r.Mend = true
	return r
}

// IsOtherVersion reports whether the table's row is more than a respelling of the base row.
func (r Record) IsOtherVersion() bool { return r.Fit == Behind || r.Fit == Apart }

// SeenBy reports whether a unit that had reached central's revision seq knew
// the row as it is now.
func (r Record) SeenBy(unit wire.NodeID, seq uint64) bool {
	if r.By == unit {
		return r.OtherSeq <= seq
	}
	return r.Seq <= seq
}

// encode leaves out the parts that most records do not need. For a row that has never existed it returns "", which
// deletes the entry.
func (r Record) encode(s *state.State) string {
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
	return s.Pack(t)
}

func (bs *Base) decodeRecord(ly *Layer, s string) Record {
	if s == "" {
		return Record{}
	}
	t := bs.state.Tuple(s, 4, 4)
	return Record{
		Row:      ly.Widen(t.Rows[0]),
		Last:     ly.Widen(t.Rows[1]),
		Stored:   ly.Widen(t.Rows[2]),
		Sent:     ly.partial(t.Rows[3]),
		Fit:      Fit(t.Nums[0] >> 1),
		Mend:     t.Nums[0]&1 != 0,
		Seq:      t.Nums[1],
		OtherSeq: t.Nums[2],
		By:       wire.NodeID(t.Nums[3]),
	}
}
