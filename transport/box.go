// Package transport defines the box: a place where bundles wait. A box is not
// trusted, and knows nothing of what a bundle holds.
package transport

import (
	"context"
	"errors"
	"io"
)

// Suffix ends the name of every bundle in a box. A part of a bundle has its
// offset and the bundle's size after that: NAME.satchel.000000000000-of-5000.
const Suffix = ".satchel"

// ErrInterrupted is wrapped by a failure that trying again may mend, such as a cut link.
var ErrInterrupted = errors.New("the transfer was interrupted")

// Box is a place where bundles wait. Names are paths with forward slashes. Its
// methods may be called concurrently, and make one try each.
type Box interface {
	// List returns the bundles and parts in a folder and below it, by their whole
	// names. The folder "" is the box. A file that is still being put is not listed.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Open reads up to length bytes of a file, which is above 0, from offset on. If
	// the file has gone since it was listed, the error wraps [io/fs.ErrNotExist].
	Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// Put stores a file whole, or not at all. It may read content more than once.
	Put(ctx context.Context, name string, content *io.SectionReader) error
	// Delete removes a file. That it is gone already is no error.
	Delete(ctx context.Context, name string) error
}

// Entry is a file in a box.
type Entry struct {
	Name string
	Size int64
}

// Remote is a box at the end of a link. Each unit has a folder in it, with its
// bundles in UNIT/up and central's in UNIT/down, and transfers go in pieces that
// outlast a cut.
type Remote interface {
	Box
	// Address returns a text that identifies the box. It appears in messages, so it must hold no secret.
	Address() string
}

// Awaiter is a box in which central answers bundles as they arrive, such as its own server.
type Awaiter interface {
	// Await returns once central has taken what the caller put, and has answered.
	Await(ctx context.Context) error
}
