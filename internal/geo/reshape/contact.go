package reshape

import (
	"iter"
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

// Contact is a place where a drawn edge lies along one that another polygon has lost.
type Contact struct {
	// By is the index of the change that has drawn there.
	By int
	// Lost is the one among the other's [ChangedEdges].
	Lost uint64
	at   sf.XY
}

// AlongLost returns the contacts with the edges that a change has taken away. It leaves out those of any change that has gained
// one of the same edges as that, and so was drawn after it.
func (d *Drawn) AlongLost(c *Change) (contacts []Contact) {
	if c == nil {
		return nil
	}
	isLater := map[int]bool{}
	for i, hash := range hashEdges(c.gone.edges) {
		lost := c.gone.edges[i]
		for _, n := range within(d.tree, lost.reach()) {
			drawn := d.edges[n]
			at, ok := lost.commonPlace(drawn.edge)
			if !ok {
				continue
			}
			if _, known := isLater[drawn.by]; !known {
				isLater[drawn.by] = slices.ContainsFunc(c.come.edges, d.changes[drawn.by].come.hasEdge)
			}
			if !isLater[drawn.by] {
				contacts = append(contacts, Contact{By: drawn.by, Lost: hash, at: at})
			}
		}
	}
	return contacts
}

// Contacts finds some by their places.
type Contacts struct {
	all  []Contact
	tree *rtree.RTree
}

// NewContacts keeps the slice.
func NewContacts(all []Contact) Contacts {
	entries := make([]rtree.BulkItem, len(all))
	for i, c := range all {
		entries[i] = rtree.BulkItem{Box: edge{c.at, c.at}.reach(), RecordID: i}
	}
	return Contacts{all: all, tree: rtree.BulkLoad(entries)}
}

// On yields the index of each contact that lies on a shape's outline. One may come twice.
func (cs Contacts) On(shape string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, e := range outlineOf(shape).steps() {
			for _, i := range within(cs.tree, e.reach()) {
				if e.passes(cs.all[i].at) && !yield(i) {
					return
				}
			}
		}
	}
}

// commonPlace returns one within the stretch that two edges have in common. It returns false if they only touch or cross.
func (e edge) commonPlace(other edge) (sf.XY, bool) {
	var ends []sf.XY
	for i := range e {
		if other.passes(e[i]) {
			ends = append(ends, e[i])
		}
		if e.passes(other[i]) {
			ends = append(ends, other[i])
		}
	}
	for _, end := range ends {
		// Two ends that lie together but for rounding are one.
		if along := end.Sub(ends[0]); along.Length() > 100*rounding*max(e.length(), other.length()) {
			return ends[0].Add(along.Scale(offCentre)), true
		}
	}
	return sf.XY{}, false
}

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
