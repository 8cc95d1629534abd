// Package protocol is what both ends do with a bundle: [Compose] plans one, and [Admit] takes one.
// What differs between central and a unit is a [Role]. It knows no box and no file name.
//
// Each side's sections are written in its own package, and read in the other's:
//
//	unit/send.go, unit/revisions.go    →  central/receive.go, central/verdict.go
//	central/answer.go, sections.go     →  unit/receive.go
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
	// Housekeeping is what the peer wants to hear of even if no row has moved.
	Housekeeping string
	// Content sets the message's rows and verdicts apart.
	Content string
	// Quiet says that a change in the housekeeping is no reason by itself to send the message.
	Quiet bool
}
