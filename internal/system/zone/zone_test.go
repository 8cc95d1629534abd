package zone

import (
	"testing"
	"time"
)

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"Europe/Zurich": "Europe/Zurich", " europe/zurich ": "Europe/Zurich", "america/los angeles": "America/Los_Angeles",
		"AMERICA/NEW_YORK": "America/New_York", "utc": "UTC", "Etc/UTC": "UTC", "Europe/London": "Europe/London",
	} {
		if got, err := Load(typed); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v, want %s", typed, got, err, want)
		}
	}
	for _, typed := range []string{"", "Local", "local", "Zurich", "+02:00", "../../etc/passwd"} {
		if got, err := Load(typed); err == nil {
			t.Errorf("%q: got %v, want an error", typed, got)
		}
	}
}

func TestTheHourThatComesTwiceIsTheLater(t *testing.T) {
	for _, c := range []struct{ zone, wall, want string }{
		{"Europe/Zurich", "2024-10-27 01:59:00", "2024-10-26 23:59:00"},
		{"Europe/Zurich", "2024-10-27 02:30:00", "2024-10-27 01:30:00"},
		{"America/New_York", "2024-11-03 01:30:00", "2024-11-03 06:30:00"},
		{"America/New_York", "2024-03-10 01:30:00", "2024-03-10 06:30:00"},
		{"Asia/Kathmandu", "2024-07-01 12:00:00", "2024-07-01 06:15:00"},
	} {
		wall, _ := time.Parse(time.DateTime, c.wall)
		if got := Instant(wall, Named(c.zone)).UTC().Format(time.DateTime); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.wall, c.zone, got, c.want)
		}
	}
}
