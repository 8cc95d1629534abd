package spelling

import (
	"testing"
	"time"
)

func TestIntervalsReadBackAsWritten(t *testing.T) {
	for given, want := range map[string]string{
		"30m": "30m", "6H": "6h", "1h30m": "90m", "48h": "2d", "10 days": "10d", "1 day": "1d",
		"2w": "14d", "90s": "1m30s", "0": "0d", "60000w": "36498d",
	} {
		d, err := ParseInterval(given)
		if again, _ := ParseInterval(Interval(d)); err != nil || Interval(d) != want || again != d {
			t.Errorf("%q: got %s, %v, want %s", given, Interval(d), err, want)
		}
	}
	for _, given := range []string{"", "d", "10", "-1h", "-2d", "soon", "99999999999d"} {
		if d, err := ParseInterval(given); err == nil || d != time.Duration(0) {
			t.Errorf("%q: got %v, want an error", given, d)
		}
	}
}
