package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/policy"
)

// Following returns the layers whose rows go where their parents go by area, to any depth, each with the references
// that it follows.
func (ls *Layers) Following() map[*Layer][]Link {
	following := map[*Layer][]Link{}
	for more := true; more; {
		more = false
		for _, ly := range ls.synced {
			links := slices.DeleteFunc(ls.followable(ly), func(k Link) bool { return !k.Parent.ByArea && following[k.Parent] == nil })
			if len(links) > len(following[ly]) {
				following[ly] = links
				more = true
			}
		}
	}
	return following
}

// followable returns the references that a layer would follow if their parents went by area.
func (ls *Layers) followable(ly *Layer) []Link {
	switch {
	case ly.ByArea || ly.FollowsNone || ly.Mode == policy.Backup:
		return nil
	case ly.Follow != nil && !ly.Columns[*ly.Follow].Dropped:
		return slices.DeleteFunc(ls.Outbound(ly), func(k Link) bool { return !slices.Contains(k.Columns, *ly.Follow) })
	case ly.Geometry() >= 0:
		return nil
	}
	return ls.Outbound(ly)
}
