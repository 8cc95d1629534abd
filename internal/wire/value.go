package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// Kind says what a [Value] holds.
type Kind uint8

// The kinds of value. The numbers are part of the format.
const (
	// Unset is a cell that a partial row says nothing about.
	Unset Kind = iota
	Null
	// Int is the integer Num. Booleans are 0 and 1.
	Int
	// Float is the IEEE 754 double whose bits are Num.
	Float
	// Text is Data. Dates, decimals and every type with no kind of its own are text.
	Text
	// Blob is the bytes in Data.
	Blob
	// Geometry is little-endian ISO WKB in Data. Num is its SRID in a column
	// that does not fix one, else 0.
	Geometry
	// Birth stands for the key of a row made after its layer was added: Data is
	// eight random bytes, and Num the key it had where it was made.
	Birth
	// Digest stands for a long value: Num is its hash.
	Digest
	// File is a path together with the content that it names: see [FileValue].
	File
	// Splice stands for a geometry by its difference from another: see [Column.Splice].
	Splice

	kindCount = iota
)

// BirthSize is the length of Data in a value of kind [Birth].
const BirthSize = 8

// Value is one cell, the same on every engine.
type Value struct {
	Kind Kind
	Num  int64
	Data string
}

// IntValue returns n as a value.
func IntValue(n int64) Value { return Value{Kind: Int, Num: n} }

// TextValue returns s as a value.
func TextValue(s string) Value { return Value{Kind: Text, Data: s} }

// FloatValue returns f as a value. All NaNs become one.
func FloatValue(f float64) Value {
	if math.IsNaN(f) {
		return Value{Kind: Float, Num: 0x7ff8 << 48}
	}
	return Value{Kind: Float, Num: int64(math.Float64bits(f))}
}

// Float returns the number in a value of kind [Float].
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.Num)) }

func (k Kind) hasVarint() bool { return k == Int || k == Geometry || k == Birth }
func (k Kind) hasWord() bool   { return k == Float || k == Digest || k == Splice }
func (k Kind) hasData() bool   { return k >= Text && k <= Birth || k == File || k == Splice }

func (v Value) wellFormed() bool {
	return (v.Kind != Birth || len(v.Data) == BirthSize) && (v.Kind != File || len(v.Data) >= len(Sum{}))
}

// Row has one value for each column of its layer. A nil Row is a row that does
// not exist; a row with [Unset] cells is a patch. Rows are shared, so copy one
// before changing it.
type Row []Value

// Patched returns a copy of r with the cells that are set in patch.
func (r Row) Patched(patch Row) Row {
	out := slices.Clone(r)
	for i, v := range patch {
		if v.Kind != Unset {
			out[i] = v
		}
	}
	return out
}

// Size returns the bytes of text, blobs and geometry in r.
func (r Row) Size() int {
	n := 0
	for _, v := range r {
		n += len(v.Data)
	}
	return n
}

// AppendBinary appends the encoding of r to dst. It never fails.
func (r Row) AppendBinary(dst []byte) ([]byte, error) {
	if r == nil {
		return append(dst, 0), nil
	}
	dst = binary.AppendUvarint(dst, uint64(len(r))+1)
	for _, v := range r {
		dst = append(dst, byte(v.Kind))
		switch {
		case v.Kind.hasVarint():
			dst = binary.AppendVarint(dst, v.Num)
		case v.Kind.hasWord():
			dst = binary.LittleEndian.AppendUint64(dst, uint64(v.Num))
		}
		if v.Kind.hasData() {
			dst = append(binary.AppendUvarint(dst, uint64(len(v.Data))), v.Data...)
		}
	}
	return dst, nil
}

// MarshalBinary returns the encoding of r.
func (r Row) MarshalBinary() ([]byte, error) { return r.AppendBinary(nil) }

// UnmarshalBinary reads what MarshalBinary wrote.
func (r *Row) UnmarshalBinary(data []byte) error {
	row, rest, err := CutRow(string(data))
	if err == nil && rest != "" {
		err = errors.New("a row is followed by stray bytes")
	}
	*r = row
	return err
}

var errBadRow = errors.New("a row is cut short or garbled")

// CutRow reads the encoded row at the start of s. The row shares s's memory.
func CutRow(s string) (row Row, rest string, err error) {
	c := cursor{rest: s}
	n := c.uvarint()
	if c.bad || n > MaxColumns+1 {
		return nil, "", errBadRow
	}
	if n == 0 {
		return nil, c.rest, nil
	}
	row = make(Row, n-1)
	for i := range row {
		v := &row[i]
		v.Kind = c.kind()
		switch {
		case v.Kind.hasVarint():
			v.Num = c.varint()
		case v.Kind.hasWord():
			v.Num = c.word()
		}
		if v.Kind.hasData() {
			v.Data = c.take(c.uvarint())
		}
		c.bad = c.bad || !v.wellFormed()
	}
	if c.bad {
		return nil, "", errBadRow
	}
	return row, c.rest, nil
}
