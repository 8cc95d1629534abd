package peers

import (
	"bytes"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Standing is what a node makes of a key chain of its own network.
type Standing int

// The standings. Only the first may send bundles or use a box.
const (
	Admitted Standing = iota
	Unknown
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
	if text, _ := keys.MarshalText(); !bytes.Equal(text, peer.Chain) {
		known = ps.Keys(peer)
	}
	switch related := keys.Extends(known) || known.Extends(keys); {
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

// Abandoned reports whether a peer has lost a key in a restore. What it signed
// with that may hold edits that exist nowhere else, but nothing can be sent to it.
func (ps *Peers) Abandoned(p *Peer, keys wire.Chain) bool {
	var lost wire.Chain
	return p.Abandoned != nil && lost.UnmarshalText(p.Abandoned) == nil && lost.Extends(keys) && keys.Len() >= p.Forsaken
}

// Claim is a key that a bundle was refused for, and that a person may choose to trust.
type Claim struct {
	Keys      wire.Chain `msgpack:"Keys"`
	Recipient string     `msgpack:"Recipient"`
	Reason    string     `msgpack:"Reason"`
	Noticed   int64      `msgpack:"Noticed"`
}

// maxClaims bounds what a stolen admin key can pile up.
const maxClaims = 500

// PutClaim keeps a node's latest claim.
func (ps *Peers) PutClaim(c Claim) {
	ps.dropOldClaims()
	if key := state.KeyClaim + state.Num(c.Keys.Owner().ID); ps.state.Get(key) != "" || len(ps.Claims()) < maxClaims {
		c.Noticed = ps.Now.Unix()
		state.Save(ps.state, key, &c)
	}
}

// DropClaim forgets a node's claim.
func (ps *Peers) DropClaim(node wire.NodeID) {
	if key := state.KeyClaim + state.Num(node); ps.state.Get(key) != "" {
		ps.state.Put(key, "")
	}
}

func (ps *Peers) dropOldClaims() {
	for id, value := range ps.state.Pairs(state.KeyClaim) {
		if !ps.stands(state.Decode[Claim](ps.state, value)) {
			ps.state.Put(state.KeyClaim+id, "")
		}
	}
}

// Claims returns those that still call for a choice.
func (ps *Peers) Claims() (claims []Claim) {
	for _, value := range ps.state.Pairs(state.KeyClaim) {
		if c := state.Decode[Claim](ps.state, value); ps.stands(c) {
			claims = append(claims, *c)
		}
	}
	return claims
}

func (ps *Peers) stands(c *Claim) bool {
	_, s := ps.Standing(c.Keys)
	return s.Claims() && ps.Now.Unix()-c.Noticed <= ledger.WarningDays*ledger.Day
}

// Claims reports whether a restore can explain the standing.
func (s Standing) Claims() bool {
	return s == Unknown || s == Forked || s == Superseded || s == Expired
}

// Trust makes a claimed key the peer's.
func (ps *Peers) Trust(p *Peer, c Claim) {
	known := ps.Keys(p)
	p.Abandoned = nil
	if known.Extends(c.Keys) {
		p.Abandoned, p.Forsaken = p.Chain, c.Keys.Len()+1
	}
	p.setKeys(c.Keys, c.Recipient)
	p.Revoked, p.Reinstated = false, false
	// What waits in a box is encrypted to the other key.
	p.Owed, p.Warning, p.Keyed, p.InvitedAt = true, "", 0, p.InvitedAt+1
}

// Keys returns a peer's key chain.
func (ps *Peers) Keys(p *Peer) (keys wire.Chain) {
	ps.Fail(keys.UnmarshalText(p.Chain))
	return keys
}
