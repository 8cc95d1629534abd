package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Tuple is the compact stored form of the entries that there are many of, such as one for each row. Its fields have
// only positions, so each kind of entry has one pair of functions that encodes and decodes it. A tuple holds at most
// 255 numbers and 255 rows.
type Tuple struct {
	Nums []uint64
	Rows []wire.Row
}

// Encode returns the stored form: the two counts, the numbers as varints, and the rows. [State.Tuple] reads it.
func (t Tuple) Encode() string {
	if max(len(t.Nums), len(t.Rows)) > MaxTupleRows {
		panic("a tuple has more fields than its counts can tell")
	}
	size := 2 + 4*len(t.Nums)
	for _, r := range t.Rows {
		size += r.Size() + 6*len(r) + 12
	}
	b := append(make([]byte, 0, size), byte(len(t.Nums)), byte(len(t.Rows)))
	for _, n := range t.Nums {
		b = binary.AppendUvarint(b, n)
	}
	for _, r := range t.Rows {
		b, _ = r.AppendBinary(b)
	}
	return nocopy.String(b)
}

// walkTuple shows fn the cells with data of an encoded tuple, as [wire.WalkRow] does. It stops at what is no tuple's.
func walkTuple(value string, fn func(v wire.Value, following int)) {
	if len(value) < 2 {
		return
	}
	rest, ok := value[2:], true
	for range value[0] {
		_, rest = cutUvarint(rest)
	}
	for n := value[1]; n > 0 && ok; n-- {
		rest, ok = wire.WalkRow(rest, fn)
	}
}

func damaged(cause error) error {
	return fmt.Errorf("satchel's state in the database is damaged (%w); restore the database from a backup", cause)
}

func (s *State) decode(value string, nums, rows int) Tuple {
	if len(value) < 2 {
		return Tuple{Nums: make([]uint64, nums), Rows: make([]wire.Row, rows)}
	}
	t := Tuple{Nums: make([]uint64, max(nums, int(value[0]))), Rows: make([]wire.Row, max(rows, int(value[1])))}
	rest := value[2:]
	for i := range value[0] {
		v, n := binary.Uvarint(nocopy.Bytes(rest))
		if n <= 0 {
			s.Fail(damaged(errors.New("a number is cut short")))
			return t
		}
		t.Nums[i] = v
		rest = rest[n:]
	}
	for i := range value[1] {
		var err error
		t.Rows[i], rest, err = wire.CutRow(rest)
		if err != nil {
			s.Fail(damaged(err))
		}
	}
	return t
}

// Flag returns 1 for true and 0 for false, which is how a tuple stores them.
func Flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// Encode returns v as MessagePack. It is for the entries that there are few of, since fields can then be added with no
// migration. They are stored under the names in their tags, which replica/testdata/stored.list pins.
func Encode[T any](s *State, v *T) string {
	var out bytes.Buffer
	enc := msgpack.NewEncoder(&out)
	enc.UseCompactInts(true)
	s.Fail(enc.Encode(v))
	return out.String()
}

// Decode reads what [Encode] has made. It returns nil for an entry that does not exist.
func Decode[T any](s *State, value string) *T {
	if value == "" {
		return nil
	}
	v := new(T)
	if err := msgpack.Unmarshal([]byte(value), v); err != nil {
		s.Fail(damaged(err))
	}
	return v
}

// Save writes v unless it is unchanged, so that an idle run writes nothing.
func Save[T any](s *State, key string, v *T) {
	if value := Encode(s, v); value != s.Get(key) {
		s.Put(key, value)
	}
}
