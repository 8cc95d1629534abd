package ledger

import (
	"cmp"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Groups finds the open conflicts that are settled together: those that share a name in [wire.Conflict.Groups], directly or
// through others. It remembers what it has found, and so must not outlast a change to the records.
type Groups struct {
	conflicts *Conflicts
	members   map[string][]string
}

// Groups returns a new finder.
func (cs *Conflicts) Groups() *Groups { return &Groups{conflicts: cs, members: map[string][]string{}} }

// Of returns the ids of the records in the group of an open one. It is nil if that stands alone. The first is, if there is
// one, of a feature whose edit failed by itself, and not only by going with another.
func (g *Groups) Of(c *Conflict) []string {
	if len(c.Groups) == 0 || c.Resolution != "" {
		return nil
	}
	if ids, known := g.members[c.Groups[0]]; known {
		return ids
	}
	var ids []string
	ranks := map[string]string{}
	names := slices.Clone(c.Groups)
	for i := 0; i < len(names); i++ {
		for member := range g.named(names[i]) {
			ids = append(ids, member.ID)
			ranks[member.ID] = g.rank(member)
			names = Joined(names, member.Groups)
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a, b)) })
	if ids = slices.Compact(ids); len(ids) < 2 {
		ids = nil
	}
	for _, name := range names {
		g.members[name] = ids
	}
	return ids
}

// rank sorts the records of a group.
func (g *Groups) rank(c *Conflict) string {
	ly := g.conflicts.layers.Get(c.Layer)
	if ly == nil {
		return "\xff"
	}
	return state.Num(2*state.Flag(ly.Geometry() < 0)+state.Flag(c.Cause.Code == reason.Tied)) + ly.Name + ly.Identity(c.Key())
}

// Name returns the id by which the group of a record is known to people, or "".
func (g *Groups) Name(c *Conflict) string {
	if ids := g.Of(c); ids != nil {
		return ids[0]
	}
	return ""
}

// OtherIn returns an open record other than c that has a group's name, or nil.
func (g *Groups) OtherIn(name string, c *Conflict) *Conflict {
	for member := range g.named(name) {
		if member.ID != c.ID {
			return member
		}
	}
	return nil
}

// named yields the open records that have a group's name.
func (g *Groups) named(name string) iter.Seq[*Conflict] {
	return func(yield func(*Conflict) bool) {
		for member := range g.conflicts.withIDs(g.conflicts.state.Suffixes(groupKey(name))) {
			if member.Resolution == "" && slices.Contains(member.Groups, name) && !yield(member) {
				return
			}
		}
	}
}

// groupKey ends the name, so that it is not taken for the start of another.
func groupKey(name string) string { return state.KeyGrouped + name + "\x00" }
