// Package transport defines the box: a place where bundles wait. A box is not
// trusted, and knows nothing of what a bundle holds.
package transport

import (
	"context"
	"io"
)

// Suffix ends the name of every bundle in a box.
const Suffix = ".satchel"

// Box is a place where bundles wait. Its methods may be called concurrently.
type Box interface {
	// List returns the bundles in the box. One that is still being put is not among them.
	List(ctx context.Context) ([]Entry, error)
	// Open reads a bundle by the name that List gave. If it has gone since, the
	// error wraps [io/fs.ErrNotExist].
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Put stores a bundle whole, or not at all. It may read content more than once.
	Put(ctx context.Context, name string, content *io.SectionReader) error
	// Delete removes a bundle. That it is gone already is no error.
	Delete(ctx context.Context, name string) error
}

// Entry is a bundle in a box.
type Entry struct {
	// Name is the bundle's path in the box, with forward slashes.
	Name string
	Size int64
}
