package wire

import (
	"bufio"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"
)

// ErrNoKey is returned by [NewReader] when none of the identities opens the bundle.
var ErrNoKey = invalid("it is encrypted to a key that this node does not have; if the node's folder is from a backup, `satchel status` says what to do")

// unsigned reads all of a file but the signature at its end.
type unsigned struct{ in *bufio.Reader }

func (u unsigned) Read(p []byte) (int, error) {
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
	if label, err = readLabel(in); err != nil {
		return label, sum, err
	}
	h := sha256.New()
	h.Write([]byte(label.String() + "\n"))
	if _, err := io.Copy(h, unsigned{in}); err != nil {
		return label, sum, err
	}
	signature, _ := in.Peek(ed25519.SignatureSize) // a short one fails below
	if !ed25519.Verify(label.Keys.last().key, h.Sum([]byte(signBundle)), signature) {
		return label, sum, damaged("its signature does not match: it is damaged, cut short or forged")
	}
	return label, [sha256.Size]byte(h.Sum(nil)), nil
}

// Reader streams the sections of a bundle.
type Reader struct {
	Label Label
	Head  Head

	packed  *zstd.Decoder
	in      *bufio.Reader
	payload *msgpack.Decoder
	// ahead, unless nil, gives the section that is being read meanwhile.
	ahead func() (Section, error)
}

// NewReader opens a bundle and reads its head. It does not check the signature:
// give it the very bytes that passed [Verify], from a place that no one else can
// change. The caller must call Close.
func NewReader(file io.Reader, identities []age.Identity) (*Reader, error) {
	in := bufio.NewReaderSize(file, maxLabel)
	label, err := readLabel(in)
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(unsigned{in}, identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, ErrNoKey
	} else if err != nil {
		return nil, malformed("encryption", err)
	}
	r := &Reader{Label: label}
	if r.packed, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window)); err != nil {
		return nil, err
	}
	r.in = bufio.NewReader(r.packed)
	r.payload = msgpack.NewDecoder(r.in)
	if err := r.readHead(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) readHead() error {
	first, err := r.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	head, ok := first.(*Head)
	if !ok {
		return invalid("its payload has no head")
	}
	// Without this, anyone with a key could sign another's payload as their own.
	if head.Label != r.Label.hash() {
		return invalid("its payload was made for another label: it is forged")
	}
	r.Head = *head
	return nil
}

// Next returns the next section, or [io.EOF] after the last. Nothing read may
// take effect before that, since a cut stream shows only at its end.
func (r *Reader) Next() (Section, error) {
	next := r.next
	if r.ahead != nil {
		next, r.ahead = r.ahead, nil
	}
	s, err := next()
	// After a full block more are likely, and the next is unpacked while the caller works.
	if b, ok := s.(*Block); ok && usual(b) {
		r.ahead = aside(r.next)
	}
	return s, err
}

// usual reports whether a block has many rows, and is small enough to hold beside another.
func usual(b *Block) bool {
	size := 0
	for _, c := range b.Changes {
		size += c.New.Size() + c.Old.Size()
	}
	return len(b.Changes) >= 64 && size <= 4*blockBytes
}

func (r *Reader) next() (Section, error) {
	for {
		if _, err := r.in.Peek(1); err == io.EOF {
			return nil, io.EOF
		}
		tag, size, err := r.frame()
		if err != nil {
			return nil, malformed("payload", err)
		}
		s := newSection(tag)
		if s == nil && tag%2 == 0 {
			return nil, invalid(fmt.Sprintf("it has a section of kind %d, which needs a newer satchel", tag))
		}
		if s == nil {
			if _, err := r.in.Discard(size); err != nil {
				return nil, malformed("payload", err)
			}
			continue
		}
		body, err := r.body(size)
		if err != nil {
			return nil, malformed("payload", err)
		}
		if err := decodeSection(body, s); err != nil {
			return nil, malformed(fmt.Sprintf("section of kind %d", tag), err)
		}
		return s, nil
	}
}

// body believes a large size only once a good part has come, and then does not grow by steps.
func (r *Reader) body(size int) ([]byte, error) {
	body := make([]byte, min(size, 2*blockBytes))
	n, err := io.ReadFull(r.in, body)
	if err == nil && n < size {
		body = append(make([]byte, 0, size), body...)[:size]
		_, err = io.ReadFull(r.in, body[n:])
	}
	return body, err
}

func (r *Reader) frame() (tag uint64, size int, err error) {
	n, err := r.payload.DecodeArrayLen()
	if err != nil {
		return 0, 0, err
	}
	if n != 2 {
		return 0, 0, errors.New("a section is not a tag and a body")
	}
	if tag, err = r.payload.DecodeUint64(); err != nil {
		return 0, 0, err
	}
	if size, err = r.payload.DecodeBytesLen(); err == nil {
		err = checkSection(tag, size)
	}
	return tag, size, err
}

// Close frees the decompressor. It does not close the file.
func (r *Reader) Close() {
	defer r.packed.Close()
	if wait := r.ahead; wait != nil {
		r.ahead = nil
		_, _ = wait()
	}
}
