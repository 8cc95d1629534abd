package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// A member that has been moved whole, as a point is, keeps no vertex. So it looks like one that was removed, and another that was added.

// withMoves returns a pairing that also links such members.
func (s stride) withMoves(base []geom.Member, p pairing) pairing {
	if !slices.Contains(p.placeOf, none) || !slices.Contains(p.originOf, none) {
		return p
	}
	nearest, inPlace := p.clone(), p.clone()
	s.linkNearest(base, nearest)
	linkInPlace(base, inPlace)
	// Members that have been shifted together may each have come nearest to the next one's old place.
	if slices.Contains(nearest.placeOf, none) && !slices.Contains(inPlace.placeOf, none) {
		return inPlace
	}
	linkInPlace(base, nearest)
	return nearest
}

// isMovedWhole reports whether an edit has as many parts as its base, and no vertex of that.
func isMovedWhole(base, edited geom.Parts) bool {
	return len(base.Members) == len(edited.Members) && !stride(base.VertexSize()).pair(base.Members, edited.Members).keepsAny()
}

// linkNearest takes an added member for the one of the base's that lay nearest, if that is gone, and is alike or was in its way.
func (s stride) linkNearest(base []geom.Member, p pairing) {
	boxes := make([]geom.Box, len(base))
	var centres []rtree.BulkItem
	for i, m := range base {
		boxes[i] = s.boxOf(m)
		if centre, ok := centreOf(boxes[i]); ok {
			centres = append(centres, rtree.BulkItem{Box: centre, RecordID: i})
		}
	}
	tree := rtree.BulkLoad(centres)
	for j, m := range p.members {
		box := s.boxOf(m)
		centre, ok := centreOf(box)
		if !ok || p.originOf[j] != none {
			continue
		}
		if i, found := tree.Nearest(centre); found && (areAlike(base[i], m) || boxes[i].Meets(box)) {
			p.link(i, j)
		}
	}
}

// linkInPlace finds the members that have been moved far. Editors leave those where they were in the list, and put new ones at its end.
func linkInPlace(base []geom.Member, p pairing) {
	next := 0
	for j, m := range p.members {
		if next < len(base) && areAlike(base[next], m) {
			p.link(next, j)
		}
		if p.originOf[j] != none {
			next = p.originOf[j] + 1
		}
	}
}

func areAlike(a, b geom.Member) bool {
	return slices.EqualFunc(a, b, func(x, y string) bool { return len(x) == len(y) })
}

func (s stride) boxOf(m geom.Member) geom.Box { return s.stretch("", m[0], "").box() }

// centreOf reports false if a coordinate is NaN, or so far off that no distance can be worked out.
func centreOf(b geom.Box) (rtree.Box, bool) {
	c := sf.XY{X: (b.MinX + b.MaxX) / 2, Y: (b.MinY + b.MaxY) / 2}
	return rtree.Box{MinX: c.X, MinY: c.Y, MaxX: c.X, MaxY: c.Y}, !edge{{}, c}.isWild()
}
