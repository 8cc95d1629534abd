package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
)

// Groups finds the open conflicts that are settled together: those that share a name in [wire.Conflict.Groups], directly or
// through others. It remembers what it has found, and so must not outlast a change to the records.
type Groups struct {
	conflicts *Conflicts
	members   map[string][]string
}

// Groups returns a new finder.
func (cs *Conflicts) Groups() *Groups { return &Groups{conflicts: cs, members: map[string][]string{}} }

// Of returns, in order, the ids of the records in the group of an open one. It is nil if that stands alone.
func (g *Groups) Of(c *Conflict) []string {
	if len(c.Groups) == 0 || c.Resolution != "" {
		return nil
	}
	if ids, known := g.members[c.Groups[0]]; known {
		return ids
	}
	var ids []string
	names := slices.Clone(c.Groups)
	for i := 0; i < len(names); i++ {
		for member := range g.conflicts.withIDs(g.conflicts.state.Suffixes(groupKey(names[i]))) {
			if member.Resolution == "" && slices.Contains(member.Groups, names[i]) {
				ids = append(ids, member.ID)
				names = Joined(names, member.Groups)
			}
		}
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) < 2 {
		ids = nil
	}
	for _, name := range names {
		g.members[name] = ids
	}
	return ids
}

// Name returns the id by which the group of a record is known to people, or "".
func (g *Groups) Name(c *Conflict) string {
	if ids := g.Of(c); ids != nil {
		return ids[0]
	}
	return ""
}

// groupKey ends the name, so that it is not taken for the start of another.
func groupKey(name string) string { return state.KeyGrouped + name + "\x00" }
