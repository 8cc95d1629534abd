//go:build unix

package sticks

import "golang.org/x/sys/unix"

// onOtherDevice reports whether two paths exist, and are on different file systems.
func onOtherDevice(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev != second.Dev
}
