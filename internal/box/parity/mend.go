package parity

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/reedsolomon"
)

// Copy is what a drive has left of a file.
type Copy struct {
	// Size is where it ends, and Present how many of its bytes there are. Gaps make those differ.
	Size, Present int64
	// Fill reads from an offset, with zeros for whatever is missing or cannot be read.
	Fill func(p []byte, offset int64)
}

// Damage says what [Mend] found.
type Damage struct {
	// Size is the file's. Of the first copy, Lost bytes are missing or in damaged cells.
	Size, Lost int64
	// Budget is the longest stretch that the parity mends, if it is whole itself.
	Budget int64
}

// The errors of [Mend] that are the drive's fault.
var (
	ErrUnreadable = errors.New("the parity cannot be read")
	ErrBeyond     = errors.New("the damage is more than the parity can mend")
)

// Mend writes the file that a side file protects. It takes each cell from any copy that has it whole, and works out the rest.
func Mend(ctx context.Context, out io.WriterAt, copies []Copy, side Copy) (Damage, error) {
	g, ok := readHeader(side)
	if !ok {
		return Damage{}, ErrUnreadable
	}
	m := mender{copies: copies, side: side, Damage: Damage{Size: g.size, Budget: int64(g.spares) * g.rowBytes()}}
	// This also keeps the work in proportion to the files that are there, whatever size the header claims.
	present := side.Present
	for _, c := range copies {
		present += c.Present
	}
	if g.size > present {
		m.Lost = g.size - copies[0].Present
		return m.Damage, ErrBeyond
	}
	code, err := g.code()
	if err != nil {
		return m.Damage, err
	}
	// The rest of a hopeless file is still read, to say how much is lost.
	var beyond error
	err = g.eachSlice(func(s slice) error {
		lacking := m.gather(s)
		if beyond == nil {
			beyond = s.rebuild(code, lacking)
		}
		for row := 0; row < s.rows && beyond == nil; row++ {
			offset, stored := s.place(row)
			if len(stored) == 0 {
				break
			}
			if err := writeAt(out, stored, offset); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return m.Damage, err
	}
	return m.Damage, beyond
}

// Covers reports whether a side file is for a file of that size, and has all its bytes. It does not check those.
func Covers(side Copy, size int64) bool {
	g, ok := readHeader(side)
	return ok && g.size == size && g.sideSize() == side.Present
}

func readHeader(side Copy) (grid, bool) {
	header := make([]byte, headerBytes)
	for _, offset := range []int64{0, max(side.Size-headerBytes, 0)} {
		side.Fill(header, offset)
		if g, ok := parseHeader(header); ok {
			return g, true
		}
	}
	return grid{}, false
}

type mender struct {
	Damage
	copies []Copy
	side   Copy
	// other is room for a shard of a further copy.
	other [sliceBytes]byte
}

// gather reads a slice. It returns, for each column, the rows whose cells no copy has whole.
func (m *mender) gather(s slice) (lacking [][]int) {
	var tables [2][]byte
	for i, table := range s.tablesAt() {
		tables[i] = make([]byte, s.sumsBefore(s.width))
		m.side.Fill(tables[i], table+s.sumsBefore(s.first))
	}
	lacking = make([][]int, s.width)
	for row := range s.shards {
		isWhole := func(shard []byte, column int64) bool {
			at, cell := s.sumsBefore(column)+int64(row)*sumBytes, s.cellOf(shard, column)
			return hasSum(cell, tables[0][at:]) || hasSum(cell, tables[1][at:])
		}
		for _, column := range m.gatherRow(s, row, isWhole) {
			lacking[column] = append(lacking[column], row)
		}
	}
	return lacking
}

// gatherRow reads a shard, and returns the columns in which it is still damaged.
func (m *mender) gatherRow(s slice, row int, isWhole func(shard []byte, column int64) bool) (damaged []int64) {
	copies := m.copies
	if row >= s.rows {
		copies = []Copy{m.side}
	}
	shard := s.shards[row]
	offset, stored := s.place(row)
	clear(shard[len(stored):])
	copies[0].Fill(stored, offset)
	for column := range s.width {
		if inCell := min(int64(len(stored))-column*s.cell, s.cell); inCell > 0 && !isWhole(shard, column) {
			damaged = append(damaged, column)
			if row < s.rows {
				m.Lost += inCell
			}
		}
	}
	for _, c := range copies[1:] {
		if len(damaged) == 0 {
			break
		}
		clear(m.other[len(stored):])
		c.Fill(m.other[:len(stored)], offset)
		for _, column := range damaged {
			copy(s.cellOf(shard, column), s.cellOf(m.other[:], column))
		}
		damaged = slices.DeleteFunc(damaged, func(column int64) bool { return isWhole(shard, column) })
	}
	return damaged
}

// rebuild works out the cells that are lacking. Neighbouring columns that lack the same rows share the work.
func (s slice) rebuild(code reedsolomon.Encoder, lacking [][]int) error {
	shards := make([][]byte, len(s.shards))
	for from, to := int64(0), int64(0); from < s.width; from = to {
		for to < s.width && slices.Equal(lacking[to], lacking[from]) {
			to++
		}
		for row, shard := range s.shards {
			shards[row] = shard[from*s.cell : to*s.cell]
		}
		// An empty shard is rebuilt in its own memory.
		for _, row := range lacking[from] {
			shards[row] = shards[row][:0]
		}
		if err := code.ReconstructData(shards); err != nil {
			return ErrBeyond
		}
	}
	return nil
}
