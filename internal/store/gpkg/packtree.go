package gpkg

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A node of an rtree is a depth (in the root only), a count, and cells of an id
// and four floats, all big-endian. Node 1 is the root.
const (
	nodeHead = 4
	cellSize = 24
)

func cellBox(cell []byte) geom.Box {
	at := func(i int) float64 { return float64(math.Float32frombits(binary.BigEndian.Uint32(cell[8+4*i:]))) }
	return geom.Box{MinX: at(0), MaxX: at(1), MinY: at(2), MaxY: at(3)}
}

// appendCell appends an id with its box. The box is rounded outwards, so that it still holds the geometry.
func appendCell(dst []byte, id int64, b geom.Box) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(id))
	for i, exact := range [...]float64{b.MinX, b.MaxX, b.MinY, b.MaxY} {
		f := float32(exact)
		outwards := float64(i%2*2 - 1) // -1 for a minimum, and 1 for a maximum
		if (float64(f)-exact)*outwards < 0 {
			f = math.Nextafter32(f, float32(math.Inf(int(outwards))))
		}
		dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(f))
	}
	return dst
}

// hilbert returns the position of the middle of b along a Hilbert curve that fills the extent.
func hilbert(b, extent geom.Box) (along uint64) {
	const side = 1 << 24
	scale := (side - 1) / max(extent.MaxX-extent.MinX, extent.MaxY-extent.MinY)
	x, y := uint64(((b.MinX+b.MaxX)/2-extent.MinX)*scale), uint64(((b.MinY+b.MaxY)/2-extent.MinY)*scale)
	for bit := 23; bit >= 0; bit-- {
		right, up := x>>bit&1, y>>bit&1
		along = along<<2 | (3*right ^ up)
		// In the lower quarters the curve is mirrored. Masks do it, since a branch would be guessed wrong half the time.
		lower := up - 1
		mirror := (x^y)&lower ^ -right&lower
		x, y = x^mirror, y^mirror
	}
	return along
}

// registerCell adds the SQL function satchel_cell(id, geometry, extent...). It returns a row's position on the
// Hilbert curve in 8 bytes, followed by its cell, so that sorting the results puts neighbours together.
func registerCell(c *sqlite3.Conn) error {
	var buffer []byte
	const flags = sqlite3.DETERMINISTIC | sqlite3.DIRECTONLY
	return c.CreateFunction("satchel_cell", 6, flags, func(ctx sqlite3.Context, args ...sqlite3.Value) {
		if box := blobBox(args[1].RawBlob()); !box.Empty() {
			extent := geom.Box{MinX: args[2].Float(), MinY: args[3].Float(), MaxX: args[4].Float(), MaxY: args[5].Float()}
			buffer = appendCell(binary.BigEndian.AppendUint64(buffer[:0], hilbert(box, extent)), args[0].Int64(), box)
			ctx.ResultBlob(buffer)
		}
	})
}

// treePacker fills a new rtree's own tables from the leaves up, which is many times
// quicker than inserting rows. It holds one node of each level.
type treePacker struct {
	*tx
	name     string
	nodeSize int
	// open holds the node that is being filled at each level, with the leaf first.
	open [][]byte
	// nodes is the highest node number so far.
	nodes int64
}

// packRtree indexes the geometries of a table. A wrong extent makes the index slower, but not wrong.
func (t registrar) packRtree(name string, tb *table, extent geom.Box) error {
	size, err := t.conn.One("SELECT length(data) FROM " + ident(name+"_node") + " WHERE nodeno = 1")
	if err != nil {
		return err
	}
	p := treePacker{tx: t.tx, name: name, nodeSize: int(size.Num), nodes: 1}
	query := fmt.Sprintf("SELECT satchel_cell(_rowid_, %s, ?, ?, ?, ?) FROM %s ORDER BY 1", ident(tb.geometry), ident(tb.name))
	args := wire.Row{wire.FloatValue(extent.MinX), wire.FloatValue(extent.MinY), wire.FloatValue(extent.MaxX), wire.FloatValue(extent.MaxY)}
	err = t.conn.Each(query, args, func(s *sqlite3.Stmt) error {
		if cell := s.ColumnRawBlob(0); cell != nil {
			return p.add(0, [cellSize]byte(cell[8:]))
		}
		return nil
	})
	for level := 0; level < len(p.open) && err == nil; level++ {
		err = p.close(level, level == len(p.open)-1)
	}
	return err
}

func (p *treePacker) add(level int, cell [cellSize]byte) error {
	if level == len(p.open) {
		p.open = append(p.open, make([]byte, nodeHead, p.nodeSize))
	}
	if len(p.open[level])+cellSize > p.nodeSize {
		if err := p.close(level, false); err != nil {
			return err
		}
	}
	p.open[level] = append(p.open[level], cell[:]...)
	return nil
}

// close writes the open node of a level, and adds it to the level above unless it is the root.
func (p *treePacker) close(level int, root bool) error {
	node := p.open[level]
	number := int64(1)
	if root {
		binary.BigEndian.PutUint16(node, uint16(level))
	} else {
		p.nodes++
		number = p.nodes
	}
	count := (len(node) - nodeHead) / cellSize
	binary.BigEndian.PutUint16(node[2:], uint16(count))

	// One table gives the node of each row, and another the parent of each node.
	members := "_parent"
	if level == 0 {
		members = "_rowid"
	}
	box := geom.NoBox
	insert := "INSERT INTO " + ident(p.name+members) + " VALUES (?2, ?1)" + strings.Repeat(", (?, ?1)", count-1)
	err := p.conn.With(insert, func(s *sqlite3.Stmt) error {
		err := s.BindInt64(1, number)
		for i := range count {
			cell := node[nodeHead+i*cellSize:]
			box = box.Union(cellBox(cell))
			err = errors.Join(err, s.BindInt64(2+i, int64(binary.BigEndian.Uint64(cell))))
		}
		return cmp.Or(err, s.Exec())
	})
	if err != nil {
		return err
	}

	clear(node[len(node):p.nodeSize])
	data := wire.Value{Kind: wire.Blob, Data: string(node[:p.nodeSize])}
	err = p.conn.Run("REPLACE INTO "+ident(p.name+"_node")+" VALUES (?, ?)", num(number), data)
	p.open[level] = node[:nodeHead]
	if err != nil || root {
		return err
	}
	return p.add(level+1, [cellSize]byte(appendCell(nil, number, box)))
}
