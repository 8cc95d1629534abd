// Package heap paces the garbage collector of the satchel command.
package heap

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// ballast is never touched, so it takes no memory, but the collector counts it.
var ballast []byte

// Pace has the collector run once the heap has grown by 30 MB and 30% of what
// is live. By default it would run all the time at first, and let a large heap double.
//
// The runtime's memory limit cannot do this. One that is low enough for a bulk edit has the
// collector run without pause once more than that is live; docs/performance.md has the figures.
func Pace() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 96<<20)
		debug.SetGCPercent(30)
	}
}

// Limit has the collector work harder as the process nears this many bytes.
func Limit(bytes int64) { debug.SetMemoryLimit(bytes + int64(len(ballast))) }

// InUse returns how many bytes the process has taken from the system.
func InUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64() - uint64(len(ballast))
}
