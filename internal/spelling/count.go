package spelling

import "github.com/dustin/go-humanize"

// Count returns a number with its noun, such as "1 edit" or "1,200 edits".
func Count[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return humanize.Comma(int64(n)) + " " + thing
}
