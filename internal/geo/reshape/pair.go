package reshape

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// pairing says what an edit has made of a list of parts or of holes, which editors may put in any order.
type pairing struct {
	members []geom.Member
	// placeOf has, for each of the base's members, its place among members. originOf is the inverse. Both have none where there is none.
	placeOf, originOf []int
}

const none = -1

// pair tells each of the base's members by the vertices that it has kept.
func (s stride) pair(base, members []geom.Member) pairing {
	p := pairing{members: members, placeOf: slices.Repeat([]int{none}, len(base)), originOf: slices.Repeat([]int{none}, len(members))}
	if len(base) == 1 && len(members) == 1 && s.sample(base[0][0], members[0][0]) != nil {
		p.link(0, 0)
		return p
	}
	unchanged := map[string][]int{}
	for i, m := range base {
		unchanged[content(m)] = append(unchanged[content(m)], i)
	}
	for j, m := range members {
		if equal := unchanged[content(m)]; len(equal) > 0 {
			p.link(equal[0], j)
			unchanged[content(m)] = equal[1:]
		}
	}
	shared := s.countShared(base, p)
	strongestFirst := func(a, b [2]int) int { return cmp.Or(shared[b]-shared[a], slices.Compare(a[:], b[:])) }
	for _, candidate := range slices.SortedFunc(maps.Keys(shared), strongestFirst) {
		i, j := candidate[0], candidate[1]
		// One vertex may be only where two lines meet, unless it is half of each.
		isSegment := s.len(base[i][0]) == 2 && areAlike(base[i], members[j])
		if shared[candidate] > 1 || len(base) == 1 || isSegment {
			p.link(i, j)
		}
	}
	return p
}

// countShared counts the vertices that each of the base's unpaired members has in common with each of the edit's.
func (s stride) countShared(base []geom.Member, p pairing) map[[2]int]int {
	// Parts of a line meet at their ends, so a vertex can have a few owners.
	const mostOwners = 8
	owners := map[string][]int{}
	for i, m := range base {
		for v := range s.vertices(content(m)) {
			if had := owners[v]; p.placeOf[i] == none && len(had) < mostOwners && !slices.Contains(had, i) {
				owners[v] = append(had, i)
			}
		}
	}
	shared := map[[2]int]int{}
	for j, m := range p.members {
		if p.originOf[j] != none {
			continue
		}
		for v := range s.vertices(content(m)) {
			for _, i := range owners[v] {
				shared[[2]int{i, j}]++
			}
		}
	}
	return shared
}

// link pairs two members, unless one is paired already.
func (p pairing) link(origin, place int) {
	if p.placeOf[origin] == none && p.originOf[place] == none {
		p.placeOf[origin], p.originOf[place] = place, origin
	}
}

// versionOf returns what has become of one of the base's members, or nil if it is gone.
func (p pairing) versionOf(origin int) geom.Member {
	if p.placeOf[origin] == none {
		return nil
	}
	return p.members[p.placeOf[origin]]
}

func (p pairing) added() (added []geom.Member) {
	for j, m := range p.members {
		if p.originOf[j] == none {
			added = append(added, m)
		}
	}
	return added
}

func (p pairing) clone() pairing {
	return pairing{members: p.members, placeOf: slices.Clone(p.placeOf), originOf: slices.Clone(p.originOf)}
}

func (p pairing) keepsAny() bool {
	return slices.ContainsFunc(p.placeOf, func(j int) bool { return j != none })
}

// keepsOrder reports whether the edit has neither added a member nor changed their order.
func (p pairing) keepsOrder() bool {
	return !slices.Contains(p.originOf, none) && slices.IsSorted(p.originOf)
}

// arrange returns, in the edit's order, some versions of the base's members, and those of its own that are wanted.
func (p pairing) arrange(versions []geom.Member, wanted func(geom.Member) bool) (out []geom.Member) {
	for j, m := range p.members {
		if i := p.originOf[j]; i == none && wanted(m) {
			out = append(out, m)
		} else if i != none && versions[i] != nil {
			out = append(out, versions[i])
		}
	}
	return out
}

func contents(members []geom.Member) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, m := range members {
			if !yield(content(m)) {
				return
			}
		}
	}
}
