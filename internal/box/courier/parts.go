package courier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/satchel-sync/satchel/transport"
)

var errShort = errors.New("it is shorter than when it was listed")

// partsReader reads a bundle's parts as one file. All its offsets count from the start of the bundle.
type partsReader struct {
	ctx   context.Context
	box   transport.Box
	parts []part
	// at is the offset of the next byte, and limit is where reading stops.
	at, limit int64
	// current is the open part, or nil. end is where reading it stops.
	current io.ReadCloser
	end     int64
}

// openPart opens the first part that holds the next byte.
func (r *partsReader) openPart() (err error) {
	for _, p := range r.parts {
		r.end = min(p.offset+p.Size, r.limit)
		if p.offset <= r.at && r.at < r.end {
			r.current, err = r.box.Open(r.ctx, p.Name, r.at-p.offset, r.end-r.at)
			return err
		}
	}
	return nil
}

// Read reads each part until it gives io.EOF, which leaves an HTTP connection fit for the next request.
func (r *partsReader) Read(p []byte) (int, error) {
	for r.current != nil || r.at < r.limit {
		if r.current == nil {
			if err := r.openPart(); err != nil {
				return 0, err
			}
		}
		n, err := r.current.Read(p)
		r.at += int64(n)
		if r.at > r.end {
			return 0, errors.New("the box sent more than it was asked for")
		}
		if err != io.EOF {
			return n, err
		}
		_ = r.Close()
		if r.at < r.end {
			// A shorter file has taken its place, so the one that the caller listed is gone.
			return n, fmt.Errorf("%w: %w", errShort, fs.ErrNotExist)
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, io.EOF
}

// Close closes the open part, if there is one.
func (r *partsReader) Close() error {
	if r.current == nil {
		return nil
	}
	err := r.current.Close()
	r.current = nil
	return err
}
