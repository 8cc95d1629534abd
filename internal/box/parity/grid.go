// Package parity rebuilds a damaged file: from Reed-Solomon parity that is kept beside it, or from other damaged copies.
// It vouches for nothing, so the caller must check the result by other means. docs/format.md specifies the side file.
package parity

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/reedsolomon"
)

// DefaultPercent and MaxPercent are how large parity is beside its file.
const (
	DefaultPercent = 5
	MaxPercent     = 100
)

const (
	// sector is the most that a drive loses at once, and the size of a cell in a large file.
	sector = 4096
	// leastCell keeps the parity of a small file small.
	leastCell = 512
	// maxSize is above any bundle, and keeps the sums below from overflowing.
	maxSize = 1 << 44
	// sliceBytes is how much of each row is in memory at once.
	sliceBytes = 64 << 10
)

// grid lays a file out as rows of cells. Each column is a code of its own, so a long stretch of damage costs each only a few cells.
type grid struct {
	size    int64
	percent int
	// cell is the bytes in one.
	cell, columns int64
	// rows counts those of the file, and spares those of parity.
	rows, spares int
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

func newGrid(size int64, percent int) grid {
	g := grid{size: size, percent: percent, cell: leastCell}
	for g.cell < sector && size > 1024*g.cell {
		g.cell *= 2
	}
	cells := divideUp(size, g.cell)
	// A code over bytes has at most 256 cells.
	g.columns = divideUp(cells, int64(min(199, 250*100/(100+percent))))
	g.rows = int(divideUp(cells, g.columns))
	// Damage need not start where a cell does, so it may touch one more than its length.
	burst := max(divideUp(cells*int64(percent), 100), sector/g.cell) + 1
	g.spares = min(g.rows, int(divideUp(burst, g.columns)))
	return g
}

func (g grid) code() (reedsolomon.Encoder, error) {
	return reedsolomon.New(g.rows, g.spares, reedsolomon.WithCauchyMatrix(), reedsolomon.WithInversionCache(false))
}

// The side file is a header, a table of checksums, the spare rows, and then the table and the header again.
const (
	magic       = "satchel/1 parity\n"
	headerBytes = int64(len(magic)) + 8 + 1 + sumBytes
	sumBytes    = 4
)

func (g grid) rowBytes() int64 { return g.columns * g.cell }

// sumsBefore returns the bytes that the columns before one take in a table.
func (g grid) sumsBefore(column int64) int64 { return column * int64(g.rows+g.spares) * sumBytes }

func (g grid) spareAt(spare int) int64 {
	return headerBytes + g.sumsBefore(g.columns) + int64(spare)*g.rowBytes()
}

func (g grid) tablesAt() [2]int64 { return [2]int64{headerBytes, g.spareAt(g.spares)} }

func (g grid) sideSize() int64 { return g.spareAt(g.spares) + g.sumsBefore(g.columns) + headerBytes }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendSum(to, of []byte) []byte {
	return binary.LittleEndian.AppendUint32(to, crc32.Checksum(of, castagnoli))
}

func hasSum(data, sum []byte) bool {
	return crc32.Checksum(data, castagnoli) == binary.LittleEndian.Uint32(sum)
}

func (g grid) header() []byte {
	h := append(binary.LittleEndian.AppendUint64([]byte(magic), uint64(g.size)), byte(g.percent))
	return appendSum(h, h)
}

func parseHeader(h []byte) (_ grid, ok bool) {
	fields, sum := h[:headerBytes-sumBytes], h[headerBytes-sumBytes:]
	size, percent := binary.LittleEndian.Uint64(h[len(magic):]), int(fields[len(fields)-1])
	inRange := size >= 1 && size <= maxSize && percent >= 1 && percent <= MaxPercent
	if string(h[:len(magic)]) != magic || !hasSum(fields, sum) || !inRange {
		return grid{}, false
	}
	return newGrid(int64(size), percent), true
}

// slice is some neighbouring columns of a grid, in memory.
type slice struct {
	grid
	// first is the first column, and width how many there are.
	first, width int64
	// shards has the slice of each row, the spare ones last.
	shards [][]byte
}

// eachSlice calls fn with one slice after another, until it fails. They share their memory.
func (g grid) eachSlice(fn func(slice) error) error {
	most := min(sliceBytes/g.cell, g.columns)
	s := slice{grid: g, shards: reedsolomon.AllocAligned(g.rows+g.spares, int(most*g.cell))}
	for ; s.first < g.columns; s.first += most {
		s.width = min(most, g.columns-s.first)
		for row := range s.shards {
			s.shards[row] = s.shards[row][:s.width*g.cell]
		}
		if err := fn(s); err != nil {
			return err
		}
	}
	return nil
}

// place returns where a shard lies, in the file or for a spare in the side file, and those of its bytes that are stored there.
// The others are zeros.
func (s slice) place(row int) (offset int64, stored []byte) {
	if row >= s.rows {
		return s.spareAt(row-s.rows) + s.first*s.cell, s.shards[row]
	}
	offset = int64(row)*s.rowBytes() + s.first*s.cell
	return offset, s.shards[row][:min(max(s.size-offset, 0), s.width*s.cell)]
}

// cellOf cuts one cell out of a shard. The column counts from the slice's first.
func (s slice) cellOf(shard []byte, column int64) []byte { return shard[column*s.cell:][:s.cell] }
