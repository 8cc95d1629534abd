package gpkg

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

var (
	text = wire.TextValue
	num  = wire.IntValue
	null = wire.Value{Kind: wire.Null}
)

func ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func literal(v wire.Value) string {
	switch v.Kind {
	case wire.Int:
		return strconv.FormatInt(v.Num, 10)
	case wire.Float:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return strconv.FormatFloat(f, 'g', -1, 64)
		}
	case wire.Text:
		return quote(v.Data)
	case wire.Blob:
		return "x'" + hex.EncodeToString([]byte(v.Data)) + "'"
	}
	return "NULL"
}

func identList(names []string) string {
	return store.Join(names, ", ", func(_ int, name string) string { return ident(name) })
}

func placeholders(n int) string { return strings.TrimSuffix(strings.Repeat("?, ", n), ", ") }

var (
	quotedOrComment = lazy.Regexp("(?s)'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^\\]]*\\]|--[^\n]*|/\\*.*?\\*/")
	autoincrement   = lazy.Regexp(`(?i)\bAUTOINCREMENT\b`)
	onConflict      = lazy.Regexp(`(?i)\bON\s+CONFLICT\b`)
	constantDefault = lazy.Regexp(`(?i)^(?:'(?:[^']|'')*'|[-+]?[\d.]+(?:e[-+]?\d+)?|true|false)$`)
)

// keywords returns sql without its strings, quoted names and comments.
func keywords(sql string) string { return quotedOrComment().ReplaceAllString(sql, " ") }

// primaryKey matches up to the place where the clause of an integer key takes AUTOINCREMENT.
var primaryKey = lazy.Regexp(`(?i)\bPRIMARY\s+KEY(?:\s*\([^)]*|(?:\s+ASC\b)?(?:\s+ON\s+CONFLICT\s+\w+)?)`)

// withAutoincrement makes a numbered table take its next key from sqlite_sequence, where satchel can set it.
func withAutoincrement(create string) string {
	words := quotedOrComment().ReplaceAllStringFunc(create, func(s string) string { return strings.Repeat(" ", len(s)) })
	at := primaryKey().FindStringIndex(words)
	if at == nil || autoincrement().MatchString(words) {
		return create
	}
	return create[:at[1]] + " AUTOINCREMENT" + create[at[1]:]
}

// sameName compares names as SQLite does: it folds ASCII letters only.
func sameName(a, b string) bool { return foldName(a) == foldName(b) }

func foldName(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}
