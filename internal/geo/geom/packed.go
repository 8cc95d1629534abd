package geom

import (
	"cmp"

	"github.com/satchel-sync/satchel/internal/geo/grid"
)

// Packed is a series of geometries, split into streams. Each stream holds bytes
// of one sort, which compress better than a mixture. The bits that no compressor
// could shrink have a stream of their own. docs/format.md specifies them.
type Packed [streams]string

// The places of the streams in a [Packed].
const (
	// shapes has the three grids, and then types and counts.
	shapes = iota
	// starts has a code for the first vertex of each line, and steps for each other.
	starts
	// rawBits has the numbers whose widths the other streams give.
	rawBits
	steps
	// nudges has the width of what each number is off its grid. Zeros at the end are left out.
	nudges
	// rises has the width of each change in Z or M.
	rises
	// skews has, unless it is empty, by how many bits the X of each new vertex is wider than its Y.
	skews
	streams
)

// A vertex's code is one of these.
const (
	// A new vertex has the code widths*g + w: it is off from guess g by two numbers of w bits.
	widths  = 65
	guesses = 3
	// Neighbouring features share borders, so the vertex after or before the one
	// that was last reused is likely to come again too.
	reuseNext     = widths * guesses
	reusePrevious = reuseNext + 1
	// The code reuseFar + w repeats the vertex that is 2^w, plus a number of w bits, back.
	reuseFar = reuseNext + 2

	// A vertex can be reused only if it is fewer than reach back, or without a [Memory] fewer than shortReach.
	reachBits  = 19
	reach      = 1 << reachBits
	shortReach = 1 << 16
)

// Each axis has its own grid, except that X and Y share one.
const (
	axisXY = iota
	axisZ
	axisM
	axes
)

// move is the step from one vertex to the next, on the grid.
type move struct{ x, y int64 }

// vertex is the bits of X and Y.
type vertex struct{ x, y uint64 }

// Memory holds the latest vertices of a bundle, so that a shape or a border that comes again, in any layer, is only pointed
// to. Both ends must pass it every column, in one order. The zero value is empty. Payload 1 has none, and other codes.
type Memory struct {
	// recent holds vertex n at n modulo reach.
	recent []vertex
	// count is how many vertices there have been, and reused the number of the one that was last reused.
	count, reused int
	// seen holds for a packer, by a vertex's hash, its place in recent and above that more bits of the hash.
	seen []uint32
}

// history is what a packer and an unpacker both know of the vertices so far.
type history struct {
	grids [axes]grid.Grid
	*Memory
	// lasting says that the memory outlasts the column.
	lasting bool
	// skewed says that X and Y each have a width of their own.
	skewed bool
	// x and y are the last vertex, on the grid.
	x, y int64
	// lastMove led to the last vertex, and moveBefore to the one before. Both are zero at the start of a line.
	lastMove, moveBefore move
	// last holds the last Z and M.
	last [axes]int64
}

// newHistory takes nil for payload 1. It makes room for so many vertices.
func newHistory(m *Memory, vertices int) history {
	h := history{Memory: cmp.Or(m, &Memory{}), lasting: m != nil}
	if room := min(len(h.recent)+vertices, reach); room > cap(h.recent) {
		h.recent = append(make([]vertex, 0, min(max(room, 4*cap(h.recent)), reach)), h.recent...)
	}
	return h
}

// add records the next vertex, which is at x and y on the grid. first says that it starts a point, a line or a ring.
func (h *history) add(v vertex, x, y int64, first bool) {
	if h.count < reach {
		h.recent = append(h.recent, v)
	} else {
		h.recent[h.count%reach] = v
	}
	h.count++
	if first {
		h.moveBefore = move{}
		h.lastMove = move{}
	} else {
		h.moveBefore = h.lastMove
		h.lastMove = move{x: x - h.x, y: y - h.y}
	}
	h.x, h.y = x, y
}

// has reports whether vertex n can be reused.
func (h *history) has(n int) bool {
	return n >= 0 && n < h.count && (h.count-n < shortReach || h.lasting && h.count-n < reach)
}

// guess expects the next vertex near the last, or straight on as a road goes, or
// back along the opposite side as a wall does.
func (h *history) guess(which int) (x, y int64) {
	switch which {
	case 1:
		return h.x + h.lastMove.x, h.y + h.lastMove.y
	case 2:
		return h.x - h.moveBefore.x, h.y - h.moveBefore.y
	}
	return h.x, h.y
}

// extras returns the axes that s has after X and Y.
func (s Shape) extras() []int {
	all := []int{axisZ, axisM}
	switch {
	case s.Z && s.M:
		return all
	case s.Z:
		return all[:1]
	case s.M:
		return all[1:]
	}
	return nil
}
