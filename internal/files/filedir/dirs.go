package filedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
)

const tempPrefix = ".satchel-"

// Place is where a node's files are.
type Place struct {
	// Base is the folder that the columns' folders are in.
	Base string
	// Private lists the node's own files and folders, which no column's may overlap.
	Private []string
	Inbox   Inbox
}

// Memo is a map that may be larger than memory.
type Memo interface {
	Get(key string) string
	Put(key, value string)
}

// Dirs is a Place in use. It lists each folder at most once, so keep it briefly.
type Dirs struct {
	Place
	memo  Memo
	roots map[string]*os.Root
}

// Open starts to use p. memo may be nil if only [Shelf.Read] is called. The caller must call Close.
func (p Place) Open(memo Memo) *Dirs { return &Dirs{p, memo, map[string]*os.Root{}} }

// Close lets go of the folders.
func (s *Dirs) Close() {
	for _, root := range s.roots {
		_ = root.Close() // it holds no data
	}
}

// Check refuses a folder through which a row could reach the node's own files.
func (p Place) Check(dir string) error {
	if _, err := CleanDir(dir); err != nil {
		return fmt.Errorf("the folder %s cannot hold attachments: %w", dir, err)
	}
	folder := resolved(filepath.Join(p.Base, filepath.FromSlash(dir)))
	for _, private := range p.Private {
		if own := resolved(private); strings.HasPrefix(own, folder) || strings.HasPrefix(folder, own) {
			return fmt.Errorf("the folder %s cannot hold attachments, since it overlaps the node's own %s", dir, filepath.Base(private))
		}
	}
	return nil
}

// resolved returns a path for comparing, with the links followed as far as it exists.
func resolved(name string) string {
	name, _ = filepath.Abs(name) // without a working folder nothing can be opened either
	rest := ""
	for ; name != filepath.Dir(name); name, rest = filepath.Dir(name), filepath.Join(filepath.Base(name), rest) {
		if real, err := filepath.EvalSymlinks(name); err == nil {
			name = real
			break
		}
	}
	return fold(strings.TrimSuffix(filepath.ToSlash(filepath.Join(name, rest)), "/")) + "/"
}

func (s *Dirs) root(dir string) (*os.Root, error) {
	if s.roots[dir] == nil {
		if err := s.Check(dir); err != nil {
			return nil, err
		}
		root, err := os.OpenRoot(filepath.Join(s.Base, filepath.FromSlash(dir)))
		if err != nil {
			return nil, err
		}
		s.roots[dir] = root
	}
	return s.roots[dir], nil
}

// spell returns name as the disk spells it, as far as it exists.
func (s *Dirs) spell(tree fs.FS, label, name string) string {
	if _, err := fs.Lstat(tree, name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return name
	}
	folder := s.spell(tree, label, path.Dir(name))
	exact := path.Join(folder, path.Base(name))
	if _, err := fs.Lstat(tree, exact); !errors.Is(err, fs.ErrNotExist) {
		return exact
	}
	stem := Key(path.Join(label, folder))
	if s.memo.Get(stem) == "" {
		s.memo.Put(stem, folder)
		s.list(tree, folder, stem)
	}
	if found := s.memo.Get(stem + fold(path.Base(name))); found != "" {
		return path.Join(folder, found)
	}
	return exact
}

// list finds nothing in a folder that cannot be read; the use of the name reports that.
func (s *Dirs) list(tree fs.FS, folder, stem string) {
	if info, err := fs.Stat(tree, folder); err != nil || !info.IsDir() {
		return
	}
	f, err := tree.Open(folder)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	for dir, ok := f.(fs.ReadDirFile); ok && err == nil; {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(1024)
		for _, e := range entries {
			s.memo.Put(stem+fold(e.Name()), e.Name())
		}
	}
}

// Spell returns p as the disk spells it, as far as it exists.
func (s *Dirs) Spell(p Path) Path {
	if s.roots[p.Dir] == nil {
		p.Dir = s.spell(os.DirFS(s.Base), ".", p.Dir)
	}
	if root, err := s.root(p.Dir); err == nil {
		p.Name = s.spell(root.FS(), p.Dir, p.Name)
	}
	return p
}

// Walk yields the plain files in a folder that can be read, as the disk spells them.
func (s *Dirs) Walk(dir string) iter.Seq[Path] {
	return func(yield func(Path) bool) {
		dir := s.Spell(Path{dir, "."}).Dir
		root, err := s.root(dir)
		if err != nil {
			return
		}
		_ = fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
			if err == nil && e.Type().IsRegular() && !strings.HasPrefix(e.Name(), tempPrefix) && !yield(Path{dir, name}) {
				return fs.SkipAll
			}
			return nil
		})
	}
}

// Stat returns [fs.ErrNotExist] if nothing is at p, and another error if that is no plain file inside its folder.
func (s *Dirs) Stat(p Path) (fs.FileInfo, error) {
	root, err := s.root(p.Dir)
	if err != nil {
		return nil, cause(err)
	}
	info, err := root.Stat(p.Name)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := root.Lstat(p.Name); err == nil {
			return nil, errors.New("it is a link that leads nowhere")
		}
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a plain file")
	}
	return info, cause(err)
}

// cause drops the path, which the caller has as its user spelt it.
func cause(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		if _, system := errors.AsType[syscall.Errno](err); !system && strings.Contains(failure.Err.Error(), "escapes") {
			return errors.New("it is a link that leads out of its folder")
		}
		return failure.Err
	}
	return err
}

// Read opens the file at p.
func (s *Dirs) Read(p Path) (io.ReadCloser, error) {
	if _, err := s.Stat(p); err != nil {
		return nil, err
	}
	f, err := s.roots[p.Dir].Open(p.Name)
	return f, cause(err)
}

// ErrChanged says that a file's content is not what it was taken for.
var ErrChanged = errors.New("the file has changed")

// Checked returns a reader that fails with [ErrChanged] at its end, unless r held sum.
func Checked(r io.Reader, sum wire.Sum) io.Reader {
	h := sha256.New()
	return io.MultiReader(io.TeeReader(r, h), atEnd(func() error {
		if wire.Sum(h.Sum(nil)) != sum {
			return ErrChanged
		}
		return io.EOF
	}))
}

type atEnd func() error

func (f atEnd) Read([]byte) (int, error) { return 0, f() }

// Write puts content at p in one step. Once that is ready, and unless aside is
// zero, it moves what is at p there. Otherwise it replaces that.
func (s *Dirs) Write(p, aside Path, content io.Reader) error {
	if err := s.Check(p.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.Base, filepath.FromSlash(p.Dir)), 0o777); err != nil {
		return cause(err)
	}
	root, err := s.root(p.Dir)
	if err != nil {
		return cause(err)
	}
	if err := root.MkdirAll(path.Dir(p.Name), 0o777); err != nil {
		return cause(err)
	}
	// One name serves, since the database lets one process write at a time. So a kill leaves no more than this.
	temp := path.Join(path.Dir(p.Name), tempPrefix+"arriving.tmp")
	_ = root.Remove(temp) // if it is still there the next call fails
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return cause(err)
	}
	if err = disk.Fill(f, content); err == nil && aside != (Path{}) {
		err = root.Rename(p.Name, aside.Name)
	}
	if err == nil {
		err = root.Rename(temp, p.Name)
	}
	if err != nil {
		_ = root.Remove(temp) // the first error is the one to report
		return cause(err)
	}
	disk.SyncFolder(root.Open(path.Dir(p.Name)))
	if s.remember(p); aside != (Path{}) {
		s.remember(aside)
	}
	return nil
}

// remember adds a new file to the folders that have been listed.
func (s *Dirs) remember(p Path) {
	for name := p.String(); name != "."; name = path.Dir(name) {
		s.memo.Put(Key(path.Dir(name))+fold(path.Base(name)), path.Base(name))
	}
}
