package wire

import (
	"bufio"
	"crypto/ed25519"
	"crypto/sha256"
	"io"
)

// beforeSignature reads all of a file but the signature at its end.
type beforeSignature struct{ in *bufio.Reader }

func (u beforeSignature) Read(p []byte) (int, error) {
	ahead, err := u.in.Peek(min(len(p)+ed25519.SignatureSize, u.in.Size()))
	if n := len(ahead) - ed25519.SignatureSize; n > 0 {
		return u.in.Discard(copy(p, ahead[:n]))
	}
	return 0, err
}

// Verify reads a whole bundle and checks that the owner of the label's key
// chain signed it. It returns the label, and the hash by which the bundle is
// known. The caller decides whether it trusts that network and that owner.
func Verify(file io.Reader) (label Label, sum [sha256.Size]byte, err error) {
	in := bufio.NewReaderSize(file, maxLabel)
	label, err = readLabel(in)
	if err != nil {
		return label, sum, err
	}
	h := sha256.New()
	h.Write([]byte(label.String() + "\n"))
	if _, err := io.Copy(h, beforeSignature{in: in}); err != nil {
		return label, sum, err
	}
	signature, _ := in.Peek(ed25519.SignatureSize) // a short one fails below
	if !ed25519.Verify(label.Keys.last().key, h.Sum([]byte(signBundle)), signature) {
		return label, sum, damaged("its signature does not match: it is damaged, cut short or forged")
	}
	return label, [sha256.Size]byte(h.Sum(nil)), nil
}
