package gpkg

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/geom"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
)

// declaredType maps the standard's type names, and any other by SQLite's own
// rules of affinity.
func declaredType(declared string) bundle.Type {
	name, _, _ := strings.Cut(strings.ToUpper(declared), "(")
	has := func(part string) bool { return strings.Contains(name, part) }
	switch name = strings.TrimSpace(name); {
	case name == "BOOLEAN":
		return bundle.TypeBool
	case name == "TINYINT" || name == "SMALLINT":
		return bundle.TypeInt16
	case name == "MEDIUMINT":
		return bundle.TypeInt32
	case name == "FLOAT":
		return bundle.TypeFloat32
	case name == "DATE":
		return bundle.TypeDate
	case name == "DATETIME" || name == "TIMESTAMP":
		return bundle.TypeInstant
	case has("INT"):
		return bundle.TypeInt64
	case has("CHAR") || has("CLOB") || has("TEXT"):
		return bundle.TypeText
	case has("BLOB"):
		return bundle.TypeBlob
	case has("REAL") || has("FLOA") || has("DOUB"):
		return bundle.TypeFloat64
	}
	return bundle.TypeAny
}

// fitTypes widens each column's type until it holds the values that are there.
// SQLite stores anything in any column, and another engine will not.
func (t *tx) fitTypes(tb *table, l *bundle.Layer) error {
	columns := store.Join(l.Columns, ", ", func(_ int, c bundle.Column) string {
		// The start of a blob is enough: it holds a geometry's header and type.
		return fmt.Sprintf("iif(typeof(%s) = 'blob', substr(%[1]s, 1, 77), %[1]s)", ident(c.Name))
	})
	// A column of no known type takes that of its first value.
	seen := make([]bool, len(l.Columns))
	return t.conn.Each("SELECT "+columns+" FROM "+ident(tb.name), nil, func(s *sqlite3.Stmt) error {
		for i := range l.Columns {
			c, v := &l.Columns[i], lite.Column(s, i)
			switch {
			case v.Kind == bundle.Null:
				continue
			case c.Spatial != nil:
				fitShape(c.Spatial, v.Data)
			case c.Type == bundle.TypeAny && !seen[i]:
				c.Type = typeOfKind[v.Kind]
			default:
				c.Type = widen(c.Type, v)
			}
			seen[i] = true
		}
		return nil
	})
}

var typeOfKind = map[bundle.Kind]bundle.Type{
	bundle.Int: bundle.TypeInt64, bundle.Float: bundle.TypeFloat64, bundle.Text: bundle.TypeText, bundle.Blob: bundle.TypeBlob,
}

func fitShape(s *bundle.Spatial, blob string) {
	_, wkb, _ := splitBlob([]byte(blob))
	if shape, err := geom.ShapeOf(wkb); err == nil {
		s.Mixed = s.Mixed || s.Type != "GEOMETRY" && s.Type != geom.Name(shape.Type)
		s.Uneven = s.Uneven || shape.Z != (s.Z == 1) || shape.M != (s.M == 1)
	}
}

func widen(t bundle.Type, v bundle.Value) bundle.Type {
	whole := t == bundle.TypeBool || t == bundle.TypeInt16 || t == bundle.TypeInt32 || t == bundle.TypeInt64
	fractional := t == bundle.TypeFloat32 || t == bundle.TypeFloat64
	switch {
	case v.Kind == bundle.Int && whole:
		if t == bundle.TypeBool && v.Num&^1 != 0 || t == bundle.TypeInt16 && int64(int16(v.Num)) != v.Num ||
			t == bundle.TypeInt32 && int64(int32(v.Num)) != v.Num {
			return bundle.TypeInt64
		}
		return t
	case v.Kind == bundle.Float && whole:
		return bundle.TypeFloat64
	case fractional && (v.Kind == bundle.Float || v.Kind == bundle.Int),
		v.Kind == bundle.Text && t == bundle.TypeText, t == bundle.TypeBlob:
		return t
	case v.Kind == bundle.Text && (t == bundle.TypeDate || t == bundle.TypeInstant):
		if _, ok := spelling.Time(v.Data); ok {
			return t
		}
		return bundle.TypeText
	}
	return bundle.TypeAny
}

// exactDigits is how many decimal digits a double always keeps.
const exactDigits = 15

// sqlType is the declared type for a column that comes from another engine.
func sqlType(c *bundle.Column) string {
	switch c.Type {
	case bundle.TypeBool:
		return "BOOLEAN"
	case bundle.TypeInt16:
		return "SMALLINT"
	case bundle.TypeInt32:
		return "MEDIUMINT"
	case bundle.TypeInt64:
		return "INTEGER"
	case bundle.TypeFloat32:
		return "FLOAT"
	case bundle.TypeFloat64:
		return "REAL"
	case bundle.TypeDecimal:
		if c.Size > 0 && c.Size <= exactDigits {
			return "REAL"
		}
	case bundle.TypeBlob, bundle.TypeGeometry:
		return "BLOB"
	case bundle.TypeDate:
		return "DATE"
	case bundle.TypeInstant, bundle.TypeWallTime:
		return "DATETIME"
	case bundle.TypeText:
		if c.Size > 0 {
			return "TEXT(" + strconv.Itoa(c.Size) + ")"
		}
	}
	return "TEXT"
}

// losesNaN reports whether a decimal NaN is stored as NULL, as a float's is. In a
// REAL column, GDAL would show the word as 0, and save that.
func losesNaN(c *bundle.Column, v bundle.Value) bool {
	return c.Type == bundle.TypeDecimal && v == text("NaN") && sqlType(c) == "REAL"
}

// holds reports whether stored is what SQLite, or GDAL saving the whole row,
// makes of exact in a column of this table.
func (tb *table) holds(c *bundle.Column, exact, stored bundle.Value) bool {
	local := tb.column(c.Name)
	if local == nil {
		return false
	}
	declared := declaredType(local.declared)
	switch exact.Kind {
	case bundle.Geometry:
		return stored.Kind == bundle.Geometry && stored.Data == exact.Data
	case bundle.Float:
		f := exact.Float()
		switch declared {
		case bundle.TypeInt16, bundle.TypeInt32, bundle.TypeInt64:
			return stored == num(int64(f))
		case bundle.TypeFloat32:
			if stored == bundle.FloatValue(float64(float32(f))) {
				return true
			}
		}
		return math.IsNaN(f) && stored == null
	case bundle.Text:
		if declared == bundle.TypeDate || declared == bundle.TypeInstant {
			return holdsTime(c, declared, exact, stored)
		}
		return losesNaN(c, exact) && stored == null
	}
	return false
}

func holdsTime(c *bundle.Column, declared bundle.Type, exact, stored bundle.Value) bool {
	// GDAL rounds 59.9996 seconds up to 60, and carries nothing.
	stored.Data = strings.Replace(stored.Data, ":60.000", ":59.999", 1)
	if c.Type != bundle.TypeInstant {
		exact.Data, stored.Data = spelling.WallTime(exact.Data), spelling.WallTime(stored.Data)
	}
	want, ok := spelling.Time(exact.Data)
	if !ok {
		// GDAL reads a date that it cannot parse, such as "infinity", as NULL.
		return stored == null
	}
	got, ok := spelling.Time(stored.Data)
	if declared == bundle.TypeDate {
		return ok && got.Equal(want.Truncate(24*time.Hour))
	}
	return ok && got.Equal(got.Truncate(time.Millisecond)) && got.Sub(want).Abs() < time.Millisecond
}
