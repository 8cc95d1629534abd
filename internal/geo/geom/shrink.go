package geom

import (
	"encoding/binary"

	"github.com/satchel-sync/satchel/internal/geo/grid"
)

// A shrunk geometry stands by itself, unlike those that are packed together, and is quick to make and to read. It is a byte
// for each axis's grid, and then runs. A run is some bytes of the WKB as they are, after their length, and then some vertices,
// after their count with two bits for Z and M. Each ordinate is its change on the grid, with a bit that says if a nudge follows.

// ordinates counts X, Y, Z and M. Each keeps its own last value, even where one member of a collection has a Z and the next an M,
// since a change from one grid to another could be too large to share its number with the nudge's bit.
const ordinates = 4

// Shrinker shrinks one geometry after another. It keeps its choice of grids for as long as that serves.
type Shrinker struct {
	grids [axes]grid.Grid
	// left is how many more geometries the choice is for, and misfits counts the ordinates that are far off their grid.
	left, misfits int
	// wkb is the geometry under way, of which done bytes are in out.
	wkb, out []byte
	done     int
	last     [ordinates]int64
}

// Append adds a shrunk geometry to dst. It reports false, and adds nothing, for bytes that are not WKB.
func (s *Shrinker) Append(dst, wkb []byte) ([]byte, bool) {
	if s.left > 0 {
		s.left--
		if out, ok := s.try(dst, wkb); !ok || s.misfits == 0 {
			return out, ok
		}
	}
	s.left = 32
	look := sampler{room: 16}
	_, _ = walk(wkb, &look) // shrinking it gives the error
	for axis, values := range look.values {
		s.grids[axis] = grid.Choose(values, grid.Last)
	}
	return s.try(dst, wkb)
}

func (s *Shrinker) try(dst, wkb []byte) ([]byte, bool) {
	s.wkb, s.done, s.misfits, s.last = wkb, 0, 0, [ordinates]int64{}
	s.out = append(dst, byte(s.grids[axisXY]), byte(s.grids[axisZ]), byte(s.grids[axisM]))
	_, err := walk(wkb, s)
	if s.done < len(wkb) {
		s.addRun(len(wkb), run{})
	}
	out := s.out
	s.wkb, s.out = nil, nil
	if err != nil {
		return dst, false
	}
	return out, true
}

func (*Shrinker) shape(Shape) {}
func (*Shrinker) open(int)    {}
func (*Shrinker) close()      {}

func (s *Shrinker) points(r run) {
	// The run is a part of the WKB, so their capacities tell where it starts.
	if len(r.data) > 0 {
		s.addRun(cap(s.wkb)-cap(r.data), r)
	}
}

func (s *Shrinker) addRun(start int, r run) {
	out := append(binary.AppendUvarint(s.out, uint64(start-s.done)), s.wkb[s.done:start]...)
	s.done = start + len(r.data)
	header := uint64(r.len()) << 2
	for _, axis := range r.extras() {
		header |= uint64(axis)
	}
	out = binary.AppendUvarint(out, header)
	columns, width := columnsOf(s.grids, header)
	for i, place := 0, 0; i < len(r.data); i, place = i+8, place+1 {
		if place == width {
			place = 0
		}
		c := columns[place]
		at, nudge := c.grid.Split(binary.LittleEndian.Uint64(r.data[i:]))
		change := grid.Zigzag(at - s.last[c.ordinate])
		s.last[c.ordinate] = at
		switch {
		case c.grid == grid.Double:
			out = binary.AppendUvarint(out, change)
		case nudge == 0:
			out = binary.AppendUvarint(out, change<<1)
		default:
			out = binary.AppendVarint(binary.AppendUvarint(out, change<<1|1), nudge)
			s.misfits += grid.Width(nudge) / 15
		}
	}
	s.out = out
}

// column is what a run's vertices have at one place.
type column struct {
	ordinate uint8
	grid     grid.Grid
}

// columnsOf returns those of a run, and how many it has.
func columnsOf(byAxis [axes]grid.Grid, header uint64) (columns [ordinates]column, width int) {
	columns[0] = column{ordinate: 0, grid: byAxis[axisXY]}
	columns[1] = column{ordinate: 1, grid: byAxis[axisXY]}
	width = 2
	for _, axis := range [...]uint8{axisZ, axisM} {
		if header&uint64(axis) != 0 {
			columns[width] = column{ordinate: 1 + axis, grid: byAxis[axis]}
			width++
		}
	}
	return columns, width
}

// Expand undoes [Shrinker.Append]. It reports false for bytes that are damaged.
func Expand(dst, shrunk []byte) (_ []byte, ok bool) {
	if len(shrunk) < axes || grid.Grid(max(shrunk[0], shrunk[1], shrunk[2])) > grid.Last {
		return dst, false
	}
	byAxis, in := [axes]grid.Grid{grid.Grid(shrunk[0]), grid.Grid(shrunk[1]), grid.Grid(shrunk[2])}, shrunk[axes:]
	ok = true
	next := func() uint64 {
		v, n := binary.Uvarint(in)
		ok = ok && n > 0
		in = in[max(n, 0):]
		return v
	}
	var last [ordinates]int64
	for ok && len(in) > 0 {
		plain := next()
		if plain > uint64(len(in)) {
			return dst, false
		}
		dst, in = append(dst, in[:plain]...), in[plain:]
		header := next()
		columns, width := columnsOf(byAxis, header)
		for n := header >> 2; n > 0 && ok; n-- {
			for _, c := range columns[:width] {
				change, nudge := next(), int64(0)
				if c.grid != grid.Double {
					if change&1 != 0 {
						nudge = grid.Unzigzag(next())
					}
					change >>= 1
				}
				last[c.ordinate] += grid.Unzigzag(change)
				dst = binary.LittleEndian.AppendUint64(dst, c.grid.Join(last[c.ordinate], nudge))
			}
		}
	}
	return dst, ok
}
