package compare

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/node"
)

// Groups returns a list of conflicts with those that one choice settles put together. Each group starts with an edit that
// failed by itself, and not only by going with another.
func Groups(list []node.Conflict) (groups [][]node.Conflict) {
	places := map[string]int{}
	for _, c := range list {
		i, known := places[c.Group]
		switch {
		case !known || c.Group == "":
			places[c.Group] = len(groups)
			groups = append(groups, []node.Conflict{c})
		case groups[i][0].Code == reason.Tied && c.Code != reason.Tied:
			groups[i] = slices.Insert(groups[i], 0, c)
		default:
			groups[i] = append(groups[i], c)
		}
	}
	return groups
}
