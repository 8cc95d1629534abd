package geom

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/satchel-sync/satchel/internal/geo/grid"
)

// Pack splits geometries into streams that compress well. Each must be as [Normalize] spells it.
func Pack(wkbs []string) (packed Packed, err error) {
	size := 0
	for _, wkb := range wkbs {
		size += len(wkb)
	}
	vertices := min(size/16, reach)
	p := packer{seen: make([]int32, 2<<bits.Len(uint(vertices)))}
	p.recent = make([]vertex, 0, vertices)
	p.grids = chooseGrids(wkbs)
	p.bits.out = make([]byte, 0, size/4)
	for _, g := range p.grids {
		p.out[shapes] = append(p.out[shapes], byte(g))
	}
	var buffer []byte
	for _, wkb := range wkbs {
		buffer = append(buffer[:0], wkb...)
		if _, err := walk(buffer, &p); err != nil {
			return packed, err
		}
	}
	p.out[rawBits] = p.bits.bytes()
	p.out[nudges] = bytes.TrimRight(p.out[nudges], "\x00")
	for i, stream := range p.out {
		packed[i] = string(stream)
	}
	return packed, nil
}

// sampler is the [visitor] that collects a few numbers of each axis, to choose grids by.
type sampler struct {
	values [axes][]uint64
	// room is how many more vertices it may take.
	room int
}

func (*sampler) shape(Shape) {}
func (*sampler) open(int)    {}
func (*sampler) close()      {}

func (s *sampler) points(r run) {
	for n := 0; n < r.len() && s.room > 0; s.room-- {
		i := n * r.dimensions()
		s.values[axisXY] = append(s.values[axisXY], r.bits(i), r.bits(i+1))
		for place, axis := range r.extras() {
			s.values[axis] = append(s.values[axis], r.bits(i+2+place))
		}
		n += 1 + r.len()/s.room
	}
}

func chooseGrids(wkbs []string) (grids [axes]grid.Grid) {
	const looks = 32
	var s sampler
	for i := 0; i < len(wkbs); i += 1 + len(wkbs)/looks {
		s.room = 1 + looks/len(wkbs)
		_, _ = walk([]byte(wkbs[i]), &s) // packing it gives the error
	}
	for axis, values := range s.values {
		grids[axis] = grid.Choose(values)
	}
	return grids
}

// packer is the [visitor] that writes the streams.
type packer struct {
	history
	out  [streams][]byte
	bits bitWriter
	// seen holds, by a vertex's hash, its number plus one.
	seen []int32
	// lastCount is where the last count starts in the shapes.
	lastCount int
}

func (p *packer) shape(s Shape) {
	p.out[shapes] = binary.AppendUvarint(p.out[shapes], uint64(s.code()))
}
func (p *packer) close() {}

func (p *packer) open(members int) {
	p.lastCount = len(p.out[shapes])
	p.out[shapes] = binary.AppendUvarint(p.out[shapes], uint64(members)<<1)
}

func (p *packer) points(r run) {
	n := r.len()
	size := 8 * r.dimensions()
	// A closed line's last vertex is left out, and the low bit of its count says so.
	if n > 1 && bytes.Equal(r.data[:size], r.data[len(r.data)-size:]) {
		p.out[shapes][p.lastCount] |= 1
		n--
	}
	extras := r.extras()
	for i := range n {
		var v vertex
		at := i * size / 8
		v.x, v.nudgeX = p.grids[axisXY].Split(r.bits(at))
		v.y, v.nudgeY = p.grids[axisXY].Split(r.bits(at + 1))
		stream := &p.out[steps]
		if i == 0 {
			stream = &p.out[starts]
		}
		*stream = append(*stream, byte(p.vertex(v)))
		p.add(v, i == 0)
		for place, axis := range extras {
			p.rise(axis, r.bits(at+2+place))
		}
	}
}

// vertex writes the bits for v, and returns its code.
func (p *packer) vertex(v vertex) int {
	for code, n := range [...]int{p.reused + 1, p.reused - 1} {
		if p.has(n) && p.recent[n%reach] == v {
			p.reused = n
			return reuseNext + code
		}
	}
	// Find the guess that is off by the fewest bits.
	var which, width int
	var offX, offY uint64
	for g := range guesses {
		x, y := p.guess(g)
		dx, dy := grid.Zigzag(v.x-x), grid.Zigzag(v.y-y)
		if w := bits.Len64(dx | dy); g == 0 || w < width {
			which = g
			width = w
			offX, offY = dx, dy
		}
	}
	// If the vertex has come before, pointing back to it may be shorter still.
	hash := (uint64(v.x)*0x9e3779b97f4a7c15 + uint64(v.y)) * 0xff51afd7ed558ccd >> 40
	slot := &p.seen[hash&uint64(len(p.seen)-1)]
	n := int(*slot) - 1
	*slot = int32(p.count + 1)
	if p.has(n) && p.recent[n%reach] == v {
		back := uint64(p.count - n)
		if w := bits.Len64(back) - 1; w <= 2*width || v.nudgeX|v.nudgeY != 0 {
			p.bits.put(back&^(1<<w), w)
			p.reused = n
			return reuseFar + w
		}
	}
	p.bits.put(offX, width)
	p.bits.put(offY, width)
	nudge := max(grid.Width(v.nudgeX), grid.Width(v.nudgeY))
	p.out[nudges] = append(p.out[nudges], byte(nudge))
	if nudge > 0 {
		p.bits.put(grid.Zigzag(v.nudgeX), nudge)
		p.bits.put(grid.Zigzag(v.nudgeY), nudge)
	}
	return which*widths + width
}

// rise writes a Z or an M as its change since the last one.
func (p *packer) rise(axis int, value uint64) {
	at, nudge := p.grids[axis].Split(value)
	p.number(rises, at-p.last[axis])
	p.number(nudges, nudge)
	p.last[axis] = at
}

// number writes the width of n to a stream, and n itself to the raw bits.
func (p *packer) number(stream int, n int64) {
	p.out[stream] = append(p.out[stream], byte(grid.Width(n)))
	p.bits.put(grid.Zigzag(n), grid.Width(n))
}
