package ledger

import (
	"io"
	"time"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Env is what a ledger takes from outside the database.
type Env struct {
	// Level says whether the transaction may write.
	Level store.Level
	// Now is the time of the whole transaction.
	Now time.Time
	// Login names the user who runs satchel.
	Login string
	// Random is the source of new ids.
	Random   io.Reader
	Progress progress.Watcher
}

// Node is this node itself: who it is, how far it has come, and its clock. Every part of the ledger embeds it.
type Node struct {
	Env
	// Meta may be read by anyone, and changes through the methods of Node and Meta.
	Meta Meta
	// Preview says that the transaction will be undone. Files are then neither hashed without need nor written.
	Preview bool

	state *state.State
	// watches record what the transaction changes.
	watches []*Watch
}

// StartPreview says that the transaction only looks, and will be undone.
func (n *Node) StartPreview() { n.Preview = true }

// Fail makes err, unless it is nil, the reason why the transaction cannot commit.
func (n *Node) Fail(err error) { n.state.Fail(err) }

// Err returns the first failure.
func (n *Node) Err() error { return n.state.Err() }

// TrimCaches is [state.State.TrimCaches].
func (n *Node) TrimCaches() { n.state.TrimCaches() }

// RandomBytes returns bytes from the environment's source.
func (n *Node) RandomBytes(count int) []byte {
	b := make([]byte, count)
	_, err := io.ReadFull(n.Random, b)
	n.Fail(err)
	return b
}

// madeOn returns central's position that a new revision is made on. A unit with stranded rows is in no state that
// central ever had, so it leaves out the id.
func (n *Node) madeOn() wire.Position {
	if n.Meta.KeepsLostRows {
		return wire.Position{Seq: n.Position().Seq}
	}
	return n.Position()
}

// IsCentral reports whether this node judges.
func (n *Node) IsCentral() bool { return n.Meta.Node.ID == 0 }

// Position returns the central revision that this node has reached.
func (n *Node) Position() wire.Position {
	if n.IsCentral() {
		return n.Meta.Head
	}
	return n.Meta.Upstream
}

// Self returns this unit as the rules of access see it.
func (n *Node) Self() wire.Unit { return wire.Unit{Peer: n.Meta.Node, Admin: n.Meta.Admin} }

// NoteRestart is to be called after an answer that builds on no position of the unit's. Its revisions so far may all
// be sent again.
func (n *Node) NoteRestart() { n.Meta.Resent = n.Meta.Head.Seq }

// hasOldNumbers reports whether a unit's tables may still have numbers that central has forgotten.
func (n *Node) hasOldNumbers() bool { return n.Meta.KeepsLostRows || n.Meta.Acked < n.Meta.Resent }

// MayGiveOrders reports whether this node's changes to the set-up are the network's.
func (n *Node) MayGiveOrders() bool { return n.IsCentral() || n.Meta.Admin }
