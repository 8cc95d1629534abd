package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Each kind of signature has its own prefix, so that none can pass for another.
const (
	signKey    = "satchel/1 key\x00"
	signBundle = "satchel/1 bundle\x00"
)

// maxLinks keeps a chain within a label.
const maxLinks = 110

// CentralName is central's name in every network.
const CentralName = "central"

// CentralID is central's node id in every network.
const CentralID NodeID = 0

// NodeID names a node for life, and is never reused. Central's is 0.
type NodeID uint64

// Peer is a node as its key chain names it.
type Peer struct {
	ID   NodeID `msgpack:"id"`
	Name string `msgpack:"name"`
}

var namePattern = lazy.Regexp(`^[\pL\pN][\pL\pM\pN._-]*$`)

// CheckName returns an error unless name can stand in a label and a file name.
func CheckName(name string) error {
	if !namePattern().MatchString(name) || utf8.RuneCountInString(name) > 48 || len(name) >= adminBit {
		return fmt.Errorf("%q cannot be a unit's name: use up to 48 letters, digits, dots, hyphens and underscores, "+
			"starting with a letter or digit", name)
	}
	return nil
}

var lowerBase32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Chain leads from a network's first signing key to the present key of one
// node. Each key signs the next. A Chain that was parsed has been verified.
type Chain struct {
	root  ed25519.PublicKey
	links []link
}

// link is one key of a chain after the root, with the signature of the key before it.
type link struct {
	owner Peer
	// admin lets the owner hand keys to new units.
	admin     bool
	key       ed25519.PublicKey
	signature []byte
}

// NewChain starts a network whose first key is root.
func NewChain(root ed25519.PublicKey) Chain { return Chain{root: root} }

// Network returns the id of the chain's network.
func (c Chain) Network() string {
	sum := sha256.Sum256(c.root)
	return lowerBase32.EncodeToString(sum[:20])
}

// Len returns the number of keys in c.
func (c Chain) Len() int { return len(c.links) + 1 }

// Owner returns the node that the last key belongs to.
func (c Chain) Owner() Peer { return c.last().owner }

func (c Chain) last() link {
	if len(c.links) == 0 {
		return link{owner: Peer{Name: CentralName}, key: c.root}
	}
	return c.links[len(c.links)-1]
}

// Invites returns the first key of each unit in c: that of any admin unit that
// invited the owner, and then the owner's.
func (c Chain) Invites() (keys []ed25519.PublicKey) {
	owner := Peer{Name: CentralName}
	for _, l := range c.links {
		if l.owner != owner {
			owner = l.owner
			keys = append(keys, l.key)
		}
	}
	return keys
}

// Extends reports whether c is o, or o with further keys.
func (c Chain) Extends(o Chain) bool {
	return c.root.Equal(o.root) && len(c.links) >= len(o.links) &&
		slices.EqualFunc(c.links[:len(o.links)], o.links, func(a, b link) bool {
			return a.owner == b.owner && a.key.Equal(b.key)
		})
}

// Shares reports whether c and o start with the same n keys.
func (c Chain) Shares(o Chain, n int) bool {
	return n >= 1 && n <= c.Len() && o.Extends(Chain{root: c.root, links: c.links[:n-1]})
}

// Extend returns c with one more key, signed by the last. Only central and admin
// units can hand a key to another owner.
func (c Chain) Extend(signer ed25519.PrivateKey, owner Peer, key ed25519.PublicKey) (Chain, error) {
	return c.extend(signer, link{owner: owner, admin: owner == c.Owner() && c.Admin(), key: key})
}

// Appoint is Extend for the first key of an admin unit. Only central can.
func (c Chain) Appoint(signer ed25519.PrivateKey, owner Peer, key ed25519.PublicKey) (Chain, error) {
	return c.extend(signer, link{owner: owner, admin: true, key: key})
}

// Admin reports whether the owner is an admin unit.
func (c Chain) Admin() bool { return c.last().admin }

// adminBit marks an admin unit in the byte that holds the length of its name.
const adminBit = 0x80

func (l link) lengthByte() byte {
	if l.admin {
		return byte(len(l.owner.Name)) | adminBit
	}
	return byte(len(l.owner.Name))
}

func (c Chain) extend(signer ed25519.PrivateKey, l link) (Chain, error) {
	if len(c.links) >= maxLinks {
		return c, fmt.Errorf("a key chain holds at most %d keys", maxLinks)
	}
	l.signature = ed25519.Sign(signer, c.statement(l))
	return c.with(l)
}

// statement returns the bytes that the last key of c signs to add l.
func (c Chain) statement(l link) []byte {
	b := binary.BigEndian.AppendUint64([]byte(signKey+c.Network()), uint64(l.owner.ID))
	b = append(b, l.key...)
	b = append(b, l.lengthByte())
	return append(b, l.owner.Name...)
}

// mayInvite reports whether l's key may sign the first key of next's owner.
// Central invites any unit, and an admin unit only those that are not admins.
func (l link) mayInvite(next link) bool {
	entitled := l.owner.ID == 0 || l.admin && !next.admin
	isUnit := next.owner.ID != 0 && next.owner.Name != CentralName
	return entitled && isUnit && CheckName(next.owner.Name) == nil
}

// with verifies l, and returns c with l at its end.
func (c Chain) with(l link) (Chain, error) {
	last := c.last()
	if l.owner != last.owner && !last.mayInvite(l) {
		return c, errors.New("a key is handed to a node that its signer cannot name")
	}
	if !ed25519.Verify(last.key, c.statement(l), l.signature) {
		return c, errors.New("a key is not signed by the one before it")
	}
	return Chain{root: c.root, links: append(slices.Clip(c.links), l)}, nil
}

// MarshalText returns the chain as it stands in a label.
func (c Chain) MarshalText() ([]byte, error) {
	b := slices.Clone([]byte(c.root))
	owner := Peer{Name: CentralName}
	for _, l := range c.links {
		if l.owner == owner {
			b = append(b, 0)
		} else {
			owner = l.owner
			b = append(append(b, l.lengthByte()), owner.Name...)
			b = binary.LittleEndian.AppendUint64(b, uint64(owner.ID))
		}
		b = append(append(b, l.key...), l.signature...)
	}
	return base64.RawURLEncoding.AppendEncode(nil, b), nil
}

// UnmarshalText reads a chain and verifies its signatures.
func (c *Chain) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	in := cursor{rest: string(raw)}
	chain := NewChain([]byte(in.take(ed25519.PublicKeySize)))
	for in.rest != "" {
		l := link{owner: chain.Owner(), admin: chain.Admin()}
		if n := in.byte(); n != 0 {
			l.admin = n&adminBit != 0
			l.owner.Name = in.take(uint64(n &^ adminBit))
			l.owner.ID = NodeID(in.word())
		}
		l.key = []byte(in.take(ed25519.PublicKeySize))
		l.signature = []byte(in.take(ed25519.SignatureSize))
		if in.bad {
			break
		}
		chain, err = chain.with(l)
		if err != nil {
			return err
		}
	}
	again, _ := chain.MarshalText()
	if in.bad || !bytes.Equal(again, text) {
		return errors.New("the key chain is cut short or misspelt")
	}
	*c = chain
	return nil
}
