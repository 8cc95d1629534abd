package state

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// lastBound is above every key.
const lastBound = "\xff"

// page is a run of entries in the order of their keys. It has all the keys from the bound of the page before up to, but
// without, its own bound.
type page struct {
	bound string
	// low is the lowest key that is known to belong to it.
	low     string
	entries []entry
	// size is about the bytes of its encoding.
	size  int
	dirty bool
	// used tells when it was last needed.
	used uint64
}

type entry struct {
	key, value string
	// stowed says that value is in the form that [cellar.stow] gives it.
	stowed bool
}

func (e entry) size() int { return len(e.key) + len(e.value) + 2 }

// weight is about the memory that a page takes.
func (p *page) weight() int { return p.size + 56*len(p.entries) + 200 }

func (p *page) holds(key string) bool { return p != nil && key >= p.low && key < p.bound }

func (p *page) search(key string) (at int, found bool) {
	return slices.BinarySearchFunc(p.entries, key, func(e entry, key string) int { return strings.Compare(e.key, key) })
}

// set adds, replaces or, with an empty value, removes an entry. It returns the one that was there.
func (p *page) set(e entry) (old entry) {
	// Most entries come in order.
	at, found := len(p.entries), false
	if at > 0 && e.key <= p.entries[at-1].key {
		at, found = p.search(e.key)
	}
	if found {
		old = p.entries[at]
		p.size -= old.size()
	}
	switch {
	case e.value == "" && found:
		p.entries = slices.Delete(p.entries, at, at+1)
	case e.value == "":
	case found:
		p.entries[at] = e
	default:
		p.entries = slices.Insert(p.entries, at, e)
	}
	if e.value != "" {
		p.size += e.size()
	}
	p.dirty = p.dirty || old != e && (found || e.value != "")
	return old
}

// split moves the first entries to a new page, if there are too many. Otherwise it returns nil.
func (p *page) split(pageBytes int) *page {
	if p.size < pageBytes*3/2 || len(p.entries) < 2 {
		return nil
	}
	first := &page{low: p.low, dirty: true, used: p.used}
	n := 0
	for ; n == 0 || n < len(p.entries)-1 && first.size+p.entries[n].size() <= pageBytes; n++ {
		first.size += p.entries[n].size()
	}
	first.bound, first.entries = strings.Clone(p.entries[n].key), slices.Clone(p.entries[:n])
	p.low, p.entries, p.size = first.bound, slices.Delete(p.entries, 0, n), p.size-first.size
	return first
}

// The first byte of a stored page says how the rest is kept.
const (
	plainPage = iota
	squeezedPage
)

// encode returns the stored form, or "" for a page with no entries. Each entry is the length of its key, that of its value
// with a bit for whether it is stowed, and the two.
func (p *page) encode(squeeze bool, buffer *[]byte) string {
	if len(p.entries) == 0 {
		return ""
	}
	b := append(slices.Grow((*buffer)[:0], p.size+4*len(p.entries)), plainPage)
	for _, e := range p.entries {
		b = binary.AppendUvarint(b, uint64(len(e.key)))
		b = binary.AppendUvarint(b, uint64(len(e.value))<<1|Flag(e.stowed))
		b = append(append(b, e.key...), e.value...)
	}
	if !squeeze {
		return nocopy.String(b)
	}
	*buffer = b
	out := make([]byte, 1+s2.MaxEncodedLen(len(b)))
	out[0] = squeezedPage
	return nocopy.String(out[:1+len(s2.Encode(out[1:], b[1:]))])
}

var errGarbled = errors.New("a page is garbled")

func (p *page) decode(stored string) error {
	if stored == "" || stored[0] > squeezedPage {
		return damaged(errGarbled)
	}
	rest := stored[1:]
	if stored[0] == squeezedPage {
		plain, err := s2.Decode(nil, nocopy.Bytes(rest))
		if err != nil {
			return damaged(err)
		}
		rest = nocopy.String(plain)
	}
	p.entries = make([]entry, 0, min(len(rest)/64, 256))
	for rest != "" {
		keySize, afterKeySize := cutUvarint(rest)
		header, data := cutUvarint(afterKeySize)
		if keySize == 0 || keySize > uint64(len(data)) || header>>1 > uint64(len(data))-keySize {
			return damaged(errGarbled)
		}
		e := entry{key: data[:keySize], value: data[keySize:][:header>>1], stowed: header&1 != 0}
		p.entries, p.size, rest = append(p.entries, e), p.size+e.size(), data[keySize+header>>1:]
	}
	return nil
}

// cutUvarint returns 0 and "" if s does not start with a number.
func cutUvarint(s string) (v uint64, rest string) {
	v, n := binary.Uvarint(nocopy.Bytes(s))
	if n <= 0 {
		return 0, ""
	}
	return v, s[n:]
}
