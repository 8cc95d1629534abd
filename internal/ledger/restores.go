package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// WarningDays is how long a warning stands if its cause does not come again.
const WarningDays = 30

// Recovery is a restore that a node has noticed, and tells of for a while.
type Recovery struct {
	// Of is the node that was restored.
	Of wire.NodeID `msgpack:"Of"`
	// Noticed is when this node found that out, in Unix seconds.
	Noticed int64 `msgpack:"Noticed"`
}

// Recoveries returns the restores that are recent enough to tell of.
func (n *Node) Recoveries() []Recovery {
	expired := func(r Recovery) bool { return n.Now.Unix()-r.Noticed > WarningDays*Day }
	return slices.DeleteFunc(slices.Clone(n.Meta.Recoveries), expired)
}

// NoticeRestore records that a node was restored, and reports whether that is news.
func (n *Node) NoticeRestore(of wire.NodeID) bool {
	n.Meta.Recoveries = n.Recoveries()
	if slices.ContainsFunc(n.Meta.Recoveries, func(r Recovery) bool { return r.Of == of }) {
		return false
	}
	n.Meta.Recoveries = append(n.Meta.Recoveries, Recovery{Of: of, Noticed: n.Now.Unix()})
	return true
}

// WasRestored reports whether a node was lately restored.
func (n *Node) WasRestored(node wire.NodeID) bool {
	return slices.ContainsFunc(n.Recoveries(), func(r Recovery) bool { return r.Of == node })
}
