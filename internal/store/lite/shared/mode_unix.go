//go:build unix

package shared

import (
	"os"
	"syscall"
)

// shareLike gives a database's new side files its mode and its owners, as far as this user may. SQLite's C library does so
// too. With this process's umask, an editor under another user would find the database read-only.
func shareLike(database string, sideFiles ...string) {
	model, err := os.Stat(database)
	if err != nil {
		return
	}
	for _, name := range sideFiles {
		f, err := os.OpenFile(name, os.O_RDONLY|os.O_CREATE|syscall.O_NOFOLLOW, model.Mode().Perm())
		if err != nil {
			continue
		}
		owner, known := model.Sys().(*syscall.Stat_t)
		if info, err := f.Stat(); err == nil && info.Size() == 0 && known {
			_ = f.Chmod(model.Mode().Perm())
			_ = f.Chown(-1, int(owner.Gid))
			_ = f.Chown(int(owner.Uid), -1)
		}
		_ = f.Close()
	}
}
