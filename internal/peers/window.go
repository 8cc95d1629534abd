package peers

import (
	"fmt"
	"strings"
	"time"
)

// CheckWindow checks a daily window, such as 22:00-04:00, and returns its usual spelling. It may run past midnight.
func CheckWindow(window string) (string, error) {
	from, to, _ := strings.Cut(strings.ReplaceAll(window, " ", ""), "-")
	start, badStart := time.Parse("15:04", from)
	end, badEnd := time.Parse("15:04", strings.Replace(to, "24:00", "00:00", 1))
	if badStart != nil || badEnd != nil {
		return "", fmt.Errorf("%q is not a window; write two times of day, such as 22:00-04:00", window)
	}
	return start.Format("15:04") + "-" + end.Format("15:04"), nil
}

// InWindow reports whether the clock time of t lies in a window that passed
// [CheckWindow]. An empty window, or one that ends as it starts, is all day.
func InWindow(window string, t time.Time) bool {
	from, to, _ := strings.Cut(window, "-")
	now := t.Format("15:04")
	if from < to {
		return from <= now && now < to
	}
	return now >= from || now < to
}
