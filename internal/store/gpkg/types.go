package gpkg

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// declaredType maps the standard's type names, and any other by SQLite's own
// rules of affinity.
func declaredType(declared string) wire.Type {
	name, _, _ := strings.Cut(strings.ToUpper(declared), "(")
	name = strings.TrimSpace(name)
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case name == "BOOLEAN":
		return wire.TypeBool
	case name == "TINYINT" || name == "SMALLINT":
		return wire.TypeInt16
	case name == "MEDIUMINT":
		return wire.TypeInt32
	case name == "FLOAT":
		return wire.TypeFloat32
	case name == "DATE":
		return wire.TypeDate
	case name == "DATETIME" || name == "TIMESTAMP":
		return wire.TypeInstant
	case has("INT"):
		return wire.TypeInt64
	case has("CHAR") || has("CLOB") || has("TEXT"):
		return wire.TypeText
	case has("BLOB"):
		return wire.TypeBlob
	case has("REAL") || has("FLOA") || has("DOUB"):
		return wire.TypeFloat64
	}
	return wire.TypeAny
}

// fitTypes widens each column's type until it holds the values that are there.
// SQLite stores anything in any column, and another engine will not.
func (meta metadata) fitTypes(tb *table, l *wire.Layer) error {
	columns := store.Join(l.Columns, ", ", func(_ int, c wire.Column) string {
		// The start of a blob is enough: it holds a geometry's header and type.
		return fmt.Sprintf("iif(typeof(%s) = 'blob', substr(%[1]s, 1, 77), %[1]s)", ident(c.Name))
	})
	// A column of no known type takes that of its first value.
	seen := make([]bool, len(l.Columns))
	return meta.conn.Each("SELECT "+columns+" FROM "+ident(tb.name), nil, func(s *sqlite3.Stmt) error {
		for i := range l.Columns {
			c := &l.Columns[i]
			v := lite.Column(s, i)
			switch {
			case v.Kind == wire.Null:
				continue
			case c.Spatial != nil:
				fitShape(c.Spatial, v.Data)
			case c.Type == wire.TypeAny && !seen[i]:
				c.Type = typeOfKind[v.Kind]
			default:
				c.Type = widen(c.Type, v)
			}
			seen[i] = true
		}
		return nil
	})
}

var typeOfKind = map[wire.Kind]wire.Type{
	wire.Int: wire.TypeInt64, wire.Float: wire.TypeFloat64, wire.Text: wire.TypeText, wire.Blob: wire.TypeBlob,
}

// fitShape records whether a geometry differs from its column in type or in dimensions.
func fitShape(s *wire.Spatial, blob string) {
	_, wkb, _ := splitBlob([]byte(blob))
	if shape, err := geom.ShapeOf(wkb); err == nil {
		s.Mixed = s.Mixed || s.Type != "GEOMETRY" && s.Type != geom.Name(shape.Type)
		s.Uneven = s.Uneven || shape.Z != (s.Z == 1) || shape.M != (s.M == 1)
	}
}

// widen returns t if it can hold v, and otherwise a type that can.
func widen(t wire.Type, v wire.Value) wire.Type {
	whole := t == wire.TypeBool || t == wire.TypeInt16 || t == wire.TypeInt32 || t == wire.TypeInt64
	fractional := t == wire.TypeFloat32 || t == wire.TypeFloat64
	switch {
	case v.Kind == wire.Int && whole:
		overflows := t == wire.TypeBool && v.Num&^1 != 0 ||
			t == wire.TypeInt16 && int64(int16(v.Num)) != v.Num ||
			t == wire.TypeInt32 && int64(int32(v.Num)) != v.Num
		if overflows {
			return wire.TypeInt64
		}
		return t
	case v.Kind == wire.Float && whole:
		return wire.TypeFloat64
	case fractional && (v.Kind == wire.Float || v.Kind == wire.Int),
		v.Kind == wire.Text && t == wire.TypeText, t == wire.TypeBlob:
		return t
	case v.Kind == wire.Text && (t == wire.TypeDate || t == wire.TypeInstant):
		if _, ok := spelling.Time(v.Data); ok {
			return t
		}
		return wire.TypeText
	}
	return wire.TypeAny
}

// sqlType is the declared type for a column that comes from another engine.
func sqlType(c *wire.Column) string {
	switch c.Type {
	case wire.TypeBool:
		return "BOOLEAN"
	case wire.TypeInt16:
		return "SMALLINT"
	case wire.TypeInt32:
		return "MEDIUMINT"
	case wire.TypeInt64:
		return "INTEGER"
	case wire.TypeFloat32:
		return "FLOAT"
	case wire.TypeFloat64:
		return "REAL"
	case wire.TypeDecimal:
		if c.Size <= wire.ExactDigits {
			return "REAL"
		}
	case wire.TypeBlob, wire.TypeGeometry:
		return "BLOB"
	case wire.TypeDate:
		return "DATE"
	case wire.TypeInstant, wire.TypeWallTime:
		return "DATETIME"
	case wire.TypeText:
		if c.Size > 0 {
			return "TEXT(" + strconv.Itoa(c.Size) + ")"
		}
	}
	return "TEXT"
}

// asDouble returns what a column that is declared REAL is given for a decimal. NaN becomes NULL, as a float's does,
// since GDAL would show the word as 0, and save that. ok is false for any other column or value.
func (tb *table) asDouble(c *wire.Column, v wire.Value) (double wire.Value, ok bool) {
	if c.Type != wire.TypeDecimal || v.Kind != wire.Text {
		return v, false
	}
	local := tb.column(c.Name)
	f, err := strconv.ParseFloat(v.Data, 64)
	switch {
	case err != nil || local == nil || declaredType(local.declared) != wire.TypeFloat64:
		return v, false
	case math.IsNaN(f):
		return null, true
	}
	return wire.FloatValue(f), true
}

// holds reports whether stored is what SQLite, or GDAL saving the whole row,
// makes of exact in a column of this table.
func (tb *table) holds(c *wire.Column, exact, stored wire.Value) bool {
	local := tb.column(c.Name)
	if local == nil {
		return false
	}
	declared := declaredType(local.declared)
	switch exact.Kind {
	case wire.Geometry:
		return stored.Kind == wire.Geometry && stored.Data == exact.Data
	case wire.Float:
		f := exact.Float()
		switch declared {
		case wire.TypeInt16, wire.TypeInt32, wire.TypeInt64:
			return stored == num(int64(f))
		case wire.TypeFloat32:
			if stored == wire.FloatValue(float64(float32(f))) {
				return true
			}
		}
		return math.IsNaN(f) && stored == null
	case wire.Text:
		if declared == wire.TypeDate || declared == wire.TypeInstant {
			return holdsTime(c, declared, exact, stored)
		}
		double, ok := tb.asDouble(c, exact)
		return ok && stored == double
	}
	return false
}

func holdsTime(c *wire.Column, declared wire.Type, exact, stored wire.Value) bool {
	// GDAL rounds 59.9996 seconds up to 60, and carries nothing.
	stored.Data = strings.Replace(stored.Data, ":60.000", ":59.999", 1)
	if c.Type != wire.TypeInstant {
		exact.Data, stored.Data = spelling.WallTime(exact.Data), spelling.WallTime(stored.Data)
	}
	want, ok := spelling.Time(exact.Data)
	if !ok {
		// GDAL reads a date that it cannot parse, such as "infinity", as NULL.
		return stored == null
	}
	got, ok := spelling.Time(stored.Data)
	if declared == wire.TypeDate {
		return ok && got.Equal(want.Truncate(24*time.Hour))
	}
	return ok && got.Equal(got.Truncate(time.Millisecond)) && got.Sub(want).Abs() < time.Millisecond
}
