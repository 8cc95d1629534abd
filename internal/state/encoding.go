package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Tuple is the compact form of whatever there is one of for each row.
type Tuple struct {
	Nums []uint64
	Rows []wire.Row
}

func (t Tuple) Encode() string {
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

// Tuple decodes value into at least the given counts, so that callers can index it
// even when it is empty or damaged.
func (s *State) Tuple(value string, nums, rows int) Tuple {
	if len(value) < 2 {
		return Tuple{Nums: make([]uint64, nums), Rows: make([]wire.Row, rows)}
	}
	t := Tuple{Nums: make([]uint64, max(nums, int(value[0]))), Rows: make([]wire.Row, max(rows, int(value[1])))}
	rest := value[2:]
	for i := range value[0] {
		var b [binary.MaxVarintLen64]byte
		v, n := binary.Uvarint(b[:copy(b[:], rest)])
		if n <= 0 {
			s.Fail(damaged(errors.New("a number is cut short")))
			return t
		}
		t.Nums[i], rest = v, rest[n:]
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

func Flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// Encode is for what there are few of: fields can be added with no migration.
// They are stored under the names in their tags, which testdata/stored.list pins.
func Encode[T any](s *State, v *T) string {
	var out bytes.Buffer
	enc := msgpack.NewEncoder(&out)
	enc.UseCompactInts(true)
	s.Fail(enc.Encode(v))
	return out.String()
}

// Decode returns nil for an entry that does not exist.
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
