package spelling

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

var (
	// clockAtEnd matches a time of day after a date.
	clockAtEnd = lazy.Regexp(`(?i)^(.*?)(?:,? +(?:at +)?|T)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d:?\d*)?)$`)
	// twelveHours and namedUTC match other ways to end a time.
	twelveHours = lazy.Regexp(`(?i)\b(1[0-2]|0?[1-9])(:\d\d(?::\d\d)?) ?([ap])\.?m\b\.?`)
	namedUTC    = lazy.Regexp(`(?i) ?(UTC|GMT)$`)
	yearLast    = lazy.Regexp(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4})$`)
	// ornament matches what people write in a date that has its month's name, and Go does not read.
	ornament    = lazy.Regexp(`(?i)(\d)(?:st|nd|rd|th)\b|[,.]|\bof\b`)
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102",
		"2 January 2006", "2 Jan 2006", "January 2 2006", "Jan 2 2006", "2-Jan-2006",
	}
)

// Period reads a date, with or without a time, and returns the first and the last second that it covers. Unless it names a
// zone it is in that of now.
func Period(text string, now time.Time) (start, end time.Time, err error) {
	date, clock := plainClock(strings.TrimSpace(text)), ""
	if m := clockAtEnd().FindStringSubmatch(date); m != nil {
		date, clock = m[1], m[2]
	}
	if strings.EqualFold(date, "now") {
		return now, now, nil
	}
	day, err := readDay(date, now)
	if err != nil {
		return start, end, err
	}
	if clock == "" {
		start = time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, now.Location())
		return start, start.AddDate(0, 0, 1).Add(-time.Second), nil
	}
	whole := day.Format(time.DateOnly) + " " + clock
	start, ok := Time(whole)
	if !ok {
		return start, end, errNoDate(text)
	}
	if !HasZone(whole) {
		start = time.Date(start.Year(), start.Month(), start.Day(), start.Hour(), start.Minute(), start.Second(), 0, now.Location())
	}
	if timePattern().FindStringSubmatch(whole)[groupSecond] == "" {
		return start, start.Add(time.Minute - time.Second), nil
	}
	return start, start, nil
}

func plainClock(text string) string {
	if m := twelveHours().FindStringSubmatch(text); m != nil {
		hour, _ := strconv.Atoi(m[1])
		if hour %= 12; strings.EqualFold(m[3], "p") {
			hour += 12
		}
		text = strings.Replace(text, m[0], fmt.Sprintf("%02d%s", hour, m[2]), 1)
	}
	return namedUTC().ReplaceAllString(text, "Z")
}

func errNoDate(text string) error {
	return fmt.Errorf("%q is no date; write one such as 2026-03-01, 2026-03-01 14:30 or 2026-03-01 14:30+02:00", text)
}

func readDay(text string, now time.Time) (time.Time, error) {
	switch strings.ToLower(text) {
	case "today":
		return now, nil
	case "yesterday":
		return now.AddDate(0, 0, -1), nil
	}
	if m := yearLast().FindStringSubmatch(text); m != nil {
		day, _ := strconv.Atoi(m[1])
		month, _ := strconv.Atoi(m[3])
		// With dots the day is first everywhere.
		if m[2] != "." && day <= 12 && month <= 12 && day != month {
			return now, fmt.Errorf("%s can be read in two ways; write the year first, as %s-%02d-%02d or %[2]s-%02[4]d-%02[3]d",
				text, m[4], month, day)
		}
		if month > 12 {
			day, month = month, day
		}
		if t, err := time.Parse("2006-1-2", fmt.Sprintf("%s-%d-%d", m[4], month, day)); err == nil {
			return t, nil
		}
	}
	plain := strings.Join(strings.Fields(ornament().ReplaceAllString(text, "$1 ")), " ")
	for _, layout := range dateLayouts {
		for _, spelt := range []string{text, plain} {
			if t, err := time.Parse(layout, spelt); err == nil {
				return t, nil
			}
		}
	}
	return now, errNoDate(text)
}
