package dir

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache makes the next read come from the drive. It is only advice.
func uncache(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }
