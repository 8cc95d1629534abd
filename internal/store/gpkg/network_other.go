//go:build !windows && !linux && !darwin

package gpkg

// isOnNetwork takes every drive for a local one, since each of these systems has its own way to tell.
func isOnNetwork(string) bool { return false }
