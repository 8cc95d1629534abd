// Package reshape merges two edits of one geometry, vertex by vertex, and tells whether edits of two features hang together.
//
// A geometry is WKB in its normal spelling, and "" is none. Vertices are only ever copied, with their Z and M. A path is the
// vertices of a line or a ring, and a hunk is a stretch of one that an edit has replaced.
package reshape

import (
	"slices"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Merge returns base with the edits that made mine and theirs. It reports false if they touch the same stretch, ring or
// part, if one has moved the whole geometry, if it has curves, or if the result is invalid though both of them are valid.
// The result does not depend on which is mine.
func Merge(base, mine, theirs string) (string, bool) {
	switch {
	case mine == base || mine == theirs:
		return theirs, true
	case theirs == base:
		return mine, true
	}
	b, m, t, ok := splitAll(base, min(mine, theirs), max(mine, theirs))
	if !ok {
		return "", false
	}
	s := stride(b.VertexSize())
	ours, others := s.pair(b.Members, m.Members), s.pair(b.Members, t.Members)
	if !ours.keepsAny() || !others.keepsAny() {
		return "", false
	}
	out := geom.Parts{Shape: b.Shape, Multi: b.Multi != (m.Multi != b.Multi || t.Multi != b.Multi)}
	mergeOne := s.mergeLine
	if b.Type == geom.Polygon {
		mergeOne = s.mergePolygon
	}
	out.Members, ok = mergeMembers(b.Members, ours, others, mergeOne)
	out.Multi = out.Multi || len(out.Members) > 1
	if !ok || !isWhole(out) {
		return "", false
	}
	mayPassOn := !changesOnePath(b, m) || !changesOnePath(b, t)
	if mayPassOn && s.isMiscounted(b, m, t, out) {
		return "", false
	}
	wkb := out.Join()
	if b.Type == geom.Polygon && !isValid(wkb) && isValid(mine) && isValid(theirs) {
		return "", false
	}
	return wkb, true
}

func splitAll(base, mine, theirs string) (b, m, t geom.Parts, ok bool) {
	b, okBase := geom.Split(base)
	m, okMine := geom.Split(mine)
	t, okTheirs := geom.Split(theirs)
	return b, m, t, okBase && okMine && okTheirs && m.Shape == b.Shape && t.Shape == b.Shape
}

// isWhole reports whether parts make a geometry, none of whose lines or rings has collapsed.
func isWhole(p geom.Parts) bool {
	s := stride(p.VertexSize())
	for _, path := range slices.Concat(p.Members...) {
		if p.Type == geom.Polygon && s.len(path) < 4 || p.Type == geom.LineString && !s.hasLength(path) {
			return false
		}
	}
	return len(p.Members) == 1 || p.Multi && len(p.Members) > 1
}

func isValid(wkb string) bool {
	_, err := sf.UnmarshalWKB([]byte(wkb))
	return err == nil
}

// mergeMembers merges two edits of a list of parts or of holes. mergeOne is for a member that both have changed.
func mergeMembers(base []geom.Member, mine, theirs pairing, mergeOne memberMerge) ([]geom.Member, bool) {
	merged := make([]geom.Member, len(base))
	for i, was := range base {
		m, t := mine.versionOf(i), theirs.versionOf(i)
		ok := true
		switch {
		case m == nil && t == nil:
			// A member that was moved whole looks like one that was removed, and another that was added.
			ok = sameMembers(mine.added(), theirs.added())
		case slices.Equal(m, was) || slices.Equal(m, t):
			merged[i] = t
		case slices.Equal(t, was):
			merged[i] = m
		case m == nil || t == nil:
			ok = false
		default:
			merged[i], ok = mergeOne(was, m, t)
		}
		if !ok {
			return nil, false
		}
	}
	if mine.keepsOrder() {
		mine, theirs = theirs, mine
	}
	out := mine.arrange(merged, func(geom.Member) bool { return true })
	added := slices.Sorted(contents(mine.added()))
	for _, member := range theirs.added() {
		if _, byBoth := slices.BinarySearch(added, content(member)); !byBoth {
			out = append(out, member)
		}
	}
	return out, true
}

type memberMerge func(base, mine, theirs geom.Member) (geom.Member, bool)

func sameMembers(a, b []geom.Member) bool {
	return slices.Equal(slices.Sorted(contents(a)), slices.Sorted(contents(b)))
}

func (s stride) mergeLine(base, mine, theirs geom.Member) (geom.Member, bool) {
	path, ok := s.mergePath(base[0], mine[0], theirs[0], false)
	return geom.Member{path}, ok
}

func (s stride) mergeRing(base, mine, theirs geom.Member) (geom.Member, bool) {
	path, ok := s.mergePath(base[0], mine[0], theirs[0], true)
	return geom.Member{path}, ok
}

func (s stride) mergePolygon(base, mine, theirs geom.Member) (geom.Member, bool) {
	shell, ok := s.mergeRing(base, mine, theirs)
	if !ok {
		return nil, false
	}
	was := holesOf(base)
	holes, ok := mergeMembers(was, s.pair(was, holesOf(mine)), s.pair(was, holesOf(theirs)), s.mergeRing)
	return append(shell, slices.Concat(holes...)...), ok
}

// holesOf returns each of a polygon's holes as a member of its own.
func holesOf(polygon geom.Member) []geom.Member { return slices.Collect(slices.Chunk(polygon[1:], 1)) }

func (s stride) mergePath(base, mine, theirs string, ring bool) (string, bool) {
	switch {
	case mine == base || mine == theirs:
		return theirs, true
	case theirs == base:
		return mine, true
	}
	a, ok := s.align(base, mine, theirs, ring)
	if !ok {
		return "", false
	}
	hunks := slices.Clone(a.mine.hunks)
	for _, h := range a.theirs.hunks {
		same, clashes := a.mine.meets(h)
		if clashes {
			return "", false
		}
		if !same {
			hunks = append(hunks, h)
		}
	}
	slices.SortFunc(hunks, func(x, y hunk) int { return x.from - y.from })
	return a.apply(hunks, a.mine.reversed || a.theirs.reversed), true
}

// content returns all of a member's vertices.
func content(m geom.Member) string { return strings.Join(m, "") }
