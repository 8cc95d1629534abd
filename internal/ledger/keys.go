package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/wire"
)

// The first byte of a key says what its entry is. Numbers in keys are big-endian.
const (
	keyMeta     = "m" //                            → Meta
	keyLayer    = "l" // layer                      → bundle.Layer
	keyStatus   = "L" // layer                      → Status
	keyBase     = "b" // layer, row                 → Record
	keyUpstream = "u" // layer, row                 → central's version of a row with unacknowledged edits
	keyMend     = "w" // layer, row                 → the table is to be given the base row again
	keyNumber   = "n" // layer, birth               → its key, and whether that is final
	keyOwner    = "o" // layer, key                 → the births that hold it now, and for good
	keyLink     = "f" // layer, reference, target, row → the row refers to the target
	keyTarget   = "t" // layer, reference, target, row → the parent row has the target
	keyRevision = "r" // seq                        → Revision
	keyEntry    = "e" // seq, layer, row            → Entry
	keyMention  = "k" // seq, conflict              → the revision made, completed or closed it
	keyConflict = "c" // conflict                   → Conflict
	keyOpen     = "C" // layer, conflict            → it is open
	keyJudged   = "j" // unit, revision             → the import that last held it
	keyPeer     = "p" // node                       → Peer
	keyOffer    = "x" // unit, seq                  → a position that the unit was sent
	keySeen     = "s" // bundle                     → it was imported
	keyWritten  = "S" // file name                  → Written
	keyMember   = "M" // unit, layer, row → member
	keyCrossing = "E" // unit, seq, layer, row → the row came into the unit's part, or left it
	keyPin      = "P" // unit, layer, row, conflict → the unit has that conflict open
	keyDeparted = "g" // layer, row → central no longer sends it
	keyDied     = "d" // day, layer, row → it was deleted
	keyName     = "N" // name → the peer's node id
	keyCensus   = "U" // unit → bundle.Census, at an admin unit
	keyArrivals = "A" // → the last answers that a unit applied
	keyClaim    = "K" // node → Claim
	keyRevoked  = "V" // key → the invite with that key is revoked or replaced; at a unit, central's signature
	keyRoster   = "R" // unit → bundle.Unit, at an admin unit

	keyBlocks  = "B" // layer, node → allotment
	keyVacated = "v" // node, layer, number → the births that had it there, and have another now
	keyMove    = "y" // seq, layer, from → the birth that moved aside before that revision, and where to
	keyDoubt   = "Y" // layer, number → an editor may still take it for the row that had it
	keyRun     = "z" // unit, layer, start → a run of saves that central has judged

	keyCited    = "F" // file name, layer, column, row or conflict → the cell names that file
	keyUntended = "T" // file name → something about it has changed
	keyMissing  = "W" // file name → Missing
	keyWanted   = "X" // sum, file name → the content is not under that name
	keyOnDisk   = "D" // path → diskFile
	keyContent  = "H" // sum, path → the path holds that content
	keyFileLog  = "J" // the log's name → how much of it the database has
	keyOwnName  = "O" // file name, layer, row → the row was made here, in a time that the database has lost
	keyAwaited  = "a" // unit, layer, row → the unit has named a file that it has yet to send
	keyQueued   = "Q" // peer, sum → the file is to be sent
	keyGave     = "G" // unit, sum → a row of the unit's named the file, so central may ask it
	keyHeld     = "q" // peer, sum → the peer has the file, or no use for it

	// present is the value of an entry whose key says it all.
	present = "1"
)

func be32[T ~uint32](n T) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func be64[T ~uint64 | ~int64](n T) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(n)))
}

func layerID(key string) wire.LayerID {
	return wire.LayerID(binary.BigEndian.Uint32([]byte(key[:4])))
}

func prefixed(prefix string, keys []string) []string {
	out := make([]string, len(keys))
	for i, k := range keys {
		out[i] = prefix + k
	}
	return out
}

// Tuple is the compact form of whatever there is one of for each row.
type Tuple struct {
	Nums []uint64
	Rows []wire.Row
}

func (t Tuple) encode() string {
	size := 2 + 2*len(t.Nums)
	for _, r := range t.Rows {
		size += r.Size() + 4*len(r) + 2
	}
	b := append(make([]byte, 0, size), byte(len(t.Nums)), byte(len(t.Rows)))
	for _, n := range t.Nums {
		b = binary.AppendUvarint(b, n)
	}
	for _, r := range t.Rows {
		b, _ = r.AppendBinary(b)
	}
	return string(b)
}

func damaged(cause error) error {
	return fmt.Errorf("satchel's state in the database is damaged (%w); restore the database from a backup", cause)
}

// tuple decodes s into at least the given counts, so that callers can index it
// even when s is empty or damaged.
func (l *Ledger) tuple(s string, nums, rows int) Tuple {
	if len(s) < 2 {
		return Tuple{make([]uint64, nums), make([]wire.Row, rows)}
	}
	t := Tuple{make([]uint64, max(nums, int(s[0]))), make([]wire.Row, max(rows, int(s[1])))}
	rest := s[2:]
	for i := range s[0] {
		var b [binary.MaxVarintLen64]byte
		v, n := binary.Uvarint(b[:copy(b[:], rest)])
		if n <= 0 {
			l.Fail(damaged(errors.New("a number is cut short")))
			return t
		}
		t.Nums[i], rest = v, rest[n:]
	}
	for i := range s[1] {
		var err error
		if t.Rows[i], rest, err = wire.CutRow(rest); err != nil {
			l.Fail(damaged(err))
		}
	}
	return t
}

func flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// encode is for what there are few of: fields can be added with no migration.
// They are stored under the names in their tags, which testdata/stored.list pins.
func encode[T any](l *Ledger, v *T) string {
	var out bytes.Buffer
	enc := msgpack.NewEncoder(&out)
	enc.UseCompactInts(true)
	l.Fail(enc.Encode(v))
	return out.String()
}

// decode returns nil for an entry that does not exist.
func decode[T any](l *Ledger, s string) *T {
	if s == "" {
		return nil
	}
	v := new(T)
	if err := msgpack.Unmarshal([]byte(s), v); err != nil {
		l.Fail(damaged(err))
	}
	return v
}

// save writes v unless it is unchanged, so that an idle run writes nothing.
func save[T any](l *Ledger, key string, v *T) {
	if s := encode(l, v); s != l.state.get(key) {
		l.state.put(key, s)
	}
}
