package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/node"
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

// valueWidth is about how many characters of a value a table shows.
const valueWidth = 40

// shorten cuts a long value for a table; JSON has it whole.
func shorten(s string) string { return changes.Excerpts(valueWidth, cmp.Or(s, `""`))[0] }

// excerpts cuts versions of one value for a table, each so that it shows where it differs.
func excerpts(cells ...node.Cell) []string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(cell.Display(), `""`)
		if data := cell.Value.Data; cell.Value.Kind == bundle.Blob && len(data) > valueWidth {
			sum := sha256.Sum256([]byte(data))
			texts[i] = fmt.Sprintf("(%s, SHA-256 %x)", size(int64(len(data))), sum[:4])
		}
	}
	return changes.Excerpts(valueWidth, texts...)
}

// valueLines tells of a change's values: all that an added or deleted row has, and else those that differ.
func valueLines(before, after node.Row, shapes map[string]string) (lines []string) {
	if before == nil || after == nil {
		for _, cell := range slices.Concat(before, after) {
			if cell.Value.Kind != bundle.Null && cell.Value.Kind != bundle.Unset {
				lines = append(lines, fmt.Sprintf("  %s: %s", cell.Column, shorten(cell.Display())))
			}
		}
		return lines
	}
	for i, cell := range after {
		if cell != before[i] {
			words := cmp.Or(shapes[cell.Column], strings.Join(excerpts(before[i], cell), " -> "))
			lines = append(lines, fmt.Sprintf("  %s: %s", cell.Column, words))
		}
	}
	return lines
}
