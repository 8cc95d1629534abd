//go:build !windows

package disk

import "os"

// KeepPrivate closes a file to other users, and reports whether it now is. On FAT, which has no
// permissions, the change can succeed and do nothing.
func KeepPrivate(path string) bool {
	if !openToOthers(path) {
		return true
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return false
	}
	return !openToOthers(path)
}

func openToOthers(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o077 != 0
}
