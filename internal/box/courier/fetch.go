package courier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// labelRoom holds any label, and all of a usual bundle, which then costs one request.
const labelRoom = 64 << 10

// Label reads a bundle's label, which is only a claim.
func (c *Courier) Label(ctx context.Context, b Bundle) (wire.Label, error) {
	if label, ok := c.labels[b.Entry]; ok {
		return label, nil
	}
	f, err := c.read(ctx, b, min(b.Present, labelRoom))
	if err != nil {
		return wire.Label{}, err
	}
	defer func() { _ = f.Close() }()
	label, err := wire.ReadLabel(f)
	if err == nil {
		c.labels[b.Entry] = label
	}
	return label, err
}

// Fetch reads a bundle. A remote one is first downloaded to the spool, and stays
// there for as long as it is in the box.
func (c *Courier) Fetch(ctx context.Context, b Bundle) (io.ReadCloser, error) {
	return c.read(ctx, b, b.Present)
}

func (c *Courier) read(ctx context.Context, b Bundle, size int64) (io.ReadCloser, error) {
	if !c.Remote() {
		in := &joined{ctx: ctx, c: c, b: b, limit: size}
		return in, in.open()
	}
	if err := os.MkdirAll(c.inbox(), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(c.staged(b), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = c.download(ctx, b, f, size); err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (c *Courier) download(ctx context.Context, b Bundle, f *os.File, size int64) error {
	have, err := f.Seek(0, io.SeekEnd)
	if err != nil || have >= size {
		return err
	}
	watcher := progress.From(ctx)
	watcher.Start("fetching "+b.File(), size)
	watcher.Add(have)
	speed := pace{piece: maxPiece, most: maxPiece}
	return c.retry(ctx, func() (moved bool, _ error) {
		for have < size {
			piece := min(speed.piece, size-have)
			in := &joined{ctx: ctx, c: c, b: b, at: have, limit: have + piece}
			n, err := io.Copy(f, progress.Reader(watcher, in))
			have, moved = have+n, moved || n > 0
			if _ = in.Close(); err != nil {
				speed.cut(piece)
				return moved, err
			}
			speed.done()
		}
		return moved, nil
	})
}

// joined reads a bundle's parts as one file, from at up to limit.
type joined struct {
	ctx       context.Context
	c         *Courier
	b         Bundle
	at, limit int64
	part      io.ReadCloser
	// end is where the open part ends.
	end int64
}

func (j *joined) open() (err error) {
	for _, p := range j.b.parts {
		if j.end = min(p.offset+p.Size, j.limit); p.offset <= j.at && j.at < j.end {
			j.part, err = j.c.Open(j.ctx, p.Name, j.at-p.offset, j.end-j.at)
			break
		}
	}
	return err
}

// Read reads each part to its very end, which leaves a connection fit for the next request.
func (j *joined) Read(p []byte) (int, error) {
	for j.part != nil || j.at < j.limit {
		if j.part == nil {
			if err := j.open(); err != nil {
				return 0, err
			}
		}
		n, err := j.part.Read(p)
		if j.at += int64(n); j.at > j.end {
			return 0, errors.New("the box sent more than it was asked for")
		} else if err != io.EOF {
			return n, err
		}
		// It was replaced, so to the caller it is gone.
		if _ = j.Close(); j.at < j.end {
			return n, fmt.Errorf("%w: %w", errShort, fs.ErrNotExist)
		} else if n > 0 {
			return n, nil
		}
	}
	return 0, io.EOF
}

func (j *joined) Close() (err error) {
	if j.part != nil {
		err, j.part = j.part.Close(), nil
	}
	return err
}

func (c *Courier) inbox() string { return filepath.Join(c.spool, "in", key(c.address)) }

func (c *Courier) staged(b Bundle) string {
	folder, _, _ := strings.Cut(b.Name, "/")
	return filepath.Join(c.inbox(), key(folder)+"-"+key(fmt.Sprint(b.Name, " ", b.Size)))
}

// Forget drops the downloaded copy of a bundle.
func (c *Courier) Forget(b Bundle) {
	if delete(c.labels, b.Entry); c.Remote() {
		_ = os.Remove(c.staged(b)) // there may be none
	}
}

// pruneStaged drops the copies of bundles that have left the box. Another process
// may have listed it later, so a copy gets an hour.
func (c *Courier) pruneStaged(unit string, bundles []Bundle) {
	listed := map[string]bool{}
	for _, b := range bundles {
		listed[c.staged(b)] = true
	}
	copies, _ := os.ReadDir(c.inbox())
	for _, e := range copies {
		name := filepath.Join(c.inbox(), e.Name())
		if listed[name] || unit != "" && !strings.HasPrefix(e.Name(), key(unit)) {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(name)
		}
	}
}
