package peers

import (
	"testing"
	"time"
)

func TestFreshness(t *testing.T) {
	now := time.Unix(1700000000, 0)
	for _, c := range []struct {
		age, every time.Duration
		want       string
	}{
		{age: -time.Hour, every: time.Hour, want: "fresh"},
		{age: 90 * time.Minute, every: time.Hour, want: "fresh"},
		{age: 91 * time.Minute, every: time.Hour, want: "late"},
		{age: 180 * time.Minute, every: time.Hour, want: "late"},
		{age: 181 * time.Minute, every: time.Hour, want: "stale"},
		{age: 10 * 24 * time.Hour, want: "fresh"},
		{age: 11 * 24 * time.Hour, want: "late"},
	} {
		if got := Freshness(now, now.Add(-c.age), c.every, false); got != c.want {
			t.Errorf("%v ago, every %v: %s, want %s", c.age, c.every, got, c.want)
		}
	}
	never := Freshness(now, time.Time{}, 0, false)
	failed := Freshness(now, now, 0, true)
	if never != "never" || failed != "failed" {
		t.Errorf("got %s and %s", never, failed)
	}
}

func TestInWindow(t *testing.T) {
	// Each sign says whether one of the minutes below is in the window.
	for window, want := range map[string]string{
		"":            "+++++",
		"22:00-04:00": "+--++",
		"04:00-22:00": "-++--",
		"22:00-00:00": "---++",
		"00:00-00:00": "+++++",
	} {
		got := ""
		for _, minute := range []int{0, 4 * 60, 22*60 - 1, 22 * 60, 24*60 - 1} {
			if InWindow(window, time.Date(2030, 1, 1, 0, minute, 0, 0, time.UTC)) {
				got += "+"
			} else {
				got += "-"
			}
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", window, got, want)
		}
	}
}

func TestCheckWindow(t *testing.T) {
	for given, want := range map[string]string{
		"22:00-04:00": "22:00-04:00", "8:30 - 24:00": "08:30-00:00", "": "", "22:00": "", "25:00-04:00": "", "night": "",
	} {
		if got, err := CheckWindow(given); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v, want %q", given, got, err, want)
		}
	}
}
