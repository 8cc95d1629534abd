package gpkg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/wire"
)

// readComments gives a layer the descriptions of its table and its columns.
func (meta metadata) readComments(l *wire.Layer) error {
	table := text(l.Origin.Table)
	comment, err := meta.conn.One("SELECT description FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE", table)
	l.Comment = comment.Data
	rows, failure := meta.queryIfExists("gpkg_data_columns",
		"SELECT column_name, description FROM gpkg_data_columns WHERE table_name = ? COLLATE NOCASE", table)
	for _, r := range rows {
		if i := places(l, []string{r[0].Data})[0]; i >= 0 {
			l.Columns[i].Comment = r[1].Data
		}
	}
	return cmp.Or(err, failure)
}

// rulesSum returns a hash of a table's SQL, and of what the standard's tables say about it.
func (meta metadata) rulesSum(tb *table) (uint64, error) {
	catalog, err := meta.readCatalog(tb)
	return xxhash.Sum64String(fmt.Sprint(tb.schema, catalog)), err
}

// writeComments records, for a layer of another engine, what QGIS shows as comments and as pick lists.
func (meta metadata) writeComments(l *wire.Layer) error {
	if l.Origin.Engine == Engine {
		return nil
	}
	table := text(tableName(l))
	err := meta.conn.Run("UPDATE gpkg_contents SET description = ?1 WHERE table_name = ?2 COLLATE NOCASE AND ?1 != ''",
		text(l.Comment), table)
	described := func(c wire.Column) bool { return c.Comment != "" || c.Choices != nil }
	if err != nil || !slices.ContainsFunc(l.Columns, described) {
		return err
	}
	if err := meta.prepareCatalog(table.Data, "gpkg_data_columns"); err != nil {
		return err
	}
	for _, c := range l.Columns {
		// QGIS takes a list in this table to mean that the new part of a split feature starts with no value.
		if main := mainGeometry(l); main != nil && main.Spatial.Type != "POINT" {
			c.Choices = nil
		}
		if described(c) {
			err = cmp.Or(err, meta.writeComment(table, &c))
		}
	}
	return err
}

func (meta metadata) writeComment(table wire.Value, c *wire.Column) error {
	const row = " gpkg_data_columns WHERE table_name = ?1 COLLATE NOCASE AND column_name = ?2 COLLATE NOCASE"
	column := text(c.Name)
	list := null
	if c.Choices != nil {
		// The standard asks for a name in lower case.
		list = text(foldName(table.Data + "." + c.Name))
	}
	err := cmp.Or(
		meta.conn.Run("INSERT INTO gpkg_data_columns (table_name, column_name) SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM"+row+")",
			table, column),
		meta.conn.Run("UPDATE gpkg_data_columns SET description = nullif(?3, ''), constraint_name = coalesce(?4, constraint_name) "+
			"WHERE rowid IN (SELECT rowid FROM"+row+")", table, column, text(c.Comment), list),
		meta.conn.Run("DELETE FROM gpkg_data_column_constraints WHERE constraint_name = ?", list),
	)
	for _, label := range c.Choices {
		const insert = "INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value) VALUES (?, 'enum', ?)"
		err = cmp.Or(err, meta.conn.Run(insert, list, text(label)))
	}
	return err
}

// renewCatalog gives a table of this engine's the aliases, descriptions and value lists that it has at central.
func (meta metadata) renewCatalog(l *wire.Layer) error {
	for _, c := range l.Origin.Catalog {
		for _, row := range c.Rows {
			var err error
			switch {
			case c.Table == "gpkg_data_columns" && len(row) > 1:
				_, err = meta.queryIfExists(c.Table, "DELETE FROM gpkg_data_columns WHERE table_name = ? AND column_name = ?",
					row[0], row[1])
			case c.Table == "gpkg_data_column_constraints" && len(row) > 0:
				_, err = meta.queryIfExists(c.Table, "DELETE FROM gpkg_data_column_constraints WHERE constraint_name = ?", row[0])
			}
			if err != nil {
				return err
			}
		}
	}
	return meta.writeCatalog(tableName(l), l.Origin.Catalog)
}
