package wire

// Format is the version of the payload that this release reads. Each version
// only adds sections and keys, so the label of a bundle does not change with it.
const Format = 2

// Head is the first section of every payload. It says how the sender stands, and what it wants.
type Head struct {
	// Label is the start of the label's hash. [Writer] sets it, and [Reader] checks it.
	Label [16]byte `msgpack:"label"`
	// Made is the sender's clock, in Unix seconds. It decides nothing.
	Made    int64  `msgpack:"made"`
	Version string `msgpack:"version"`
	// Reads is the sender's [Format]. A sender that reads format 1 leaves it out.
	Reads int `msgpack:"reads,omitempty"`
	// Position is the central revision that the sender has reached.
	Position Position `msgpack:"at"`
	// Restart says that central does not build on any position of the unit's:
	// every layer is a snapshot, and the verdicts are all that central holds.
	Restart bool `msgpack:"restart,omitempty"`
	// Restored says that the restart is because central has lost the unit's position.
	Restored bool `msgpack:"restored,omitempty"`
	// Restores counts the restores that central had noticed by Position.
	Restores uint32 `msgpack:"restores,omitempty"`
	// Oldest, from a unit, says that it no longer has the parent of its revision with that number.
	Oldest uint64 `msgpack:"oldest,omitempty"`
	// Ask says that the sender wants a reply, whether or not there is news.
	Ask bool `msgpack:"ask,omitempty"`
	// Recipient is the sender's age key. It is always sent, since a restore can make the other side forget it.
	Recipient string `msgpack:"recipient,omitempty"`
	// KnownKeys is how long the recipient's key chain is, as far as the sender knows.
	KnownKeys int           `msgpack:"known"`
	Conflicts int           `msgpack:"conflicts,omitempty"`
	Error     string        `msgpack:"error,omitempty"`
	Layers    []LayerReport `msgpack:"layers,omitempty"`
	// Every and Window, from central, are the recipient's schedule, as in [Unit].
	Every  int64  `msgpack:"every,omitempty"`
	Window string `msgpack:"window,omitempty"`
	// Listens says that the unit has a broker, and so wants its news at once.
	Listens bool `msgpack:"listens,omitempty"`
	// Engine and Zone, from a unit, are its kind of database and its editors' time zone. UTC is left out.
	Engine string `msgpack:"engine,omitempty"`
	Zone   string `msgpack:"zone,omitempty"`
	// Catalog is the [Catalog.Sum] of the unit's catalog: as central has it, or as the unit does.
	Catalog uint64 `msgpack:"catalog,omitempty"`
	// Revoked counts the revocations that the sender knows of. Revocations holds those that the recipient may lack.
	Revoked     int          `msgpack:"revoked,omitempty"`
	Revocations []Revocation `msgpack:"revocations,omitempty"`
}

// Revocation is central's signed statement that an invite is revoked. Units keep
// it, so that it outlives a restore of central.
type Revocation struct {
	// Key is the invite's public key.
	Key       []byte `msgpack:"key"`
	Signature []byte `msgpack:"signature"`
}

// LayerReport is the state of one layer at the sender.
type LayerReport struct {
	ID LayerID `msgpack:"id"`
	// Rows and Sum are the count and the sum of the hashes of central's rows at
	// the sender's position.
	Rows int64  `msgpack:"n"`
	Sum  uint64 `msgpack:"sum"`
	// NextKey, from central, is the least number that the unit is to give a new row.
	NextKey int64 `msgpack:"next,omitempty"`
	// Held is why the layer waits for a person.
	Held string `msgpack:"held,omitempty"`
	// Ended says that the layer is removed, or no longer the unit's.
	Ended bool `msgpack:"ended,omitempty"`
	// Want asks central for a snapshot.
	Want bool `msgpack:"want,omitempty"`
	// Columns and Tag, from a unit, are the layer's width there and its last column's tag, if that has one.
	Columns int    `msgpack:"columns,omitempty"`
	Tag     uint32 `msgpack:"tag,omitempty"`
	// Drift says that the unit's count or sum is not central's.
	Drift bool `msgpack:"drift,omitempty"`
}
