package peers

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Claim is a key that a bundle was refused for, and that a person may choose to trust.
type Claim struct {
	// Keys is the chain that signed the bundle.
	Keys wire.Chain `msgpack:"Keys"`
	// Recipient is the age public key that came with it.
	Recipient string `msgpack:"Recipient"`
	// Reason says why the bundle was refused.
	Reason string `msgpack:"Reason"`
	// Noticed is when that was, in Unix seconds.
	Noticed int64 `msgpack:"Noticed"`
}

// maxClaims bounds the claims that a stolen admin key can pile up.
const maxClaims = 500

// PutClaim keeps a node's latest claim.
func (ps *Peers) PutClaim(c Claim) {
	ps.dropOldClaims()
	key := state.KeyClaim + state.Num(c.Keys.Owner().ID)
	if ps.state.Get(key) != "" || len(ps.Claims()) < maxClaims {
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
		if !ps.isOpenClaim(state.Decode[Claim](ps.state, value)) {
			ps.state.Put(state.KeyClaim+id, "")
		}
	}
}

// Claims returns the claims that still call for a choice.
func (ps *Peers) Claims() (claims []Claim) {
	for _, value := range ps.state.Pairs(state.KeyClaim) {
		if c := state.Decode[Claim](ps.state, value); ps.isOpenClaim(c) {
			claims = append(claims, *c)
		}
	}
	return claims
}

// isOpenClaim reports whether a claim is recent, and its key is still refused for a reason that a restore can explain.
func (ps *Peers) isOpenClaim(c *Claim) bool {
	_, s := ps.Standing(c.Keys)
	return s.Claims() && ps.Now.Unix()-c.Noticed <= ledger.WarningDays*ledger.Day
}

// Claims reports whether a restore can explain the standing, so that the key is worth keeping as a [Claim].
func (s Standing) Claims() bool {
	return s == Unknown || s == Forked || s == Superseded || s == Expired
}

// Trust makes a claimed key the peer's.
func (ps *Peers) Trust(p *Peer, c Claim) {
	known := ps.Keys(p)
	p.Abandoned = nil
	if known.Extends(c.Keys) {
		p.Abandoned = p.Chain
		p.FirstLostKey = c.Keys.Len() + 1
	}
	p.setKeys(c.Keys, c.Recipient)
	p.Revoked = false
	p.Reinstated = false
	p.Warning = ""
	p.KeyFirstUsed = 0
	// What waits in a box is encrypted to the other key, so the basis must change and a new bundle go.
	p.InvitedAt++
	p.Owed = true
}
