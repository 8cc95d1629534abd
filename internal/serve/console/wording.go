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

// wording is the templates' functions. Each returns plain text, which the templates escape.
var wording = template.FuncMap{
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

func sentence(text string) string {
	first, n := utf8.DecodeRuneInString(text)
	if n == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[n:], ".") + "."
}

// value is a cell for people. Aside marks words of satchel's, so that they cannot be taken for a user's.
type value struct {
	Text  string
	Aside bool
}

const maxText = 2000

func describe(c node.Cell) value {
	switch v := c.Value; v.Kind {
	case wire.Unset:
		return value{Text: "not known yet", Aside: true}
	case wire.Null:
		return value{Text: "no value", Aside: true}
	case wire.Blob:
		return value{Text: humanize.Bytes(uint64(len(v.Data))) + " of data", Aside: true}
	case wire.Geometry:
		if text := c.String(); len(text) <= 70 {
			return value{Text: text}
		}
		return value{Text: geom.Sketch([]byte(v.Data)), Aside: true}
	}
	switch text := c.String(); {
	case text == "":
		return value{Text: "empty text", Aside: true}
	case len(text) > maxText:
		return value{Text: strings.ToValidUTF8(text[:maxText], "") + "…"}
	default:
		return value{Text: text}
	}
}
