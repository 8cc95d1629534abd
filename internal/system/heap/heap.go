// Package heap paces the garbage collector of the satchel command.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// Pace has the collector run once the heap has grown by 16 MB and 20% of what
// is live. By default it would run all the time at first, and let a large heap double.
//
// A fixed memory limit cannot do this. One that is low enough for a bulk edit has the
// collector run without pause once more than that is live; docs/performance.md has the figures.
// Nor can a ballast, since the runtime clears all of it if any of its pages has been in use.
func Pace() {
	if os.Getenv("GOGC") == "" {
		ceiling.Store(debug.SetMemoryLimit(-1))
		adjust(struct{}{})
	}
}

// ceiling is the limit that the environment or [Limit] has set.
var ceiling atomic.Int64

// adjust sets the pace for what is live now, and runs again after the next collection.
func adjust(struct{}) {
	// The runtime scales its least heap of 4 MB by the percentage too.
	const headroom, least, overhead = 16 << 20, 4 << 20, 10 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(20 + int(100*headroom/max(live[0].Value.Uint64(), least)))
	// The runtime keeps what large values have left free, unless a limit has it give that back.
	debug.SetMemoryLimit(min(ceiling.Load(), int64(live[0].Value.Uint64())*12/10+headroom+overhead))
	// An object with a pointer is never batched with others, so the next collection frees it.
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

// Limit has the collector work harder as the process nears this many bytes.
func Limit(bytes int64) {
	ceiling.Store(bytes)
	debug.SetMemoryLimit(bytes)
}

// InUse returns how many bytes the process has taken from the system.
func InUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
