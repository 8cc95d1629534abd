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
		// 30 MB and 30% of 100 MB are 60%.
		if metrics.Read(percent); percent[0].Value.Uint64() <= 60 {
			break
		}
	}
	if got := percent[0].Value.Uint64(); got < 55 || got > 60 {
		t.Errorf("with %d bytes live the heap may grow by %d%%", len(live), got)
	}
	runtime.KeepAlive(live)
}
