//go:build !windows

package gpkg

// openNowhere proves nothing here, since a program that merely has a file open holds no lock on it.
func (*Store) openNowhere() bool { return false }
