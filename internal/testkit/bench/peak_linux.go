package main

import (
	"os"
	"syscall"
)

func peak(p *os.ProcessState) int64 { return int64(p.SysUsage().(*syscall.Rusage).Maxrss) << 10 } //nolint:unconvert // it has 32 bits on some processors
