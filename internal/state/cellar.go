package state

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// cellar makes values small for their pages. It shrinks the geometries in a [Tuple], and keeps a large value outside.
//
// A stowed value is its whole length, and then parts. A part is its length with two bits for its sort, and its bytes. Any
// references to large cells are the first part.
type cellar struct {
	cells    *cells
	shrinker geom.Shrinker
	// out and shape are reused.
	out, shape []byte
}

// The sorts of part.
const (
	partPlain = iota
	partShrunk
	// partOutside is the sum under which the real bytes are kept, like a large cell.
	partOutside
)

const (
	largeValue = 2 * LargeCell
	// smallShape is the size of a point, which gains nothing.
	smallShape = 21
)

// stow returns the entry for a value, and counts its uses of large cells.
func (c *cellar) stow(key, value string) entry {
	refs := cutRefs(value)
	for _, r := range refs.list {
		c.cells.retain(r.sum, func() string { return c.cells.load(r) })
	}
	c.out = binary.AppendUvarint(c.out[:0], uint64(len(value)))
	done := len(value) - len(refs.rest)
	c.addPart(partPlain, nocopy.Bytes(value[:done]))
	if len(refs.rest) >= largeValue {
		sum := sumOf(refs.rest)
		c.cells.retain(sum, func() string { return refs.rest })
		c.addPart(partOutside, nocopy.Bytes(sum))
		return entry{key: key, value: string(c.out), stowed: true}
	}
	// The parts join up to the value again, even if that only looks like a tuple.
	walkTuple(refs.rest, func(v wire.Value, following int) {
		ok := v.Kind == wire.Geometry && len(v.Data) > smallShape
		if ok {
			c.shape, ok = c.shrinker.Append(c.shape[:0], nocopy.Bytes(v.Data))
		}
		if end := len(value) - following; ok {
			c.addPart(partPlain, nocopy.Bytes(value[done:end-len(v.Data)]))
			c.addPart(partShrunk, c.shape)
			done = end
		}
	})
	if done == 0 {
		return entry{key: key, value: value}
	}
	c.addPart(partPlain, nocopy.Bytes(value[done:]))
	return entry{key: key, value: string(c.out), stowed: true}
}

func (c *cellar) addPart(sort uint64, data []byte) {
	if len(data) > 0 {
		c.out = append(binary.AppendUvarint(c.out, uint64(len(data))<<2|sort), data...)
	}
}

// release counts off the large cells of an entry that is gone.
func (c *cellar) release(e entry) {
	first := true
	for sort, data := range e.parts() {
		if sort == partOutside {
			c.cells.release(data)
		} else if first && sort == partPlain {
			for _, r := range cutRefs(data).list {
				c.cells.release(r.sum)
			}
		}
		first = false
	}
}

// parts yields the sort and the bytes of each, or nothing if the value is not stowed.
func (e entry) parts() iter.Seq2[uint64, string] {
	return func(yield func(uint64, string) bool) {
		if !e.stowed {
			return
		}
		for _, rest := cutUvarint(e.value); rest != ""; {
			header, data := cutUvarint(rest)
			size := min(header>>2, uint64(len(data)))
			if rest = data[size:]; !yield(header&3, data[:size]) {
				return
			}
		}
	}
}

// length returns that of the value when it is whole.
func (e entry) length() int {
	if !e.stowed {
		return len(e.value)
	}
	n, _ := cutUvarint(e.value)
	return int(min(n, maxValue))
}

// maxValue is above any value, so that a damaged length takes no more memory.
const maxValue = 8 * wire.MaxRow

// fetch returns an entry's value, in memory of its own.
func (c *cellar) fetch(e entry) string {
	whole := make([]byte, 0, e.length())
	if !e.stowed {
		return nocopy.String(append(whole, e.value...))
	}
	for sort, data := range e.parts() {
		switch sort {
		case partShrunk:
			whole, _ = geom.Expand(whole, nocopy.Bytes(data)) // the length shows any damage
		case partOutside:
			whole = appendCell(whole, c.cells.pages.source, data, c.cells.pages.fail)
		default:
			whole = append(whole, data...)
		}
	}
	if len(whole) != e.length() {
		c.cells.pages.fail(damaged(errors.New("a value is not whole")))
		return ""
	}
	return nocopy.String(whole)
}
