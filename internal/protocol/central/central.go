// Package central is central's half of the protocol. It judges the revisions in a unit's
// bundle (receive.go, verdict.go), and plans and writes that unit's answer (answer.go, sections.go).
package central

import (
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Role is central's [protocol.Role].
type Role struct{}

// TakeHead acts on the head of a unit's bundle. If the unit has been upgraded, central will send again what its
// earlier release dropped. If the unit repeats revocations that central has lost in a restore, they take effect
// again.
func (Role) TakeHead(db *replica.DB, unit *peers.Peer, in *protocol.Stream, own wire.Chain) error {
	if in.Head.Reads > unit.Reads && unit.Sent.Serial != 0 {
		resendAfterUpgrade(db, unit)
	}
	// A unit's word is not enough: only a revocation that central itself has signed counts.
	var signed [][]byte
	for _, r := range in.Head.Revocations {
		if !db.Peers.HasEnded(r.Key) && own.EverSigned(wire.ForRevocation, r.Key, r.Signature) {
			signed = append(signed, r.Key)
		}
	}
	if signed == nil {
		return nil
	}
	db.NoticeLostPosition(true)
	return orders.RevokeAgain(db, signed)
}

// Reached returns the central revision that a unit says it has, or 0 if central's log does not have that.
func (Role) Reached(db *replica.DB, head wire.Head) uint64 {
	if db.Log.Has(head.Position) {
		return head.Position.Seq
	}
	return 0
}

// BeforeWriting tells a unit where to number its new rows from. That is not part of planning, since a block of
// numbers in an answer that is never sent would be wasted.
func (Role) BeforeWriting(db *replica.DB, unit *peers.Peer, m *protocol.Message) error {
	for i, report := range m.Head.Layers {
		if report.Ended {
			continue
		}
		next, err := db.Blocks.Allot(db.Layers.Get(report.ID), unit)
		if err != nil {
			return err
		}
		m.Head.Layers[i].NextKey = next
	}
	return nil
}

// takeCensus returns how each unit stands, if the recipient is an admin unit. grades sums up the part whose change is
// worth an answer of its own: a unit's grade is, and the hour of its last call is not.
func takeCensus(db *replica.DB, admin *peers.Peer) (census []wire.Census, grades string) {
	if !admin.Admin {
		return nil, ""
	}
	var text strings.Builder
	all := db.Peers.Census()
	for _, u := range db.Peers.Units() {
		c := all[u.ID]
		census = append(census, c)
		if u.ID != admin.ID {
			fmt.Fprint(&text, peers.Grade(db.Now, u, c), c.Conflicts, c.Held, c.Drift, c.Version, c.Equal)
		}
	}
	return census, text.String()
}
