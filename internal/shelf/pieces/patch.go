package pieces

import (
	"bytes"
	"errors"

	"github.com/klauspost/compress/zstd"
)

// window holds a piece with its bases.
const window = 4 << 20

// dictionary is the id by which a patch names its bases.
const dictionary = 1

// Patcher makes patches. It keeps its encoder, which is large, from one to the next.
type Patcher struct{ encoder *zstd.Encoder }

// Patch returns data as a patch to bases.
func (p *Patcher) Patch(data, bases []byte) (patch []byte, err error) {
	if p.encoder == nil {
		// The faster levels find nothing in the first megabyte of long bases that are compressed already.
		p.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithWindowSize(window),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true))
		if err != nil {
			return nil, err
		}
	}
	var out bytes.Buffer
	if err := p.encoder.ResetWithOptions(&out, zstd.WithEncoderDictRaw(dictionary, bases)); err != nil {
		return nil, err
	}
	_, err = p.encoder.Write(data)
	err = errors.Join(err, p.encoder.Close())
	return out.Bytes(), err
}

// Apply returns the piece that a patch was made from. The caller must check it against its sum.
func Apply(patch, bases []byte) ([]byte, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionary, bases), zstd.WithDecoderMaxMemory(window),
		zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	data, err := decoder.DecodeAll(patch, nil)
	if err == nil && len(data) > MaxSize {
		err = errors.New("the piece is too large")
	}
	return data, err
}
