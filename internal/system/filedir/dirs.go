package filedir

import (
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
)

// tempPrefix starts the name of a file that is being written. No attachment may have such a name.
const tempPrefix = ".satchel-"

// Place is where a node's files are.
type Place struct {
	// Base is the folder that the columns' folders are in.
	Base string
	// Private lists the node's own files and folders, which no column's may overlap.
	Private []string
	Inbox   Inbox
}

// Memo is a map that may be larger than memory. [Dirs] keeps the listings of folders in it. Get
// returns "" for a key that is not there.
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

// Open starts to use p. memo may be nil if only [Dirs.Read] is called. The caller must call Close.
func (p Place) Open(memo Memo) *Dirs {
	return &Dirs{Place: p, memo: memo, roots: map[string]*os.Root{}}
}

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
	if own := p.Overlap(p.Path(dir)); own != "" {
		return fmt.Errorf("the folder %s cannot hold attachments, since it overlaps the node's own %s", dir, own)
	}
	return nil
}

// Path returns where a name with slashes is on the disk.
func (p Place) Path(name string) string { return filepath.Join(p.Base, filepath.FromSlash(name)) }

// Overlap names the one of the node's own files and folders that path is, is in, or holds. It returns "" if there is none.
func (p Place) Overlap(path string) string {
	path = resolved(path)
	for _, private := range p.Private {
		if own := resolved(private); strings.HasPrefix(own, path) || strings.HasPrefix(path, own) {
			return filepath.Base(private)
		}
	}
	return ""
}

// resolved returns a path for comparing, with the links followed as far as it exists.
func resolved(name string) string {
	name, _ = filepath.Abs(name) // without a working folder nothing can be opened either
	rest := ""
	for name != filepath.Dir(name) {
		if real, err := filepath.EvalSymlinks(name); err == nil {
			name = real
			break
		}
		rest = filepath.Join(filepath.Base(name), rest)
		name = filepath.Dir(name)
	}
	return fold(strings.TrimSuffix(filepath.ToSlash(filepath.Join(name, rest)), "/")) + "/"
}

// root opens a column's folder, once, in such a way that no name or link can lead out of it.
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

// Walk yields the plain files in a folder that can be read, as the disk spells them.
func (s *Dirs) Walk(dir string) iter.Seq[Path] {
	return func(yield func(Path) bool) {
		dir := s.Spell(Path{Dir: dir, Name: "."}).Dir
		root, err := s.root(dir)
		if err != nil {
			return
		}
		_ = fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
			if err != nil || !e.Type().IsRegular() || strings.HasPrefix(e.Name(), tempPrefix) {
				return nil
			}
			if !yield(Path{Dir: dir, Name: name}) {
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
		return nil, withoutPath(err)
	}
	info, err := root.Stat(p.Name)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := root.Lstat(p.Name); err == nil {
			return nil, errors.New("it is a link that leads nowhere")
		}
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a plain file")
	}
	return info, withoutPath(err)
}

// Version is [disk.Version] for the file of which [Dirs.Stat] has returned info.
func (s *Dirs) Version(p Path, info fs.FileInfo) int64 { return disk.Version(s.Path(p.String()), info) }

// withoutPath drops the path from an error, since the caller reports it as its user spelt it.
func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// os.Root has no error value for this, only a text.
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
	return f, withoutPath(err)
}

// Write puts content at p in one step. If aside is zero, it replaces the file that is at p.
// Otherwise it moves that file to aside, once the new one is ready.
func (s *Dirs) Write(p, aside Path, content io.Reader) error {
	if err := s.Check(p.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.Base, filepath.FromSlash(p.Dir)), 0o777); err != nil {
		return withoutPath(err)
	}
	root, err := s.root(p.Dir)
	if err != nil {
		return withoutPath(err)
	}
	if err := root.MkdirAll(path.Dir(p.Name), 0o777); err != nil {
		return withoutPath(err)
	}
	// The temporary name is always the same, so killed runs leave at most one such file in a folder.
	// That is safe since the database lets only one process write at a time.
	temp := path.Join(path.Dir(p.Name), tempPrefix+"arriving.tmp")
	_ = root.Remove(temp) // if it is still there the next call fails
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return withoutPath(err)
	}
	moveAside := aside != Path{}
	err = disk.Fill(f, content)
	if err == nil && moveAside {
		err = root.Rename(p.Name, aside.Name)
	}
	if err == nil {
		err = root.Rename(temp, p.Name)
	}
	if err != nil {
		_ = root.Remove(temp) // the first error is the one to report
		return withoutPath(err)
	}
	disk.SyncFolder(root.Open(path.Dir(p.Name)))
	s.remember(p)
	if moveAside {
		s.remember(aside)
	}
	return nil
}
