package postgis

import (
	"fmt"
	"unicode/utf8"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Widen implements [store.Tx].
func (t *tx) Widen(l *wire.Layer, row wire.Row) (widened bool, err error) {
	if err := t.locks.need(l); err != nil {
		return false, err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return false, err
	}
	for i, v := range row {
		change, err := t.ddl.changeToHold(l, tb, i, v)
		if err != nil {
			return false, err
		}
		if change == "" {
			continue
		}
		// A table cannot be altered while its deferred checks are pending.
		if refused, err := t.try("SET CONSTRAINTS ALL IMMEDIATE"); err != nil || refused != nil {
			return false, err
		}
		refused, err := t.try("ALTER TABLE " + tb.sql() + " " + change)
		if err == nil {
			err = t.script("SET CONSTRAINTS ALL DEFERRED")
		}
		if err != nil {
			return false, err
		}
		widened = widened || refused == nil
	}
	if widened {
		delete(t.tables, l.ID)
	}
	return widened, nil
}

// changeToHold returns the clause of ALTER TABLE that lets column i hold v. It returns "" if the column does, or
// if no type can.
func (t definer) changeToHold(l *wire.Layer, tb *table, i int, v wire.Value) (string, error) {
	c := tb.synced[i]
	name := ident(c.name)
	switch {
	case v.Kind == wire.Null && c.notNull && !l.IsKey(i) && !l.Columns[i].NotNull:
		return "ALTER COLUMN " + name + " DROP NOT NULL", nil
	case v.Kind == wire.Geometry && c.baseName == "geometry" && !c.takesShape(c.fitShape(v)):
		return fmt.Sprintf("ALTER COLUMN %s TYPE %s, ADD CHECK (%sst_srid(%[1]s) = %[4]d)",
			name, c.base, c.base[:len(c.base)-len(c.baseName)], c.srid), nil
	case v.Kind != wire.Int && v.Kind != wire.Float && v.Kind != wire.Text, c.labels != nil, !isStorable(v.Data):
		return "", nil
	}
	if fits, err := t.fits(c, v); fits || err != nil {
		return "", err
	}
	value := name
	if c.kind == wire.TypeBool {
		value += "::integer"
	}
	wider := widerType(c, v)
	// The old default may have no cast to the new type.
	return fmt.Sprintf("ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %[1]s TYPE %s USING %s::%[2]s", name, wider, value), nil
}

// fits reports whether a column's type takes a value.
func (t definer) fits(c *column, v wire.Value) (bool, error) {
	value, err := c.format(v)
	// A cast would cut a long text short.
	if err != nil || c.kind == wire.TypeText && c.size() > 0 && utf8.RuneCountInString(value) > c.size() {
		return false, nil
	}
	refused, err := t.try("SELECT " + quote(value) + "::text::" + c.declared)
	return refused == nil, err
}

// widerType returns a type that holds both a column's values and v.
func widerType(c *column, v wire.Value) string {
	whole := c.isInteger() || c.kind == wire.TypeBool
	switch {
	case whole && v.Kind == wire.Int:
		return "bigint"
	case c.kind == wire.TypeDecimal && c.declared != "numeric":
		return "numeric"
	case (whole || c.kind == wire.TypeFloat32) && v.Kind == wire.Float:
		return "double precision"
	}
	return "text"
}
