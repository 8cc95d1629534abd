package revoked_test

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/wire"
)

func newKey(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return private.Public().(ed25519.PublicKey), private
}

func TestNoChangeMakesAnotherNotice(t *testing.T) {
	root, signer := newKey(1)
	invite, _ := newKey(2)
	n := revoked.List{Revoked: []ed25519.PublicKey{invite}}.Sign(wire.NewChain(root), signer)
	read, err := revoked.Read(n.Content())
	if err != nil || read.Name() != n.Name() || !read.Stops([]ed25519.PublicKey{invite}) {
		t.Fatalf("got %+v, %v", read, err)
	}
	for i := range n.Text {
		flipped := slices.Clone(n.Text)
		flipped[i] ^= 1
		for _, text := range [][]byte{flipped, n.Text[:i]} {
			if read, err := revoked.Read(bytes.NewReader(text)); err == nil && read.Name() != n.Name() {
				t.Fatalf("a change at byte %d passed: %s", i, text)
			}
		}
	}
}

func TestOnlyCentralRevokes(t *testing.T) {
	root, signer := newKey(1)
	invite, admin := newKey(2)
	keys, err := wire.NewChain(root).Appoint(signer, wire.Peer{ID: 7, Name: "boss"}, invite)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := revoked.Read(revoked.List{Revoked: []ed25519.PublicKey{root}}.Sign(keys, admin).Content()); err == nil {
		t.Fatal("an admin unit's list passed")
	}
}
