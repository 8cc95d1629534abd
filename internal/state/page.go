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
	// stored has, in place of entries, the stored form of that many. Scattered edits need one entry of each page, so a page is
	// unpacked only when it is searched again.
	stored      string
	storedCount int
	searched    bool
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
func (p *page) weight() int { return p.size + 56*(len(p.entries)+p.storedCount) + 200 }

func (p *page) holds(key string) bool { return p != nil && key >= p.low && key < p.bound }

// get returns a key's entry, which is zero if there is none. It may overwrite buffer.
func (p *page) get(key string, buffer *[]byte) entry {
	if p.stored == "" || p.searched {
		if at, found := p.search(key); found {
			return p.entries[at]
		}
		return entry{}
	}
	p.searched = true
	plain, _ := expand(p.stored, buffer) // load has checked it
	for e, rest, ok := cutEntry(plain); ok && e.key <= key; e, rest, ok = cutEntry(rest) {
		if e.key == key {
			return entry{key: key, value: strings.Clone(e.value), stowed: e.stowed}
		}
	}
	return entry{}
}

func (p *page) unpack() {
	if p.stored == "" {
		return
	}
	plain, _ := expand(p.stored, new([]byte)) // load has checked it
	p.entries = make([]entry, p.storedCount)
	for i := range p.entries {
		p.entries[i], plain, _ = cutEntry(plain)
	}
	p.stored, p.storedCount = "", 0
}

// search returns the place of a key in entries, which it unpacks.
func (p *page) search(key string) (at int, found bool) {
	p.unpack()
	return slices.BinarySearchFunc(p.entries, key, func(e entry, key string) int { return strings.Compare(e.key, key) })
}

// set adds, replaces or, with an empty value, removes an entry. It returns the one that was there.
func (p *page) set(e entry) (old entry) {
	p.unpack()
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
	if !squeeze {
		buffer = new([]byte)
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

// load checks a stored form, and makes it the page's. It overwrites buffer.
func (p *page) load(stored string, buffer *[]byte) error {
	plain, err := expand(stored, buffer)
	if err != nil {
		return damaged(err)
	}
	size, count := 0, 0
	for ; plain != ""; count++ {
		e, rest, ok := cutEntry(plain)
		if !ok {
			return damaged(errGarbled)
		}
		if count == 0 {
			p.low = strings.Clone(e.key)
		}
		size += e.size()
		plain = rest
	}
	p.stored, p.storedCount, p.size = stored, count, size
	return nil
}

// expand returns the entries of a stored form, still encoded. They hold only until buffer is used again.
func expand(stored string, buffer *[]byte) (plain string, err error) {
	switch {
	case stored == "" || stored[0] > squeezedPage:
		return "", errGarbled
	case stored[0] == plainPage:
		return stored[1:], nil
	}
	*buffer, err = s2.Decode(*buffer, nocopy.Bytes(stored[1:]))
	return nocopy.String(*buffer), err
}

// cutEntry reports false if s does not start with an entry.
func cutEntry(s string) (e entry, rest string, ok bool) {
	keySize, afterKeySize := cutUvarint(s)
	header, data := cutUvarint(afterKeySize)
	if keySize == 0 || keySize > uint64(len(data)) || header>>1 > uint64(len(data))-keySize {
		return entry{}, "", false
	}
	e = entry{key: data[:keySize], value: data[keySize:][:header>>1], stowed: header&1 != 0}
	return e, data[keySize+header>>1:], true
}

// cutUvarint returns 0 and "" if s does not start with a number.
func cutUvarint(s string) (v uint64, rest string) {
	v, n := binary.Uvarint(nocopy.Bytes(s))
	if n <= 0 {
		return 0, ""
	}
	return v, s[n:]
}
