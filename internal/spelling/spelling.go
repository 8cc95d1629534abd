// Package spelling reduces the ways in which editors write one date or number
// to a single one. Text that it cannot read is returned unchanged.
package spelling

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var timePattern = regexp.MustCompile(
	`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[Tt ](\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)? ?(?:[Zz]|([-+])(\d\d):?(\d\d)?)?)?$`)

// Time reads a date, year first, with an optional time and zone. A time with no
// zone is taken as UTC.
func Time(s string) (time.Time, bool) {
	m := timePattern.FindStringSubmatch(s)
	if m == nil {
		return time.Time{}, false
	}
	m[7] += "000000000"[len(m[7]):]
	var n [11]int
	for i := 1; i < len(m); i++ {
		n[i], _ = strconv.Atoi(m[i]) // an absent part is zero
	}
	zone := time.UTC
	if offset := n[9]*3600 + n[10]*60; m[8] == "+" {
		zone = time.FixedZone("", offset)
	} else if m[8] == "-" {
		zone = time.FixedZone("", -offset)
	}
	t := time.Date(n[1], time.Month(n[2]), n[3], n[4], n[5], n[6], n[7], zone)
	// time.Date carries an overflow, and the 30th of February is not a date in March.
	return t, int(t.Month()) == n[2] && t.Day() == n[3] && t.Minute() == n[5]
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

var decimalPattern = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(?:\.(\d*?)0*)?$`)

// Decimal spells a decimal number with no needless zero or sign.
func Decimal(s string) string {
	m := decimalPattern.FindStringSubmatch(s)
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
