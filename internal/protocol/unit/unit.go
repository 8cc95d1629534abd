// Package unit is a unit's half of the protocol. It sends the revisions that central has not
// acknowledged (send.go, revisions.go), takes central's answer (receive.go), and replays its own edits on top (replay.go).
package unit

import (
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Role is a unit's [protocol.Role].
type Role struct {
	// HasStrays reports whether another copy of the database has sealed revisions that are still to be sent and judged.
	HasStrays func(*replica.DB) bool
	// HasDamagedStrays reports whether some such revisions can no longer be sent.
	HasDamagedStrays func(*replica.DB) bool
}

// TakeHead keeps central's revocations, so that they outlive a restore of central.
func (Role) TakeHead(db *replica.DB, _ *peers.Peer, in *protocol.Stream, own wire.Chain) error {
	db.Peers.KeepRevocations(in.Head.Revocations)
	if in.Head.KnownKeys == own.Len() {
		db.Meta.KeysAccepted(own.Len())
	}
	return nil
}

// Reached returns the last revision that central has acknowledged.
func (Role) Reached(db *replica.DB, _ wire.Head) uint64 { return db.Meta.Acked }
