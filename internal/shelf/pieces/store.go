package pieces

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Store is a folder of pieces, each named by its sum.
type Store struct{ filedir.Inbox }

// Has reports whether a piece is there.
func (s Store) Has(sum wire.Sum) bool { return s.Stat(sum) != nil }

// HasAll reports whether every piece of a file is there.
func (s Store) HasAll(list List) bool {
	for _, p := range list {
		if !s.Has(p.Sum) {
			return false
		}
	}
	return true
}

// Put adds a piece, unless it is there. It returns [filedir.ErrChanged] if data does not have that sum.
func (s Store) Put(sum wire.Sum, data []byte) error {
	if s.Has(sum) {
		return nil
	}
	return s.Write(sum, bytes.NewReader(data))
}

// Get returns a piece. It deletes one that is damaged, so that it is read or fetched again.
func (s Store) Get(sum wire.Sum) ([]byte, error) {
	data, err := os.ReadFile(s.Path(sum))
	if err != nil {
		return nil, err
	}
	if sha256.Sum256(data) != sum {
		s.Remove(sum)
		return nil, filedir.ErrChanged
	}
	return data, nil
}

// Stock finds pieces in a store, and in the files that were made of them.
type Stock struct {
	Store
	// Changed holds the paths of the files that have turned out not to be what they were taken for.
	Changed map[string]bool

	files  map[string]List
	places map[wire.Sum][]place
}

type place struct {
	path   string
	offset int64
	size   uint32
}

// NewStock returns a stock that knows of no file yet.
func NewStock(store Store) *Stock {
	return &Stock{Store: store, Changed: map[string]bool{}, files: map[string]List{}, places: map[wire.Sum][]place{}}
}

// SetFile says which pieces the file at path has now.
func (s *Stock) SetFile(path string, list List) {
	for _, p := range s.files[path] {
		var others []place
		for _, at := range s.places[p.Sum] {
			if at.path != path {
				others = append(others, at)
			}
		}
		s.places[p.Sum] = others
	}
	s.files[path] = list
	seen := map[wire.Sum]bool{}
	var offset int64
	for _, p := range list {
		if !seen[p.Sum] {
			seen[p.Sum] = true
			s.places[p.Sum] = append(s.places[p.Sum], place{path: path, offset: offset, size: p.Size})
		}
		offset += int64(p.Size)
	}
}

// InFile reports whether a piece is in one of the files.
func (s *Stock) InFile(sum wire.Sum) bool { return len(s.places[sum]) > 0 }

// Has reports whether a piece is anywhere.
func (s *Stock) Has(sum wire.Sum) bool { return s.InFile(sum) || s.Store.Has(sum) }

// HasAll reports whether every piece of a file is somewhere.
func (s *Stock) HasAll(list List) bool {
	for _, p := range list {
		if !s.Has(p.Sum) {
			return false
		}
	}
	return true
}

// Get returns a piece from wherever it is.
func (s *Stock) Get(sum wire.Sum) ([]byte, error) {
	data, err := s.Store.Get(sum)
	if err == nil {
		return data, nil
	}
	for _, at := range s.places[sum] {
		if data, err := at.read(); err == nil && sha256.Sum256(data) == sum {
			return data, nil
		}
		s.Changed[at.path] = true
	}
	return nil, filedir.ErrChanged
}

func (at place) read() ([]byte, error) {
	f, err := os.Open(at.path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(at.size, MaxSize))
	_, err = f.ReadAt(data, at.offset)
	return data, errors.Join(err, f.Close())
}

// Join writes a file from its pieces, which get returns.
func Join(w io.Writer, list List, get func(wire.Sum) ([]byte, error)) error {
	for _, p := range list {
		data, err := get(p.Sum)
		if err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}
