package courier

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/transport"
)

// Path returns the name that a file has in the box.
func (c *Courier) Path(route layout.Route, file string) string {
	if c.Remote() {
		return route.Of(file)
	}
	return file
}

// Send puts a bundle in the box, in parts if need be. listed is what the box holds: an upload to a
// remote box resumes after the parts that are there.
// On a drive that has been listed, the bundle's parity follows it.
func (c *Courier) Send(ctx context.Context, name string, content *io.SectionReader, listed []Bundle) error {
	if err := c.upload(ctx, name, content, listed); err != nil {
		return err
	}
	if err := c.protect(ctx, name, content); err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "a bundle was written, but without the parity that would mend it", "file", name, "error", err)
	}
	return nil
}

func (c *Courier) upload(ctx context.Context, name string, content *io.SectionReader, listed []Bundle) error {
	u := upload{
		box:     c,
		name:    name,
		content: content,
		pace:    pace{piece: c.MaxSize, most: c.MaxSize},
		watcher: progress.From(ctx),
	}
	if c.Remote() {
		u.pace.most = min(c.MaxSize, maxPiece)
		u.pace.piece = u.pace.most
		u.resume(listed)
	}
	u.watcher.Start("sending "+filepath.Base(name), content.Size())
	u.watcher.Add(u.at)
	err := c.retryTransfer(ctx, func() (bool, error) { return u.advance(ctx) })
	if err != nil && !c.Remote() {
		// The parts would only fill a drive that is short of room already.
		for _, sent := range u.sent {
			_ = c.Delete(context.WithoutCancel(ctx), sent) // the first error is the one to report
		}
	}
	return err
}

// upload is a bundle on its way into a box.
type upload struct {
	box     transport.Box
	name    string
	content *io.SectionReader
	// at is the offset of the first byte that the box lacks.
	at   int64
	pace pace
	// sent names the files that this upload has put.
	sent    []string
	watcher progress.Watcher
}

// resume skips the parts that an earlier run has sent, and starts with the size of piece that last got through.
func (u *upload) resume(listed []Bundle) {
	i := slices.IndexFunc(listed, func(b Bundle) bool { return b.Name == u.name && b.Size == u.content.Size() })
	if i < 0 {
		return
	}
	begun := listed[i]
	last := begun.parts[len(begun.parts)-1]
	u.at = begun.Present
	u.pace.piece = min(u.pace.piece, max(last.Size, minPiece))
}

// advance sends pieces until all are sent or one fails.
func (u *upload) advance(ctx context.Context) (moved bool, err error) {
	total := u.content.Size()
	for u.at < total {
		size := min(u.pace.piece, total-u.at)
		name := u.name
		if size < total {
			name = layout.Part{Bundle: u.name, Offset: u.at, Total: total}.Name()
		}
		if err := u.box.Put(ctx, name, io.NewSectionReader(u.content, u.at, size)); err != nil {
			if errors.Is(err, transport.ErrInterrupted) {
				u.pace.interrupted(size)
			}
			return moved, err
		}
		moved = true
		u.at += size
		u.sent = append(u.sent, name)
		u.watcher.Add(size)
		u.pace.completed()
	}
	return moved, nil
}
