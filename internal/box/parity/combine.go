package parity

import (
	"bytes"
	"context"
	"io"
	"slices"
)

// With no parity, nothing says which of two copies is right where they differ. So each choice is tried.

const (
	// block is the stretch in which copies are compared. In a file that is encrypted, none is blank by chance.
	block = 64
	// mostTries and mostTried, in bytes, bound the search.
	mostTries = 256
	mostTried = 8 << 30
)

// stretch is some blocks of a file.
type stretch struct{ from, to int64 }

// Combine writes a file of that size from the stretches of several copies, in one way after another, until isRight says so.
func Combine(ctx context.Context, out io.WriterAt, copies []Copy, size int64, isRight func() bool) (found bool, err error) {
	c := combiner{out: out, copies: copies, versions: make([][sliceBytes]byte, len(copies))}
	// One stretch is always tried from each copy.
	places, tries := 1, len(copies)
	for tries*len(copies) <= int(min(mostTries, mostTried/size)) {
		places, tries = places+1, tries*len(copies)
	}
	var disputed []stretch
	err = c.write(ctx, stretch{to: size}, 0, func(s stretch) { disputed = withStretch(disputed, s, places) })
	// The choices count up like the digits of a number.
	choices := make([]int, len(disputed))
	for err == nil && !isRight() {
		for i := 0; ; i++ {
			if i == len(choices) {
				return false, nil
			}
			choices[i] = (choices[i] + 1) % len(copies)
			if err = c.write(ctx, disputed[i], choices[i], func(stretch) {}); err != nil || choices[i] > 0 {
				break
			}
		}
	}
	return err == nil, err
}

// withStretch adds one after the others. If that makes more than most, it joins the two that are nearest.
func withStretch(list []stretch, s stretch, most int) []stretch {
	list = append(list, s)
	if len(list) <= most {
		return list
	}
	nearest := 1
	for i := 2; i < len(list); i++ {
		if list[i].from-list[i-1].to < list[nearest].from-list[nearest-1].to {
			nearest = i
		}
	}
	list[nearest-1].to = list[nearest].to
	return slices.Delete(list, nearest, nearest+1)
}

type combiner struct {
	out      io.WriterAt
	copies   []Copy
	versions [][sliceBytes]byte
}

// write takes a stretch from the copy that is preferred, or where that is blank from another. It tells of each block in which
// copies disagree.
func (c combiner) write(ctx context.Context, s stretch, preferred int, disputed func(stretch)) error {
	for offset := s.from; offset < s.to && ctx.Err() == nil; offset += sliceBytes {
		length := min(sliceBytes, s.to-offset)
		for i, from := range c.copies {
			from.Fill(c.versions[i][:length], offset)
		}
		for from := int64(0); from < length; from += block {
			to := min(from+block, length)
			if c.choose(from, to, preferred) {
				disputed(stretch{from: offset + from, to: offset + to})
			}
		}
		if err := writeAt(c.out, c.versions[preferred][:length], offset); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// choose fills in a blank block of the preferred version, and reports whether another version differs from the result.
func (c combiner) choose(from, to int64, preferred int) (disputed bool) {
	chosen := c.versions[preferred][from:to]
	for i := range c.versions {
		switch other := c.versions[i][from:to]; {
		case bytes.Equal(other, chosen) || isFaded(other, chosen):
		case isFaded(chosen, other):
			copy(chosen, other)
		default:
			disputed = true
		}
	}
	return disputed
}

// isFaded reports whether a block is like another, but blank from one end or throughout, as a drive gives what it has lost.
func isFaded(b, whole []byte) bool {
	// So few could be blank by chance.
	const few = 4
	for _, blank := range []byte{0, 0xff} {
		from, to := 0, len(b)
		for from < len(b) && b[from] == blank {
			from++
		}
		for to > 0 && b[to-1] == blank {
			to--
		}
		if from > few && bytes.Equal(b[from:], whole[from:]) || len(b)-to > few && bytes.Equal(b[:to], whole[:to]) {
			return true
		}
	}
	return false
}
