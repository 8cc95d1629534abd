// Package revoked is central's signed list of the keys that relays are to stop.
// docs/format.md specifies the file.
package revoked

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/wire"
)

// List names units by the keys in their invites. A new invite has a new key, so
// no entry is ever taken back, and lists add up in whatever order they come.
type List struct {
	Revoked []ed25519.PublicKey `json:"revoked"`
	// Kept are the units that a revoked admin unit invited, and that central keeps in the network.
	Kept []ed25519.PublicKey `json:"kept,omitempty"`
}

func has(keys []ed25519.PublicKey, key ed25519.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ed25519.PublicKey) bool { return k.Equal(key) })
}

// Stops reports whether relays must refuse the owner of a key chain with these invites. They must
// if it is revoked, or if a revoked admin unit invited it and it is not among those kept.
func (l List) Stops(invites []ed25519.PublicKey) bool {
	if len(invites) == 0 {
		return false
	}
	// The two are the same for a unit that central invited itself.
	fromCentral, own := invites[0], invites[len(invites)-1]
	if has(l.Revoked, own) {
		return true
	}
	return has(l.Revoked, fromCentral) && !has(l.Kept, own)
}

// Covers reports whether o adds nothing to l.
func (l List) Covers(o List) bool {
	newlyRevoked := func(key ed25519.PublicKey) bool { return !has(l.Revoked, key) }
	newlyKept := func(key ed25519.PublicKey) bool { return !has(l.Kept, key) && !has(l.Revoked, key) }
	return !slices.ContainsFunc(o.Revoked, newlyRevoked) && !slices.ContainsFunc(o.Kept, newlyKept)
}

// Plus returns the two lists as one.
func (l List) Plus(o List) List {
	return List{Revoked: slices.Concat(l.Revoked, o.Revoked), Kept: slices.Concat(l.Kept, o.Kept)}
}

const format = 1

// MaxSize is the most bytes in a notice. It leaves room for 20,000 revocations.
const MaxSize = 1 << 20

// file is the JSON on the first line of a notice. The second line is its signature.
type file struct {
	Format int        `json:"satchel_revocations"`
	Keys   wire.Chain `json:"keys"`
	List
}

// Notice is a signed list. Text is the file that carries it.
type Notice struct {
	List
	Network string
	Text    []byte
}

// Name returns the notice's file name. That follows from the content, so a listing shows whether a box has it.
func (n Notice) Name() string {
	sum := sha256.Sum256(n.Text)
	return fmt.Sprintf("%s%x%s", Stem(n.Network), sum[:4], layout.RevocationsSuffix)
}

// Stem starts the names of a network's notices, since two networks may share a stick.
func Stem(network string) string { return network[:8] + "-" }

// Content is the notice as a box takes it.
func (n Notice) Content() *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(n.Text), 0, int64(len(n.Text)))
}

// Sign makes the notice of the central that has these keys.
func (l List) Sign(keys wire.Chain, signer ed25519.PrivateKey) Notice {
	line, _ := json.Marshal(file{Format: format, Keys: keys, List: l}) // none of these can fail
	signature, _ := json.Marshal(keys.Sign(signer, wire.ForRevocations, line))
	return Notice{List: l, Network: keys.Network(), Text: fmt.Appendf(nil, "%s\n%s\n", line, signature)}
}

// ErrInvalid is wrapped by the error for a file that is not a sound notice.
var ErrInvalid = errors.New("it is no list of revocations that central has signed")

// Read checks a notice. The caller decides whether it trusts that network.
func Read(r io.Reader) (Notice, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxSize))
	if err != nil {
		return Notice{}, err
	}
	var f file
	var signature []byte
	line, rest, _ := bytes.Cut(text, []byte("\n"))
	err = errors.Join(json.Unmarshal(line, &f), json.Unmarshal(rest, &signature))
	if f.Format > format {
		return Notice{}, fmt.Errorf("the list of revocations is in format %d, which needs a newer satchel", f.Format)
	}
	if err != nil || f.Keys.Owner().ID != 0 || !f.Keys.Signed(wire.ForRevocations, line, signature) {
		return Notice{}, ErrInvalid
	}
	// JSON can spell a signature in many ways. It is encoded again, so that no one can turn one
	// notice into many with different names.
	rest, _ = json.Marshal(signature)
	return Notice{List: f.List, Network: f.Keys.Network(), Text: fmt.Appendf(nil, "%s\n%s\n", line, rest)}, nil
}
