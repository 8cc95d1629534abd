package bundle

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

// Write adds a section. It cuts a long [Block] or [Numbers] into several, and
// leaves out an empty one.
func (w *Writer) Write(s Section) error {
	switch s := s.(type) {
	case *Block:
		for rest := s.Changes; len(rest) > 0; {
			n := blockLength(rest)
			if err := w.section(&Block{s.Layer, rest[:n]}); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	case *Numbers:
		for from := 0; from < len(s.Births); from += maxRows {
			to := min(from+maxRows, len(s.Births))
			if err := w.section(&Numbers{s.Layer, s.Births[from:to], s.Keys[from:to]}); err != nil {
				return err
			}
		}
		return nil
	}
	return w.section(s)
}

func blockLength(changes []Change) int {
	size := 0
	for n, c := range changes {
		if n == maxRows || (n+1)*len(c.New) > maxCells || size >= blockBytes {
			return n
		}
		size += c.New.Size()
	}
	return len(changes)
}

func (w *Writer) section(s Section) error {
	body, err := encodeSection(s)
	if err != nil {
		return err
	}
	return w.frame(s.tag(), body)
}

func (w *Writer) frame(tag uint64, body []byte) error {
	if err := checkSection(tag, len(body)); err != nil {
		return err
	}
	w.unpacked += int64(len(body)) + frameCost
	if err := errors.Join(w.payload.EncodeArrayLen(2), w.payload.EncodeUint(tag)); err != nil {
		return err
	}
	return w.payload.EncodeBytes(body)
}

// Close ends the payload and signs the file. It does not close the file.
func (w *Writer) Close() error {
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
