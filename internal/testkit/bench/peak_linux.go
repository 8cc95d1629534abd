package main

import (
	"os"
	"syscall"
)

// peak returns the most bytes that a process had resident.
func peak(p *os.ProcessState) int64 {
	kiB := p.SysUsage().(*syscall.Rusage).Maxrss
	return int64(kiB) << 10 //nolint:unconvert // it has 32 bits on some processors
}
