package reshape

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// An edit that splits a part, or joins two, passes vertices from one path to another. Paths are merged one at a time, so only a count
// over all of them shows that half of such an edit has been taken, and a stretch is there twice or not at all.

// occurrences says how often something is in each of four versions of a geometry.
type occurrences struct{ base, mine, theirs, result int32 }

func (o occurrences) plus(more occurrences) occurrences {
	return occurrences{base: o.base + more.base, mine: o.mine + more.mine, theirs: o.theirs + more.theirs, result: o.result + more.result}
}

// census counts the vertices and edges of the paths in which the versions differ. A vertex is an edge of no length.
func (s stride) census(base, mine, theirs, result geom.Parts) map[edge]occurrences {
	paths := map[string]occurrences{}
	for one, version := range map[occurrences]geom.Parts{{base: 1}: base, {mine: 1}: mine, {theirs: 1}: theirs, {result: 1}: result} {
		for _, path := range slices.Concat(version.Members...) {
			paths[path] = paths[path].plus(one)
		}
	}
	parts := map[edge]occurrences{}
	for path, n := range paths {
		if n.base == n.mine && n.base == n.theirs && n.base == n.result {
			continue
		}
		t := s.stretch("", path, "")
		if s.isClosed(path) {
			t.vertices = t.vertices[1:]
		}
		for part := range t.parts() {
			if !part.isWild() {
				parts[part] = parts[part].plus(n)
			}
		}
	}
	return parts
}

// isMiscounted reports whether a merge has a vertex or an edge more or less often than the one edit that has changed its count.
func (s stride) isMiscounted(base, mine, theirs, merged geom.Parts) bool {
	for _, t := range s.census(base, mine, theirs, merged) {
		if t.mine == t.base && t.result != t.theirs || t.theirs == t.base && t.result != t.mine {
			return true
		}
	}
	return false
}

// strays returns the vertices and edges that a share of their edit has more often, or less, than both the base and all of it.
func (s stride) strays(base, theirs, share geom.Parts) map[edge]bool {
	found := map[edge]bool{}
	for part, t := range s.census(base, base, theirs, share) {
		if t.result < min(t.base, t.theirs) || t.result > max(t.base, t.theirs) {
			found[part] = true
		}
	}
	return found
}

func (t trace) hasAny(parts map[edge]bool) bool {
	for part := range t.parts() {
		if parts[part] {
			return true
		}
	}
	return false
}

// changesOnePath reports whether an edit has left all paths but one as they were, and so can have passed nothing on.
func changesOnePath(base, edited geom.Parts) bool {
	was, now := slices.Concat(base.Members...), slices.Concat(edited.Members...)
	changed := 0
	for i := range min(len(was), len(now)) {
		if was[i] != now[i] {
			changed++
		}
	}
	return len(was) == len(now) && changed <= 1
}
