package spelling

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseInterval reads a length of time such as 30m, 6h, 1h30m, 10d or 2w.
func ParseInterval(s string) (time.Duration, error) {
	text := strings.ToLower(strings.ReplaceAll(s, " ", ""))
	d, err := time.ParseDuration(text)
	for suffix, unit := range map[string]time.Duration{"d": day, "day": day, "days": day, "w": 7 * day} {
		if digits, ok := strings.CutSuffix(text, suffix); ok {
			var n uint64
			n, err = strconv.ParseUint(digits, 10, 16)
			d = time.Duration(min(n, uint64(100*365*day/unit))) * unit
		}
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a length of time; write one such as 30m, 6h or 10d", s)
	}
	return d, nil
}

// Interval writes what ParseInterval reads.
func Interval(d time.Duration) string {
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
