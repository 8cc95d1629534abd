package reshape

import "slices"

// Fit tells what neighbours have done to follow some edits, which have won over others. It keeps its marks with its caller, since
// there may be more than memory holds.
type Fit struct {
	Mark     func(kind byte, hash uint64)
	IsMarked func(kind byte, hash uint64) bool
}

// These are the kinds of mark that a vertex or an edge can have.
const (
	// left and brought are for what a winning edit has taken away and drawn.
	left = iota
	brought
	// overruled is for what a losing edit has drawn, or has taken away while the winner keeps it.
	overruled
)

// Add takes in one feature, with the winning and the losing edit of its base.
func (f Fit) Add(base, won, lost string) {
	winning, losing := changeOrNone(base, won), changeOrNone(base, lost)
	// Whoever has merged a deleted feature into another has left its outline too, and need not have followed anybody.
	if winning.reshapes {
		f.markAll(left, winning.gone)
		f.markAll(brought, winning.come)
	}
	f.markAll(overruled, losing.come)
	f.markAll(overruled, trace{vertices: slices.DeleteFunc(losing.gone.vertices, winning.gone.has)})
}

func (f Fit) markAll(kind byte, t trace) {
	for _, hash := range hashEdges(slices.Collect(t.parts())) {
		f.Mark(kind, hash)
	}
}

func (f Fit) has(kind byte, t trace) bool {
	return slices.ContainsFunc(hashEdges(slices.Collect(t.parts())), func(hash uint64) bool { return f.IsMarked(kind, hash) })
}

// Followed returns origin with those runs of the change to present that have followed a winning edit, and have nothing of a losing one.
func (f Fit) Followed(origin, present string) string {
	hasOthers := false
	followed := withRuns(origin, present, func(r run) bool {
		follows := f.has(left, r.gone) && f.has(brought, r.come) && !f.has(overruled, r.gone) && !f.has(overruled, r.come)
		hasOthers = hasOthers || !follows
		return follows
	})
	// Runs that make no valid shape apart come all together, and the others must not pass for these.
	if hasOthers && followed == present {
		return origin
	}
	return followed
}

// Borders reports whether a change has brought something that a winning edit brings too, and nothing of a losing one.
func (f Fit) Borders(c *Change) bool { return f.has(brought, c.come) && !f.has(overruled, c.come) }
