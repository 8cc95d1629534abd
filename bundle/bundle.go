// Package bundle is what a program can rely on of satchel's file format, and of the rows that travel in it.
//
// To learn whom a file is from and for, call [ReadLabel]; to check it, [Verify]; to read it with the
// recipient's key, [NewReader]. docs/format.md specifies the bytes. Programs that move data between
// nodes need none of this: they use the packages satchel and node.
//
// The types here have further fields and methods for satchel's own use. Only those that a comment names are promised.
package bundle

import (
	"io"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	// ErrInvalid is wrapped by every error that is the fault of the file itself, so that trying again cannot help.
	ErrInvalid = wire.ErrInvalid
	// ErrDamaged wraps [ErrInvalid] for a file whose label or signature is broken, so that no node will ever take it.
	ErrDamaged = wire.ErrDamaged
	// ErrNoKey says that none of the keys given to [NewReader] is the recipient's.
	ErrNoKey = wire.ErrNoKey
)

// Label is a bundle's first line, which anyone can read. Keys is the sender's [Chain], and To the recipient, a [Peer].
// Serial counts the bundles that the sender has made, and Files says that this one holds attachments and no rows.
type Label = wire.Label

// Chain is a node's public keys, from the network's first to the node's present one.
// Network returns the network's id, and Owner the node.
type Chain = wire.Chain

// Peer is a node, with its Name and ID.
type Peer = wire.Peer

// Unit is a [Peer] other than central. Admin says that it may change the network's set-up.
type Unit = wire.Unit

// Reader gives the decrypted contents of a bundle. Label is its [Label]. Next returns
// the next section, or [io.EOF] after the last, and Close frees the reader.
type Reader = wire.Reader

// ReadLabel reads the label at the start of r, and may read past it. Until [Verify] succeeds, a label is only a claim.
func ReadLabel(r io.Reader) (Label, error) { return wire.ReadLabel(r) }

// Verify checks a bundle's signature, which needs no key. It returns the label and the SHA-256 of the file.
func Verify(r io.Reader) (Label, [32]byte, error) { return wire.Verify(r) }

// NewReader opens a bundle that has passed [Verify], with the recipient's keys.
func NewReader(r io.Reader, identities []age.Identity) (*Reader, error) {
	return wire.NewReader(r, identities)
}
