package judge

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Case is one edit and what has become of it.
type Case struct {
	Layer *ledger.Layer
	ID    string
	Edit  wire.Change
	// Prior is the row as it was before the edit was merged, or nil if there was none.
	Prior wire.Row
	// Cause says why the edit was rejected. It is zero while the edit stands.
	Cause wire.Cause

	// sent holds, as the author wrote them, the cells that were rewritten, as when a number in them has moved.
	sent wire.Row
	// echo says whether central has already judged the saves behind the edit, from another copy of the database.
	echo peers.Echo
	// lostGeometry says that the edit had a splice from which the geometry could not be rebuilt.
	lostGeometry bool
	// inferred says that the revision does not hold the edit, or not all of it. See [Docket.AddUndone].
	inferred bool
	// groups name the sets of edits with which it has been rejected.
	groups []string
}

// reshapes reports whether the edit may add, change or delete the feature's geometry.
func (c Case) reshapes() bool {
	i := c.Layer.Geometry()
	return i >= 0 && (c.Edit.Op != wire.Update || c.Edit.New[i].Kind != wire.Unset)
}

func (c Case) rejected() bool { return !c.Cause.IsZero() }

// idle reports whether the edit, merged with the outcome out, is accepted and leaves its row as it was.
func (c Case) idle(out policy.Outcome) bool {
	return out.Cause.IsZero() && c.Layer.Same(c.Prior, out.Row)
}

// patched returns the case with some cells of its edit replaced, in its key too.
func (c Case) patched(cells wire.Row) Case {
	if cells == nil {
		return c
	}
	sent := make(wire.Row, len(cells))
	for i, v := range cells {
		if v.Kind != wire.Unset {
			sent[i] = c.Edit.New[i]
		}
	}
	c.sent = sent.Patched(c.sent)
	c.Edit.New = c.Edit.New.Patched(cells)
	c.ID = c.Layer.Identity(c.Edit.New)
	return c
}

func caseIDs(cases []Case) []string {
	ids := make([]string, len(cases))
	for i, c := range cases {
		ids[i] = c.ID
	}
	return ids
}

// caseCodec leaves out the layer and the id, which are the key.
var caseCodec = ledger.Codec[Case]{Encode: Case.tuple, Decode: caseOf}

func (c Case) tuple() state.Tuple {
	return state.Tuple{
		Nums: []uint64{
			uint64(c.Edit.Op), c.Edit.Base, state.Flag(c.lostGeometry), state.Flag(c.inferred),
			c.echo.Judged, state.Flag(c.echo.All), c.echo.First, c.echo.Last,
		},
		Rows: []wire.Row{c.Edit.New, c.Edit.Old, c.Prior, causeRow(c.Cause), c.sent, ledger.TextRow(c.groups)},
	}
}

func caseOf(t state.Tuple) Case {
	return Case{
		Edit:         wire.Change{Op: wire.Op(t.Nums[0]), Base: t.Nums[1], New: t.Rows[0], Old: t.Rows[1]},
		Prior:        t.Rows[2],
		Cause:        causeOf(t.Rows[3]),
		sent:         t.Rows[4],
		groups:       ledger.Texts(t.Rows[5]),
		lostGeometry: t.Nums[2] != 0,
		inferred:     t.Nums[3] != 0,
		echo:         peers.Echo{Judged: t.Nums[4], All: t.Nums[5] != 0, Saves: ledger.Saves{First: t.Nums[6], Last: t.Nums[7]}},
	}
}

// causeRow encodes a cause as a row, so that a [ledger.Set] can hold it. [causeOf] decodes it.
func causeRow(c wire.Cause) (row wire.Row) {
	if c.IsZero() {
		return nil
	}
	return ledger.TextRow(append([]string{c.Code}, c.Fields...))
}

func causeOf(row wire.Row) (c wire.Cause) {
	if row == nil {
		return c
	}
	return wire.Cause{Code: row[0].Data, Fields: ledger.Texts(row[1:])}
}
