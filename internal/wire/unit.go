package wire

// Unit is how a unit is set up.
type Unit struct {
	Peer    `msgpack:",inline"`
	Admin   bool `msgpack:"admin,omitempty"`
	Revoked bool `msgpack:"revoked,omitempty"`
	// Layers is empty for a unit that gets every layer.
	Layers []LayerID `msgpack:"layers,omitempty"`
	Area   *Area     `msgpack:"area,omitempty"`
	// MayAsk says which layers its queries may reach beyond its part.
	MayAsk *MayAsk `msgpack:"mayask,omitempty"`
	// Every is how often it is expected, in seconds; Window, at what time of day.
	Every  int64  `msgpack:"every,omitempty"`
	Window string `msgpack:"window,omitempty"`
}

// MayAsk names some layers, or all.
type MayAsk struct {
	All    bool      `msgpack:"all,omitempty"`
	Layers []LayerID `msgpack:"layers,omitempty"`
}

// Area is the part of the world that a unit works in.
type Area struct {
	// Shape is the WKB of a polygon or multipolygon, in CRS.
	Shape []byte `msgpack:"shape"`
	CRS   CRS    `msgpack:"crs"`
}

// Roster tells an admin unit of one of the network's units.
type Roster struct {
	Unit `msgpack:",inline"`
}

// Census tells an admin unit how one of the units stands at central. Times are Unix seconds, or 0.
type Census struct {
	ID     NodeID `msgpack:"id"`
	Joined bool   `msgpack:"joined,omitempty"`
	// Heard is when its last bundle was imported, and Sent when its last answer was made.
	Heard int64 `msgpack:"heard,omitempty"`
	Sent  int64 `msgpack:"sent,omitempty"`
	// Unsent and Unacknowledged count others' edits that it was not sent, or has not confirmed.
	Unsent         int64 `msgpack:"unsent,omitempty"`
	Unacknowledged int64 `msgpack:"unacked,omitempty"`
	// Equal says that its last bundle proved it equal to central. Proof is the
	// revision at which that was last proven, and Proved the time.
	Equal  bool   `msgpack:"equal,omitempty"`
	Proof  uint64 `msgpack:"proof,omitempty"`
	Proved int64  `msgpack:"proved,omitempty"`
	// The rest is as the unit last reported. Held and Drift name layers.
	Version   string   `msgpack:"version,omitempty"`
	Conflicts int      `msgpack:"conflicts,omitempty"`
	Held      []string `msgpack:"held,omitempty"`
	Drift     []string `msgpack:"drift,omitempty"`
	Error     string   `msgpack:"error,omitempty"`
}
