package geom

import "github.com/satchel-sync/satchel/internal/geo/grid"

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

	// A vertex can be reused only if it is fewer than reach back.
	reachBits = 16
	reach     = 1 << reachBits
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

// vertex is X and Y on a grid, with the nudges that make them exact.
type vertex struct{ x, y, nudgeX, nudgeY int64 }

// history is what a packer and an unpacker both know of the vertices so far.
type history struct {
	grids [axes]grid.Grid
	// recent holds vertex n at n modulo reach.
	recent []vertex
	// count is how many vertices there have been, and reused the number of the one that was last reused.
	count, reused int
	// x and y are the last vertex.
	x, y int64
	// lastMove led to the last vertex, and moveBefore to the one before. Both are zero at the start of a line.
	lastMove, moveBefore move
	// last holds the last Z and M.
	last [axes]int64
}

// add records the next vertex. first says that it starts a point, a line or a ring.
func (h *history) add(v vertex, first bool) {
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
		h.lastMove = move{x: v.x - h.x, y: v.y - h.y}
	}
	h.x, h.y = v.x, v.y
}

// has reports whether vertex n can be reused.
func (h *history) has(n int) bool { return n >= 0 && n < h.count && h.count-n < reach }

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
