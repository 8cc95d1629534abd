package sim

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/transport"
)

type parcel struct {
	name string
	data []byte
	// damaged says that it is beyond repair. Its parity travels with it.
	damaged bool
	parity  []byte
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

// ownerOf returns the parcel whose parity has that name, or nil.
func (s *stick) ownerOf(name string) *parcel {
	if stem, isParity := strings.CutSuffix(name, ".parity"); isParity && s.find(stem+transport.Suffix) >= 0 {
		return &s.parcels[s.find(stem+transport.Suffix)]
	}
	return nil
}

func (s *stick) List(ctx context.Context, folder string) (entries []transport.Entry, _ error) {
	files := map[string]layout.File{}
	for _, p := range s.parcels {
		if folder == "" || strings.HasPrefix(p.name, folder+"/") {
			entries = append(entries, transport.Entry{Name: p.name, Size: int64(len(p.data))})
		}
		if p.parity != nil {
			files[layout.ParityOf(p.name)] = layout.File{Size: int64(len(p.parity))}
		}
	}
	layout.Tell(ctx, s, files)
	return entries, nil
}

func (s *stick) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if p := s.ownerOf(name); p != nil {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(p.parity), offset, length)), nil
	}
	if i := s.find(name); i >= 0 {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(s.parcels[i].data), offset, length)), nil
	}
	return nil, fs.ErrNotExist
}

func (s *stick) Put(_ context.Context, name string, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	if p := s.ownerOf(name); p != nil {
		p.parity = data
	} else {
		s.add(parcel{name: name, data: data})
	}
	return err
}

func (s *stick) Delete(_ context.Context, name string) error {
	if p := s.ownerOf(name); p != nil {
		p.parity = nil
	}
	s.parcels = slices.DeleteFunc(s.parcels, func(p parcel) bool { return p.name == name })
	return nil
}

// bucket is a stick that satchel takes for a remote box.
type bucket struct{ *stick }

func (bucket) Address() string { return "bucket" }
