package wire

import "math"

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
	// eight opaque bytes, and Num the key it had where it was made.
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

// A kind's cell holds a number as a varint or as a 64-bit word, or has no number. It may also hold data.

func (k Kind) hasVarint() bool { return k == Int || k == Geometry || k == Birth }
func (k Kind) hasWord() bool   { return k == Float || k == Digest || k == Splice }
func (k Kind) hasData() bool   { return k >= Text && k <= Birth || k == File || k == Splice }

// wellFormed reports whether v has as much data as its kind needs.
func (v Value) wellFormed() bool {
	switch v.Kind {
	case Birth:
		return len(v.Data) == BirthSize
	case File:
		return len(v.Data) >= len(Sum{})
	}
	return true
}
