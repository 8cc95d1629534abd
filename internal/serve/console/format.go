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

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// templateFuncs are the functions that the templates call. None returns markup, so the templates escape all of it.
var templateFuncs = template.FuncMap{
	"ago":      ago,
	"date":     func(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04") },
	"moment":   func(unix int64) time.Time { return time.Unix(unix, 0) },
	"number":   humanize.Comma,
	"wide":     func(n int) int64 { return int64(n) },
	"add":      func(a, b int64) int64 { return a + b },
	"count":    count,
	"join":     func(list []string) string { return strings.Join(list, ", ") },
	"sentence": sentence,
	"value":    describe,
	"history":  func(layer, key string) string { return link("history", url.Values{"layer": {layer}, "key": {key}}) },
}

func count(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return humanize.Comma(n) + " " + thing
}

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

// value is a cell as a page shows it. Placeholder marks satchel's own words, such as "no value", which are styled so
// that they cannot be taken for a user's data.
type value struct {
	Text        string
	Placeholder bool
}

// maxText is the most bytes of a value that a page shows.
const maxText = 2000

func describe(c node.Cell) value {
	switch v := c.Value; v.Kind {
	case wire.Unset:
		return value{Text: "not known yet", Placeholder: true}
	case wire.Null:
		return value{Text: "no value", Placeholder: true}
	case wire.Blob:
		return value{Text: humanize.Bytes(uint64(len(v.Data))) + " of data", Placeholder: true}
	case wire.Geometry:
		if text := c.String(); len(text) <= 70 {
			return value{Text: text}
		}
		return value{Text: geom.Sketch([]byte(v.Data)), Placeholder: true}
	}
	switch text := c.Display(); {
	case text == "":
		return value{Text: "empty text", Placeholder: true}
	case len(text) > maxText:
		return value{Text: strings.ToValidUTF8(text[:maxText], "") + "…"}
	default:
		return value{Text: text}
	}
}
