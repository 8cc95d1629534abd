package main

import (
	"cmp"
	"fmt"
	"time"
)

// count returns a number with its noun, such as "1 row" or "2 rows".
func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func size(bytes int64) string {
	switch {
	case bytes >= 1e6:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	case bytes >= 1e4:
		return fmt.Sprintf("%d kB", bytes/1e3)
	}
	return count(bytes, "byte")
}

func when(t *time.Time) string {
	if t == nil {
		return "never"
	}
	return t.Local().Format("2006-01-02 15:04")
}

// shorten cuts a long value for a table; JSON has it whole.
func shorten(s string) string {
	const width = 40
	if runes := []rune(s[:min(len(s), 4*width+1)]); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return cmp.Or(s, `""`)
}
