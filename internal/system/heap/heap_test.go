package heap

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestThePaceFollowsWhatIsLive(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
	live := make([]byte, 100<<20)
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for range 1000 {
		runtime.GC()
		time.Sleep(time.Millisecond)
		// 16 MB and 20% of 100 MB are 36%.
		if metrics.Read(percent); percent[0].Value.Uint64() <= 36 {
			break
		}
	}
	if got := percent[0].Value.Uint64(); got < 33 || got > 36 {
		t.Errorf("with %d bytes live the heap may grow by %d%%", len(live), got)
	}
	runtime.KeepAlive(live)
}
