package geom

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/satchel-sync/satchel/internal/geo/grid"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// Pack splits geometries into streams that compress well. Each must be as [Normalize] spells it. The memory is nil
// for payload 1.
func Pack(wkbs []string, m *Memory) (packed Packed, err error) {
	size := 0
	for _, wkb := range wkbs {
		size += len(wkb)
	}
	p := packer{history: newHistory(m, size/16)}
	p.index()
	if m == nil {
		p.grids = chooseGrids(wkbs, grid.Double)
	} else {
		p.grids = chooseGrids(wkbs, grid.Last)
		// The bits of a float are worth more in one axis than in the other.
		p.skewed = p.grids[axisXY] == grid.Double || p.grids[axisXY] == grid.Single
	}
	p.bits.out = make([]byte, 0, size/4)
	for _, g := range p.grids {
		p.out[shapes] = append(p.out[shapes], byte(g))
	}
	for _, wkb := range wkbs {
		if _, err := walk(nocopy.Bytes(wkb), &p); err != nil {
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

func chooseGrids(wkbs []string, last grid.Grid) (grids [axes]grid.Grid) {
	const looks = 32
	var s sampler
	for i := 0; i < len(wkbs); i += 1 + len(wkbs)/looks {
		s.room = 1 + looks/len(wkbs)
		_, _ = walk(nocopy.Bytes(wkbs[i]), &s) // packing it gives the error
	}
	for axis, values := range s.values {
		grids[axis] = grid.Choose(values, last)
	}
	return grids
}

// packer is the [visitor] that writes the streams.
type packer struct {
	history
	out  [streams][]byte
	bits bitWriter
	// lastCount is where the last count starts in the shapes.
	lastCount int
	// warmth keeps the compiler from dropping the reads of [packer.warm].
	warmth uint32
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
		if i%warmed == 0 {
			p.warm(r, i, min(i+warmed, n))
		}
		at := i * size / 8
		v := vertex{x: r.bits(at), y: r.bits(at + 1)}
		stream := &p.out[steps]
		if i == 0 {
			stream = &p.out[starts]
		}
		code, x, y := p.vertex(v)
		*stream = append(*stream, byte(code))
		p.add(v, x, y, i == 0)
		for place, axis := range extras {
			p.rise(axis, r.bits(at+2+place))
		}
	}
}

// slotOf returns the place of a vertex in seen, and the bits that tell it from most others there.
func (m *Memory) slotOf(v vertex) (slot *uint32, mark uint32) {
	high, low := bits.Mul64(v.x^0x9e3779b97f4a7c15, v.y^0xff51afd7ed558ccd)
	hash := (high ^ low) * 0x9e3779b97f4a7c15
	return &m.seen[hash>>32&uint64(len(m.seen)-1)], uint32(hash>>52) << reachBits
}

// warmed is how many vertices [packer.warm] takes at a time.
const warmed = 16

// warm reads the slots of some vertices together. One by one, the processor would wait for each to come from memory.
func (p *packer) warm(r run, from, to int) {
	for i, width := from, r.dimensions(); i < to; i++ {
		slot, _ := p.slotOf(vertex{x: r.bits(i * width), y: r.bits(i*width + 1)})
		p.warmth += *slot
	}
}

// index makes seen large enough for the vertices that there is room for.
func (m *Memory) index() {
	if size := 2 << bits.Len(uint(max(cap(m.recent), 1)-1)); size > len(m.seen) {
		m.seen = make([]uint32, size)
		for place, v := range m.recent {
			slot, mark := m.slotOf(v)
			*slot = mark | uint32(place)
		}
	}
}

// vertex writes the bits for v, and returns its code and its place on the grid.
func (p *packer) vertex(v vertex) (code int, x, y int64) {
	x, nudgeX := p.grids[axisXY].Split(v.x)
	y, nudgeY := p.grids[axisXY].Split(v.y)
	slot, mark := p.slotOf(v)
	earlier := *slot
	*slot = mark | uint32(p.count%reach)
	for code, n := range [...]int{p.reused + 1, p.reused - 1} {
		if p.has(n) && p.recent[n%reach] == v {
			p.reused = n
			return reuseNext + code, x, y
		}
	}
	which, offX, offY := p.nearestGuess(x, y)
	// If the vertex has come before, pointing back to it may be shorter still.
	back := (p.count - int(earlier%reach)) % reach
	if n := p.count - back; earlier&^(reach-1) == mark && p.has(n) && p.recent[n%reach] == v {
		// It also finds the place from which the next are likely to follow.
		const followers = 8
		if w := bits.Len(uint(back)) - 1; w <= p.cost(offX, offY)+followers || nudgeX|nudgeY != 0 {
			p.bits.put(uint64(back)&^(1<<w), w)
			p.reused = n
			return reuseFar + w, x, y
		}
	}
	width := p.offsets(offX, offY)
	nudge := max(grid.Width(nudgeX), grid.Width(nudgeY))
	p.out[nudges] = append(p.out[nudges], byte(nudge))
	if nudge > 0 {
		p.bits.put(grid.Zigzag(nudgeX), nudge)
		p.bits.put(grid.Zigzag(nudgeY), nudge)
	}
	return which*widths + width, x, y
}

// nearestGuess returns the guess that is off by the fewest bits, and by how much, in zigzag form.
func (p *packer) nearestGuess(x, y int64) (which int, offX, offY uint64) {
	least := 0
	for g := range guesses {
		guessX, guessY := p.guess(g)
		dx, dy := grid.Zigzag(x-guessX), grid.Zigzag(y-guessY)
		if cost := p.cost(dx, dy); g == 0 || cost < least {
			which, least, offX, offY = g, cost, dx, dy
		}
	}
	return which, offX, offY
}

func (p *packer) cost(offX, offY uint64) int {
	if p.skewed {
		return bits.Len64(offX) + bits.Len64(offY)
	}
	return 2 * bits.Len64(offX|offY)
}

// offsets writes how far a vertex is off its guess, and returns the greater width. With a width of its own, each number
// needs no top bit.
func (p *packer) offsets(offX, offY uint64) int {
	widthX, widthY := bits.Len64(offX), bits.Len64(offY)
	width := max(widthX, widthY)
	if !p.skewed {
		p.bits.put(offX, width)
		p.bits.put(offY, width)
		return width
	}
	p.out[skews] = append(p.out[skews], byte(grid.Zigzag(int64(widthX-widthY))))
	for _, off := range [...]uint64{offX, offY} {
		if below := bits.Len64(off) - 1; below > 0 {
			p.bits.put(off&^(1<<below), below)
		}
	}
	return width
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
