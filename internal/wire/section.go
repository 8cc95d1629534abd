package wire

// Section is one part of a bundle's payload: a pointer to a [Head], [Range],
// [Verdicts], [Roster], [Census], [Layer], [Numbers], [Conflict], [Snapshot], [Revision],
// [Moves], [Meanings], [Block], [Lacks], [Attachment] or [Chunk].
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

	tagPadding  uint64 = 1
	tagCensus   uint64 = 3
	tagLacks    uint64 = 5
	tagMoves    uint64 = 7
	tagMeanings uint64 = 9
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

func (*Roster) tag() uint64   { return tagRoster }
func (*Census) tag() uint64   { return tagCensus }
func (*Moves) tag() uint64    { return tagMoves }
func (*Meanings) tag() uint64 { return tagMeanings }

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
	case tagMoves:
		return new(Moves)
	case tagMeanings:
		return new(Meanings)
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

// Format is the version of the payload that this release reads. Each version
// only adds sections and keys, so the label of a bundle does not change with it.
const Format = 2

// Head opens every payload, and carries the sender's housekeeping.
type Head struct {
	// Label is the start of the label's hash. [Writer] and [Reader] see to it.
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
	// Revoked counts the revocations that the sender knows of. Revocations holds those that the recipient may lack.
	Revoked     int          `msgpack:"revoked,omitempty"`
	Revocations []Revocation `msgpack:"revocations,omitempty"`
}

// Revocation is central's word that an invite has ended. Units keep it, so that
// it outlives a restore of central.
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
	// Parked marks edits of which none is to go in; each is a conflict. Why is the
	// code of its [Cause], and is empty for rows that a unit had before it joined.
	Parked bool   `msgpack:"parked,omitempty"`
	Why    string `msgpack:"why,omitempty"`
	// Answered, in an offer of what central has lost, is when central made the unit's last answer before that.
	Answered int64 `msgpack:"answered,omitempty"`
	// Explained says that [Meanings] follow for every plain number that meant a row with a birth id.
	Explained bool `msgpack:"explained,omitempty"`
	// Behind lists the layers in which the unit had passed over some of central's changes.
	Behind []Lag `msgpack:"behind,omitempty"`
	// Notes says which of the editors' saves the revision took, so that central
	// knows them if a copy of the database sends them again.
	Notes []Notes `msgpack:"notes,omitempty"`
}

// Lag says that a unit has a layer only as of central's revision On.
type Lag struct {
	Layer LayerID `msgpack:"layer"`
	On    uint64  `msgpack:"on"`
}

// Notes are the saves that a revision took in one layer.
type Notes struct {
	Layer LayerID `msgpack:"l"`
	// Runs holds two numbers for each run of saves: the milliseconds from the
	// end of the run before, or from 1970, to its start, and its length.
	Runs []int64 `msgpack:"r"`
	// Edits holds three numbers for each stretch of the layer's edits: how many
	// there are, and the first and the last run that touched their rows, counted
	// from 1. An edit that no save explains has 0 for both.
	Edits []int64 `msgpack:"e"`
	// Whole says that the edits are all that these saves have left changed.
	Whole bool `msgpack:"w,omitempty"`
}

// Moves follows a [Revision]. It lists rows that, before that revision was made,
// had to give up one provisional number for another.
type Moves struct {
	Layer  LayerID `msgpack:"layer"`
	Births Row     `msgpack:"births"`
	From   []int64 `msgpack:"from"`
	To     []int64 `msgpack:"to"`
}

// Meanings follows the [Moves] of a revision that was made with numbers which a restored
// central may have forgotten. It lists the rows that had, at the unit, numbers that its edits hold.
type Meanings struct {
	Layer   LayerID `msgpack:"layer"`
	Numbers []int64 `msgpack:"numbers"`
	Births  Row     `msgpack:"births"`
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
