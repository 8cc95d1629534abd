//go:build !linux

package main

import "os"

// peak is measured only on Linux.
func peak(*os.ProcessState) int64 { return 0 }
