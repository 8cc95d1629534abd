package postgis

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Locate implements [store.Tx].
func (t *tx) Locate(l *wire.Layer) (at store.Location, err error) {
	p, err := t.placeOf(l)
	if err != nil {
		return at, err
	}
	found, err := t.catalog.listing("AND n.nspname = $2::name AND c.relname = $3::name", text(p.schema), text(p.name))
	if len(found) == 0 {
		return store.Location{Name: p.name, Schema: p.schema, Relation: p.name}, err
	}
	at = store.Location{Name: found[0].Name, Schema: p.schema, Relation: p.name, Exists: true}
	if listed := found[0]; listed.Unfit == "" && !listed.View {
		at.Occupied, err = t.exists("SELECT FROM " + (&table{place: p, inherits: !listed.Partitioned}).own())
	}
	return at, err
}

// Alter implements [store.Tx].
func (t *tx) Alter(l *wire.Layer, changes []store.ColumnChange) error {
	if err := t.locks.need(l); err != nil {
		return err
	}
	delete(t.tables, l.ID)
	p, err := t.placeOf(l)
	if err != nil {
		return err
	}
	for _, c := range changes {
		tb, err := t.catalog.inspect(p)
		if errors.Is(err, store.ErrNoTable) {
			return tableGone()
		}
		if err != nil {
			return err
		}
		if tb.view {
			return nil
		}
		statements, err := t.ddl.alterSQL(l, tb, c)
		if err != nil {
			return err
		}
		for _, sql := range statements {
			if t.level != store.Write {
				return store.ErrNeedsWrite
			}
			refused, err := t.ddl.define(l, sql)
			if err != nil {
				return err
			}
			// A refused CREATE does not matter, since the type that the column needs may be here already.
			if refused != nil && strings.HasPrefix(sql, "ALTER ") {
				const reason = "its column %q cannot be changed as at central (%s); remove what is in the way"
				return &store.UnfitError{Reason: fmt.Sprintf(reason, c.Name(), refused.reason)}
			}
		}
	}
	return nil
}

func tableGone() error {
	return &store.UnfitError{Reason: "its table is gone; put it back under its name, or have `satchel layer discard` make it again"}
}

// alterSQL returns the statements that make one change, or none if the table has it already.
func (t definer) alterSQL(l *wire.Layer, tb *table, c store.ColumnChange) (statements []string, err error) {
	alter := "ALTER TABLE " + tb.sql()
	var old *column
	if c.Old != nil {
		old = tb.column(columnName(l, c.Old.Name))
	}
	if c.New == nil {
		if old != nil {
			statements = []string{alter + " DROP COLUMN " + ident(old.name)}
		}
		return statements, nil
	}
	name := columnName(l, c.New.Name)
	local := tb.column(name)
	if old != nil && old.name != name {
		local = old
		statements = []string{alter + " RENAME COLUMN " + ident(old.name) + " TO " + ident(name)}
	}
	adds := local == nil && c.Old == nil
	retypes := local != nil && c.Retyped
	if !adds && !retypes {
		return statements, nil
	}
	declared, err := t.declaredFor(l, c.New)
	if err != nil || local != nil && local.declared == declared {
		return statements, err
	}
	if n := len(l.Origin.Create); l.Origin.Engine == Engine && n > 0 {
		statements = append(statements, l.Origin.Create[:n-1]...)
	}
	clause := defaultClause(c.New)
	if local != nil {
		// The old default may have no cast to the new type.
		sql := fmt.Sprintf("%s ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %[2]s TYPE %[3]s USING %[2]s::text::%[3]s",
			alter, ident(name), declared)
		if clause != "" {
			sql += ", ALTER COLUMN " + ident(name) + " SET" + clause
		}
		return append(statements, sql), nil
	}
	if clause != "" && c.New.NotNull {
		clause += " NOT NULL"
	}
	return append(statements, alter+" ADD COLUMN "+ident(name)+" "+declared+clause), nil
}

// defaultClause is empty unless the column has a constant default.
func defaultClause(c *wire.Column) string {
	if len(c.Default) != 1 {
		return ""
	}
	value, err := (&column{kind: c.Type}).format(c.Default[0])
	if err != nil {
		return ""
	}
	return " DEFAULT " + quote(value)
}

// declaredFor is the type for a column that its layer's origin does not make.
func (t definer) declaredFor(l *wire.Layer, c *wire.Column) (string, error) {
	if c.Engine == Engine {
		// A definition from PostgreSQL brings its own types along.
		known, err := t.exists("SELECT WHERE to_regtype($1) IS NOT NULL", text(c.Declared))
		if known || err != nil || l.Origin.Engine == Engine {
			return c.Declared, err
		}
	}
	switch {
	case c.Spatial != nil:
		return t.geometrySQL(l, c)
	case c.Numbers != 0:
		return "bigint", nil
	}
	return cmp.Or(sqlTypes[c.Type], "text"), nil
}
