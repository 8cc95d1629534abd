package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/geo/grid"
)

var errBadColumn = errors.New("a column is cut short or garbled")

// columnReader undoes a [columnWriter], and keeps the same state.
type columnReader struct {
	series
	numbers, data cursor
	known         []string
	text, birth   string
}

// decodeColumn calls set for each of the n cells of c, unless c is empty. It
// subtracts the size of their data from room, and fails if that runs out.
func decodeColumn(c column, n int, room *int, memory *geom.Memory, set func(int, Value)) error {
	if len(c) == 0 {
		return nil
	}
	if len(c) > maxStreams || len(c[formStream]) != n+1 {
		return errBadColumn
	}
	forms := c[formStream][:n]
	columnStyle := style(c[formStream][n])
	if columnStyle.grid() > grid.Double {
		return errBadColumn
	}
	var streams [maxStreams]string
	copy(streams[:], c)
	wkbs, err := unpackGeometries(forms, geom.Packed(streams[geometryStreams:]), *room, memory)
	if err != nil {
		return err
	}
	r := columnReader{
		series:  series{style: columnStyle},
		numbers: cursor{rest: streams[numberStream]},
		data:    cursor{rest: streams[dataStream]},
	}
	for i := range n {
		v, ok := r.cell(forms[i])
		if v.Kind == Geometry {
			v.Data = wkbs[0]
			wkbs = wkbs[1:]
		}
		if !ok || !v.wellFormed() {
			return errBadColumn
		}
		*room -= len(v.Data)
		if *room < 0 {
			return errors.New("its rows are larger than it declares")
		}
		set(i, v)
	}
	if !r.numbers.done() || !r.data.done() {
		return errBadColumn
	}
	return nil
}

func unpackGeometries(kinds string, streams geom.Packed, room int, memory *geom.Memory) ([]string, error) {
	n := strings.Count(kinds, string(rune(Geometry)))
	if n == 0 && streams == (geom.Packed{}) {
		return nil, nil
	}
	return geom.Unpack(streams, n, room, memory)
}

func (r *columnReader) number(form byte) int64 {
	r.last[form] = r.base(form) + r.numbers.varint()
	return r.last[form]
}

// cell reads a cell of the given form. The caller fills in the data of a geometry.
func (r *columnReader) cell(form byte) (v Value, ok bool) {
	switch form {
	case formDitto:
	case formKnown:
		i := r.numbers.uvarint()
		if i >= uint64(len(r.known)) {
			return v, false
		}
		r.text = r.known[i]
	case formDigits:
		r.text = strconv.FormatInt(r.number(form), 10)
	case formGridded:
		return Value{Kind: Float, Num: int64(r.grid().Join(r.number(formGridded), 0))}, true
	case formNudged:
		nudge := int64(int8(r.data.byte()))
		return Value{Kind: Float, Num: int64(r.grid().Join(r.number(formGridded), nudge))}, true
	case formRatio:
		below := r.data.uvarint()
		ratio := grid.Ratio{Above: r.number(form), Below: below / 3, Nudge: grid.Unzigzag(below % 3)}
		return Value{Kind: Float, Num: int64(ratio.Bits())}, ratio.Below > 0
	case formWide:
		var low [8]byte
		copy(low[:], r.data.take(6))
		return Value{Kind: Float, Num: r.number(form)<<48 | int64(binary.LittleEndian.Uint64(low[:]))}, true
	default:
		return r.plain(Kind(form)), form < kindCount
	}
	return TextValue(r.text), true
}

func (r *columnReader) plain(kind Kind) Value {
	v := Value{Kind: kind}
	if kind.hasVarint() {
		v.Num = r.number(byte(kind))
	} else if kind.hasWord() {
		v.Num = r.data.word()
	}
	if kind.hasData() && kind != Geometry {
		v.Data = r.data.take(r.numbers.uvarint())
	}
	switch kind {
	case Text:
		r.text = v.Data
		r.known = append(r.known, v.Data)
	case Birth:
		r.birth = cmp.Or(v.Data, r.birth)
		v.Data = r.birth
	}
	return v
}
