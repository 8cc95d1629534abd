// Package nocopy converts between strings and bytes without a copy, for values that may be many megabytes.
package nocopy

import "unsafe"

// String returns b as a string. Nobody may change b afterwards.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns the bytes of s, which must only be read.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
