package heap

import "testing"

func TestTheBallastDoesNotCountAsMemoryInUse(t *testing.T) {
	t.Setenv("GOGC", "")
	before := InUse()
	if Pace(); len(ballast) == 0 || InUse() > before+uint64(len(ballast))/2 {
		t.Errorf("%d bytes were in use, and with %d of ballast %d are", before, len(ballast), InUse())
	}
}
