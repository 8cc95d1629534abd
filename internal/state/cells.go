package state

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// cells keeps each large cell once, under its SHA-256, with a count of the stored values that hold it. The latest are in
// memory, and those that only a working set has go to the scratch file.
type cells struct {
	pages, scratch *pager
	// held has the latest last. size is their bytes, and largest those of the largest so far.
	held          []*cell
	size, largest int
	// written marks, by the start of their sums, those that this transaction has stored. A rollback may take them away.
	written map[int64]bool
	// anyUnused says that one may have to be swept.
	anyUnused bool
}

type cell struct {
	data, sum string
	// inScratch says that a working set refers to it, and spilled that the scratch file has it.
	inScratch, spilled bool
}

const (
	// heldCells is how many bytes stay in memory, or else heldVersions of the largest cell.
	heldCells    = 12 << 20
	heldVersions = 3
	pieceBytes   = 1 << 20
)

func sumOf(data string) string {
	sum := sha256.Sum256(nocopy.Bytes(data))
	return string(sum[:])
}

// find returns a cell that is held, and makes it the latest.
func (cs *cells) find(is func(*cell) bool) *cell {
	for i, c := range slices.Backward(cs.held) {
		if is(c) {
			cs.held = append(slices.Delete(cs.held, i, i+1), c)
			return c
		}
	}
	return nil
}

func (cs *cells) withSum(sum string) *cell {
	return cs.find(func(c *cell) bool { return c.sum == sum })
}

// intern returns the sum by which data can be loaded from now on.
func (cs *cells) intern(data string) string {
	if c := cs.find(func(c *cell) bool {
		return len(c.data) == len(data) && &nocopy.Bytes(c.data)[0] == &nocopy.Bytes(data)[0]
	}); c != nil {
		return c.sum
	}
	sum := sumOf(data)
	if cs.withSum(sum) == nil {
		cs.makeRoom(len(data))
		cs.held = append(cs.held, &cell{data: data, sum: sum})
	}
	return sum
}

// makeRoom lets go of the oldest cells, and counts a new one.
func (cs *cells) makeRoom(size int) {
	cs.size, cs.largest = cs.size+size, max(cs.largest, size)
	for cs.size > max(heldCells, heldVersions*cs.largest) {
		c := cs.held[0]
		cs.held, cs.size = slices.Delete(cs.held, 0, 1), cs.size-len(c.data)
		mayBeUndone := c.inScratch && cs.written[NumOf(c.sum)]
		lasts := cs.useOf(c.sum).pieces > 0 && !mayBeUndone
		if !lasts && !c.spilled {
			cs.spill(c)
		}
	}
	// A few of these outrun the collector, and the heap would grow by each.
	if size > heldCells {
		runtime.GC()
	}
}

func (cs *cells) spill(c *cell) {
	if c.spilled = true; cs.scratch.opened() {
		writeCell(cs.scratch.source, c.sum, nocopy.Bytes(c.data), partPlain, cs.pages.fail)
	}
}

// putInScratch is told of each value that a working set gets.
func (cs *cells) putInScratch(value string) {
	for _, r := range cutRefs(value).list {
		if cs.withSum(r.sum) == nil && cs.written[NumOf(r.sum)] {
			cs.load(r)
		}
		if c := cs.withSum(r.sum); c != nil {
			c.inScratch = true
		}
	}
}

func (cs *cells) load(r ref) string {
	if c := cs.withSum(r.sum); c != nil {
		return c.data
	}
	cs.makeRoom(int(r.length))
	data := make([]byte, 0, r.length)
	if cs.scratch.source != nil {
		data = appendCell(data, cs.scratch.source, r.sum, cs.pages.fail)
	}
	spilled := len(data) > 0
	if !spilled {
		data = appendCell(data, cs.pages.source, r.sum, cs.pages.fail)
	}
	if len(data) != int(r.length) {
		cs.pages.fail(damaged(errors.New("a large value is not whole")))
		cs.size -= int(r.length)
		return ""
	}
	cs.held = append(cs.held, &cell{data: nocopy.String(data), sum: r.sum, spilled: spilled})
	return nocopy.String(data)
}

// use is what the state knows of a large cell: how many values hold it, and in how many pieces it is.
type use struct{ count, pieces uint64 }

func (cs *cells) useOf(sum string) (u use) {
	rest := cs.pages.get(keyUse + sum).value
	u.count, rest = cutUvarint(rest)
	u.pieces, _ = cutUvarint(rest)
	return u
}

func (cs *cells) put(key, value string) {
	cs.pages.set(cs.pages.pageOf(key), entry{key: key, value: value})
}

func (cs *cells) setUse(sum string, u use) {
	cs.put(keyUse+sum, string(binary.AppendUvarint(binary.AppendUvarint(nil, u.count), u.pieces)))
}

// retain counts a stored value that holds a cell, and stores that if it is the first.
func (cs *cells) retain(sum string, data func() string) {
	u := cs.useOf(sum)
	if u.pieces == 0 {
		content, sort := nocopy.Bytes(data()), byte(partPlain)
		if _, err := geom.ShapeOf(content); err == nil {
			if shrunk, ok := new(geom.Shrinker).Append(make([]byte, 0, len(content)), content); ok {
				content, sort = shrunk, partShrunk
			}
		}
		u.pieces, cs.written[NumOf(sum)] = writeCell(cs.pages.source, sum, content, sort, cs.pages.fail), true
	}
	u.count++
	cs.setUse(sum, u)
}

// release undoes retain. The cell stays until the sweep, since a working set may still refer to it.
func (cs *cells) release(sum string) {
	u := cs.useOf(sum)
	u.count = max(u.count, 1) - 1
	if cs.setUse(sum, u); u.count == 0 {
		cs.anyUnused = true
		cs.put(keyUnused+sum, Present)
	}
}

// sweep deletes a cell that was released, unless it has been retained again.
func (cs *cells) sweep(sum string) {
	cs.put(keyUnused+sum, "")
	u := cs.useOf(sum)
	if u.count > 0 {
		return
	}
	cs.put(keyUse+sum, "")
	for n := range u.pieces {
		cs.pages.fail(cs.pages.source.Put([]store.Pair{{Key: pieceKey(sum, n, partPlain)}, {Key: pieceKey(sum, n, partShrunk)}}))
	}
}

func pieceKey(sum string, n uint64, sort byte) string {
	return keyPiece + sum + Num32(uint32(n)) + string(rune(sort))
}

func writeCell(to store.State, sum string, content []byte, sort byte, fail func(error)) (pieces uint64) {
	for piece := range slices.Chunk(content, pieceBytes) {
		fail(to.Put([]store.Pair{{Key: pieceKey(sum, pieces, sort), Value: nocopy.String(piece)}}))
		pieces++
	}
	return pieces
}

// appendCell adds nothing if there is no such cell.
func appendCell(dst []byte, from store.State, sum string, fail func(error)) []byte {
	// The room that shrunk gets is more than it needs, and so is never touched.
	var shrunk []byte
	for span := SpanOf(keyPiece + sum); ; {
		pairs, err := from.Scan([]store.Span{span})
		fail(err)
		for _, p := range pairs {
			if p.Key[len(p.Key)-1] == partShrunk {
				shrunk = append(slices.Grow(shrunk, max(cap(dst)-len(shrunk), 0)), p.Value...)
			} else {
				dst = append(dst, p.Value...)
			}
		}
		if len(pairs) == 0 || len(pairs[len(pairs)-1].Value) < pieceBytes {
			dst, _ = geom.Expand(dst, shrunk) // the length shows any damage
			return dst
		}
		span.From = pairs[len(pairs)-1].Key + "\x00"
	}
}
