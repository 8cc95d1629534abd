package peers

import (
	"bytes"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Standing is what a node makes of a key chain of its own network.
type Standing int

// The standings. Only the first may send bundles or use a box.
const (
	Admitted Standing = iota
	// Unknown is a chain whose owner is no peer.
	Unknown
	// Revoked is a unit whose invite has been ended.
	Revoked
	// Replaced is a machine that the unit had before it was reinvited.
	Replaced
	// Forked is a key that neither leads to the known one nor follows from it.
	Forked
	// Uninvited is the key in an invite, with which only join signs.
	Uninvited
	// Superseded is a key that the peer has since rotated.
	Superseded
	// Expired is a unit whose invite ran out long before it was first heard from.
	Expired
)

// inviteGrace is how long after an invite has expired its unit's first bundle may still be on the road.
const inviteGrace = 90 * ledger.Day

// Lapsed reports whether a unit never answered its invite in time.
func (ps *Peers) Lapsed(p *Peer) bool {
	return p.KeyCount == p.Invited && p.Expires != 0 && ps.Now.Unix() > p.Expires+inviteGrace
}

// Standing returns the owner of a chain, if it is known, and what becomes of what it signs.
func (ps *Peers) Standing(keys wire.Chain) (*Peer, Standing) {
	peer := ps.Get(keys.Owner().ID)
	if peer == nil || peer.Peer != keys.Owner() {
		if ps.ended(keys) {
			return nil, Revoked
		}
		return nil, Unknown
	}
	known := keys
	// Parsing the known chain is slow, and needless if it is the same.
	if text, _ := keys.MarshalText(); !bytes.Equal(text, peer.Chain) {
		known = ps.Keys(peer)
	}
	related := keys.Extends(known) || known.Extends(keys)
	switch {
	case peer.Revoked && peer.Reinstated && !ps.ended(keys):
		return peer, Forked
	case peer.Revoked:
		return peer, Revoked
	case ps.Abandoned(peer, keys):
		return peer, Admitted
	case !related && peer.Reinvited && !known.Shares(keys, peer.Invited):
		return peer, Replaced
	case !related:
		return peer, Forked
	case ps.IsCentral() && keys.Len() <= peer.Invited:
		return peer, Uninvited
	case keys.Len() < known.Len():
		return peer, Superseded
	case ps.Lapsed(peer):
		return peer, Expired
	}
	return peer, Admitted
}

// Abandoned reports whether keys ends in a key that the peer has lost in a restore. What it signed with that may hold
// edits that exist nowhere else, but nothing can be sent to it.
func (ps *Peers) Abandoned(p *Peer, keys wire.Chain) bool {
	var lost wire.Chain
	if p.Abandoned == nil || lost.UnmarshalText(p.Abandoned) != nil {
		return false
	}
	return lost.Extends(keys) && keys.Len() >= p.FirstLostKey
}

// Keys returns a peer's key chain.
func (ps *Peers) Keys(p *Peer) (keys wire.Chain) {
	ps.Fail(keys.UnmarshalText(p.Chain))
	return keys
}
