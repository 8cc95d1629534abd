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

// TakeHead tells an upgraded unit again what its earlier release dropped, and takes back the revocations that a restore has lost.
func (Role) TakeHead(db *replica.DB, unit *peers.Peer, in *protocol.Stream, own wire.Chain) error {
	if in.Head.Reads > unit.Reads && unit.Sent.Serial != 0 {
		retell(db, unit)
	}
	// Only what central has signed returns by itself.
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

// Reached returns the position that a unit reports, unless central has lost that.
func (Role) Reached(db *replica.DB, head wire.Head) uint64 {
	if db.Log.Has(head.Position) {
		return head.Position.Seq
	}
	return 0
}

// Plan plans a unit's answer.
func (Role) Plan(db *replica.DB, unit *peers.Peer, m *protocol.Message) protocol.Plan {
	m.Head.Every, m.Head.Window = unit.Every, unit.Window
	census, grades := takeCensus(db, unit)
	housekeeping := fmt.Sprint(" ", unit.Every, unit.Window) + grades
	if unit.ReadsFormat2() {
		housekeeping += fmt.Sprint(" ", db.Meta.Revoked)
	}
	db.Fail(db.Parts.Update(unit))
	return protocol.Plan{Housekeeping: housekeeping, Content: planAnswer(db, unit, m, census), Quiet: unit.Sent.Made == 0}
}

// BeforeWriting tells a unit where to number its new rows from. A block in an answer that is never sent would be wasted.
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

// takeCensus returns how each unit stands, for an admin unit. grades is what of that
// is worth an answer of its own: a unit's grade, and not the hour of its last call.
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
