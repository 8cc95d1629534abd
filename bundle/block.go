package bundle

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/satchel-sync/satchel/internal/geom"
)

// columnar is a table of values laid out column by column: like lies beside
// like, which is what zstd needs. An empty column is all unset.
type columnar struct {
	Layer LayerID `msgpack:"layer"`
	Rows  int     `msgpack:"rows"`
	// Ops has a byte for each row of a block.
	Ops  string   `msgpack:"ops,omitempty"`
	New  []string `msgpack:"new"`
	Old  []string `msgpack:"old,omitempty"`
	Base string   `msgpack:"base,omitempty"`
}

var errBadColumn = errors.New("a column is cut short or garbled")

// encodeColumn writes the kinds, then the numbers and lengths, then the bytes.
func encodeColumn(n int, at func(int) Value) string {
	kinds := make([]byte, n)
	var numbers, data []byte
	var last [kindCount]int64
	var prefix string
	set := false
	for i := range n {
		v := at(i)
		kinds[i] = byte(v.Kind)
		set = set || v.Kind != Unset
		switch {
		case v.Kind.hasVarint():
			numbers = binary.AppendVarint(numbers, v.Num-last[v.Kind])
			last[v.Kind] = v.Num
		case v.Kind.hasWord():
			data = binary.LittleEndian.AppendUint64(data, uint64(v.Num))
		}
		if v.Kind == Birth {
			if v.Data == prefix {
				v.Data = ""
			} else {
				prefix = v.Data
			}
		}
		if v.Kind.hasData() {
			numbers = binary.AppendUvarint(numbers, uint64(len(v.Data)))
			data = append(data, v.Data...)
		}
	}
	if !set {
		return ""
	}
	return string(binary.AppendUvarint(kinds, uint64(len(numbers)))) + string(numbers) + string(data)
}

func decodeColumn(s string, n int, set func(int, Value)) error {
	if s == "" {
		return nil
	}
	data := cursor{rest: s}
	kinds := cursor{rest: data.take(uint64(n))}
	numbers := cursor{rest: data.take(data.uvarint())}
	var last [kindCount]int64
	var prefix string
	for i := range n {
		v := Value{Kind: kinds.kind()}
		switch {
		case v.Kind.hasVarint():
			last[v.Kind] += numbers.varint()
			v.Num = last[v.Kind]
		case v.Kind.hasWord():
			v.Num = data.word()
		}
		if v.Kind.hasData() {
			v.Data = data.take(numbers.uvarint())
		}
		if v.Kind == Birth {
			if v.Data != "" {
				prefix = v.Data
			}
			if v.Data = prefix; len(prefix) != BirthSize {
				return errBadColumn
			}
		}
		if v.Kind == File && len(v.Data) < len(Sum{}) {
			return errBadColumn
		}
		set(i, v)
	}
	if !kinds.done() || !numbers.done() || !data.done() {
		return errBadColumn
	}
	return nil
}

func encodeRows(n, width int, row func(int) Row) []string {
	columns := make([]string, width)
	for c := range columns {
		columns[c] = encodeColumn(n, func(i int) Value {
			if r := row(i); r != nil {
				return r[c]
			}
			return Value{}
		})
	}
	return columns
}

func decodeRows(n int, columns []string) ([]Row, error) {
	width := len(columns)
	if n < 0 || n > maxRows || width > MaxColumns || n*width > maxCells {
		return nil, fmt.Errorf("%d rows of %d columns are over the limit", n, width)
	}
	cells := make(Row, n*width)
	for c, s := range columns {
		if err := decodeColumn(s, n, func(i int, v Value) { cells[i*width+c] = v }); err != nil {
			return nil, err
		}
	}
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = cells[i*width : (i+1)*width : (i+1)*width]
		if err := rows[i].validate(); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (r Row) validate() error {
	if size := r.Size(); size > MaxRow {
		return fmt.Errorf("a row of %d bytes is over the limit of %d", size, MaxRow)
	}
	for _, v := range r {
		if v.Kind == Geometry {
			if _, err := geom.Measure([]byte(v.Data)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Block) columnar() *columnar {
	n, width := len(b.Changes), len(b.Changes[0].New)
	ops := make([]byte, n)
	old := false
	for i, c := range b.Changes {
		ops[i] = byte(c.Op)
		old = old || c.Old != nil
	}
	out := &columnar{Layer: b.Layer, Rows: n, Ops: string(ops)}
	out.New = encodeRows(n, width, func(i int) Row { return b.Changes[i].New })
	if old {
		out.Old = encodeRows(n, width, func(i int) Row { return b.Changes[i].Old })
	}
	out.Base = encodeColumn(n, func(i int) Value {
		if h := b.Changes[i].Base; h != 0 {
			return Value{Kind: Digest, Num: int64(h)}
		}
		return Value{}
	})
	return out
}

func (b *Block) fill(c *columnar) error {
	if len(c.Ops) != c.Rows || c.Old != nil && len(c.Old) != len(c.New) {
		return errors.New("its parts differ in length")
	}
	rows, err := decodeRows(c.Rows, c.New)
	if err != nil {
		return err
	}
	old, err := decodeRows(c.Rows, c.Old)
	if err != nil {
		return err
	}
	b.Layer, b.Changes = c.Layer, make([]Change, c.Rows)
	for i := range b.Changes {
		op := Op(c.Ops[i])
		if op < Insert || op > Remove {
			return fmt.Errorf("operation %d is unknown", op)
		}
		b.Changes[i] = Change{Op: op, New: rows[i]}
		if op == Update && c.Old != nil {
			b.Changes[i].Old = old[i]
		}
	}
	return decodeColumn(c.Base, c.Rows, func(i int, v Value) { b.Changes[i].Base = uint64(v.Num) })
}

func (n *Numbers) columnar() *columnar {
	rows := len(n.Births)
	return &columnar{Layer: n.Layer, Rows: rows, New: []string{
		encodeColumn(rows, func(i int) Value { return n.Births[i] }),
		encodeColumn(rows, func(i int) Value { return IntValue(n.Keys[i]) }),
	}}
}

func (n *Numbers) fill(c *columnar) error {
	rows, err := decodeRows(c.Rows, c.New)
	if err != nil {
		return err
	}
	n.Layer = c.Layer
	for _, r := range rows {
		if len(r) != 2 || r[0].Kind != Birth || r[1].Kind != Int {
			return errors.New("they are not pairs of a birth and a key")
		}
		n.Births, n.Keys = append(n.Births, r[0]), append(n.Keys, r[1].Num)
	}
	return nil
}
