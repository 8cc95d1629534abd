package ledger

// Arrival is what one answer brought a unit, for people to read.
type Arrival struct {
	At int64 `msgpack:"At"`
	// Acknowledged counts the unit's own edits that it gave a verdict on.
	Acknowledged int64     `msgpack:"Acknowledged"`
	Conflicts    int       `msgpack:"Conflicts"`
	Layers       []Brought `msgpack:"Layers"`
}

// Brought is an arrival's part in one layer.
type Brought struct {
	Layer   string `msgpack:"Layer"`
	Loaded  int64  `msgpack:"Loaded"`
	Removed int64  `msgpack:"Removed"`
	Counts  `msgpack:",inline"`
}

const maxArrivals = 12

// Arrivals returns the last ones that brought anything, newest first.
func (l *Ledger) Arrivals() []Arrival {
	if list := decode[[]Arrival](l, l.state.get(keyArrivals)); list != nil {
		return *list
	}
	return nil
}

// Arrive records one.
func (l *Ledger) Arrive(a Arrival) {
	if a.At = l.Now.Unix(); a.Layers != nil || a.Acknowledged+int64(a.Conflicts) > 0 {
		list := append([]Arrival{a}, l.Arrivals()...)
		list = list[:min(len(list), maxArrivals)]
		save(l, keyArrivals, &list)
	}
}
