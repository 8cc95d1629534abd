package compare

import (
	"slices"

	"github.com/satchel-sync/satchel/node"
)

// Groups returns a list of conflicts with those that one choice settles put together. Each group starts with the conflict
// that it is named after.
func Groups(list []node.Conflict) (groups [][]node.Conflict) {
	places := map[string]int{}
	for _, c := range list {
		i, known := places[c.Group]
		switch {
		case !known || c.Group == "":
			places[c.Group] = len(groups)
			groups = append(groups, []node.Conflict{c})
		case c.ID == c.Group:
			groups[i] = slices.Insert(groups[i], 0, c)
		default:
			groups[i] = append(groups[i], c)
		}
	}
	return groups
}
