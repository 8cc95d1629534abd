package state

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A tuple with large cells is stored without their data. Before it come refsMark, their count, and for each its row, its
// column, its length and its SHA-256. So the versions of a row share such a cell, on the disk and in memory.

const (
	// LargeCell is the size from which a cell is kept apart.
	LargeCell = 32 << 10
	// refsMark starts no other value.
	refsMark = "\xff\xffcells"
)

type ref struct {
	row, column, length uint64
	sum                 string
}

// refs is a value taken apart.
type refs struct {
	list []ref
	rest string
}

func cutRefs(value string) refs {
	rest, marked := strings.CutPrefix(value, refsMark)
	if !marked {
		return refs{rest: value}
	}
	count, rest := cutUvarint(rest)
	var list []ref
	for range count {
		var r ref
		for _, field := range []*uint64{&r.row, &r.column, &r.length} {
			*field, rest = cutUvarint(rest)
		}
		if len(rest) < sha256.Size || r.length > maxValue {
			return refs{rest: value}
		}
		r.sum, rest = rest[:sha256.Size], rest[sha256.Size:]
		list = append(list, r)
	}
	return refs{list: list, rest: rest}
}

// weightOf returns the bytes that a value takes once its large cells are read.
func weightOf(value string) int {
	weight := len(value)
	for _, r := range cutRefs(value).list {
		weight += int(r.length)
	}
	return weight
}

// Pack is [Tuple.Encode] for a tuple that may have large cells. The result is good only in this state and its scratch map.
func (s *State) Pack(t Tuple) string {
	var list []byte
	var count uint64
	for n, row := range t.Rows {
		for i, v := range row {
			if len(v.Data) < LargeCell || v.Kind == wire.File {
				continue
			}
			if count++; &t.Rows[n][0] == &row[0] {
				t.Rows = slices.Clone(t.Rows)
				t.Rows[n] = slices.Clone(row)
			}
			t.Rows[n][i].Data = ""
			for _, field := range [...]int{n, i, len(v.Data)} {
				list = binary.AppendUvarint(list, uint64(field))
			}
			list = append(list, s.cells.intern(v.Data)...)
		}
	}
	if count == 0 {
		return t.Encode()
	}
	return string(binary.AppendUvarint([]byte(refsMark), count)) + string(list) + t.Encode()
}

// Tuple decodes value. The result has at least nums numbers and rows rows, padded with zeros, so that the caller can
// index it even if the entry is absent, older or damaged.
func (s *State) Tuple(value string, nums, rows int) Tuple {
	refs := cutRefs(value)
	t := s.decode(refs.rest, nums, rows)
	for _, r := range refs.list {
		if r.row < uint64(len(t.Rows)) && r.column < uint64(len(t.Rows[r.row])) {
			t.Rows[r.row][r.column].Data = s.cells.load(r)
		}
	}
	return t
}
