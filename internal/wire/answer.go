package wire

import (
	"errors"
	"slices"
)

// These sections are found only in an answer: a bundle from central to a unit.

// Range lists positions from which a unit may apply central's bundle.
type Range struct {
	From []RevisionID `msgpack:"from"`
}

// Verdicts lists revisions of the unit that central has judged. Each of their
// edits went in, unless the bundle has a [Conflict] for it.
type Verdicts struct {
	Judged []Verdict `msgpack:"judged"`
}

// Verdict is one judged revision.
type Verdict struct {
	Position `msgpack:",inline"`
	// LeftOut says that the bundle does not repeat what the revision did.
	LeftOut bool `msgpack:"out,omitempty"`
	// Refused says why central did not carry out the revision's order.
	Refused string `msgpack:"refused,omitempty"`
}

// Numbers gives the keys that central assigned to rows of one numbered layer.
type Numbers struct {
	Layer  LayerID
	Births []Value
	Keys   []int64
}

// Snapshot says that the blocks of a layer which follow are all of its rows.
type Snapshot struct {
	Layer LayerID `msgpack:"layer"`
	// Partial says that central has further rows, which are not for this unit.
	Partial bool `msgpack:"partial,omitempty"`
}

// Merged says that central has merged the shapes in some of a unit's edits with those of others.
type Merged struct {
	Layer    LayerID  `msgpack:"layer"`
	Revision Position `msgpack:"revision"`
	Keys     []Row    `msgpack:"keys"`
	// From names the nodes whose edits each of those shapes now holds.
	From []string `msgpack:"from"`
}

// Aliases gives the values that central has put in place of those which a unit's new rows had in their key, or in
// other columns that rows refer to.
type Aliases struct {
	Layer LayerID `msgpack:"layer"`
	// Revision is the unit's revision that had the rows.
	Revision Position `msgpack:"revision"`
	Columns  []int    `msgpack:"columns"`
	// From and To hold, for each row, its cells in those columns as they were sent and as they are.
	From []Row `msgpack:"from"`
	To   []Row `msgpack:"to"`
}

func (a *Aliases) check() error {
	misfit := func(cells Row) bool { return len(cells) != len(a.Columns) }
	if len(a.Columns) == 0 || len(a.From) != len(a.To) || slices.ContainsFunc(slices.Concat(a.From, a.To), misfit) {
		return errors.New("its lists differ in length")
	}
	return nil
}
