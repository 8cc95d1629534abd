package postgis

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/spelling"
)

var kinds = map[string]bundle.Type{
	"bool": bundle.TypeBool, "int2": bundle.TypeInt16, "int4": bundle.TypeInt32, "int8": bundle.TypeInt64,
	"float4": bundle.TypeFloat32, "float8": bundle.TypeFloat64, "numeric": bundle.TypeDecimal,
	"text": bundle.TypeText, "varchar": bundle.TypeText, "bpchar": bundle.TypeText, "time": bundle.TypeText, "bytea": bundle.TypeBlob,
	"date": bundle.TypeDate, "timestamptz": bundle.TypeInstant, "timestamp": bundle.TypeWallTime,
	"uuid": bundle.TypeUUID, "json": bundle.TypeJSON, "jsonb": bundle.TypeJSON,
	"geometry": bundle.TypeGeometry, "geography": bundle.TypeGeometry,
}

// kindOf maps a base type. Any other travels as the text that PostgreSQL reads back exactly.
func kindOf(name string, enum bool) (kind bundle.Type, plain bool) {
	if kind, ok := kinds[name]; ok && !enum {
		return kind, true
	}
	return bundle.TypeText, enum
}

func (c *column) isInteger() bool {
	return c.kind == bundle.TypeInt16 || c.kind == bundle.TypeInt32 || c.kind == bundle.TypeInt64
}

func (c *column) isBinary() bool { return c.kind == bundle.TypeBlob || c.kind == bundle.TypeGeometry }

// selected is the SQL that reads value as a column of this type.
func (c *column) selected(value string) string {
	switch {
	case c.kind == bundle.TypeInstant:
		return "(" + value + " AT TIME ZONE 'UTC')"
	case !c.plain:
		return "satchel_sync.spell(" + value + ")"
	}
	return value
}

// parse reads the text of a value that is neither NULL nor a geometry.
func (c *column) parse(s string) bundle.Value {
	switch c.kind {
	case bundle.TypeBool:
		if s[0] == 't' {
			return bundle.IntValue(1)
		}
		return bundle.IntValue(0)
	case bundle.TypeInt16, bundle.TypeInt32, bundle.TypeInt64:
		n, _ := strconv.ParseInt(s, 10, 64) // the server's own digits
		return bundle.IntValue(n)
	case bundle.TypeFloat32, bundle.TypeFloat64:
		f, _ := strconv.ParseFloat(s, 64)
		return bundle.FloatValue(f)
	case bundle.TypeBlob:
		b, _ := hex.DecodeString(strings.TrimPrefix(s, `\x`))
		return bundle.Value{Kind: bundle.Blob, Data: string(b)}
	case bundle.TypeInstant, bundle.TypeWallTime:
		return bundle.TextValue(c.spellTime(s))
	}
	return bundle.TextValue(s)
}

// spellTime writes a time as a GeoPackage wants it, with microseconds only if it has them.
func (c *column) spellTime(s string) string {
	t, ok := spelling.Time(s)
	if !ok {
		if clock, bc := strings.CutSuffix(s, " BC"); c.kind == bundle.TypeInstant && !strings.HasSuffix(s, "infinity") && !strings.Contains(s, "+") {
			if s = clock + "+00"; bc {
				s += " BC"
			}
		}
		return s
	}
	layout := "2006-01-02T15:04:05.000"
	if t.Nanosecond()%1e6 != 0 {
		layout += "000"
	}
	if c.kind == bundle.TypeInstant {
		layout += "Z"
	}
	return t.Format(layout)
}

// farTime is a date that PostgreSQL writes and a calendar of four-digit years cannot.
var farTime = regexp.MustCompile(`^(-?infinity|\d{4,7}-\d\d-\d\d( [\d:.]+(\+00)?)?( BC)?)$`)

// format returns the text from which PostgreSQL reads a value that is neither
// NULL nor a geometry. The server does most of the checking.
func (c *column) format(v bundle.Value) (string, error) {
	switch {
	case v.Kind == bundle.Blob && c.kind != bundle.TypeBlob:
		return "", errors.New("it holds bytes")
	case c.kind == bundle.TypeBlob && (v.Kind == bundle.Blob || v.Kind == bundle.Text):
		return `\x` + hex.EncodeToString([]byte(v.Data)), nil
	case v.Kind == bundle.Int:
		v.Data = strconv.FormatInt(v.Num, 10)
	case v.Kind == bundle.Float:
		v.Data = formatFloat(v.Float())
	case v.Kind != bundle.Text:
		return "", errors.New("it holds a geometry")
	case !utf8.ValidString(v.Data) || strings.ContainsRune(v.Data, 0):
		return "", errors.New("its text is not UTF-8, or has a NUL character")
	}
	if c.kind != bundle.TypeDate && c.kind != bundle.TypeInstant && c.kind != bundle.TypeWallTime {
		return v.Data, nil
	}
	// Left to itself, the server would guess at "01/02/03" or "today".
	t, ok := spelling.Time(v.Data)
	switch {
	case !ok && farTime.MatchString(v.Data):
		return v.Data, nil
	case !ok:
		return "", fmt.Errorf("%.40q is not a date with the year first", v.Data)
	case c.kind == bundle.TypeInstant:
		return t.UTC().Format(time.RFC3339Nano), nil
	}
	return t.Format("2006-01-02T15:04:05.999999999"), nil
}

func formatFloat(f float64) string {
	switch a := math.Abs(f); {
	case math.IsInf(f, 0):
		return strings.TrimPrefix(fmt.Sprint(f), "+") + "inity"
	case a != 0 && (a < 1e-20 || a > 1e20):
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// holds reports whether stored is what a column of this table makes of exact.
func (tb *table) holds(def *bundle.Column, exact, stored bundle.Value) bool {
	c := tb.column(localName(def.Name))
	switch {
	case c == nil:
		return false
	case c.kind == bundle.TypeFloat32 && exact.Kind == bundle.Float && stored.Kind == bundle.Float:
		return float32(exact.Float()) == float32(stored.Float())
	case c.kind == bundle.TypeFloat64 && exact.Kind == bundle.Int:
		return stored == bundle.FloatValue(float64(exact.Num))
	case c.kind == bundle.TypeFloat64 && exact.Kind == bundle.Text:
		f, err := strconv.ParseFloat(exact.Data, 64)
		return err == nil && stored == bundle.FloatValue(f)
	case c.kind == bundle.TypeBool && exact.Kind == bundle.Text:
		word := strings.ToLower(strings.TrimSpace(exact.Data))
		yes := word == "on" || word != "" && (strings.HasPrefix("true", word) || strings.HasPrefix("yes", word))
		return stored.Kind == bundle.Int && (stored.Num == 1) == yes
	case c.kind == bundle.TypeBlob && exact.Kind == bundle.Text:
		return stored == bundle.Value{Kind: bundle.Blob, Data: exact.Data}
	case (stored.Kind == bundle.Text && c.kind == bundle.TypeText || stored.Kind == bundle.Blob) && (exact.Kind == bundle.Int || exact.Kind == bundle.Float):
		s, _ := c.format(exact)
		return s == stored.Data
	case c.kind == bundle.TypeInstant || c.kind == bundle.TypeDate:
		want, wanted := spelling.Time(exact.Data)
		got, ok := spelling.Time(stored.Data)
		if c.kind == bundle.TypeDate {
			return wanted && ok && want.Format(time.DateOnly) == stored.Data
		}
		return wanted && ok && got.Sub(want).Abs() < time.Microsecond
	}
	return false
}

// sqlTypes are the types for columns that come from another engine. A
// GeoPackage's FLOAT can hold any double.
var sqlTypes = map[bundle.Type]string{
	bundle.TypeBool: "boolean", bundle.TypeInt16: "smallint", bundle.TypeInt32: "integer", bundle.TypeInt64: "bigint",
	bundle.TypeFloat32: "double precision", bundle.TypeFloat64: "double precision", bundle.TypeDecimal: "numeric",
	bundle.TypeBlob: "bytea", bundle.TypeDate: "date", bundle.TypeInstant: "timestamptz", bundle.TypeWallTime: "timestamp",
	bundle.TypeUUID: "uuid", bundle.TypeJSON: "json",
}
