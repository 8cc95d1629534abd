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

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Writer streams a bundle. The file is worthless until Close succeeds.
type Writer struct {
	file io.Writer
	// sum hashes all that is written to file, for signer to sign at the end.
	sum    hash.Hash
	signer ed25519.PrivateKey
	// Sections pass through payload, compressor and encrypter, in that order.
	payload    *msgpack.Encoder
	compressor *zstd.Encoder
	encrypter  io.WriteCloser
	// pool is where compressor goes back to.
	pool *sync.Pool
	// unpacked counts the payload as [Measure] does, and written the file so far.
	unpacked int64
	written  counter
	// memory is nil unless blocks are linked.
	memory *geom.Memory
	// open gathers rows until a block is full, and openSize counts the bytes of their data.
	open     Block
	openSize int
	// busy, unless nil, waits for the block that is being written in the background.
	// Nothing else may be written before it returns.
	busy func() (struct{}, error)
}

// Compressors are reused, since making one costs more than a small bundle.
var rowEncoders, fileEncoders sync.Pool

// counter counts the bytes that are written to it.
type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// Packing says how a bundle is made small.
type Packing struct {
	// Linked lets blocks point to the vertices of those before. The recipient must read payload 2.
	Linked bool
	// Thorough compresses at about 10 MB a second, which pays only on a link that is slower.
	Thorough bool
}

// NewWriter starts a bundle with its head. signer is the last key of label.Keys.
func NewWriter(file io.Writer, label Label, signer ed25519.PrivateKey, to age.Recipient, head Head, packing Packing) (*Writer, error) {
	w := &Writer{file: file, sum: sha256.New(), signer: signer}
	if packing.Linked {
		w.memory = &geom.Memory{}
	}
	signed := io.MultiWriter(file, w.sum, &w.written)
	line := label.String() + "\n"
	if len(line) > maxLabel {
		return nil, fmt.Errorf("a label of %d bytes is over the limit of %d", len(line), maxLabel)
	}
	_, err := io.WriteString(signed, line)
	if err != nil {
		return nil, err
	}
	w.encrypter, err = age.Encrypt(signed, to)
	if err != nil {
		return nil, err
	}
	if err := w.startCompressor(label.Files, packing.Thorough); err != nil {
		return nil, err
	}
	w.payload = msgpack.NewEncoder(w.compressor)
	head.Label = label.hash()
	return w, w.Write(&head)
}

// startCompressor takes a compressor for rows or for files from its pool, or makes one.
func (w *Writer) startCompressor(files, thorough bool) error {
	w.pool = &rowEncoders
	effort := zstd.WithAllLitEntropyCompression(true)
	if files {
		// Photos are compressed already. The fastest level sees that at once, and stores them as they are.
		w.pool = &fileEncoders
		effort = zstd.WithEncoderLevel(zstd.SpeedFastest)
	} else if thorough {
		// Its tables are too large to keep for the next bundle.
		w.pool = new(sync.Pool)
		effort = zstd.WithEncoderLevel(zstd.SpeedBestCompression)
	}
	compressor, ok := w.pool.Get().(*zstd.Encoder)
	if !ok {
		var err error
		// age authenticates the stream, so zstd's own checksum would be wasted bytes.
		compressor, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(2*blockBytes), zstd.WithLowerEncoderMem(true), effort)
		if err != nil {
			return err
		}
	}
	compressor.Reset(w.encrypter)
	w.compressor = compressor
	return nil
}

// Write adds a section. It joins and cuts blocks to a good length, cuts long
// [Numbers], and leaves out an empty one of either. The rows of a [Block] must
// not change before Close.
func (w *Writer) Write(s Section) error {
	if b, ok := s.(*Block); ok {
		return w.addRows(b)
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
		part := &Numbers{Layer: n.Layer, Births: n.Births[from:to], Keys: n.Keys[from:to]}
		if err := w.section(part); err != nil {
			return err
		}
	}
	return nil
}

// addRows adds the rows of b to the open block, and sends that off whenever it can take no more.
func (w *Writer) addRows(b *Block) error {
	for _, c := range b.Changes {
		if !w.fits(b.Layer, len(c.New)) {
			if err := w.endBlockInBackground(); err != nil {
				return err
			}
		}
		w.open.Layer = b.Layer
		w.open.Changes = append(w.open.Changes, c)
		w.openSize += c.New.Size()
	}
	return nil
}

// fits reports whether the open block can take a row of that layer with that many columns.
func (w *Writer) fits(layer LayerID, width int) bool {
	rows := len(w.open.Changes)
	if rows == 0 {
		return true
	}
	alike := layer == w.open.Layer && width == len(w.open.Changes[0].New)
	full := rows == maxRows || (rows+1)*width > maxCells || w.openSize >= blockBytes
	return alike && !full
}

// takeBlock returns the open block, and opens an empty one.
func (w *Writer) takeBlock() *Block {
	b := w.open
	w.open = Block{}
	w.openSize = 0
	return &b
}

// endBlockInBackground writes the open block, which has rows, while the caller gathers the next.
func (w *Writer) endBlockInBackground() error {
	if err := w.wait(); err != nil {
		return err
	}
	b := w.takeBlock()
	w.busy = inBackground(func() (struct{}, error) { return struct{}{}, w.section(b) })
	return nil
}

// wait returns the outcome of the block that is being written in the background, if there is one.
func (w *Writer) wait() (err error) {
	if wait := w.busy; wait != nil {
		w.busy = nil
		_, err = wait()
	}
	return err
}

// endBlock returns once every row so far is written.
func (w *Writer) endBlock() error {
	if w.open.Changes == nil {
		return w.wait()
	}
	b := w.takeBlock()
	if err := w.wait(); err != nil {
		return err
	}
	return w.section(b)
}

// Abandon ends a bundle that will not be closed. After it, nothing more reaches the file.
func (w *Writer) Abandon() { _ = w.wait() }

func (w *Writer) section(s Section) error {
	tag := s.tag()
	if tag == tagBlock && w.memory != nil {
		tag = tagLinkedBlock
	}
	body, err := encodeSection(s, w.memory)
	if err != nil {
		return err
	}
	w.unpacked += int64(max(0, body.dataSize-body.Len()))
	return w.frame(tag, body.Bytes(), body.breaks...)
}

// frame writes a section's tag and body. It ends a zstd block at each of the offsets in breaks.
func (w *Writer) frame(tag uint64, body []byte, breaks ...int) error {
	if err := checkSection(tag, len(body)); err != nil {
		return err
	}
	w.unpacked += int64(len(body)) + frameCost
	err := errors.Join(w.payload.EncodeArrayLen(2), w.payload.EncodeUint(tag), w.payload.EncodeBytesLen(len(body)))
	if err != nil {
		return err
	}
	from := 0
	for _, to := range breaks {
		if _, err := w.compressor.Write(body[from:to]); err != nil {
			return err
		}
		if err := w.compressor.Flush(); err != nil {
			return err
		}
		from = to
	}
	_, err = w.compressor.Write(body[from:])
	return err
}

// Close ends the payload and signs the file. It does not close the file.
func (w *Writer) Close() error {
	if err := w.endBlock(); err != nil {
		return err
	}
	// Rows that are all alike can compress further than [Measure] allows.
	// Random bytes then make the file larger, until it passes.
	for w.unpacked > freeBytes+maxRatio*int64(w.written) {
		padding := make([]byte, 64<<10)
		_, _ = rand.Read(padding)
		if err := errors.Join(w.frame(tagPadding, padding), w.compressor.Flush()); err != nil {
			return err
		}
	}
	if err := w.compressor.Close(); err != nil {
		return err
	}
	w.pool.Put(w.compressor)
	w.compressor = nil
	w.payload = nil
	if err := w.encrypter.Close(); err != nil {
		return err
	}
	_, err := w.file.Write(ed25519.Sign(w.signer, w.sum.Sum([]byte(signBundle))))
	return err
}
