package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Reader streams the sections of a bundle.
type Reader struct {
	Label Label
	Head  Head

	// The payload comes out of decompressor, through the buffer in, to the decoder payload.
	decompressor *zstd.Decoder
	in           *bufio.Reader
	payload      *msgpack.Decoder
	memory       geom.Memory
	// ahead, unless nil, waits for the section that is being read in the background.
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
	plain, err := age.Decrypt(beforeSignature{in: in}, identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, ErrNoKey
	}
	if err != nil {
		return nil, malformed("encryption", err)
	}
	r := &Reader{Label: label}
	r.decompressor, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	r.in = bufio.NewReader(r.decompressor)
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
		next = r.ahead
		r.ahead = nil
	}
	s, err := next()
	// After a full block more are likely, and the next is unpacked while the caller works.
	if b, ok := s.(*Block); ok && worthReadingAhead(b) {
		r.ahead = inBackground(r.next)
	}
	return s, err
}

// worthReadingAhead reports whether a block has many rows, and is small enough to hold beside another.
func worthReadingAhead(b *Block) bool {
	size := 0
	for _, c := range b.Changes {
		size += c.New.Size() + c.Old.Size()
	}
	return len(b.Changes) >= 64 && size <= 4*blockBytes
}

// next decodes the next section of a kind that this release knows.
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
		var memory *geom.Memory
		if tag == tagLinkedBlock {
			memory = &r.memory
		}
		if err := decodeSection(body, s, memory); err != nil {
			return nil, malformed(fmt.Sprintf("section of kind %d", tag), err)
		}
		return s, nil
	}
}

// body reads a section's body. It allocates a large declared size only after
// the first part has really come, so that a tiny file cannot claim much memory.
func (r *Reader) body(size int) ([]byte, error) {
	body := make([]byte, min(size, 2*blockBytes))
	n, err := io.ReadFull(r.in, body)
	if err == nil && n < size {
		body = append(make([]byte, 0, size), body...)[:size]
		_, err = io.ReadFull(r.in, body[n:])
	}
	return body, err
}

// frame reads what precedes a section's body, and checks the size against its limit.
func (r *Reader) frame() (tag uint64, size int, err error) {
	n, err := r.payload.DecodeArrayLen()
	if err != nil {
		return 0, 0, err
	}
	if n != 2 {
		return 0, 0, errors.New("a section is not a tag and a body")
	}
	tag, err = r.payload.DecodeUint64()
	if err != nil {
		return 0, 0, err
	}
	size, err = r.payload.DecodeBytesLen()
	if err != nil {
		return 0, 0, err
	}
	return tag, size, checkSection(tag, size)
}

// Close frees the decompressor. It does not close the file.
func (r *Reader) Close() {
	defer r.decompressor.Close()
	if wait := r.ahead; wait != nil {
		r.ahead = nil
		_, _ = wait()
	}
}
