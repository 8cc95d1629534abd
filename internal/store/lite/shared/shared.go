// Package shared opens a SQLite file that other programs, and other users, have open too.
package shared

import (
	"net/url"

	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

const vfsName = "satchel-shared"

func init() { vfs.Register(vfsName, system{VFS: vfs.Find("")}) }

// URI returns the name by which SQLite opens the file at an absolute path in this way.
func URI(path string) string { return "file:" + url.PathEscape(path) + "?vfs=" + vfsName }

type system struct{ vfs.VFS }

func (s system) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	f, opened, err := vfsutil.WrapOpenFilename(s.VFS, name, flags)
	switch {
	case err != nil || name == nil:
	case flags&vfs.OPEN_MAIN_DB != 0:
		f = &database{File: f, stash: stash{system: s.VFS}}
	case flags&vfs.OPEN_MAIN_JOURNAL != 0:
		shareLike(name.Database(), name.String())
	case flags&vfs.OPEN_WAL != 0:
		shareLike(name.Database(), name.String(), name.Database()+"-shm")
	}
	return f, opened, err
}
