package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/spelling"
)

// maxPlainID is the longest identity that is used as it is, and not hashed.
const maxPlainID = 200

// Same reports whether a and b are one value of column c, however each is spelt.
func (c *Column) Same(a, b Value) bool {
	switch {
	case a == b:
		return true
	case a.Kind == Digest:
		return a == c.Digest(b)
	case b.Kind == Digest:
		return b == c.Digest(a)
	}
	return c.canonical(a) == c.canonical(b)
}

// SameNumber reports whether two values are equal, if a number and its digits as text count as that.
func SameNumber(a, b Value) bool {
	number := Column{Type: TypeDecimal}
	return number.Same(a, b)
}

// canonical is the spelling of v that is compared and hashed. Values are stored
// and sent as their authors spelt them.
func (c *Column) canonical(v Value) Value {
	switch v.Kind {
	case Int:
		if c.Type == TypeDecimal {
			return TextValue(strconv.FormatInt(v.Num, 10))
		}
	case Float:
		f := v.Float()
		if c.Type == TypeDecimal {
			return TextValue(spelling.Decimal(strconv.FormatFloat(f, 'f', -1, 64)))
		}
		if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
			return IntValue(int64(f))
		}
	case Text:
		return TextValue(c.canonicalText(v.Data))
	}
	return v
}

func (c *Column) canonicalText(s string) string {
	switch c.Type {
	case TypeInstant:
		return spelling.Instant(s)
	case TypeWallTime, TypeDate:
		return spelling.WallTime(s)
	case TypeDecimal:
		return spelling.Decimal(s)
	case TypeUUID:
		return strings.ToLower(strings.ReplaceAll(strings.Trim(s, "{}"), "-", ""))
	}
	return s
}

// Digest returns the value that stands for v by its hash.
func (c *Column) Digest(v Value) Value {
	var h xxhash.Digest
	h.Reset()
	hashCell(&h, 0, c.canonical(v))
	return Value{Kind: Digest, Num: int64(h.Sum64())}
}

// Blank returns what the column holds in a row from before it was added.
func (c *Column) Blank() Value {
	if len(c.Initial) == 1 && !c.Dropped {
		return c.Initial[0]
	}
	return Value{Kind: Null}
}

// Hash returns the hash of row, with or without its edit stamps. Blank cells do
// not count, so a column added to a layer changes no hash until it is filled.
func (l *Layer) Hash(row Row, stamps bool) uint64 {
	var h xxhash.Digest
	h.Reset()
	for i, v := range row {
		c := &l.Columns[i]
		counts := !c.Dropped && (stamps || !c.Latest)
		if counts && v.Kind != Unset && !c.isBlank(v) {
			hashCell(&h, i, c.canonical(v))
		}
	}
	return h.Sum64()
}

func (c *Column) isBlank(v Value) bool {
	if len(c.Initial) == 0 {
		return v.Kind == Null
	}
	return c.Same(c.Initial[0], v)
}

// hashCell adds a canonical value to h, laid out as docs/format.md gives under Hashes.
func hashCell(h *xxhash.Digest, column int, v Value) {
	var b [15]byte
	binary.LittleEndian.PutUint16(b[0:], uint16(column))
	b[2] = byte(v.Kind)
	binary.LittleEndian.PutUint64(b[3:], uint64(v.Num))
	binary.LittleEndian.PutUint32(b[11:], uint32(len(v.Data)))
	_, _ = h.Write(b[:])
	_, _ = h.WriteString(v.Data)
}

// Identity returns the bytes that name row within its layer. No identity is a
// prefix of another, and whole numbers keep their order.
func (l *Layer) Identity(row Row) string { return l.IdentityOf(l.Key, row, l.Key) }

// IdentityOf is like Identity for the given columns of l, whose values are
// found in row at the places from.
func (l *Layer) IdentityOf(columns []int, row Row, from []int) string {
	id := make([]byte, 0, 32)
	for n, i := range columns {
		v := l.Columns[i].canonical(row[from[n]])
		id = append(id, byte(v.Kind))
		if v.Kind.hasData() {
			id = append(binary.AppendUvarint(id, uint64(len(v.Data))), v.Data...)
		}
		if v.Kind.hasVarint() || v.Kind.hasWord() {
			id = binary.BigEndian.AppendUint64(id, uint64(v.Num)^1<<63)
		}
	}
	if len(id) > maxPlainID {
		sum := sha256.Sum256(id)
		return "\x7f" + string(sum[:])
	}
	return string(id)
}

// Diff returns the patch that turns before into after, or nil if they are the
// same. Key columns are left unset.
func (l *Layer) Diff(before, after Row) Row {
	var patch Row
	for i := range l.Columns {
		if !l.Columns[i].Same(before[i], after[i]) && !l.IsKey(i) {
			if patch == nil {
				patch = make(Row, len(l.Columns))
			}
			patch[i] = after[i]
		}
	}
	return patch
}

// Same reports whether a and b, either of which may be nil, are one version of a row.
func (l *Layer) Same(a, b Row) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return l.Diff(a, b) == nil
}
