package ledger

import "github.com/satchel-sync/satchel/bundle"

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
)

// Standing returns the owner of a chain, if it is known, and what becomes of what it signs.
func (l *Ledger) Standing(keys bundle.Chain) (*Peer, Standing) {
	peer := l.Peer(keys.Owner().ID)
	if peer == nil || peer.Peer != keys.Owner() {
		return nil, Unknown
	}
	known := l.Keys(peer)
	// A shorter chain is an older key, whose bundles may still be on the road.
	switch related := keys.Extends(known) || known.Extends(keys); {
	case peer.Revoked:
		return peer, Revoked
	case !related && peer.Reinvited && !known.Shares(keys, peer.Invited):
		return peer, Replaced
	case !related:
		return peer, Forked
	case l.IsCentral() && keys.Len() <= peer.Invited:
		return peer, Uninvited
	}
	return peer, Admitted
}

// Keys returns a peer's key chain.
func (l *Ledger) Keys(p *Peer) (keys bundle.Chain) {
	l.Fail(keys.UnmarshalText(p.Chain))
	return keys
}
