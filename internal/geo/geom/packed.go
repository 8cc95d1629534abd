package geom

import "github.com/satchel-sync/satchel/internal/geo/grid"

// Packed is a series of geometries as streams, each of like bytes, which is what
// a compressor needs. What it could not shrink is in one stream of bare bits.
// docs/format.md specifies them.
type Packed [streams]string

const (
	// shapes has the three grids, and then types and counts.
	shapes = iota
	// starts has a code for the first vertex of each line, and steps for each other.
	starts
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
	// A move is widths times a guess, plus the width of what the guess is off by.
	widths  = 65
	guesses = 3
	// Neighbours share a border, which runs on from the last vertex that was reused, either way.
	reuseNext     = widths * guesses
	reusePrevious = reuseNext + 1
	// reuseFar, plus the width of a distance less one, goes back that far.
	reuseFar = reuseNext + 2

	reachBits = 16
	reach     = 1 << reachBits
)

// vertex is X and Y on a grid.
type vertex struct{ x, y, nudgeX, nudgeY int64 }

// trail is what a packer and an unpacker both know of the vertices so far.
type trail struct {
	// grids are for X and Y, for Z, and for M.
	grids [3]grid.Grid
	// recent holds vertex n at n modulo reach.
	recent        []vertex
	count, reused int
	// x and y are the last vertex; dx and dy, the last two moves within its line.
	x, y   int64
	dx, dy [2]int64
	// last holds the last Z and M.
	last [3]int64
}

func (t *trail) add(v vertex, first bool) {
	if t.count < reach {
		t.recent = append(t.recent, v)
	} else {
		t.recent[t.count%reach] = v
	}
	t.count++
	if first {
		t.dx, t.dy = [2]int64{}, [2]int64{}
	} else {
		t.dx, t.dy = [2]int64{v.x - t.x, t.dx[0]}, [2]int64{v.y - t.y, t.dy[0]}
	}
	t.x, t.y = v.x, v.y
}

func (t *trail) has(n int) bool { return n >= 0 && n < t.count && t.count-n < reach }

// guess expects the next vertex near the last, or straight on as a road goes, or
// back along the opposite side as a wall does.
func (t *trail) guess(which int) (x, y int64) {
	switch which {
	case 1:
		return t.x + t.dx[0], t.y + t.dy[0]
	case 2:
		return t.x - t.dx[1], t.y - t.dy[1]
	}
	return t.x, t.y
}

// extras returns the place in grids of each axis after X and Y.
func (s Shape) extras() []int {
	switch all := []int{1, 2}; {
	case s.Z && s.M:
		return all
	case s.Z:
		return all[:1]
	case s.M:
		return all[1:]
	}
	return nil
}
