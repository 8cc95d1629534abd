package sim

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/transport"
)

type parcel struct {
	name    string
	data    []byte
	damaged bool
}

// stick is a box in memory. It keeps the order of arrival, since file names
// hold hashes that differ from run to run.
type stick struct{ parcels []parcel }

func (s *stick) find(name string) int {
	return slices.IndexFunc(s.parcels, func(p parcel) bool { return p.name == name })
}

func (s *stick) add(p parcel) {
	if i := s.find(p.name); i >= 0 {
		s.parcels[i] = p
	} else {
		s.parcels = append(s.parcels, p)
	}
}

func (s *stick) List(_ context.Context, folder string) (entries []transport.Entry, _ error) {
	for _, p := range s.parcels {
		if folder == "" || strings.HasPrefix(p.name, folder+"/") {
			entries = append(entries, transport.Entry{Name: p.name, Size: int64(len(p.data))})
		}
	}
	return entries, nil
}

func (s *stick) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if i := s.find(name); i >= 0 {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(s.parcels[i].data), offset, length)), nil
	}
	return nil, fs.ErrNotExist
}

func (s *stick) Put(_ context.Context, name string, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	s.add(parcel{name: name, data: data})
	return err
}

func (s *stick) Delete(_ context.Context, name string) error {
	s.parcels = slices.DeleteFunc(s.parcels, func(p parcel) bool { return p.name == name })
	return nil
}

// bucket is a stick that satchel takes for a remote box.
type bucket struct{ *stick }

func (bucket) Address() string { return "bucket" }
