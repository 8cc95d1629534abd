package disk

import (
	"io/fs"

	"github.com/djherbis/times"
)

// Version returns a number that changes when a file is written. Photo tools can put a file's time back, so it also has the time
// of the last change that the system keeps, which they cannot set.
func Version(path string, info fs.FileInfo) int64 {
	version := info.ModTime().UnixNano()
	if t, err := times.Stat(path); err == nil && t.HasChangeTime() {
		version += t.ChangeTime().UnixNano()
	}
	return version
}
