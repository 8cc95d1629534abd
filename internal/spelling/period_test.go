package spelling

import (
	"strings"
	"testing"
	"time"
)

func TestDatesAsPeopleTypeThem(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Zurich")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 3, 2, 0, 30, 0, 0, zone)
	const first = "02-28 23:00:00 to 03-01 22:59:59"
	for text, want := range map[string]string{
		"2026-03-01": first, "2026/3/1": first, "20260301": first, " 1 March 2026 ": first, "1st of march, 2026": first,
		"MAR 1, 2026": first, "1-Mar-2026": first, "1.3.2026": first, "Yesterday": first,
		"13/02/2026":                "02-12 23:00:00 to 02-13 22:59:59",
		"2/13/2026":                 "02-12 23:00:00 to 02-13 22:59:59",
		"2026-03-29":                "03-28 23:00:00 to 03-29 21:59:59",
		"2026-03-01 14:30":          "03-01 13:30:00 to 03-01 13:30:59",
		"2026-03-01T14:30:05+02:00": "03-01 12:30:05 to 03-01 12:30:05",
		"Mar 1, 2026 2:30 pm UTC":   "03-01 14:30:00 to 03-01 14:30:59",
		"1 Mar 2026 12:05am":        "02-28 23:05:00 to 02-28 23:05:59",
		"01/02/2026":                "as 2026-02-01 or 2026-01-02",
		"2026-02-30":                "is no date",
		"1/2/26":                    "is no date",
		"March 2026":                "is no date",
	} {
		start, end, err := Period(text, now)
		got := start.UTC().Format("01-02 15:04:05") + " to " + end.UTC().Format("01-02 15:04:05")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
