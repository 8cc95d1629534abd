package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"
)

// Writer streams a bundle. The file is worthless until Close succeeds.
type Writer struct {
	file    io.Writer
	sum     hash.Hash
	signer  ed25519.PrivateKey
	sealed  io.WriteCloser
	packed  *zstd.Encoder
	pool    *sync.Pool
	payload *msgpack.Encoder
	// unpacked counts the payload as [Measure] does, and written the file so far.
	unpacked int64
	written  counter
	// open holds the rows that wait for more, and openSize their data.
	open     Block
	openSize int
	// busy, unless nil, gives the outcome of a block that is being written. Until then nothing else may be.
	busy func() (struct{}, error)
}

// encoders are kept, since making one costs more than a small bundle.
var rowEncoders, fileEncoders sync.Pool

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// NewWriter starts a bundle with its head. signer is the last key of label.Keys.
func NewWriter(file io.Writer, label Label, signer ed25519.PrivateKey, to age.Recipient, head Head) (*Writer, error) {
	w := &Writer{file: file, sum: sha256.New(), signer: signer}
	signed := io.MultiWriter(file, w.sum, &w.written)
	line := label.String() + "\n"
	if len(line) > maxLabel {
		return nil, fmt.Errorf("a label of %d bytes is over the limit of %d", len(line), maxLabel)
	}
	_, err := io.WriteString(signed, line)
	if err != nil {
		return nil, err
	}
	if w.sealed, err = age.Encrypt(signed, to); err != nil {
		return nil, err
	}
	// Photos are compressed already. The fastest level sees that at once, and stores them as they are.
	effort := zstd.WithAllLitEntropyCompression(true)
	if w.pool = &rowEncoders; label.Files {
		w.pool, effort = &fileEncoders, zstd.WithEncoderLevel(zstd.SpeedFastest)
	}
	if w.packed, _ = w.pool.Get().(*zstd.Encoder); w.packed == nil {
		// age authenticates the stream, so zstd's own checksum would be wasted bytes.
		w.packed, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(2*blockBytes), zstd.WithLowerEncoderMem(true), effort)
		if err != nil {
			return nil, err
		}
	}
	w.packed.Reset(w.sealed)
	w.payload = msgpack.NewEncoder(w.packed)
	head.Label = label.hash()
	return w, w.Write(&head)
}

// Write adds a section. It joins and cuts blocks to a good length, cuts long
// [Numbers], and leaves out an empty one of either. The rows of a [Block] must not change before Close.
func (w *Writer) Write(s Section) error {
	if b, ok := s.(*Block); ok {
		return w.block(b)
	}
	if err := w.endBlock(); err != nil {
		return err
	}
	n, ok := s.(*Numbers)
	if !ok {
		return w.section(s)
	}
	for from := 0; from < len(n.Births); from += maxRows {
		to := min(from+maxRows, len(n.Births))
		if err := w.section(&Numbers{n.Layer, n.Births[from:to], n.Keys[from:to]}); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) block(b *Block) error {
	for _, c := range b.Changes {
		n := len(w.open.Changes)
		if n > 0 && (b.Layer != w.open.Layer || len(c.New) != len(w.open.Changes[0].New) ||
			n == maxRows || (n+1)*len(c.New) > maxCells || w.openSize >= blockBytes) {
			if err := w.startBlock(); err != nil {
				return err
			}
		}
		w.open.Layer, w.open.Changes, w.openSize = b.Layer, append(w.open.Changes, c), w.openSize+c.New.Size()
	}
	return nil
}

// startBlock has the open block packed while the caller gathers the next.
func (w *Writer) startBlock() error {
	if err := w.wait(); err != nil || w.open.Changes == nil {
		return err
	}
	b := w.open
	w.open, w.openSize, w.busy = Block{}, 0, aside(func() (struct{}, error) { return struct{}{}, w.section(&b) })
	return nil
}

func (w *Writer) wait() (err error) {
	if wait := w.busy; wait != nil {
		w.busy = nil
		_, err = wait()
	}
	return err
}

func (w *Writer) endBlock() error {
	b := w.open
	if w.open, w.openSize = (Block{}), 0; b.Changes == nil {
		return w.wait()
	}
	if err := w.wait(); err != nil {
		return err
	}
	return w.section(&b)
}

// Abandon ends a bundle that will not be closed. After it, nothing more reaches the file.
func (w *Writer) Abandon() { _ = w.wait() }

func (w *Writer) section(s Section) error {
	body, err := encodeSection(s)
	if err != nil {
		return err
	}
	w.unpacked += int64(max(0, body.grows-body.Len()))
	return w.frame(s.tag(), body.Bytes(), body.breaks...)
}

// frame ends a zstd block at each of the breaks in body.
func (w *Writer) frame(tag uint64, body []byte, breaks ...int) error {
	if err := checkSection(tag, len(body)); err != nil {
		return err
	}
	w.unpacked += int64(len(body)) + frameCost
	if err := errors.Join(w.payload.EncodeArrayLen(2), w.payload.EncodeUint(tag), w.payload.EncodeBytesLen(len(body))); err != nil {
		return err
	}
	from := 0
	for _, to := range breaks {
		if _, err := w.packed.Write(body[from:to]); err != nil {
			return err
		}
		if err := w.packed.Flush(); err != nil {
			return err
		}
		from = to
	}
	_, err := w.packed.Write(body[from:])
	return err
}

// Close ends the payload and signs the file. It does not close the file.
func (w *Writer) Close() error {
	if err := w.endBlock(); err != nil {
		return err
	}
	// Rows that are all alike can pack better than readers allow.
	for w.unpacked > freeBytes+maxRatio*int64(w.written) {
		padding := make([]byte, 64<<10)
		_, _ = rand.Read(padding)
		if err := errors.Join(w.frame(tagPadding, padding), w.packed.Flush()); err != nil {
			return err
		}
	}
	if err := w.packed.Close(); err != nil {
		return err
	}
	w.pool.Put(w.packed)
	w.packed, w.payload = nil, nil
	if err := w.sealed.Close(); err != nil {
		return err
	}
	_, err := w.file.Write(ed25519.Sign(w.signer, w.sum.Sum([]byte(signBundle))))
	return err
}
