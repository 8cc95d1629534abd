package peers

import "time"

// DefaultInterval is how often a unit is expected if nothing else is set.
const DefaultInterval = 7 * 24 * time.Hour

// Freshness grades a unit's last exchange against how often it is expected:
// "never", "failed", "fresh", "late" past one and a half intervals, or "stale"
// past three.
func Freshness(now, last time.Time, every time.Duration, failed bool) string {
	if every == 0 {
		every = DefaultInterval
	}
	switch age := now.Sub(last); {
	case failed:
		return "failed"
	case last.IsZero():
		return "never"
	case age > 3*every:
		return "stale"
	case age > every+every/2:
		return "late"
	}
	return "fresh"
}
