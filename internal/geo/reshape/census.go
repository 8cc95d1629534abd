package reshape

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// An edit that splits a part, or joins two, passes vertices from one path to another. Paths are merged one at a time, so only a count
// over all of them shows that half of such an edit has been taken, and a stretch is there twice or not at all.

// occurrences says how often a vertex is in each of four versions of a geometry.
type occurrences struct{ base, mine, theirs, result int32 }

func (s stride) census(base, mine, theirs, result geom.Parts) map[string]*occurrences {
	all := map[string]*occurrences{}
	count := func(version geom.Parts, add func(*occurrences)) {
		for _, path := range slices.Concat(version.Members...) {
			if s.isClosed(path) {
				path = path[s:]
			}
			for v := range s.vertices(path) {
				if all[v] == nil {
					all[v] = &occurrences{}
				}
				add(all[v])
			}
		}
	}
	count(base, func(t *occurrences) { t.base++ })
	count(mine, func(t *occurrences) { t.mine++ })
	count(theirs, func(t *occurrences) { t.theirs++ })
	count(result, func(t *occurrences) { t.result++ })
	return all
}

// isMiscounted reports whether a merge has a vertex more or less often than the one edit that has changed its count.
func (s stride) isMiscounted(base, mine, theirs, merged geom.Parts) bool {
	for _, t := range s.census(base, mine, theirs, merged) {
		if t.mine == t.base && t.result != t.theirs || t.theirs == t.base && t.result != t.mine {
			return true
		}
	}
	return false
}

// strays returns the vertices that a share of their edit has more often, or less, than both the base and all of it.
func (s stride) strays(base, theirs, share geom.Parts) (found trace) {
	for v, t := range s.census(base, geom.Parts{}, theirs, share) {
		if t.result < min(t.base, t.theirs) || t.result > max(t.base, t.theirs) {
			found.vertices = append(found.vertices, placeIn(v))
		}
	}
	slices.SortFunc(found.vertices, compareXY)
	return found
}

func hasOnePath(versions ...geom.Parts) bool {
	return !slices.ContainsFunc(versions, func(p geom.Parts) bool { return len(p.Members) != 1 || len(p.Members[0]) != 1 })
}
