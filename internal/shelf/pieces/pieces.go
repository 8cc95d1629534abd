// Package pieces cuts files where their content says, so that an edit changes only the pieces that it touches. It also
// keeps pieces in a folder, and tells one as a patch to others.
package pieces

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/restic/chunker"

	"github.com/satchel-sync/satchel/internal/wire"
)

// These decide where every node cuts, and so which pieces a unit finds in its own copy of a file. They must not change.
const (
	// MinSize is the least bytes in a piece that is not a file's last. A file no larger has one piece.
	MinSize = 64 << 10
	// MaxSize lets a piece fit a small budget.
	MaxSize = 512 << 10

	cutBits    = 17
	polynomial = chunker.Pol(0x3DA3358B4DC173)
)

// MaxFile is the most bytes in a file.
const MaxFile = 64e9

// Piece is a stretch of a file.
type Piece struct {
	Sum  wire.Sum
	Size uint32
	// Mark is a hash of a landmark in it, and At is where that is. An edited piece usually has its old landmark still.
	Mark, At uint32
}

// List is the pieces of a file, in order.
type List []Piece

// Cut reads a file, and passes each piece to keep, which may be nil and must not hold on to the bytes.
func Cut(r io.Reader, keep func(wire.Sum, []byte) error) (list List, err error) {
	cutter := chunker.NewWithBoundaries(r, polynomial, MinSize, MaxSize)
	cutter.SetAverageBits(cutBits)
	var chunk chunker.Chunk
	for {
		chunk, err = cutter.Next(chunk.Data)
		if errors.Is(err, io.EOF) {
			return list, nil
		} else if err != nil {
			return nil, err
		}
		p := Piece{Sum: sha256.Sum256(chunk.Data), Size: uint32(len(chunk.Data))}
		p.Mark, p.At = landmark(chunk.Data)
		list = append(list, p)
		if keep == nil {
			continue
		}
		if err := keep(p.Sum, chunk.Data); err != nil {
			return nil, err
		}
	}
}

// landmark finds the place at which a rolling hash of 64 bytes is highest, and returns a hash of that hash.
func landmark(data []byte) (mark, at uint32) {
	const mixer = 0x9E3779B97F4A7C15
	var rolling, highest uint64
	for i, b := range data {
		rolling = rolling<<1 + uint64(b)*mixer
		if rolling > highest {
			highest, at = rolling, uint32(i)
		}
	}
	return uint32(highest * mixer >> 32), at
}

// Size returns the bytes in the file.
func (l List) Size() (size int64) {
	for _, p := range l {
		size += int64(p.Size)
	}
	return size
}

// Sum returns what the file is known by.
func (l List) Sum() wire.Sum {
	if len(l) == 1 && l[0].Size <= MinSize {
		return l[0].Sum
	}
	return sha256.Sum256(l.Encode())
}

// File describes the file, under a path.
func (l List) File(path string) wire.PublishedFile {
	return wire.PublishedFile{Path: path, Sum: l.Sum(), Size: l.Size()}
}

// Encode returns the list as [wire.Content] has it.
func (l List) Encode() (out []byte) {
	for _, p := range l {
		out = append(out, p.Sum[:]...)
		out = binary.BigEndian.AppendUint32(out, p.Size)
		out = binary.BigEndian.AppendUint32(out, p.Mark)
		out = binary.BigEndian.AppendUint32(out, p.At)
	}
	return out
}

// Decode reads what [List.Encode] has made.
func Decode(encoded []byte) (list List) {
	for entry := range slices.Chunk(encoded, wire.PieceEntrySize) {
		if len(entry) == wire.PieceEntrySize {
			number := func(i int) uint32 { return binary.BigEndian.Uint32(entry[len(wire.Sum{})+4*i:]) }
			list = append(list, Piece{Sum: wire.Sum(entry), Size: number(0), Mark: number(1), At: number(2)})
		}
	}
	return list
}

// Whole returns the list of a file that is too small to be cut. ok is false for a larger one.
func Whole(f wire.PublishedFile) (list List, ok bool) {
	if f.Size == 0 || f.Size > MinSize {
		return nil, f.Size == 0
	}
	return List{{Sum: f.Sum, Size: uint32(f.Size)}}, true
}
