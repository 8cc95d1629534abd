package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// columnar is a table of values laid out column by column.
type columnar struct {
	Layer LayerID `msgpack:"layer"`
	// Ops has a byte for each row.
	Ops string `msgpack:"ops"`
	// Size is the bytes of data in all cells, which can be far more than those that stand for them.
	// It goes before the map, where [Measure] finds it at a glance.
	Size int      `msgpack:"-"`
	New  []column `msgpack:"new"`
	Old  []column `msgpack:"old,omitempty"`
	Base column   `msgpack:"base,omitempty"`
}

func (c *columnar) encode() (*encoded, error) {
	out := &encoded{grows: c.Size}
	_, _ = out.Write(binary.AppendUvarint(nil, uint64(c.Size))) // it cannot fail
	return out, marshalTo(out, c)
}

// cutSize reads the start of a columnar's body.
func cutSize(body []byte) (size int, rest []byte, err error) {
	declared, n := binary.Uvarint(body)
	if n <= 0 {
		return 0, nil, errors.New("it does not start with its size")
	}
	size = int(min(declared, math.MaxInt32))
	return size, body[n:], checkSection(tagBlock, size)
}

// encodeRows adds the rows' data to c.Size.
func (c *columnar) encodeRows(width int, row func(int) Row) (columns []column, err error) {
	rows := make([]Row, len(c.Ops))
	for i := range rows {
		if rows[i] = row(i); rows[i] == nil {
			rows[i] = make(Row, width)
		}
		c.Size += rows[i].Size()
	}
	columns = make([]column, width)
	for n := range columns {
		if columns[n], err = encodeColumn(len(rows), func(i int) Value { return rows[i][n] }); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// decodeRows takes the rows' data from c.Size.
func (c *columnar) decodeRows(columns []column) ([]Row, error) {
	n, width := len(c.Ops), len(columns)
	if n > maxRows || width > MaxColumns || n*width > maxCells {
		return nil, fmt.Errorf("%d rows of %d columns are over the limit", n, width)
	}
	cells := make(Row, n*width)
	for place, streams := range columns {
		if err := decodeColumn(streams, n, &c.Size, func(i int, v Value) { cells[i*width+place] = v }); err != nil {
			return nil, err
		}
	}
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = cells[i*width : (i+1)*width : (i+1)*width]
		if err := rows[i].checkSize(); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (r Row) checkSize() error {
	if size := r.Size(); size > MaxRow {
		return fmt.Errorf("a row of %d bytes is over the limit of %d", size, MaxRow)
	}
	return nil
}

// validate is for a row that did not come in columns.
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

func (b *Block) columnar() (out *columnar, err error) {
	n, width := len(b.Changes), len(b.Changes[0].New)
	ops := make([]byte, n)
	old := false
	for i, c := range b.Changes {
		ops[i] = byte(c.Op)
		old = old || c.Old != nil
	}
	out = &columnar{Layer: b.Layer, Ops: string(ops)}
	if out.New, err = out.encodeRows(width, func(i int) Row { return b.Changes[i].New }); err == nil && old {
		out.Old, err = out.encodeRows(width, func(i int) Row { return b.Changes[i].Old })
	}
	if err != nil {
		return nil, err
	}
	out.Base, err = encodeColumn(n, func(i int) Value {
		if h := b.Changes[i].Base; h != 0 {
			return Value{Kind: Digest, Num: int64(h)}
		}
		return Value{}
	})
	return out, err
}

func (b *Block) fill(c *columnar) error {
	if c.Old != nil && len(c.Old) != len(c.New) {
		return errors.New("its parts differ in length")
	}
	rows, err := c.decodeRows(c.New)
	if err != nil {
		return err
	}
	old, err := c.decodeRows(c.Old)
	if err != nil {
		return err
	}
	b.Layer, b.Changes = c.Layer, make([]Change, len(rows))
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
	return decodeColumn(c.Base, len(rows), &c.Size, func(i int, v Value) { b.Changes[i].Base = uint64(v.Num) })
}

func (n *Numbers) columnar() (out *columnar, err error) {
	out = &columnar{Layer: n.Layer, Ops: string(make([]byte, len(n.Births)))}
	out.New, err = out.encodeRows(2, func(i int) Row { return Row{n.Births[i], IntValue(n.Keys[i])} })
	return out, err
}

func (n *Numbers) fill(c *columnar) error {
	rows, err := c.decodeRows(c.New)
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
