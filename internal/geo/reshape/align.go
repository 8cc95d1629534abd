package reshape

import (
	"iter"
	"slices"
	"sort"
	"strings"
)

// stride is the size of a vertex. Its methods work on paths.
type stride int

// planar is the size of a vertex's X and Y.
const planar = 16

func (s stride) len(path string) int                  { return len(path) / int(s) }
func (s stride) at(path string, i int) string         { return s.cut(path, i, i+1) }
func (s stride) cut(path string, from, to int) string { return path[from*int(s) : to*int(s)] }

func (s stride) vertices(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range s.len(path) {
			if !yield(s.at(path, i)) {
				return
			}
		}
	}
}

func (s stride) hasLength(path string) bool {
	for v := range s.vertices(path) {
		if v[:planar] != path[:planar] {
			return true
		}
	}
	return false
}

func (s stride) isClosed(path string) bool {
	return s.len(path) > 1 && strings.HasSuffix(path, s.at(path, 0))
}

func (s stride) reverse(path string) string {
	var out strings.Builder
	out.Grow(len(path))
	for i := s.len(path) - 1; i >= 0; i-- {
		out.WriteString(s.at(path, i))
	}
	return out.String()
}

// restart returns a closed path that starts and ends at its vertex i.
func (s stride) restart(ring string, i int) string { return ring[i*int(s):] + s.cut(ring, 1, i+1) }

// hunk says that the base's vertices in [from, to) have been replaced with others. Either side may have none.
type hunk struct {
	from, to int
	with     string
}

// script is one edit of a path. Its hunks are in order, and run in the base's direction.
type script struct {
	hunks    []hunk
	reversed bool
}

// meets reports whether the script has the same hunk, or else one from which no untouched vertex parts it.
func (sc script) meets(h hunk) (same, clashes bool) {
	i := sort.Search(len(sc.hunks), func(i int) bool { return sc.hunks[i].to >= h.from })
	if i == len(sc.hunks) || sc.hunks[i].from > h.to {
		return false, false
	}
	return sc.hunks[i] == h, sc.hunks[i] != h
}

// alignment is two edits of one path.
type alignment struct {
	stride
	// base is the path. A ring starts here at a vertex that both edits have kept, and start is the place of its own first.
	base         string
	start        int
	ring         bool
	mine, theirs script
}

// align reports false for a ring of which the edits have kept no vertex in common.
func (s stride) align(base, mine, theirs string, ring bool) (alignment, bool) {
	// A ring that ends with another Z or M than it starts with has a start that matters.
	a := alignment{stride: s, base: base, ring: ring && s.isClosed(base) && s.isClosed(mine) && s.isClosed(theirs)}
	if a.ring {
		inBase, inMine, inTheirs, ok := s.anchor(base, mine, theirs)
		if !ok {
			return a, false
		}
		a.base, mine, theirs = s.restart(base, inBase), s.restart(mine, inMine), s.restart(theirs, inTheirs)
		a.start = (s.len(base) - 1 - inBase) % (s.len(base) - 1)
	}
	a.mine, a.theirs = s.script(a.base, mine), s.script(a.base, theirs)
	return a, true
}

// anchor returns the places of the first vertex that each of three rings has just once.
func (s stride) anchor(base, mine, theirs string) (inBase, inMine, inTheirs int, ok bool) {
	b, m, t := s.places(base), s.places(mine), s.places(theirs)
	for v := range s.vertices(base) {
		if b[v] > 0 && m[v] > 0 && t[v] > 0 {
			return b[v] - 1, m[v] - 1, t[v] - 1, true
		}
	}
	return 0, 0, 0, false
}

// places returns the place of each of a ring's vertices, counted from 1, or none for one that it has twice.
func (s stride) places(ring string) map[string]int {
	places := make(map[string]int, s.len(ring))
	for i := range s.len(ring) - 1 {
		if v := s.at(ring, i); places[v] == 0 {
			places[v] = i + 1
		} else {
			places[v] = none
		}
	}
	return places
}

func (s stride) script(base, edited string) script {
	if s.len(base) > 1000 && s.runsBackwards(base, edited) {
		hunks, _ := s.diff(base, s.reverse(edited))
		return script{hunks: hunks, reversed: true}
	}
	hunks, kept := s.diff(base, edited)
	// Read against its direction, a path keeps only its ends and a vertex or two.
	if len(hunks) > 0 && 2*kept <= min(s.len(base), s.len(edited))+4 {
		if backwards, more := s.diff(base, s.reverse(edited)); more > kept {
			return script{hunks: backwards, reversed: true}
		}
	}
	return script{hunks: hunks}
}

// sample returns, for a few of a path's vertices in turn, where another path has them. It leaves out those that it lacks.
func (s stride) sample(path, other string) (offsets []int) {
	const count = 7
	for n := 1; n <= count; n++ {
		if at := strings.Index(other, s.at(path, (n*s.len(path)/(count+1)+n)%s.len(path))); at >= 0 {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

// runsBackwards spares a long path that was plainly reversed the slow search for what it has kept in order.
func (s stride) runsBackwards(base, edited string) bool {
	offsets := s.sample(base, edited)
	return len(offsets) > 3 && slices.IsSortedFunc(offsets, func(a, b int) int { return b - a })
}

// diff returns the hunks that make one path of another, and how many vertices they keep. Nearly every vertex of a path is
// unique, so the nearest common one ends a hunk, and the time grows only with the length.
func (s stride) diff(base, edited string) (hunks []hunk, kept int) {
	n, m := s.len(base), s.len(edited)
	for kept < min(n, m) && s.at(base, kept) == s.at(edited, kept) {
		kept++
	}
	i, j := kept, kept
	for i < n && j < m && s.at(base, n-1) == s.at(edited, m-1) {
		n, m, kept = n-1, m-1, kept+1
	}
	for i < n || j < m {
		if i < n && j < m && s.at(base, i) == s.at(edited, j) {
			i, j, kept = i+1, j+1, kept+1
			continue
		}
		dropped, added := s.nextCommon(s.cut(base, i, n), s.cut(edited, j, m))
		hunks = append(hunks, hunk{from: i, to: i + dropped, with: s.cut(edited, j, j+added)})
		i, j = i+dropped, j+added
	}
	return hunks, kept
}

// nextCommon returns the places of the nearest vertex that two paths have in common, or else their lengths.
func (s stride) nextCommon(a, b string) (inA, inB int) {
	// Most hunks are of a vertex or two, which is too few for a map.
	for distance := 1; distance <= 4; distance++ {
		for i := range distance + 1 {
			if j := distance - i; i < s.len(a) && j < s.len(b) && s.at(a, i) == s.at(b, j) {
				return i, j
			}
		}
	}
	inA, inB = s.len(a), s.len(b)
	for reach := 8; ; reach *= 4 {
		first := map[string]int{}
		for j := min(reach, s.len(b)) - 1; j >= 0; j-- {
			first[s.at(b, j)] = j
		}
		for i := range min(reach, s.len(a)) {
			if j, ok := first[s.at(a, i)]; ok && i+j < inA+inB {
				inA, inB = i, j
			}
		}
		if inA < s.len(a) || reach >= max(s.len(a), s.len(b)) {
			return inA, inB
		}
	}
}

// apply returns the base with some hunks, which are in order. A ring starts where the base did.
func (a alignment) apply(hunks []hunk, reversed bool) string {
	var out strings.Builder
	out.Grow(len(a.base))
	done, start := 0, a.start
	for _, h := range hunks {
		out.WriteString(a.cut(a.base, done, h.from))
		if h.to <= a.start {
			start += a.len(h.with) - (h.to - h.from)
		} else if h.from <= a.start {
			start = a.len(out.String()) + min(a.start-h.from, a.len(h.with))
		}
		out.WriteString(h.with)
		done = h.to
	}
	out.WriteString(a.cut(a.base, done, a.len(a.base)))
	path := out.String()
	if a.ring {
		path = a.restart(path, start)
	}
	if reversed {
		return a.reverse(path)
	}
	return path
}
