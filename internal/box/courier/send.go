package courier

import (
	"context"
	"errors"
	"io"
	"os"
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

// Send puts a bundle in the box. listed is the box's content, so that an upload
// can go on from the parts that are there.
func (c *Courier) Send(ctx context.Context, name string, content *io.SectionReader, listed []Bundle) error {
	u := upload{c: c, name: name, content: content, pace: pace{piece: c.MaxSize, most: c.MaxSize}, watcher: progress.From(ctx)}
	if c.Remote() {
		u.most = min(u.most, maxPiece)
		u.piece = u.most
		if i := slices.IndexFunc(listed, func(b Bundle) bool { return b.Name == name && b.Size == content.Size() }); i >= 0 {
			u.at, u.piece = listed[i].Present, min(u.piece, max(listed[i].parts[len(listed[i].parts)-1].Size, minPiece))
		}
	}
	u.watcher.Start("sending "+filepath.Base(name), content.Size())
	u.watcher.Add(u.at)
	err := c.retry(ctx, func() (bool, error) { return u.advance(ctx) })
	// Parts would only fill a drive that is short of room already.
	for i := 0; err != nil && !c.Remote() && i < len(u.sent); i++ {
		_ = c.Delete(context.WithoutCancel(ctx), u.sent[i]) // the first error is the one to report
	}
	return err
}

type upload struct {
	c       *Courier
	name    string
	content *io.SectionReader
	at      int64
	pace
	sent    []string
	watcher progress.Watcher
}

// advance sends pieces until all are sent or one fails.
func (u *upload) advance(ctx context.Context) (moved bool, err error) {
	total := u.content.Size()
	for u.at < total {
		name, size := u.name, min(u.piece, total-u.at)
		if size < total {
			name = layout.Part{Bundle: u.name, Offset: u.at, Total: total}.Name()
		}
		if err := u.c.Put(ctx, name, io.NewSectionReader(u.content, u.at, size)); err != nil {
			if errors.Is(err, transport.ErrInterrupted) {
				u.cut(size)
			}
			return moved, err
		}
		u.at, u.sent, moved = u.at+size, append(u.sent, name), true
		u.watcher.Add(size)
		u.done()
	}
	return moved, nil
}

// The outbox keeps a bundle until a remote box has all of it. Encryption is never
// the same twice, so a bundle that was made again could not use the parts sent.

func (c *Courier) outbox(unit string) string {
	return filepath.Join(c.spool, "out", key(c.address), key(unit))
}

// Worth reports whether an upload of size bytes should be able to outlast this process.
func (c *Courier) Worth(size int64) bool { return c.Remote() && size > minPiece }

// Keep moves the closed file at path into the outbox of a unit's folder, and returns where it is.
func (c *Courier) Keep(unit, file, path string) (string, error) {
	kept := filepath.Join(c.outbox(unit), file)
	if err := os.MkdirAll(c.outbox(unit), 0o700); err != nil {
		return "", err
	}
	return kept, os.Rename(path, kept)
}

// Kept returns the paths of the files in that outbox.
func (c *Courier) Kept(unit string) (paths []string) {
	entries, _ := os.ReadDir(c.outbox(unit)) // there is none before the first
	for _, e := range entries {
		paths = append(paths, filepath.Join(c.outbox(unit), e.Name()))
	}
	return paths
}
