package bundle

// Section is one part of a bundle's payload: a pointer to a [Head], [Range],
// [Verdicts], [Roster], [Census], [Layer], [Numbers], [Conflict], [Snapshot], [Revision],
// [Block], [Lacks], [Attachment] or [Chunk].
type Section interface{ tag() uint64 }

// A reader skips a section with an unknown odd tag, and refuses an even one.
const (
	tagHead uint64 = 2 * (iota + 1)
	tagRange
	tagVerdicts
	tagLayer
	tagNumbers
	tagConflict
	tagSnapshot
	tagRevision
	tagBlock
	tagRoster
	tagAttachment
	tagChunk

	tagPadding uint64 = 1
	tagCensus  uint64 = 3
	tagLacks   uint64 = 5
)

func (*Head) tag() uint64     { return tagHead }
func (*Range) tag() uint64    { return tagRange }
func (*Verdicts) tag() uint64 { return tagVerdicts }
func (*Layer) tag() uint64    { return tagLayer }
func (*Numbers) tag() uint64  { return tagNumbers }
func (*Conflict) tag() uint64 { return tagConflict }
func (*Snapshot) tag() uint64 { return tagSnapshot }
func (*Revision) tag() uint64 { return tagRevision }
func (*Block) tag() uint64    { return tagBlock }

func (*Roster) tag() uint64 { return tagRoster }
func (*Census) tag() uint64 { return tagCensus }

func (*Lacks) tag() uint64      { return tagLacks }
func (*Attachment) tag() uint64 { return tagAttachment }
func (*Chunk) tag() uint64      { return tagChunk }

func newSection(tag uint64) Section {
	switch tag {
	case tagHead:
		return new(Head)
	case tagRange:
		return new(Range)
	case tagVerdicts:
		return new(Verdicts)
	case tagLayer:
		return new(Layer)
	case tagNumbers:
		return new(Numbers)
	case tagConflict:
		return new(Conflict)
	case tagSnapshot:
		return new(Snapshot)
	case tagRevision:
		return new(Revision)
	case tagCensus:
		return new(Census)
	case tagRoster:
		return new(Roster)
	case tagBlock:
		return new(Block)
	case tagLacks:
		return new(Lacks)
	case tagAttachment:
		return new(Attachment)
	case tagChunk:
		return new(Chunk)
	}
	return nil
}

// RevisionID names a revision. Numbers alone would not do: a node restored from
// a backup uses its numbers a second time.
type RevisionID [16]byte

// Position is a revision of one node. The zero Position is before the first.
type Position struct {
	Seq uint64     `msgpack:"n"`
	ID  RevisionID `msgpack:"id"`
}

// Head opens every payload, and carries the sender's housekeeping.
type Head struct {
	// Label is the start of the label's hash. [Writer] and [Reader] see to it.
	Label [16]byte `msgpack:"label"`
	// Made is the sender's clock, in Unix seconds. It decides nothing.
	Made    int64  `msgpack:"made"`
	Version string `msgpack:"version"`
	// Position is the central revision that the sender has reached.
	Position Position `msgpack:"at"`
	// Restart says that central does not build on any position of the unit's:
	// every layer is a snapshot, and the verdicts are all that central holds.
	Restart bool `msgpack:"restart,omitempty"`
	// Restored says that the restart is because central has lost the unit's position.
	Restored bool `msgpack:"restored,omitempty"`
	// Oldest, from a unit, says that it no longer has the parent of its revision with that number.
	Oldest uint64 `msgpack:"oldest,omitempty"`
	// Ask says that central wants to hear that the unit has this bundle.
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
}

// LayerReport is the state of one layer at the sender.
type LayerReport struct {
	ID LayerID `msgpack:"id"`
	// Rows and Sum are the count and the sum of the hashes of central's rows at
	// the sender's position.
	Rows int64  `msgpack:"n"`
	Sum  uint64 `msgpack:"sum"`
	// NextKey is above every key that central has given out.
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

// Revision opens one of a unit's revisions. Its blocks follow, and the
// conflicts that it resolves or completes.
type Revision struct {
	Position `msgpack:",inline"`
	Parent   RevisionID `msgpack:"parent"`
	// On is the central revision that the unit had when it made this one.
	On   Position `msgpack:"on"`
	Made int64    `msgpack:"made"`
	// Order is an admin unit's change to the set-up.
	Order *Order `msgpack:"order,omitempty"`
	// Parked marks rows that a unit had before it joined. None goes in; each is a conflict.
	Parked bool `msgpack:"parked,omitempty"`
}

// Op is what a change does to its row.
type Op uint8

// The operations. The numbers are part of the format.
const (
	Insert Op = iota + 1
	Update
	Delete
	// Remove, from central, says that a row lives on outside the unit's part.
	Remove
)

// Change is an edit of a unit's, or the present state of a row at central.
type Change struct {
	Op Op
	// New holds the key and, for an insert, every column; for an update, the
	// changed ones.
	New Row
	// Old holds, in a unit's update, what the changed columns held before.
	Old Row
	// Base is the hash of the row as it was, without stamps: in a unit's delete,
	// and its update of a layer merged by feature. Otherwise 0.
	Base uint64
}

// Block is a bounded run of changes to one layer.
type Block struct {
	Layer   LayerID
	Changes []Change
}

// Conflict is the record of an edit that did not go in.
type Conflict struct {
	// ID is derived from the revision and the row, so both ends find the same.
	ID       string   `msgpack:"id"`
	Layer    LayerID  `msgpack:"layer"`
	Author   NodeID   `msgpack:"author"`
	Revision Position `msgpack:"revision"`
	Made     int64    `msgpack:"made"`
	Reason   string   `msgpack:"reason"`
	// Base, Unit and Central are nil where there is no row. At central, cells of
	// Base and Unit can be unset until the unit completes the record.
	Base    Row `msgpack:"base,omitempty"`
	Unit    Row `msgpack:"unit,omitempty"`
	Central Row `msgpack:"central,omitempty"`
	// Resolution is empty while the conflict is open.
	Resolution string `msgpack:"resolution,omitempty"`
}
