package replicatest

import (
	"crypto/ed25519"
	"testing"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/wire"
)

// North and South are the units that tests use. The trees of [Orchard] name them as their crews.
var (
	North = wire.Peer{ID: 11, Name: "north"}
	South = wire.Peer{ID: 12, Name: "south"}
)

// Key is a node's keys at one time.
type Key struct {
	Chain     wire.Chain
	Recipient string

	signer ed25519.PrivateKey
}

// NewNetwork returns central's first key in a new network.
func NewNetwork(t *testing.T) Key {
	t.Helper()
	return newKey(t, func(public ed25519.PublicKey) (wire.Chain, error) { return wire.NewChain(public), nil })
}

// Invite returns the key in an invite that k signs for an ordinary unit.
func (k Key) Invite(t *testing.T, unit wire.Peer) Key {
	t.Helper()
	return newKey(t, func(public ed25519.PublicKey) (wire.Chain, error) { return k.Chain.Extend(k.signer, unit, public) })
}

// Appoint returns the key in an invite that k signs for an admin unit.
func (k Key) Appoint(t *testing.T, unit wire.Peer) Key {
	t.Helper()
	return newKey(t, func(public ed25519.PublicKey) (wire.Chain, error) { return k.Chain.Appoint(k.signer, unit, public) })
}

// Rotate returns the owner's next key. A unit makes one when it joins, and at each rotation.
func (k Key) Rotate(t *testing.T) Key {
	t.Helper()
	return k.Invite(t, k.Chain.Owner())
}

// Order returns the order that adds, or reinvites, the unit whose invite holds k.
func (k Key) Order() wire.Order {
	return wire.Order{Unit: &wire.UnitOrder{Peer: k.Chain.Owner(), Keys: &k.Chain, Recipient: k.Recipient, Reads: wire.Format}}
}

func newKey(t *testing.T, chainTo func(ed25519.PublicKey) (wire.Chain, error)) Key {
	t.Helper()
	public, signer, err := ed25519.GenerateKey(nil)
	Must(t, err)
	chain, err := chainTo(public)
	Must(t, err)
	identity, err := age.GenerateX25519Identity()
	Must(t, err)
	return Key{Chain: chain, Recipient: identity.Recipient().String(), signer: signer}
}
