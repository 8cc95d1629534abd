package parity

import (
	"context"
	"errors"
	"io"
)

// Write writes the side file of some content, which is not empty, and returns its size. percent is from 1 to [MaxPercent].
func Write(ctx context.Context, side io.WriterAt, content *io.SectionReader, percent int) (size int64, err error) {
	g := newGrid(content.Size(), percent)
	code, err := g.code()
	if err != nil {
		return 0, err
	}
	err = g.eachSlice(func(s slice) error {
		if err := s.load(content); err != nil {
			return err
		}
		return errors.Join(code.Encode(s.shards), s.save(side), ctx.Err())
	})
	return g.sideSize(), errors.Join(err, writeAt(side, g.header(), 0), writeAt(side, g.header(), g.sideSize()-headerBytes))
}

func writeAt(w io.WriterAt, data []byte, offset int64) error {
	_, err := w.WriteAt(data, offset)
	return err
}

func (s slice) load(content io.ReaderAt) error {
	for row := range s.rows {
		offset, stored := s.place(row)
		clear(s.shards[row][len(stored):])
		if n, err := content.ReadAt(stored, offset); n < len(stored) {
			return err
		}
	}
	return nil
}

// save writes the spare shards, and the checksums of all.
func (s slice) save(side io.WriterAt) (err error) {
	for row := s.rows; row < len(s.shards); row++ {
		offset, stored := s.place(row)
		err = errors.Join(err, writeAt(side, stored, offset))
	}
	var sums []byte
	for column := range s.width {
		for _, shard := range s.shards {
			sums = appendSum(sums, s.cellOf(shard, column))
		}
	}
	for _, table := range s.tablesAt() {
		err = errors.Join(err, writeAt(side, sums, table+s.sumsBefore(s.first)))
	}
	return err
}
