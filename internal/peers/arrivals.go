package peers

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
)

// Arrival is what one answer brought a unit, for people to read.
type Arrival struct {
	// At is when the answer was applied, in Unix seconds.
	At int64 `msgpack:"At"`
	// Acknowledged counts the unit's own edits that it gave a verdict on.
	Acknowledged int64 `msgpack:"Acknowledged"`
	// Conflicts counts the conflicts that it brought.
	Conflicts int `msgpack:"Conflicts"`
	// Layers has an item for each layer in which it brought rows.
	Layers []Brought `msgpack:"Layers"`
}

// Brought is an arrival's part in one layer.
type Brought struct {
	Layer         string `msgpack:"Layer"`
	Loaded        int64  `msgpack:"Loaded"`
	Removed       int64  `msgpack:"Removed"`
	ledger.Counts `msgpack:",inline"`
}

// maxArrivals is how many arrivals a unit remembers.
const maxArrivals = 12

// Arrivals returns the last answers that brought anything, newest first.
func (ex *Exchanges) Arrivals() []Arrival {
	if list := state.Decode[[]Arrival](ex.state, ex.state.Get(state.KeyArrivals)); list != nil {
		return *list
	}
	return nil
}

// Arrive records an answer that has been applied, unless it brought nothing.
func (ex *Exchanges) Arrive(a Arrival) {
	a.At = ex.Now.Unix()
	if a.Layers != nil || a.Acknowledged+int64(a.Conflicts) > 0 {
		list := append([]Arrival{a}, ex.Arrivals()...)
		list = list[:min(len(list), maxArrivals)]
		state.Save(ex.state, state.KeyArrivals, &list)
	}
}
