package wire

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/geo/grid"
)

var errBadColumn = errors.New("a column is cut short or garbled")

type columnReader struct {
	series
	numbers, data cursor
	known         []string
	text, birth   string
}

// decodeColumn takes the bytes of data that it gives out from room, and fails if that runs out.
func decodeColumn(c column, n int, room *int, set func(int, Value)) error {
	if len(c) == 0 {
		return nil
	}
	if len(c) > maxStreams || len(c[forms]) != n+1 || style(c[forms][n]).grid() > grid.Double {
		return errBadColumn
	}
	var streams [maxStreams]string
	copy(streams[:], c)
	wkbs, err := unpackGeometries(c[forms][:n], geom.Packed(streams[packed:]), *room)
	if err != nil {
		return err
	}
	r := columnReader{series: series{style: style(c[forms][n])}, numbers: cursor{rest: streams[numbers]}, data: cursor{rest: streams[data]}}
	for i := range n {
		v, ok := r.cell(c[forms][i])
		if v.Kind == Geometry {
			v.Data, wkbs = wkbs[0], wkbs[1:]
		}
		if *room -= len(v.Data); !ok || !v.wellFormed() {
			return errBadColumn
		} else if *room < 0 {
			return errors.New("its rows are larger than it declares")
		}
		set(i, v)
	}
	if !r.numbers.done() || !r.data.done() {
		return errBadColumn
	}
	return nil
}

func unpackGeometries(kinds string, streams geom.Packed, room int) ([]string, error) {
	n := strings.Count(kinds, string(rune(Geometry)))
	if n == 0 && streams == (geom.Packed{}) {
		return nil, nil
	}
	return geom.Unpack(streams, n, room)
}

func (r *columnReader) number(form byte) int64 {
	r.last[form] = r.base(form) + r.numbers.varint()
	return r.last[form]
}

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
		return Value{Kind: Float, Num: int64(r.grid().Join(r.number(formGridded), int64(int8(r.data.byte()))))}, true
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
		r.text, r.known = v.Data, append(r.known, v.Data)
	case Birth:
		r.birth = cmp.Or(v.Data, r.birth)
		v.Data = r.birth
	}
	return v
}
