package filedir

import (
	"errors"
	"io/fs"
	"os"
	"path"
)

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

// spell returns name as the disk spells it, as far as it exists. The disk's spelling may differ in
// case or in Unicode form. treePath is where tree is within Base.
//
// For each folder that has been listed, the memo has an entry under the folder's key, and one for
// each name in it under that key followed by the folded name.
func (s *Dirs) spell(tree fs.FS, treePath, name string) string {
	if _, err := fs.Lstat(tree, name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return name
	}
	folder := s.spell(tree, treePath, path.Dir(name))
	exact := path.Join(folder, path.Base(name))
	if _, err := fs.Lstat(tree, exact); !errors.Is(err, fs.ErrNotExist) {
		return exact
	}
	folderKey := Key(path.Join(treePath, folder))
	if s.memo.Get(folderKey) == "" {
		s.memo.Put(folderKey, folder)
		s.list(tree, folder, folderKey)
	}
	if found := s.memo.Get(folderKey + fold(path.Base(name))); found != "" {
		return path.Join(folder, found)
	}
	return exact
}

// list enters the names in a folder in the memo. If the folder cannot be read it enters none, and
// the caller gets the error when it uses the name.
func (s *Dirs) list(tree fs.FS, folder, folderKey string) {
	if info, err := fs.Stat(tree, folder); err != nil || !info.IsDir() {
		return
	}
	f, err := tree.Open(folder)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	dir, ok := f.(fs.ReadDirFile)
	if !ok {
		return
	}
	for err == nil {
		var entries []fs.DirEntry
		entries, err = dir.ReadDir(1024)
		for _, e := range entries {
			s.memo.Put(folderKey+fold(e.Name()), e.Name())
		}
	}
}

// remember adds a new file to the folders that have been listed.
func (s *Dirs) remember(p Path) {
	for name := p.String(); name != "."; name = path.Dir(name) {
		s.memo.Put(Key(path.Dir(name))+fold(path.Base(name)), path.Base(name))
	}
}
