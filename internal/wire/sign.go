package wire

import (
	"crypto/ed25519"
	"encoding/binary"
)

// Purpose is what a signature is for. One purpose's never passes for another's.
type Purpose int

// The purposes.
const (
	// ForRequest signs a request to an HTTPS box.
	ForRequest Purpose = iota
	// ForCertificate vouches for a server's TLS key.
	ForCertificate
	// ForRevocations signs central's list of the keys that relays are to stop.
	ForRevocations
	// ForRevocation signs one [Revocation].
	ForRevocation
)

var purposes = [...]string{
	ForRequest:     "satchel/1 request\x00",
	ForCertificate: "satchel/1 certificate\x00",
	ForRevocations: "satchel/1 revocations\x00",
	ForRevocation:  "satchel/2 revocation\x00",
}

// message returns the bytes that are signed for text. They name the purpose, the network and the signer.
func (c Chain) message(p Purpose, text []byte) []byte {
	b := []byte(purposes[p] + c.Network())
	b = binary.BigEndian.AppendUint64(b, uint64(c.Owner().ID))
	return append(b, text...)
}

// Sign signs text as the owner of c, whose last key signer must be.
func (c Chain) Sign(signer ed25519.PrivateKey, p Purpose, text []byte) []byte {
	return ed25519.Sign(signer, c.message(p, text))
}

// Signed reports whether signature is that of c's last key.
func (c Chain) Signed(p Purpose, text, signature []byte) bool {
	key := c.last().key
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, c.message(p, text), signature)
}

// EverSigned reports whether signature is that of any key that c's owner has had.
func (c Chain) EverSigned(p Purpose, text, signature []byte) bool {
	for n := len(c.links); n >= 0; n-- {
		earlier := Chain{root: c.root, links: c.links[:n]}
		if earlier.Owner() == c.Owner() && earlier.Signed(p, text, signature) {
			return true
		}
	}
	return false
}
