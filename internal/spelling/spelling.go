// Package spelling reduces the ways in which editors write one date or number
// to a single one. Text that it cannot read is returned unchanged. It also reads
// what people type: lengths of time, and names that may be slightly off.
package spelling

import (
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

var timePattern = lazy.Regexp(
	`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[Tt ](\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)? ?(?:[Zz]|([-+])(\d\d):?(\d\d)?)?)?$`)

// The groups of timePattern.
const (
	groupYear = iota + 1
	groupMonth
	groupDay
	groupHour
	groupMinute
	groupSecond
	groupFraction
	groupZoneSign
	groupZoneHours
	groupZoneMinutes
	groups
)

// Time reads a date, year first, with an optional time and zone. A time with no
// zone is taken as UTC.
func Time(s string) (time.Time, bool) {
	m := timePattern().FindStringSubmatch(s)
	if m == nil {
		return time.Time{}, false
	}
	m[groupFraction] += "000000000"[len(m[groupFraction]):] // in nanoseconds
	var n [groups]int
	for i := groupYear; i < groups; i++ {
		n[i], _ = strconv.Atoi(m[i]) // an absent part is zero
	}
	zone := time.UTC
	offset := n[groupZoneHours]*3600 + n[groupZoneMinutes]*60
	switch m[groupZoneSign] {
	case "+":
		zone = time.FixedZone("", offset)
	case "-":
		zone = time.FixedZone("", -offset)
	}
	month := time.Month(n[groupMonth])
	t := time.Date(n[groupYear], month, n[groupDay], n[groupHour], n[groupMinute], n[groupSecond], n[groupFraction], zone)
	// time.Date turns the 30th of February into a day in March. Such text is no date.
	return t, t.Month() == month && t.Day() == n[groupDay] && t.Minute() == n[groupMinute]
}

// HasZone reports whether a time that [Time] reads says which zone it is in.
func HasZone(s string) bool {
	m := timePattern().FindStringSubmatch(s)
	return m != nil && (m[groupZoneSign] != "" || InUTC(s))
}

// InUTC reports whether a time ends in the letter for UTC.
func InUTC(s string) bool { return strings.HasSuffix(s, "Z") || strings.HasSuffix(s, "z") }

// Clock spells what the clocks of t's zone show, as a GeoPackage wants it, with microseconds only if it has them.
func Clock(t time.Time) string {
	if t.Nanosecond()%1e6 != 0 {
		return t.Format("2006-01-02T15:04:05.000000")
	}
	return t.Format("2006-01-02T15:04:05.000")
}

// Instant spells a moment in UTC.
func Instant(s string) string {
	if t, ok := Time(s); ok {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return s
}

// WallTime spells what a clock showed. It drops a zone, which editors add to
// columns that have none.
func WallTime(s string) string {
	if t, ok := Time(s); ok {
		return t.Format("2006-01-02T15:04:05.999999999")
	}
	return s
}

var decimalPattern = lazy.Regexp(`^(?:\+|(-))?0*(\d*)(?:\.(\d*?)0*)?$`)

// Decimal spells a decimal number with no needless zero or sign.
func Decimal(s string) string {
	m := decimalPattern().FindStringSubmatch(s)
	if m == nil || !strings.ContainsAny(s, "0123456789") {
		return s
	}
	sign, whole, fraction := m[1], m[2], m[3]
	if whole == "" && fraction == "" {
		return "0"
	}
	if whole == "" {
		whole = "0"
	}
	if fraction == "" {
		return sign + whole
	}
	return sign + whole + "." + fraction
}
