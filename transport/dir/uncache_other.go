//go:build !linux

package dir

import "os"

// uncache does nothing here, so a read may come from the system's cache.
func uncache(*os.File) {}
