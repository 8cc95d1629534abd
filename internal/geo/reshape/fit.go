package reshape

import (
	"cmp"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Marks is a set of hashes, each with a kind. There may be more than memory holds.
type Marks interface {
	Mark(kind byte, hash uint64)
	IsMarked(kind byte, hash uint64) bool
}

// Fit tells what neighbours have done to follow some edits, which have won over others.
type Fit struct{ Marks }

// These are the kinds of mark that a vertex or an edge can have.
const (
	// left and brought are for what a winning edit has taken away and drawn.
	left = iota
	brought
	// overruled is for what a losing edit has drawn, or has taken away while the winner keeps it.
	overruled
	// vacated is for a vertex that a losing edit has taken away.
	vacated
	// known is for what the features had before the winning edits, or have by the losing ones.
	known
	// wanted is for what the winning edits leave in the features that were there before, and for the vertices of the new ones.
	wanted
	// inherited is for what a neighbour has drawn by taking over the outline of ground which a winning edit takes too.
	inherited
)

// Add takes in one feature, with the winning and the losing edit of its base. Either may be nil.
func (f Fit) Add(won, lost *Change) {
	winning, losing := cmp.Or(won, &Change{}), cmp.Or(lost, &Change{})
	// Whoever has merged a deleted feature into another has left its outline too, and need not have followed anybody.
	if winning.reshapes {
		f.markAll(left, winning.gone)
		f.markAll(brought, winning.come)
	}
	f.markAll(overruled, losing.come)
	f.markAll(vacated, trace{vertices: losing.gone.vertices})
	f.markAll(overruled, trace{vertices: slices.DeleteFunc(slices.Clone(losing.gone.vertices), winning.gone.has)})
}

// AddHeir takes in a neighbour that has gained such ground, with the change of the feature that has given it up.
func (f Fit) AddHeir(given, heir *Change) {
	corners := map[sf.XY]bool{}
	for _, e := range slices.Concat(given.gone.edges, given.come.edges) {
		corners[e[0]], corners[e[1]] = true, true
	}
	parts := slices.DeleteFunc(slices.Collect(heir.come.parts()), func(part edge) bool { return !corners[part[0]] || !corners[part[1]] })
	f.markAll(inherited, trace{edges: parts})
}

// AddWhole takes in the rest of such a feature, for [Fit.IsUndoneBy]. It marks only what lies in a box.
func (f Fit) AddWhole(base, won, lost string, box geom.Box) {
	f.markAll(known, outlineOf(base).within(box))
	f.markAll(known, outlineOf(lost).within(box))
	drawn := outlineOf(won).within(box)
	// The pieces of rival splits share edges by nature.
	if base == "" {
		drawn.edges = nil
	}
	f.markAll(wanted, drawn)
}

func (f Fit) markAll(kind byte, t trace) {
	for _, hash := range t.hashes() {
		f.Mark(kind, hash)
	}
}

func (f Fit) has(kind byte, t trace) bool {
	return slices.ContainsFunc(t.hashes(), func(hash uint64) bool { return f.IsMarked(kind, hash) })
}

func (t trace) hashes() []uint64 { return hashEdges(slices.Collect(t.parts())) }

// within returns at least the vertices and edges that lie in a box, in no order.
func (o outline) within(box geom.Box) (t trace) {
	for _, line := range o.Lines {
		for i := range line.Within(box) {
			v, e := o.step(line, i)
			t.add(v, e, false)
		}
	}
	return t
}

// Followed returns origin with those runs of the change to present that have followed a winning edit, and have nothing of a losing one.
func (f Fit) Followed(origin, present string) string {
	hasOthers := false
	followed := withRuns(origin, present, func(r run) bool {
		isLosing := f.has(overruled, r.gone) || f.has(overruled, r.come) || f.has(inherited, r.come)
		follows := f.has(left, r.gone) && f.has(brought, r.come) && !isLosing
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

// IsUndoneBy reports whether a neighbour's change takes out what only the winning edits have drawn, or brings back a vertex that only
// they have removed.
func (f Fit) IsUndoneBy(c *Change) bool {
	isDrawn := func(hash uint64) bool {
		return f.IsMarked(wanted, hash) && !f.IsMarked(known, hash) && !f.IsMarked(inherited, hash)
	}
	isRemoved := func(hash uint64) bool {
		return f.IsMarked(left, hash) && !f.IsMarked(vacated, hash) && !f.IsMarked(wanted, hash)
	}
	return slices.ContainsFunc(c.gone.hashes(), isDrawn) || slices.ContainsFunc(trace{vertices: c.come.vertices}.hashes(), isRemoved)
}
