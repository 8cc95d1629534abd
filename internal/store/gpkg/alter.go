package gpkg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Locate implements [store.Tx].
func (t *tx) Locate(l *wire.Layer) (store.Location, error) {
	at := store.Location{Name: tableName(l)}
	there, err := t.meta.hasTable(at.Name)
	if !there {
		return at, err
	}
	at.Exists = true
	views, err := t.meta.objectsWhere(func(o object) bool { return o.kind == "view" && o.key == foldName(at.Name) })
	if err != nil || views != nil {
		return at, err
	}
	v, err := t.conn.One("SELECT 1 FROM " + ident(at.Name) + " LIMIT 1")
	at.Occupied = v.Num == 1
	return at, err
}

// Alter implements [store.Tx].
func (t *tx) Alter(l *wire.Layer, changes []store.ColumnChange) error {
	delete(t.tables, l.ID)
	for _, c := range changes {
		err := t.remodel.alterColumn(tableName(l), c)
		if errors.Is(err, sqlite3.ERROR) || errors.Is(err, sqlite3.CONSTRAINT) || errors.Is(err, store.ErrNoTable) {
			const message = "its column %q cannot be changed as at central (%s); remove what is in the way"
			return &store.UnfitError{Reason: fmt.Sprintf(message, c.Name(), reason(err))}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// declaredFor returns the type that a column is declared with in a GeoPackage.
func declaredFor(c *wire.Column) string {
	if c.Engine == Engine {
		return c.Declared
	}
	return sqlType(c)
}

// alterColumn makes one change to the named table, unless the table has it already.
func (t remodeller) alterColumn(name string, c store.ColumnChange) error {
	tb, err := t.meta.inspect(name)
	if err != nil {
		return err
	}
	alter := "ALTER TABLE " + ident(tb.name)
	switch {
	case tb.view:
		return nil
	case c.New == nil && tb.column(c.Old.Name) == nil:
		return nil
	case c.New == nil:
		return t.dropColumn(tb, c.Old.Name)
	case c.Old != nil && c.Old.Name != c.New.Name && tb.column(c.Old.Name) != nil && tb.column(c.Old.Name).name != c.New.Name:
		if err := t.conn.Run(alter + " RENAME COLUMN " + ident(c.Old.Name) + " TO " + ident(c.New.Name)); err != nil {
			return err
		}
		_, err := t.meta.queryIfExists("gpkg_data_columns",
			"UPDATE gpkg_data_columns SET column_name = ? WHERE table_name = ? COLLATE NOCASE AND column_name = ? COLLATE NOCASE",
			text(c.New.Name), text(tb.name), text(c.Old.Name))
		if err != nil {
			return err
		}
		// The same change may also give the column a new type.
		c.Old = c.New
		return t.alterColumn(name, c)
	case c.Old == nil && tb.column(c.New.Name) == nil && !c.New.Hidden:
		return t.conn.Run(alter + " ADD COLUMN " + addedColumn(c.New.Name, c.New))
	case c.Retyped && tb.column(c.New.Name) != nil && !sameName(tb.column(c.New.Name).declared, declaredFor(c.New)):
		return t.retype(tb, c.New)
	}
	return nil
}

func addedColumn(name string, c *wire.Column) string {
	sql := ident(name) + " " + declaredFor(c)
	if len(c.Default) == 1 {
		sql += " DEFAULT " + defaultLiteral(c)
		if c.NotNull {
			sql += " NOT NULL"
		}
	}
	return sql
}

// indexesOn returns the indexes that were made apart from the table, and use a column.
func (tb *table) indexesOn(column string) []index {
	return slices.DeleteFunc(slices.Clone(tb.indexes), func(x index) bool {
		return x.sql == "" || !slices.ContainsFunc(x.columns, func(name string) bool { return sameName(name, column) })
	})
}

// dropColumn first drops what SQLite would refuse it for. Track puts satchel's own triggers back.
func (t remodeller) dropColumn(tb *table, column string) error {
	own, err := t.conn.All(
		"SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE "+
			"AND (name GLOB ? OR name GLOB ? OR name GLOB ?)",
		text(tb.name), text(prefix+"*_replace_*"), text(prefix+"*_owner_*"), text(prefix+"*_rule_*"))
	for _, r := range own {
		err = errors.Join(err, t.conn.Run("DROP TRIGGER "+ident(r[0].Data)))
	}
	for _, x := range tb.indexesOn(column) {
		err = errors.Join(err, t.conn.Run("DROP INDEX "+ident(x.name)))
	}
	if err == nil {
		err = t.conn.Run("ALTER TABLE " + ident(tb.name) + " DROP COLUMN " + ident(column))
	}
	if err == nil {
		_, err = t.meta.queryIfExists("gpkg_data_columns",
			"DELETE FROM gpkg_data_columns WHERE table_name = ? COLLATE NOCASE AND column_name = ? COLLATE NOCASE",
			text(tb.name), text(column))
	}
	return err
}

// retype goes by way of a new column, since SQLite cannot change one's type.
func (t remodeller) retype(tb *table, c *wire.Column) error {
	const spare = prefix + "column"
	table := ident(tb.name)
	if err := t.conn.Run("ALTER TABLE " + table + " ADD COLUMN " + addedColumn(spare, c)); err != nil {
		return err
	}
	copyValues := func() error { return t.conn.Run("UPDATE " + table + " SET " + spare + " = " + ident(c.Name)) }
	if err := t.withoutGuards(tb, copyValues); err != nil {
		return err
	}
	if err := t.dropColumn(tb, c.Name); err != nil {
		return err
	}
	err := t.conn.Run("ALTER TABLE " + table + " RENAME COLUMN " + spare + " TO " + ident(c.Name))
	for _, x := range tb.indexesOn(c.Name) {
		err = errors.Join(err, t.conn.Run(x.sql))
	}
	return err
}
