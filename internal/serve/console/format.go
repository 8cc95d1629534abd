package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/serve/compare"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/node"
)

// templateFuncs are the functions that the templates call. None returns markup, so the templates escape all of it.
var templateFuncs = template.FuncMap{
	"ago":      ago,
	"date":     date,
	"moment":   func(unix int64) time.Time { return time.Unix(unix, 0) },
	"number":   humanize.Comma,
	"wide":     func(n int) int64 { return int64(n) },
	"add":      func(a, b int64) int64 { return a + b },
	"count":    spelling.Count[int64],
	"join":     func(list []string) string { return strings.Join(list, ", ") },
	"sentence": sentence,
	"folder":   isFolder,
	"spans":    func(text string) []string { return strings.Split(text, "`") },
	"odd":      func(n int) bool { return n%2 == 1 },
	"compare": func(f *node.FeatureChange) []compare.Column {
		return compare.Change(f.Before, f.After, f.Shapes)
	},
	"history": func(layer, key, feature string) string {
		return link("history", url.Values{"layer": {layer}, "key": {key}, "feature": {feature}})
	},
}

func date(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04") }

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/(24*time.Hour))
	}
}

// sentence gives a message a capital letter and a full stop.
func sentence(text string) string {
	first, n := utf8.DecodeRuneInString(text)
	if n == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[n:], ".") + "."
}
