package gpkg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// catalogQuery finds the rows of one of the standard's tables that describe a
// layer: its title, field aliases, value lists and relations.
type catalogQuery struct{ table, columns, where string }

var catalogQueries = []catalogQuery{
	{
		table:   "gpkg_contents",
		columns: "table_name data_type identifier description",
		where:   "lower(table_name) = ?",
	},
	{
		table:   "gpkg_data_columns",
		columns: "table_name column_name name title description mime_type constraint_name",
		where:   "lower(table_name) = ?",
	},
	{
		table:   "gpkg_data_column_constraints",
		columns: "constraint_name constraint_type value min min_is_inclusive max max_is_inclusive description",
		where:   "constraint_name IN (SELECT constraint_name FROM gpkg_data_columns WHERE lower(table_name) = ?)",
	},
	{
		table:   "gpkgext_relations",
		columns: "base_table_name base_primary_column related_table_name related_primary_column relation_name mapping_table_name",
		where:   "lower(mapping_table_name) = ?",
	},
}

// oldNames are the spellings of version 1.0.
var oldNames = map[string]string{"min_is_inclusive": "minIsInclusive", "max_is_inclusive": "maxIsInclusive"}

// readCatalog returns the rows of the standard's tables that travel with a layer.
func (meta metadata) readCatalog(tb *table) ([]wire.CatalogRows, error) {
	var out []wire.CatalogRows
	described := false
	for _, q := range catalogQueries {
		ok, err := meta.hasTable(q.table)
		if err != nil {
			return nil, err
		}
		if !ok || q.table == "gpkg_data_column_constraints" && !described {
			continue
		}
		source, err := meta.inspect(q.table)
		if err != nil {
			return nil, err
		}
		names := strings.Fields(q.columns)
		list := store.Join(names, ", ", func(_ int, name string) string {
			for _, spelt := range []string{name, oldNames[name]} {
				if source.column(spelt) != nil {
					return ident(spelt)
				}
			}
			return "NULL"
		})
		rows, err := meta.conn.All("SELECT "+list+" FROM "+q.table+" WHERE "+q.where, text(foldName(tb.name)))
		if err != nil {
			return nil, err
		}
		if rows != nil {
			described = described || q.table == "gpkg_data_columns"
			out = append(out, wire.CatalogRows{Table: q.table, Columns: names, Rows: rows})
		}
	}
	return out, nil
}

// writeCatalog adds those of a layer's catalogue rows that the file lacks. It writes only to tables that readCatalog reads.
func (meta metadata) writeCatalog(table string, catalog []wire.CatalogRows) error {
	for _, c := range catalog {
		if !slices.ContainsFunc(catalogQueries, func(q catalogQuery) bool { return q.table == c.Table }) {
			continue
		}
		if err := meta.prepareCatalog(table, c.Table); err != nil {
			return err
		}
		target, err := meta.inspect(c.Table)
		if err != nil {
			return err
		}
		c.Columns = slices.Clone(c.Columns)
		for i, name := range c.Columns {
			if old := oldNames[name]; old != "" && target.column(old) != nil {
				c.Columns[i] = old
			}
		}
		same := store.Join(c.Columns, " AND ", func(i int, name string) string { return fmt.Sprintf("%s IS ?%d", ident(name), i+1) })
		values := store.Join(c.Columns, ", ", func(i int, _ string) string { return fmt.Sprintf("?%d", i+1) })
		insert := fmt.Sprintf("INSERT OR IGNORE INTO %s (%s) SELECT %s WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE %[4]s)",
			c.Table, identList(c.Columns), values, same)
		for _, row := range c.Rows {
			if err := meta.conn.Run(insert, row...); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepareCatalog makes a catalogue table, and registers the extension that it is part of.
func (meta metadata) prepareCatalog(layerTable, catalogTable string) error {
	name := "gpkg_schema"
	definition := "http://www.geopackage.org/spec120/#extension_schema"
	tables := []string{"gpkg_data_columns", "gpkg_data_column_constraints"}
	switch catalogTable {
	case "gpkg_contents":
		return nil
	case "gpkgext_relations":
		name = "gpkg_related_tables"
		definition = "http://www.geopackage.org/18-000.html"
		tables = []string{catalogTable}
		if err := meta.register(layerTable, null, name, definition, "read-write"); err != nil {
			return err
		}
	}
	for _, table := range tables {
		if err := meta.ensure(table); err != nil {
			return err
		}
		if err := meta.register(table, null, name, definition, "read-write"); err != nil {
			return err
		}
	}
	return nil
}
