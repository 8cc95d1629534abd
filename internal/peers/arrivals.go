package peers

import (
	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Arrival is what one answer brought a unit, for people to read.
type Arrival struct {
	// Number counts the arrivals. It is 0 for one whose rows were not kept.
	Number uint64 `msgpack:"Number,omitempty"`
	// Partial says that only some of its rows were kept.
	Partial bool `msgpack:"Partial,omitempty"`
	// At is when the answer was applied, in Unix seconds.
	At int64 `msgpack:"At"`
	// Acknowledged counts the features on whose edits it gave a verdict.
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

// LastWithRows returns the last arrival that changed a layer, if one is remembered.
func (ex *Exchanges) LastWithRows() (Arrival, bool) {
	for _, a := range ex.Arrivals() {
		if a.Layers != nil {
			return a, true
		}
	}
	return Arrival{}, false
}

// A unit keeps no more of one arrival's changes than this.
const (
	ArrivalRows  = 1000
	ArrivalBytes = 1 << 20
)

// Arrive records an answer that has been applied, with what it changed in some layers, unless it brought nothing.
func (ex *Exchanges) Arrive(a Arrival, set *changes.Set, layers []*ledger.Layer) {
	if a.Layers == nil && a.Acknowledged+int64(a.Conflicts) == 0 {
		return
	}
	list := ex.Arrivals()
	a.At, a.Number = ex.Now.Unix(), 1
	if list != nil {
		a.Number += list[0].Number
	}
	room := 2 * ArrivalBytes
	for _, ly := range layers {
		for batch := range changes.Net(set, ly) {
			for _, c := range batch {
				rows := []wire.Row{c.Before, c.After, ledger.TextRow(c.MergedFrom)}
				t := ex.state.Pack(state.Tuple{Nums: []uint64{state.Flag(c.Removed)}, Rows: rows})
				if room -= max(len(t), c.Before.Size()+c.After.Size()); room >= 0 {
					ex.state.Put(state.KeyArrived+state.Num(a.Number)+ly.Prefix+ly.Identity(c.Row()), t)
				}
			}
		}
	}
	a.Partial = a.Partial || room < 0
	list = append([]Arrival{a}, list[:min(len(list), maxArrivals-1)]...)
	state.Save(ex.state, state.KeyArrivals, &list)
	ex.state.ClearBelow(state.KeyArrived, list[len(list)-1].Number)
}

// Arrived returns the changes that are kept of an arrival.
func (ex *Exchanges) Arrived(number uint64) *changes.Set {
	set := changes.NewSet(ex.Ledger)
	for key, value := range ex.state.Pairs(state.KeyArrived + state.Num(number)) {
		t := ex.state.Tuple(value, 1, 3)
		c := changes.Change{Versions: ledger.Versions{Before: t.Rows[0], After: t.Rows[1]}, Removed: t.Nums[0] != 0}
		c.MergedFrom = ledger.Texts(t.Rows[2])
		set.Put(ex.Layers.Get(state.LayerID(key)), key[state.LayerIDSize:], c)
	}
	return set
}
