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
	// Size is the bytes of data in all cells once they are decoded, which can be far more than
	// their encoding. It is written before the map, so that [Measure] need not decode that.
	Size int      `msgpack:"-"`
	New  []column `msgpack:"new"`
	Old  []column `msgpack:"old,omitempty"`
	Base column   `msgpack:"base,omitempty"`
	// memory is nil in the blocks of payload 1.
	memory *geom.Memory
}

func (c *columnar) encode() (*encoded, error) {
	out := &encoded{dataSize: c.Size}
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

// encodeRows turns a row for each of c.Ops into columns, and adds the size of
// their data to c.Size. A nil row is written as all unset.
func (c *columnar) encodeRows(width int, row func(int) Row) (columns []column, err error) {
	rows := make([]Row, len(c.Ops))
	for i := range rows {
		rows[i] = row(i)
		if rows[i] == nil {
			rows[i] = make(Row, width)
		}
		c.Size += rows[i].Size()
	}
	columns = make([]column, width)
	for n := range columns {
		columns[n], err = encodeColumn(len(rows), func(i int) Value { return rows[i][n] }, c.memory)
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// decodeRows undoes encodeRows. It subtracts the size of the rows' data from
// c.Size, and fails if they hold more than that.
func (c *columnar) decodeRows(columns []column) ([]Row, error) {
	n, width := len(c.Ops), len(columns)
	if n > maxRows || width > MaxColumns || n*width > maxCells {
		return nil, fmt.Errorf("%d rows of %d columns are over the limit", n, width)
	}
	cells := make(Row, n*width)
	for place, streams := range columns {
		set := func(i int, v Value) { cells[i*width+place] = v }
		if err := decodeColumn(streams, n, &c.Size, c.memory, set); err != nil {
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

func (b *Block) columnar(memory *geom.Memory) (out *columnar, err error) {
	n, width := len(b.Changes), len(b.Changes[0].New)
	ops := make([]byte, n)
	old := false
	for i, c := range b.Changes {
		ops[i] = byte(c.Op)
		old = old || c.Old != nil
	}
	out = &columnar{Layer: b.Layer, Ops: string(ops), memory: memory}
	out.New, err = out.encodeRows(width, func(i int) Row { return b.Changes[i].New })
	if err != nil {
		return nil, err
	}
	if old {
		out.Old, err = out.encodeRows(width, func(i int) Row { return b.Changes[i].Old })
		if err != nil {
			return nil, err
		}
	}
	out.Base, err = encodeColumn(n, func(i int) Value {
		if h := b.Changes[i].Base; h != 0 {
			return Value{Kind: Digest, Num: int64(h)}
		}
		return Value{}
	}, nil)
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
	b.Layer = c.Layer
	b.Changes = make([]Change, len(rows))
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
	return decodeColumn(c.Base, len(rows), &c.Size, nil, func(i int, v Value) { b.Changes[i].Base = uint64(v.Num) })
}

func (n *Numbers) columnar(*geom.Memory) (out *columnar, err error) {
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
		n.Births = append(n.Births, r[0])
		n.Keys = append(n.Keys, r[1].Num)
	}
	return nil
}
