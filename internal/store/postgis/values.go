package postgis

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
)

var kinds = map[string]wire.Type{
	"bool": wire.TypeBool, "int2": wire.TypeInt16, "int4": wire.TypeInt32, "int8": wire.TypeInt64,
	"float4": wire.TypeFloat32, "float8": wire.TypeFloat64, "numeric": wire.TypeDecimal,
	"text": wire.TypeText, "varchar": wire.TypeText, "bpchar": wire.TypeText, "time": wire.TypeText, "bytea": wire.TypeBlob,
	"date": wire.TypeDate, "timestamptz": wire.TypeInstant, "timestamp": wire.TypeWallTime,
	"uuid": wire.TypeUUID, "json": wire.TypeJSON, "jsonb": wire.TypeJSON,
	"geometry": wire.TypeGeometry, "geography": wire.TypeGeometry,
}

// kindOf maps a base type. Any other travels as the text that PostgreSQL reads back exactly.
func kindOf(name string, enum bool) (kind wire.Type, plain bool) {
	if kind, ok := kinds[name]; ok && !enum {
		return kind, true
	}
	return wire.TypeText, enum
}

func (c *column) isInteger() bool {
	return c.kind == wire.TypeInt16 || c.kind == wire.TypeInt32 || c.kind == wire.TypeInt64
}

// selected is the SQL that reads value as a column of this type.
func (c *column) selected(value string) string {
	switch {
	case c.kind == wire.TypeInstant:
		return "(" + value + " AT TIME ZONE 'UTC')"
	case !c.plain:
		return "satchel_sync.spell(" + value + ")"
	}
	return value
}

// parse reads the text of a value that is neither NULL nor a geometry.
func (c *column) parse(s string) wire.Value {
	switch c.kind {
	case wire.TypeBool:
		if s[0] == 't' {
			return wire.IntValue(1)
		}
		return wire.IntValue(0)
	case wire.TypeInt16, wire.TypeInt32, wire.TypeInt64:
		n, _ := strconv.ParseInt(s, 10, 64) // the server's own digits
		return wire.IntValue(n)
	case wire.TypeFloat32, wire.TypeFloat64:
		f, _ := strconv.ParseFloat(s, 64)
		return wire.FloatValue(f)
	case wire.TypeBlob:
		b, _ := hex.DecodeString(strings.TrimPrefix(s, `\x`))
		return wire.Value{Kind: wire.Blob, Data: string(b)}
	case wire.TypeInstant, wire.TypeWallTime:
		return wire.TextValue(c.spellTime(s))
	}
	return wire.TextValue(s)
}

// spellTime writes a time as a GeoPackage wants it, with microseconds only if it has them.
func (c *column) spellTime(s string) string {
	t, ok := spelling.Time(s)
	if !ok {
		// The year is out of range. An instant was selected in UTC, so it gets that offset.
		lacksOffset := c.kind == wire.TypeInstant && !strings.HasSuffix(s, "infinity") && !strings.Contains(s, "+")
		if lacksOffset {
			clock, bc := strings.CutSuffix(s, " BC")
			s = clock + "+00"
			if bc {
				s += " BC"
			}
		}
		return s
	}
	if c.kind == wire.TypeInstant {
		return spelling.Clock(t.UTC()) + "Z"
	}
	return spelling.Clock(t)
}

// farTime is a date that PostgreSQL writes and a calendar of four-digit years cannot.
var farTime = lazy.Regexp(`^(-?infinity|\d{4,7}-\d\d-\d\d( [\d:.]+(\+00)?)?( BC)?)$`)

// format returns the text from which PostgreSQL reads a value that is neither
// NULL nor a geometry. The server does most of the checking.
func (c *column) format(v wire.Value) (string, error) {
	switch {
	case v.Kind == wire.Blob && c.kind != wire.TypeBlob:
		return "", errors.New("it holds bytes")
	case c.kind == wire.TypeBlob && (v.Kind == wire.Blob || v.Kind == wire.Text):
		return `\x` + hex.EncodeToString([]byte(v.Data)), nil
	case v.Kind == wire.Int:
		v.Data = strconv.FormatInt(v.Num, 10)
	case v.Kind == wire.Float:
		v.Data = formatFloat(v.Float())
	case v.Kind != wire.Text:
		return "", errors.New("it holds a geometry")
	case !isStorable(v.Data):
		return "", errors.New("its text is not UTF-8, or has a NUL character")
	case c.isArray:
		return arrayText(v.Data), nil
	}
	if c.kind != wire.TypeDate && c.kind != wire.TypeInstant && c.kind != wire.TypeWallTime {
		return v.Data, nil
	}
	// Left to itself, the server would guess at "01/02/03" or "today".
	t, ok := c.time(v.Data)
	switch {
	case !ok && farTime().MatchString(v.Data):
		return v.Data, nil
	case !ok:
		return "", fmt.Errorf("%.40q is not a date with the year first", v.Data)
	case c.kind == wire.TypeInstant:
		return t.UTC().Format(time.RFC3339Nano), nil
	}
	return t.Format("2006-01-02T15:04:05.999999999"), nil
}

func isStorable(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// time reads a time that is to go into the column. A GeoPackage may hold an instant as it was typed, with no zone.
func (c *column) time(s string) (time.Time, bool) {
	t, ok := spelling.Time(s)
	if c.zone != nil && c.kind == wire.TypeInstant && !spelling.HasZone(s) {
		t = zone.Instant(t, c.zone)
	}
	return t, ok
}

// resultFormat is the one in which the column is fetched.
func (c *column) resultFormat() int16 {
	if c.kind == wire.TypeBlob || c.kind == wire.TypeGeometry {
		return pgtype.BinaryFormatCode
	}
	return pgtype.TextFormatCode
}

// value reads a field that was fetched in that format. buffer is scratch space, which the caller keeps between calls.
func (c *column) value(field []byte, usualSRID int32, buffer *[]byte) (wire.Value, error) {
	switch {
	case field == nil:
		return wire.Value{Kind: wire.Null}, nil
	case c.kind == wire.TypeGeometry:
		return geometryValue(field, usualSRID, buffer)
	case c.kind == wire.TypeBlob:
		return wire.Value{Kind: wire.Blob, Data: string(field)}, nil
	}
	return c.parse(string(field)), nil
}

func formatFloat(f float64) string {
	switch a := math.Abs(f); {
	case math.IsInf(f, 0):
		return strings.TrimPrefix(fmt.Sprint(f), "+") + "inity" // Go writes "+Inf" for "Infinity"
	case a != 0 && (a < 1e-20 || a > 1e20):
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// holds reports whether stored is what a column of this table makes of exact.
func (tb *table) holds(def *wire.Column, exact, stored wire.Value) bool {
	isNumber := exact.Kind == wire.Int || exact.Kind == wire.Float
	c := cmp.Or(tb.byName[def.Name], tb.column(localName(def.Name)))
	switch {
	case c == nil:
		return false
	case exact.Kind == wire.Geometry:
		return c.fitShape(exact) == stored
	case c.kind == wire.TypeFloat32 && exact.Kind == wire.Float && stored.Kind == wire.Float:
		return float32(exact.Float()) == float32(stored.Float())
	case c.kind == wire.TypeFloat64 && exact.Kind == wire.Int:
		return stored == wire.FloatValue(float64(exact.Num))
	case c.kind == wire.TypeFloat64 && exact.Kind == wire.Text:
		f, err := strconv.ParseFloat(exact.Data, 64)
		return err == nil && stored == wire.FloatValue(f)
	case c.kind == wire.TypeBool && exact.Kind == wire.Text:
		word := strings.ToLower(strings.TrimSpace(exact.Data))
		yes := word == "on" || word != "" && (strings.HasPrefix("true", word) || strings.HasPrefix("yes", word))
		return stored.Kind == wire.Int && (stored.Num == 1) == yes
	case c.kind == wire.TypeBlob && exact.Kind == wire.Text:
		return stored == wire.Value{Kind: wire.Blob, Data: exact.Data}
	case (stored.Kind == wire.Text && c.kind == wire.TypeText || stored.Kind == wire.Blob) && isNumber:
		s, _ := c.format(exact)
		return s == stored.Data
	case c.kind == wire.TypeInstant || c.kind == wire.TypeDate:
		want, wanted := c.time(exact.Data)
		got, ok := spelling.Time(stored.Data)
		if c.kind == wire.TypeDate {
			return wanted && ok && want.Format(time.DateOnly) == stored.Data
		}
		return wanted && ok && got.Sub(want).Abs() < time.Microsecond
	}
	return false
}

// sqlTypes are the types for columns that come from another engine. A
// GeoPackage's FLOAT can hold any double.
var sqlTypes = map[wire.Type]string{
	wire.TypeBool: "boolean", wire.TypeInt16: "smallint", wire.TypeInt32: "integer", wire.TypeInt64: "bigint",
	wire.TypeFloat32: "double precision", wire.TypeFloat64: "double precision", wire.TypeDecimal: "numeric",
	wire.TypeBlob: "bytea", wire.TypeDate: "date", wire.TypeInstant: "timestamptz", wire.TypeWallTime: "timestamp",
	wire.TypeUUID: "uuid", wire.TypeJSON: "json",
}
