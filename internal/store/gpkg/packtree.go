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

// appendCell rounds outwards.
func appendCell(dst []byte, id int64, b geom.Box) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(id))
	for i, exact := range [...]float64{b.MinX, b.MaxX, b.MinY, b.MaxY} {
		f, outwards := float32(exact), float64(i%2*2-1)
		if (float64(f)-exact)*outwards < 0 {
			f = math.Nextafter32(f, float32(math.Inf(int(outwards))))
		}
		dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(f))
	}
	return dst
}

// hilbert returns how far along a curve that fills the extent the middle of b is.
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

// registerCell adds satchel_cell(id, geometry, extent...), which gives a row's cell after its place on the curve.
func registerCell(c *sqlite3.Conn) error {
	var buffer []byte
	return c.CreateFunction("satchel_cell", 6, sqlite3.DETERMINISTIC|sqlite3.DIRECTONLY, func(ctx sqlite3.Context, args ...sqlite3.Value) {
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
	open     [][]byte
	nodes    int64
}

// packRtree indexes the geometries of a table. The extent affects only how well.
func (t *tx) packRtree(name string, tb *table, extent geom.Box) error {
	size, err := t.conn.One("SELECT length(data) FROM " + ident(name+"_node") + " WHERE nodeno = 1")
	if err != nil {
		return err
	}
	p := treePacker{tx: t, name: name, nodeSize: int(size.Num), nodes: 1}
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

func (p *treePacker) close(level int, root bool) error {
	node, number, box := p.open[level], int64(1), geom.NoBox
	if root {
		binary.BigEndian.PutUint16(node, uint16(level))
	} else {
		p.nodes++
		number = p.nodes
	}
	count, members := (len(node)-nodeHead)/cellSize, "_parent"
	if binary.BigEndian.PutUint16(node[2:], uint16(count)); level == 0 {
		members = "_rowid"
	}
	err := p.conn.With("INSERT INTO "+ident(p.name+members)+" VALUES (?2, ?1)"+strings.Repeat(", (?, ?1)", count-1), func(s *sqlite3.Stmt) error {
		err := s.BindInt64(1, number)
		for i := range count {
			cell := node[nodeHead+i*cellSize:]
			box, err = box.Union(cellBox(cell)), errors.Join(err, s.BindInt64(2+i, int64(binary.BigEndian.Uint64(cell))))
		}
		return cmp.Or(err, s.Exec())
	})
	if clear(node[len(node):p.nodeSize]); err == nil {
		err = p.conn.Run("REPLACE INTO "+ident(p.name+"_node")+" VALUES (?, ?)", num(number), wire.Value{Kind: wire.Blob, Data: string(node[:p.nodeSize])})
	}
	if p.open[level] = node[:nodeHead]; err != nil || root {
		return err
	}
	return p.add(level+1, [cellSize]byte(appendCell(nil, number, box)))
}
