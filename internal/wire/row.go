package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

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

// Overlaid is [Row.Patched] for two patches, either of which may be nil.
func (r Row) Overlaid(patch Row) Row {
	if r == nil {
		return patch
	}
	return r.Patched(patch)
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
		c.cell(&row[i])
	}
	if c.bad {
		return nil, "", errBadRow
	}
	return row, c.rest, nil
}

// WalkRow shows fn each cell with data of the encoded row at the start of s, and how many bytes of s follow that data. It
// reports false if there is no such row.
func WalkRow(s string, fn func(v Value, following int)) (rest string, ok bool) {
	c := cursor{rest: s}
	for n := c.uvarint(); n > 1 && !c.bad; n-- {
		var v Value
		if c.cell(&v); v.Data != "" {
			fn(v, len(c.rest))
		}
	}
	return c.rest, !c.bad
}

// cell reads one of an encoded row into v, which is zero.
func (c *cursor) cell(v *Value) {
	v.Kind = c.kind()
	if v.Kind <= Null {
		return
	}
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

func (r Row) checkSize() error {
	if size := r.Size(); size > MaxRow {
		return fmt.Errorf("a row of %d bytes is over the limit of %d", size, MaxRow)
	}
	return nil
}

// validate checks the size and the geometries of a row that came in the row
// encoding. Rows that come in columns are checked as they are decoded.
func (r Row) validate() error {
	for _, v := range r {
		if v.Kind == Geometry {
			if err := geom.CheckNormal(v.Data); err != nil {
				return err
			}
		}
	}
	return r.checkSize()
}
