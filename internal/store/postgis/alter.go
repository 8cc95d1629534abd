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
	rows, err := t.listing("AND n.nspname = $2::name AND c.relname = $3::name", text(p.schema), text(p.name))
	if rows == nil {
		return store.Location{Name: p.name}, err
	}
	at = store.Location{Name: rows[0].text(0), Exists: true}
	if rows[0].text(1) == "" {
		at.Occupied, err = t.exists("SELECT FROM " + p.sql())
	}
	return at, err
}

// Alter implements [store.Tx].
func (t *tx) Alter(l *wire.Layer, changes []store.ColumnChange) error {
	delete(t.tables, l.ID)
	p, err := t.placeOf(l)
	if err != nil {
		return err
	}
	for _, c := range changes {
		tb, err := t.inspect(p)
		if errors.Is(err, store.ErrNoTable) {
			return &store.UnfitError{Reason: "its table is gone; put it back under its name, or have `satchel layer discard` make it again"}
		} else if err != nil {
			return err
		}
		statements, err := t.alterSQL(l, tb, c)
		if err != nil {
			return err
		}
		for _, sql := range statements {
			if t.level != store.Write {
				return store.ErrNeedsWrite
			}
			// A type that the column needs may be here already.
			if objection, refused, err := t.try(sql); err != nil {
				return err
			} else if refused && strings.HasPrefix(sql, "ALTER ") {
				return &store.UnfitError{Reason: fmt.Sprintf("its column %q cannot be changed as at central (%s); remove what is in the way", c.Name(), objection)}
			}
		}
	}
	return nil
}

func (t *tx) alterSQL(l *wire.Layer, tb *table, c store.ColumnChange) (statements []string, err error) {
	alter := "ALTER TABLE " + tb.sql()
	var old *column
	if c.Old != nil {
		old = tb.column(localName(c.Old.Name))
	}
	if c.New == nil {
		if old != nil {
			statements = []string{alter + " DROP COLUMN " + ident(old.name)}
		}
		return statements, nil
	}
	name, local := localName(c.New.Name), tb.column(localName(c.New.Name))
	if old != nil && old.name != name {
		local, statements = old, []string{alter + " RENAME COLUMN " + ident(old.name) + " TO " + ident(name)}
	}
	if local == nil && c.Old != nil || local != nil && !c.Retyped {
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
		sql := fmt.Sprintf("%s ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %[2]s TYPE %[3]s USING %[2]s::text::%[3]s", alter, ident(name), declared)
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
func (t *tx) declaredFor(l *wire.Layer, c *wire.Column) (string, error) {
	if c.Engine == Engine {
		// A definition from PostgreSQL brings its own types along.
		if known, err := t.exists("SELECT WHERE to_regtype($1) IS NOT NULL", text(c.Declared)); known || err != nil || l.Origin.Engine == Engine {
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

// Untrack implements [store.Tx]. The triggers go with their function.
func (t *tx) Untrack(l *wire.Layer) error {
	if t.level != store.Write {
		return store.ErrNeedsWrite
	}
	delete(t.tracked, l.ID)
	return t.script(fmt.Sprintf(`SET CONSTRAINTS ALL IMMEDIATE; DROP FUNCTION IF EXISTS %s() CASCADE; SET CONSTRAINTS ALL DEFERRED;
		DELETE FROM satchel_sync.notes WHERE layer = %d; DELETE FROM satchel_sync.locks WHERE layer = %[2]d; DELETE FROM satchel_sync.tracked WHERE layer = %[2]d`, functionName(l), l.ID))
}

// Unlink implements [store.Tx].
func (t *tx) Unlink(l *wire.Layer) error {
	p, err := t.placeOf(l)
	if err != nil {
		return err
	}
	keys, err := t.all("SELECT conname FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'f' AND conparentid = 0", text(p.sql()))
	for _, r := range keys {
		err = cmp.Or(err, t.script("SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE "+p.sql()+" DROP CONSTRAINT "+ident(r.text(0))+"; SET CONSTRAINTS ALL DEFERRED"))
	}
	return err
}

// Uninstall implements [store.Tx]. The schema stays if someone has put anything else into it.
func (t *tx) Uninstall() error {
	t.uninstalled = true
	if err := t.script("DROP TABLE satchel_sync.state, satchel_sync.tracked, satchel_sync.notes, satchel_sync.locks, satchel_sync.marker; DROP FUNCTION satchel_sync.spell"); err != nil {
		return err
	}
	_, _, err := t.try("DROP SCHEMA satchel_sync")
	return err
}
