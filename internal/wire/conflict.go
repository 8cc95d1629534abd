package wire

import "errors"

// Conflict is the record of an edit that did not go in.
type Conflict struct {
	// ID is derived from the revision and the row, so both ends find the same.
	ID       string   `msgpack:"id"`
	Layer    LayerID  `msgpack:"layer"`
	Author   NodeID   `msgpack:"author"`
	Revision Position `msgpack:"revision"`
	Made     int64    `msgpack:"made"`
	// Reason is Cause in words, for a reader that does not know its code.
	Reason string `msgpack:"reason"`
	Cause  Cause  `msgpack:"cause,omitempty"`
	// Base, Unit and Central are nil where there is no row. At central, cells of
	// Base and Unit can be unset until the unit completes the record.
	Base    Row `msgpack:"base,omitempty"`
	Unit    Row `msgpack:"unit,omitempty"`
	Central Row `msgpack:"central,omitempty"`
	// OverBase and OverUnit hold the cells in which Base and Unit differ from the
	// edit as it was made: those of the unit's other edits of the row, and numbers
	// that have moved. Added says that the first of those edits was an insert.
	OverBase Row  `msgpack:"overbase,omitempty"`
	OverUnit Row  `msgpack:"overunit,omitempty"`
	Added    bool `msgpack:"added,omitempty"`
	// Guesses are what numbers in Unit would mean if their columns were references.
	Guesses []Guess `msgpack:"guesses,omitempty"`
	// Groups name the sets of edits with which this one stands or falls. Records that share a name are settled together.
	Groups []string `msgpack:"groups,omitempty"`
	// AtCentral says that the unit's side can be kept only at central.
	AtCentral bool `msgpack:"atcentral,omitempty"`
	// Resolution is empty while the conflict is open.
	Resolution string `msgpack:"resolution,omitempty"`
}

// Cause is why an edit did not go in. docs/format.md lists the codes and their fields.
type Cause struct {
	Code   string   `msgpack:"code"`
	Fields []string `msgpack:"fields,omitempty"`
}

// IsZero reports whether there is no cause.
func (c Cause) IsZero() bool { return c.Code == "" }

// Guess says what a column would mean if it referred to Layer: for the edit's
// author, each of Numbers was the key of the row with that place in Births.
// Those rows have been given other numbers since.
type Guess struct {
	Column  int     `msgpack:"column"`
	Layer   LayerID `msgpack:"layer"`
	Numbers []int64 `msgpack:"numbers"`
	Births  Row     `msgpack:"births"`
}

func (c *Conflict) check() error {
	err := errors.Join(c.Base.validate(), c.Unit.validate(), c.Central.validate(),
		c.OverBase.validate(), c.OverUnit.validate())
	for _, g := range c.Guesses {
		if g.Column < 0 || len(g.Numbers) != len(g.Births) {
			err = errors.New("a guess does not hold together")
		}
	}
	return err
}
