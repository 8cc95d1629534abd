package courier

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// labelRoom is how much of a bundle is read to get its label. That is enough for any label, and
// for the whole of a usual bundle, which then needs no second request.
const labelRoom = 64 << 10

// usualLabelRoom is enough for the label of a sender that has not changed its keys many times.
const usualLabelRoom = 1 << 10

// Label reads a bundle's label, and mends one that is damaged. It does not check the signature, so the label is only a claim.
func (c *Courier) Label(ctx context.Context, b Bundle) (wire.Label, error) {
	if label, ok := c.labels[b.Entry]; ok {
		return label, nil
	}
	label, err := c.readLabel(ctx, b)
	if c.drive != nil {
		label, err = c.mendLabel(ctx, b, label, err)
	}
	if err == nil {
		c.labels[b.Entry] = label
	}
	return label, err
}

func (c *Courier) readLabel(ctx context.Context, b Bundle) (wire.Label, error) {
	// Many bundles of files may wait for a budget, and their labels are read outside it.
	if c.Remote() && c.FileBudget != 0 && layout.HoldsFiles(b.Name) {
		if label, err := c.readLabelWithin(ctx, b, usualLabelRoom); !errors.Is(err, wire.ErrInvalid) {
			return label, err
		}
	}
	return c.readLabelWithin(ctx, b, labelRoom)
}

func (c *Courier) readLabelWithin(ctx context.Context, b Bundle, room int64) (wire.Label, error) {
	f, err := c.read(ctx, b, min(b.Present, room))
	if err != nil {
		return wire.Label{}, err
	}
	defer func() { _ = f.Close() }()
	return wire.ReadLabel(f)
}

// Fetch reads a bundle. A remote one is first downloaded to the spool, and stays
// there for as long as it is in the box.
func (c *Courier) Fetch(ctx context.Context, b Bundle) (io.ReadCloser, error) {
	return c.read(ctx, b, b.Present)
}

// Unfetched returns how many bytes of a bundle in a remote box are not in the spool yet.
func (c *Courier) Unfetched(b Bundle) int64 {
	if info, err := os.Stat(c.downloadPath(b)); err == nil {
		return max(b.Present-info.Size(), 0)
	}
	return b.Present
}

// FetchSome downloads at most so many more bytes of such a bundle, from which a later fetch goes on.
func (c *Courier) FetchSome(ctx context.Context, b Bundle, bytes int64) error {
	f, err := c.read(ctx, b, b.Present-max(c.Unfetched(b)-bytes, 0))
	if err != nil {
		return err
	}
	return f.Close()
}

// read opens a bundle so that at least its first size bytes can be read.
func (c *Courier) read(ctx context.Context, b Bundle, size int64) (io.ReadCloser, error) {
	if !c.Remote() {
		in := &partsReader{ctx: ctx, box: c, parts: b.parts, limit: size}
		return in, in.openPart()
	}
	if err := os.MkdirAll(c.downloadDir(), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(c.downloadPath(b), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = c.download(ctx, b, f, size)
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// download appends to f until that holds the first size bytes of the bundle.
func (c *Courier) download(ctx context.Context, b Bundle, f *os.File, size int64) error {
	have, err := f.Seek(0, io.SeekEnd)
	if err != nil || have >= size {
		return err
	}
	watcher := progress.From(ctx)
	watcher.Start("fetching "+b.File(), size)
	watcher.Add(have)
	speed := pace{piece: maxPiece, most: maxPiece}
	return c.retryTransfer(ctx, func() (moved bool, _ error) {
		for have < size {
			piece := min(speed.piece, size-have)
			in := &partsReader{ctx: ctx, box: c, parts: b.parts, at: have, limit: have + piece}
			n, err := io.Copy(f, progress.Reader(watcher, in))
			_ = in.Close()
			have += n
			moved = moved || n > 0
			if err != nil {
				speed.interrupted(piece)
				return moved, err
			}
			speed.completed()
		}
		return moved, nil
	})
}
