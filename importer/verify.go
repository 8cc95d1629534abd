package importer

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// verify checks a bundle's signature while it copies the bundle to copyTo.
func (r *run) verify(ctx context.Context, a arrival, copyTo io.Writer) (label wire.Label, sum [32]byte, err error) {
	source, err := r.box.Fetch(ctx, a.Bundle)
	if err != nil {
		return label, sum, boxFailure{err}
	}
	watcher := progress.From(ctx)
	watcher.Start("checking "+a.Name, a.Size)
	in := &sourceReader{Reader: progress.Reader(watcher, source)}
	label, sum, err = wire.Verify(io.TeeReader(in, copyTo))
	_ = source.Close() // it was only read
	switch {
	case errors.Is(in.err, fs.ErrNotExist):
		err = boxFailure{in.err}
	case in.err != nil && ctx.Err() == nil:
		err = protocol.Refusal("it cannot be read: " + in.err.Error())
	case errors.Is(err, wire.ErrDamaged):
		r.box.Forget(a.Bundle) // the fault may be in the download
	}
	return label, sum, err
}

// sourceReader remembers an error in reading a bundle, so that a failure of the box can be told from one of the
// spool.
type sourceReader struct {
	io.Reader
	err error
}

func (c *sourceReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err != nil && err != io.EOF {
		c.err = err
	}
	return n, err
}
