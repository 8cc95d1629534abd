package reshape

import (
	"cmp"
	"math"
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// A polygon that is snapped to another need not have the same vertices. So this file goes by where edges lie, and not by their ends.

// Drawn holds the edges that some changes have given to polygons.
type Drawn struct {
	changes []*Change
	edges   []drawnEdge
	tree    *rtree.RTree
}

type drawnEdge struct {
	edge
	by int
}

// NewDrawn passes over changes that are nil, or not of polygons.
func NewDrawn(changes []*Change) *Drawn {
	d := &Drawn{changes: changes}
	var entries []rtree.BulkItem
	for i, c := range changes {
		if c == nil || !c.IsOfAreas() {
			continue
		}
		for _, e := range c.come.edges {
			if e.isWild() {
				continue
			}
			entries = append(entries, rtree.BulkItem{Box: e.reach(), RecordID: len(d.edges)})
			d.edges = append(d.edges, drawnEdge{edge: e, by: i})
		}
	}
	d.tree = rtree.BulkLoad(entries)
	return d
}

// IsEmpty reports whether there are no edges.
func (d *Drawn) IsEmpty() bool { return len(d.edges) == 0 }

// Meets reports whether an edge may lie in a box.
func (d *Drawn) Meets(box geom.Box) bool {
	return within(d.tree, rtree.Box(box)) != nil
}

// Contact is a stretch where a drawn edge lies along one that another polygon has lost.
type Contact struct {
	// By is the index of the change that has drawn there.
	By int
	// Lost is the one among the other's [ChangedEdges].
	Lost    uint64
	stretch edge
}

// AlongLost returns the contacts with the edges that a change has taken from a polygon. A change that has drawn only on
// their inner side has none, since it takes the polygon's ground, and is not its neighbour.
func (d *Drawn) AlongLost(c *Change) (contacts []Contact) {
	if c == nil || !c.IsOfAreas() {
		return nil
	}
	// Each probe reads both polygons whole.
	const mostProbes = 64
	probes, isOutside := map[int]int{}, map[int]bool{}
	for i, hash := range hashEdges(c.gone.edges) {
		lost := c.gone.edges[i]
		for _, n := range within(d.tree, lost.reach()) {
			drawn := d.edges[n]
			from, to, ok := lost.common(drawn.edge)
			if !ok {
				continue
			}
			stretch := edge{lost.at(from), lost.at(to)}
			if !isOutside[drawn.by] && probes[drawn.by] < mostProbes {
				probes[drawn.by]++
				beside := stretch.beside(aside)[0]
				theirs, mine := c.before, d.changes[drawn.by].after
				isOutside[drawn.by] = encloses(theirs, beside) != encloses(mine, beside) || theirs.isWild() || mine.isWild()
			}
			if isOutside[drawn.by] {
				contacts = append(contacts, Contact{By: drawn.by, Lost: hash, stretch: stretch})
			}
		}
	}
	return contacts
}

// Cover tells which of some contacts lie wholly on outlines.
type Cover struct {
	contacts []Contact
	tree     *rtree.RTree
	// spans holds, for each contact, the parts of its stretch that are covered.
	spans [][][2]float64
}

// NewCover starts with no outlines.
func NewCover(contacts []Contact) Cover {
	entries := make([]rtree.BulkItem, len(contacts))
	for i, c := range contacts {
		entries[i] = rtree.BulkItem{Box: c.stretch.reach(), RecordID: i}
	}
	return Cover{contacts: contacts, tree: rtree.BulkLoad(entries), spans: make([][][2]float64, len(contacts))}
}

// Add takes a shape's outline, for those contacts for which it counts.
func (cv Cover) Add(shape string, counts func(Contact) bool) {
	for _, e := range outlineOf(shape).steps() {
		for _, i := range within(cv.tree, e.reach()) {
			if from, to, ok := cv.contacts[i].stretch.common(e); ok && counts(cv.contacts[i]) {
				cv.spans[i] = append(cv.spans[i], [2]float64{from, to})
			}
		}
	}
}

// Has reports whether the contact at an index is covered.
func (cv Cover) Has(i int) bool {
	slices.SortFunc(cv.spans[i], func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	reached := 0.0
	for _, span := range cv.spans[i] {
		if span[0] <= reached+negligible {
			reached = max(reached, span[1])
		}
	}
	return reached >= 1-negligible
}

// negligible is the share of an edge that may lie between two places which are one but for rounding.
const negligible = 100 * rounding

// common returns the part of e, in shares of its length, along which another edge lies. It returns false if they only touch or cross.
func (e edge) common(other edge) (from, to float64, ok bool) {
	if e.isWild() || other.isWild() {
		return 0, 0, false
	}
	along := e[1].Sub(e[0])
	share := func(p sf.XY) float64 { return p.Sub(e[0]).Dot(along) / along.Dot(along) }
	a, b := share(other[0]), share(other[1])
	from, to = max(min(a, b), 0), min(max(a, b), 1)
	if to-from <= negligible*min(1, math.Abs(a-b)) {
		return 0, 0, false
	}
	// Only the longer gives the direction closely enough.
	long, short := e, other
	if other.length() > e.length() {
		long, short = other, e
	}
	// What is mere rounding to an edge that runs off to a stray vertex can be wider than a parcel.
	isOn := func(p sf.XY) bool { return long.isInLineWith(p) && long.distanceOfLine(p) <= short.length()/100 }
	return from, to, isOn(short[0]) && isOn(short[1])
}

func (e edge) distanceOfLine(p sf.XY) float64 {
	return math.Abs(e[1].Sub(e[0]).Cross(p.Sub(e[0]))) / e.length()
}

// isWild reports whether an end is NaN, or so far off that nothing can be worked out from it.
func (e edge) isWild() bool {
	along := e[1].Sub(e[0])
	square := along.Dot(along)
	return math.IsNaN(square) || math.IsInf(square, 0)
}

// isWild reports whether an edge is. Nothing then tells the inside from the outside.
func (o outline) isWild() bool {
	for _, e := range o.steps() {
		if e.isWild() {
			return true
		}
	}
	return false
}

func (e edge) at(share float64) sf.XY { return e[0].Add(e[1].Sub(e[0]).Scale(share)) }

func (e edge) length() float64 { return e[1].Sub(e[0]).Length() }

// reach bounds the places that the edge passes.
func (e edge) reach() rtree.Box {
	margin := rounding * e.length()
	return rtree.Box{
		MinX: math.Min(e[0].X, e[1].X) - margin, MinY: math.Min(e[0].Y, e[1].Y) - margin,
		MaxX: math.Max(e[0].X, e[1].X) + margin, MaxY: math.Max(e[0].Y, e[1].Y) + margin,
	}
}

// within returns the records whose boxes meet one.
func within(tree *rtree.RTree, box rtree.Box) (records []int) {
	// The search fails only if its function does.
	_ = tree.RangeSearch(box, func(i int) error {
		records = append(records, i)
		return nil
	})
	return records
}
