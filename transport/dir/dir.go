// Package dir is the box that is a folder: on a disk, a share or a stick.
package dir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/transport"
)

type box struct{ root string }

// Open returns the box in a folder, which must exist: a missing one is most
// often a stick that is not plugged in.
func Open(path string) (transport.Box, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the folder %s does not exist; plug the drive in, or make the folder", path)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%s is not a folder; name the folder that holds the bundles", path)
	}
	return box{root: path}, nil
}

func (b box) path(name string) (string, error) {
	local := filepath.FromSlash(name)
	if layout.Check(name) != nil || !filepath.IsLocal(local) {
		return "", fmt.Errorf("%q is not a name inside a box", name)
	}
	return filepath.Join(b.root, local), nil
}

func (b box) List(ctx context.Context, folder string) (entries []transport.Entry, err error) {
	if _, err := os.Stat(b.root); err != nil {
		return nil, fmt.Errorf("reading the folder %s: %w", b.root, err)
	}
	files := map[string]layout.File{}
	err = fs.WalkDir(os.DirFS(b.root), cmp.Or(folder, "."), func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".":
			return fmt.Errorf("reading the folder %s: %w", b.root, err)
		case err != nil:
			// A folder that cannot be read is skipped, since sticks have system folders of that kind.
			return ctx.Err()
		case e.IsDir() && name != folder && layout.IsSystemFolder(e.Name()):
			return fs.SkipDir
		case !layout.Listed(name) && !layout.IsParity(name):
			return ctx.Err()
		}
		if info, err := os.Stat(filepath.Join(b.root, name)); err == nil && info.Mode().IsRegular() {
			files[name] = layout.File{Size: info.Size(), Modified: info.ModTime()}
			if layout.Listed(name) {
				entries = append(entries, transport.Entry{Name: name, Size: info.Size()})
			}
		}
		return ctx.Err()
	})
	layout.Tell(ctx, b, files)
	return entries, err
}

func (b box) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	path, err := b.path(name)
	if err != nil {
		return nil, err
	}
	return disk.Section(path, offset, length)
}

func (b box) Put(ctx context.Context, name string, content *io.SectionReader) error {
	path, err := b.path(name)
	if err != nil {
		return err
	}
	if err := b.put(ctx, path, content); err != nil {
		return fmt.Errorf("writing to %s: %w; nothing is lost: make room, or make it writable, and run this again", b.root, err)
	}
	return nil
}

func (b box) put(ctx context.Context, path string, content *io.SectionReader) error {
	// A stick that was pulled out must not be made again as a plain folder.
	if _, err := os.Stat(b.root); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	disk.Sweep(filepath.Dir(path))
	sum := xxhash.New()
	if err := disk.Write(path, 0o666, io.TeeReader(&contentReader{ctx: ctx, content: content}, sum)); err != nil {
		return err
	}
	// The file may be gone already, if its recipient was quick to collect it.
	if err := readBack(path, sum.Sum64()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// readBack checks that the file at path has the hash that was written. It is called after the rename,
// since FAT and exFAT keep no journal, and so the rename too can go wrong.
func readBack(path string, want uint64) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	uncache(f)
	sum := xxhash.New()
	if _, err := io.Copy(sum, f); err != nil {
		return err
	}
	if sum.Sum64() != want {
		return errors.New("the file did not read back as it was written, so the drive may be faulty")
	}
	return nil
}

// contentReader reads content from its start. It fails if content ends before its size,
// or when ctx is done, since a large bundle takes minutes to reach a stick.
type contentReader struct {
	ctx     context.Context
	content *io.SectionReader
	done    int64
}

func (w *contentReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.content.ReadAt(p, w.done)
	w.done += int64(n)
	if err == io.EOF && w.done < w.content.Size() {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (b box) Delete(_ context.Context, name string) error {
	path, err := b.path(name)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
