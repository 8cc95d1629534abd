package state

import (
	"encoding/binary"

	"github.com/satchel-sync/satchel/internal/wire"
)

// The first byte of a key says what kind of entry it is. Each line below gives the rest of the key, and after the
// arrow the value, or what it means that the entry exists. Numbers in keys are big-endian, so they sort in order.
// "seq" is the number of one of this node's revisions, "row" is a row's identity, and "birth" is a birth id.
//
// These letters are stored. None may change, and no two kinds may share one.

// Present is the value of an entry whose key says it all.
const Present = "1"

// The database's table has only [KeyMeta], which every release must find, and these. All else is in the pages.
const (
	keyPiece = "\x00" // sum, number, sort → a piece of a large cell
	keyPage  = "\x01" // bound → a page
)

// This package owns these.
const (
	keyUse    = "#" // sum → how many values hold that large cell
	keyUnused = "$" // sum → none may; no commit has such an entry
)

// Package ledger owns these.
const (
	KeyMeta   = "m" // → ledger.Meta
	KeyLayer  = "l" // layer → wire.Layer, its definition
	KeyStatus = "L" // layer → ledger.Status

	KeyBase     = "b"  // layer, row → ledger.Record
	KeyRecent   = "0r" // layer, row → a ledger.Record that takes the place of the one under KeyBase
	KeyMend     = "w"  // layer, row → the table is to be given the base row again
	KeyDied     = "d"  // day, layer, row → the row was deleted on that day of the node's age
	KeyUpstream = "u"  // layer, row → central's version of a row with unacknowledged edits
	KeyDeparted = "g"  // layer, row → central no longer sends the row to this unit
	KeyLink     = "f"  // layer, reference, target, row → the row refers to the target
	KeyTarget   = "t"  // layer, reference, target, row → the parent row has, or had, the target

	KeyRevision = "r"  // seq → ledger.Revision
	KeyEntry    = "e"  // seq, layer, row → ledger.Entry
	KeyReplaced = "0e" // seq, layer, edge → the revision's edits replace what an import did to the edge
	KeyFormer   = "9"  // seq, layer → wire.Layer, as central had it until that revision changed its columns or removed it

	KeyConflict    = "c"  // conflict → ledger.Conflict
	KeyOpen        = "C"  // layer, conflict → the conflict is open
	KeyPin         = "P"  // unit, layer, row, conflict → the unit has that conflict open on the row
	KeyMention     = "k"  // seq, conflict → the revision made, completed or closed the conflict
	KeyGrouped     = "0g" // group, conflict → the open conflict is, or was, in the group
	KeyOwedShape   = "0o" // layer, seq, row → ledger.OwedShape
	KeyFormerShape = "0s" // seq, layer, row → a unit's row before an answer that came after that revision changed its shape

	KeyNumber  = "n" // layer, birth → ledger.Number
	KeyOwner   = "o" // layer, number → ledger.Holder
	KeyVacated = "v" // node, layer, number → a ledger.Tenure for each row that had the number there
	KeyMove    = "y" // seq, layer, number → the row that moved to that provisional number before the revision

	KeyAlias     = "I" // node, layer, columns, values → what central has put in their place, and in which revisions
	KeyAnnounced = "i" // seq, node, layer, columns, values → an alias of that revision's, for the answer and for pruning
	KeyRenamed   = "Z" // seq, layer, row → the row's identity when the revision was made, under which its entry is kept

	KeyCited   = "F"  // file name, layer, column, row or conflict → the cell, which names that file
	KeyTouched = "T"  // file name → something about the name has changed, and the disk is yet to follow
	KeyOwnName = "O"  // file name, layer, row → the row was given that name here, before a restore or a conflict
	KeyCopyOf  = "0c" // layer, row → the row of which this is a resolution's copy, while both wait for one file
)

// Package peers owns these.
const (
	KeyPeer    = "p" // node → peers.Peer
	KeyName    = "N" // name → the node id of the peer with that name
	KeyClaim   = "K" // node → peers.Claim
	KeyRevoked = "V" // key → the invite with that key has ended; at a unit, with central's signature (a migration counts them)
	KeyRoster  = "R" // unit → wire.Unit, at an admin unit
	KeyCensus  = "U" // unit → wire.Census, at an admin unit

	KeySeen     = "s" // a bundle's sum → peers.Sighting, since the bundle was imported
	KeyWritten  = "S" // a bundle's file name → peers.Written
	KeyArrivals = "A" // → a peers.Arrival for each of the last answers that a unit applied
	KeyArrived  = "8" // arrival, layer, row → the row before and after that answer
	KeyJudged   = "j" // unit, revision id → central has judged it; its number, its parent, and the last import with it
	KeyRun      = "z" // unit, layer, start → a run of saves that central has judged
	KeyOffer    = "x" // unit, seq → a position that the unit was sent, with a digest of its rows there

	KeyMember   = "M" // unit, layer, row → whether, and why, the row is in the unit's part
	KeyCrossing = "E" // unit, seq, layer, row → the row came into the unit's part, or left it
	KeyAwaited  = "a" // unit, layer, row → the unit has named a file that it has yet to send
)

// Package tables owns these.
const (
	KeyBlocks = "B" // layer, node → tables.Allotment
	KeyDoubt  = "Y" // layer, number → an editor may still take the number for the row that had it
	// layer → tables.Audience; layer, row → tables.shown; layer, 0xff, target → the turn when a row came to refer to it;
	// layer, 0xff, 0xff, kind, turn, row → the row was reshaped, or the shapes with which it was deleted
	KeyShown = "0v"
	// A unit on a server keeps these for a time, in case editors turn out to have been hidden.
	KeyImport   = "0i" // import → its time, and the node's age then
	KeyImported = "0j" // import, layer, row → the cells that it changed, before and after
)

// Package files owns these.
const (
	KeyMissing = "W" // file name → files.Missing
	KeyWanted  = "X" // sum, file name → the content belongs under that name, and is not there
	KeyOnDisk  = "D" // path → files.DiskFile
	KeyContent = "H" // sum, path → the path holds that content
	KeyFileLog = "J" // the log's name → how much of it the database has
	KeyQueued  = "Q" // peer, sum → the file is to be sent
	KeyGave    = "G" // unit, sum → a row of the unit's named the file, so central may ask the unit for it
	KeyHeld    = "q" // peer, sum → the peer has the file, or no use for it
)

// Package book owns these.
const (
	KeyQuery   = "1" // node, query → book.Query
	KeyAsking  = "2" // node, query → the query is open
	KeySheet   = "3" // node, query, use, sheet → wire.Sheet; and with a count after that, some of its rows
	KeyCatalog = "4" // → book.Held, at a unit
	KeyFetch   = "5" // unit, fetch → book.Fetch
	KeyFetched = "6" // unit, fetch, layer, row → the hash of a feature that central has sent
	KeyFeature = "7" // layer, row, fetch → the feature, at a unit
)

// Package shelf owns these. They share their first byte, and differ in the second.
const (
	KeyPublished = "he" // name → shelf.Entry
	KeyShelfLink = "hl" // peer → shelf.Link
	KeyListing   = "hs" // hash → shelf.Listing
	KeyPieces    = "hc" // sum → shelf.Content
	KeyVariant   = "hv" // hash → shelf.Variant
	KeyPlaced    = "hp" // path → shelf.Placed
)

const (
	// MaxTupleRows is the most rows in a [Tuple].
	MaxTupleRows = 255
	// NumSize is the length of what [Num] returns.
	NumSize = 8
	// LayerIDSize is the length of a layer's id in a key.
	LayerIDSize = 4
)

// Num32 spells n as four bytes of a key, which is how a layer's id appears in one.
func Num32[T ~uint32](n T) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

// Num spells n as eight bytes of a key. Numbers that are not negative sort in order.
func Num[T ~uint64 | ~int64](n T) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(n)))
}

// NumOf returns the number that [Num] has spelt at the start of key.
func NumOf(key string) int64 { return int64(binary.BigEndian.Uint64([]byte(key[:NumSize]))) }

// LayerID returns the layer's id that [Num32] has spelt at the start of key.
func LayerID(key string) wire.LayerID {
	return wire.LayerID(binary.BigEndian.Uint32([]byte(key[:LayerIDSize])))
}

// Prefixed returns a new list, with prefix before each of the keys.
func Prefixed(prefix string, keys []string) []string {
	out := make([]string, len(keys))
	for i, k := range keys {
		out[i] = prefix + k
	}
	return out
}
