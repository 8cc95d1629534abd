package wire

import (
	"encoding/binary"

	"github.com/satchel-sync/satchel/internal/geo/grid"
)

// cursor reads from untrusted bytes without copying them. Past the end it
// returns zeros and sets bad, so that callers check once.
type cursor struct {
	rest string
	bad  bool
}

func (c *cursor) fail() {
	c.rest = ""
	c.bad = true
}

func (c *cursor) take(n uint64) string {
	if n > uint64(len(c.rest)) {
		c.fail()
		return ""
	}
	s := c.rest[:n]
	c.rest = c.rest[n:]
	return s
}

func (c *cursor) byte() byte {
	if s := c.take(1); s != "" {
		return s[0]
	}
	return 0
}

func (c *cursor) kind() Kind {
	k := Kind(c.byte())
	c.bad = c.bad || k >= kindCount
	return k
}

func (c *cursor) word() int64 {
	var b [8]byte
	copy(b[:], c.take(8))
	return int64(binary.LittleEndian.Uint64(b[:]))
}

func (c *cursor) uvarint() uint64 {
	if c.rest != "" && c.rest[0] < 0x80 {
		return uint64(c.byte())
	}
	var b [binary.MaxVarintLen64]byte
	v, n := binary.Uvarint(b[:copy(b[:], c.rest)])
	if n <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) varint() int64 { return grid.Unzigzag(c.uvarint()) }

// done reports whether everything was read, and read well.
func (c *cursor) done() bool { return !c.bad && c.rest == "" }
