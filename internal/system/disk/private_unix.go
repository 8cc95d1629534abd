//go:build !windows

package disk

import "os"

// KeepPrivate closes a file to other users, and reports whether it now is. FAT cannot.
func KeepPrivate(path string) bool {
	open := func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().Perm()&0o077 != 0
	}
	return !open() || os.Chmod(path, 0o600) == nil && !open()
}
