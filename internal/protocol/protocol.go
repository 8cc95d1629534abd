// Package protocol is what both ends do with a bundle: [Compose] plans one, and [Admit] imports one. What differs
// between central and a unit is a [Role]. The package knows nothing of boxes or file names.
//
// To follow a unit's edit to central and back, read these files in order:
//  1. unit/send.go plans the unit's bundle, and unit/revisions.go writes its revisions.
//  2. central/receive.go picks out the revisions that are new.
//  3. central/verdict.go gives the edits of each to package judge, and records the result.
//  4. central/answer.go plans the answer, and central/sections.go writes it.
//  5. unit/receive.go rebuilds central's state from the answer.
//  6. unit/replay.go puts the unit's unacknowledged edits back on top.
//
// docs/protocol.md explains the rules and the terms.
package protocol

import (
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Role is the half of the protocol that a node speaks: that of package central, or of package unit.
type Role interface {
	// Plan decides what the next bundle for a peer holds, and sets the message's Body.
	Plan(db *replica.DB, peer *peers.Peer, m *Message) Plan
	// BeforeWriting completes a message that is now sure to be written.
	BeforeWriting(db *replica.DB, peer *peers.Peer, m *Message) error

	// TakeHead acts on a bundle's head, before the peer's record has changed. own is this node's key chain.
	TakeHead(db *replica.DB, peer *peers.Peer, in *Stream, own wire.Chain) error
	// Take applies the sections that follow, and reports whether they ask for a reply.
	Take(db *replica.DB, peer *peers.Peer, in *Stream, report *Report) (asked bool, err error)
	// Reached returns the last of this node's revisions that the sender of an applied bundle has.
	Reached(db *replica.DB, head wire.Head) uint64
}

// Plan is a role's summary of a message, in texts that are only compared with those of earlier ones.
type Plan struct {
	// Housekeeping sums up what the peer should hear of even if no row has changed, such as a held layer.
	Housekeeping string
	// Content differs between two messages if their rows or verdicts do.
	Content string
	// Pending says that the message is worth sending unless the last one had the same content.
	Pending bool
	// Quiet says that a change in the housekeeping is no reason by itself to send the message.
	Quiet bool
}
