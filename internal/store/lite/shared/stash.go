package shared

import (
	"io"
	"maps"
	"slices"

	"github.com/ncruces/go-sqlite3/vfs"
)

// inMemory is how many bytes of pages a stash holds before it needs a file. Most transactions have fewer.
const inMemory = 1 << 20

// stash keeps pages of one size: the first in memory, and the rest in a temporary file.
type stash struct {
	system vfs.VFS
	// places has, by a page's offset in the database, its offset here.
	places   map[int64]int64
	pageSize int64
	// end is the first place that has not been used.
	end   int64
	first [][]byte
	rest  vfs.File
}

// fits reports whether a write is of one whole page, like those that are here.
func (s *stash) fits(page []byte, offset int64) bool {
	size := int64(len(page))
	return size > 0 && inMemory%size == 0 && offset%size == 0 && (s.places == nil || size == s.pageSize)
}

func (s *stash) put(page []byte, offset int64) (err error) {
	if s.places == nil {
		s.places, s.pageSize = map[int64]int64{}, int64(len(page))
	}
	place, known := s.places[offset]
	if !known {
		place = s.end
	}
	switch {
	case place < inMemory && known:
		copy(s.first[place/s.pageSize], page)
	case place < inMemory:
		s.first = append(s.first, slices.Clone(page))
	default:
		err = s.putInFile(page, place)
	}
	if err == nil {
		s.places[offset], s.end = place, max(s.end, place+s.pageSize)
	}
	return err
}

func (s *stash) putInFile(page []byte, place int64) error {
	if s.rest == nil {
		const temporary = vfs.OPEN_TEMP_DB | vfs.OPEN_CREATE | vfs.OPEN_READWRITE | vfs.OPEN_EXCLUSIVE | vfs.OPEN_DELETEONCLOSE
		f, _, err := s.system.Open("", temporary)
		if err != nil {
			return err
		}
		s.rest = f
	}
	_, err := s.rest.WriteAt(page, place-inMemory)
	return err
}

// get reads a page, or a part of one, if that is here.
func (s *stash) get(p []byte, offset int64) (found bool, err error) {
	if s.places == nil {
		return false, nil
	}
	within := offset % s.pageSize
	place, found := s.places[offset-within]
	switch {
	case !found:
	case place < inMemory:
		copy(p, s.first[place/s.pageSize][within:])
	default:
		_, err = s.rest.ReadAt(p, place+within-inMemory)
	}
	return found, err
}

// moveTo writes the pages to the database. The first goes last: it has the counter that tells a reader to drop its cache.
func (s *stash) moveTo(database io.WriterAt) error {
	if len(s.places) == 0 {
		return nil
	}
	offsets := slices.Sorted(maps.Keys(s.places))
	page := make([]byte, s.pageSize)
	for _, offset := range append(offsets[1:], offsets[0]) {
		if _, err := s.get(page, offset); err != nil {
			return err
		}
		if _, err := database.WriteAt(page, offset); err != nil {
			return err
		}
	}
	s.empty()
	return nil
}

func (s *stash) empty() {
	if s.rest != nil {
		_ = s.rest.Close() // nothing in it is needed
	}
	*s = stash{system: s.system}
}
