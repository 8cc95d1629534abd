package state

import (
	"encoding/binary"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The first byte of a key says what its entry is. Numbers in keys are big-endian.
const (
	KeyMeta     = "m" //                            → Meta
	KeyLayer    = "l" // layer                      → bundle.Layer
	KeyStatus   = "L" // layer                      → Status
	KeyBase     = "b" // layer, row                 → Record
	KeyUpstream = "u" // layer, row                 → central's version of a row with unacknowledged edits
	KeyMend     = "w" // layer, row                 → the table is to be given the base row again
	KeyNumber   = "n" // layer, birth               → its key, and whether that is final
	KeyOwner    = "o" // layer, key                 → the births that hold it now, and for good
	KeyLink     = "f" // layer, reference, target, row → the row refers to the target
	KeyTarget   = "t" // layer, reference, target, row → the parent row has the target
	KeyRevision = "r" // seq                        → Revision
	KeyEntry    = "e" // seq, layer, row            → Entry
	KeyMention  = "k" // seq, conflict              → the revision made, completed or closed it
	KeyConflict = "c" // conflict                   → Conflict
	KeyOpen     = "C" // layer, conflict            → it is open
	KeyJudged   = "j" // unit, revision             → the import that last held it
	KeyPeer     = "p" // node                       → Peer
	KeyOffer    = "x" // unit, seq                  → a position that the unit was sent
	KeySeen     = "s" // bundle                     → it was imported
	KeyWritten  = "S" // file name                  → Written
	KeyMember   = "M" // unit, layer, row → member
	KeyCrossing = "E" // unit, seq, layer, row → the row came into the unit's part, or left it
	KeyPin      = "P" // unit, layer, row, conflict → the unit has that conflict open
	KeyDeparted = "g" // layer, row → central no longer sends it
	KeyDied     = "d" // day, layer, row → it was deleted
	KeyName     = "N" // name → the peer's node id
	KeyCensus   = "U" // unit → bundle.Census, at an admin unit
	KeyArrivals = "A" // → the last answers that a unit applied
	KeyClaim    = "K" // node → Claim
	KeyRevoked  = "V" // key → the invite with that key is revoked or replaced; at a unit, central's signature
	KeyRoster   = "R" // unit → bundle.Unit, at an admin unit

	KeyBlocks  = "B" // layer, node → allotment
	KeyVacated = "v" // node, layer, number → the births that had it there, and have another now
	KeyMove    = "y" // seq, layer, from → the birth that moved aside before that revision, and where to
	KeyDoubt   = "Y" // layer, number → an editor may still take it for the row that had it
	KeyRun     = "z" // unit, layer, start → a run of saves that central has judged

	KeyCited    = "F" // file name, layer, column, row or conflict → the cell names that file
	KeyUntended = "T" // file name → something about it has changed
	KeyMissing  = "W" // file name → Missing
	KeyWanted   = "X" // sum, file name → the content is not under that name
	KeyOnDisk   = "D" // path → diskFile
	KeyContent  = "H" // sum, path → the path holds that content
	KeyFileLog  = "J" // the log's name → how much of it the database has
	KeyOwnName  = "O" // file name, layer, row → the row was made here, in a time that the database has lost
	KeyAwaited  = "a" // unit, layer, row → the unit has named a file that it has yet to send
	KeyQueued   = "Q" // peer, sum → the file is to be sent
	KeyGave     = "G" // unit, sum → a row of the unit's named the file, so central may ask it
	KeyHeld     = "q" // peer, sum → the peer has the file, or no use for it

	// Present is the value of an entry whose key says it all.
	Present = "1"
)

func Num32[T ~uint32](n T) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func Num[T ~uint64 | ~int64](n T) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(n)))
}

func LayerID(key string) wire.LayerID {
	return wire.LayerID(binary.BigEndian.Uint32([]byte(key[:4])))
}

func Prefixed(prefix string, keys []string) []string {
	out := make([]string, len(keys))
	for i, k := range keys {
		out[i] = prefix + k
	}
	return out
}

func SpanFrom(kind string, seq uint64) []store.Span {
	return []store.Span{{From: kind + Num(seq+1), To: SpanOf(kind).To}}
}

// NumOf returns the number that [Num] has spelt at the start of key.
func NumOf(key string) int64 { return int64(binary.BigEndian.Uint64([]byte(key[:8]))) }
