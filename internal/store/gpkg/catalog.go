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
	{"gpkg_contents", "table_name data_type identifier description", "lower(table_name) = ?"},
	{"gpkg_data_columns", "table_name column_name name title description mime_type constraint_name", "lower(table_name) = ?"},
	{
		"gpkg_data_column_constraints", "constraint_name constraint_type value min min_is_inclusive max max_is_inclusive description",
		"constraint_name IN (SELECT constraint_name FROM gpkg_data_columns WHERE lower(table_name) = ?)",
	},
	{
		"gpkgext_relations", "base_table_name base_primary_column related_table_name related_primary_column relation_name mapping_table_name",
		"lower(mapping_table_name) = ?",
	},
}

// oldNames are the spellings of version 1.0.
var oldNames = map[string]string{"min_is_inclusive": "minIsInclusive", "max_is_inclusive": "maxIsInclusive"}

func (t *tx) readCatalog(tb *table) ([]wire.CatalogRows, error) {
	var out []wire.CatalogRows
	described := false
	for _, q := range catalogQueries {
		ok, err := t.hasTable(q.table)
		if err != nil {
			return nil, err
		}
		if !ok || q.table == "gpkg_data_column_constraints" && !described {
			continue
		}
		source, err := t.inspect(q.table)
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
		rows, err := t.conn.All("SELECT "+list+" FROM "+q.table+" WHERE "+q.where, text(foldName(tb.name)))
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

func (t *tx) writeCatalog(table string, catalog []wire.CatalogRows) error {
	for _, c := range catalog {
		if !slices.ContainsFunc(catalogQueries, func(q catalogQuery) bool { return q.table == c.Table }) {
			continue
		}
		if err := t.prepareCatalog(table, c.Table); err != nil {
			return err
		}
		same := store.Join(c.Columns, " AND ", func(i int, name string) string { return fmt.Sprintf("%s IS ?%d", ident(name), i+1) })
		values := store.Join(c.Columns, ", ", func(i int, _ string) string { return fmt.Sprintf("?%d", i+1) })
		insert := fmt.Sprintf("INSERT OR IGNORE INTO %s (%s) SELECT %s WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE %[4]s)",
			c.Table, identList(c.Columns), values, same)
		for _, row := range c.Rows {
			if err := t.conn.Run(insert, row...); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepareCatalog makes a catalogue table, and registers the extension that it is part of.
func (t *tx) prepareCatalog(layerTable, catalogTable string) error {
	name, definition := "gpkg_schema", "http://www.geopackage.org/spec120/#extension_schema"
	tables := []string{"gpkg_data_columns", "gpkg_data_column_constraints"}
	switch catalogTable {
	case "gpkg_contents":
		return nil
	case "gpkgext_relations":
		name, definition, tables = "gpkg_related_tables", "http://www.geopackage.org/18-000.html", []string{catalogTable}
		if err := t.register(layerTable, null, name, definition, "read-write"); err != nil {
			return err
		}
	}
	for _, table := range tables {
		if err := t.ensure(table); err != nil {
			return err
		}
		if err := t.register(table, null, name, definition, "read-write"); err != nil {
			return err
		}
	}
	return nil
}

const wkt2Column = "definition_12_063"

func (t *tx) hasWKT2() (bool, error) {
	tb, err := t.inspect("gpkg_spatial_ref_sys")
	return err == nil && tb.column(wkt2Column) != nil, err
}

func (t *tx) readCRS(id int32) (crs wire.CRS, found bool, err error) {
	wkt2 := "NULL"
	if ok, err := t.hasWKT2(); err != nil {
		return crs, false, err
	} else if ok {
		wkt2 = "nullif(" + wkt2Column + ", 'undefined')"
	}
	rows, err := t.conn.All("SELECT srs_name, organization, organization_coordsys_id, definition, description, "+wkt2+
		" FROM gpkg_spatial_ref_sys WHERE srs_id = ?", num(int64(id)))
	if rows == nil {
		return wire.CRS{ID: id}, false, err
	}
	r := rows[0]
	return wire.CRS{ID: id, Name: r[0].Data, Authority: r[1].Data, Code: r[2].Num, WKT: r[3].Data, Description: r[4].Data, WKT2: r[5].Data}, true, nil
}

// firstCustomSRS is where GDAL too starts to number systems of the user's own.
const firstCustomSRS = 100000

// writeCRS returns the id of crs in this file: its own, unless that is taken by
// another system.
func (t *tx) writeCRS(crs wire.CRS) (int32, error) {
	if crs.WKT == "" {
		crs.WKT = "undefined"
	}
	if crs.Authority == "" {
		crs.Authority, crs.Code = "NONE", int64(crs.ID)
	}
	for id := crs.ID; ; id = max(id+1, firstCustomSRS) {
		there, found, err := t.readCRS(id)
		if err != nil {
			return 0, err
		}
		if !found {
			return id, t.insertCRS(id, crs)
		}
		named := !sameName(crs.Authority, "NONE") && sameName(there.Authority, crs.Authority) && there.Code == crs.Code
		if named || id == 0 || id == -1 || there.WKT == crs.WKT && there.WKT2 == crs.WKT2 {
			return id, nil
		}
	}
}

func (t *tx) insertCRS(id int32, crs wire.CRS) error {
	columns := "srs_name, srs_id, organization, organization_coordsys_id, definition, description"
	row := wire.Row{text(crs.Name), num(int64(id)), text(crs.Authority), num(crs.Code), text(crs.WKT), text(crs.Description)}
	extended, err := t.hasWKT2()
	if err != nil {
		return err
	}
	if !extended && crs.WKT2 != "" && crs.WKT == "undefined" {
		if err := t.conn.Run("ALTER TABLE gpkg_spatial_ref_sys ADD COLUMN " + wkt2Column + " TEXT NOT NULL DEFAULT 'undefined'"); err != nil {
			return err
		}
		if err := t.register("gpkg_spatial_ref_sys", text(wkt2Column), "gpkg_crs_wkt", "http://www.geopackage.org/spec120/#extension_crs_wkt", "read-write"); err != nil {
			return err
		}
		extended = true
	}
	if extended {
		if crs.WKT2 == "" {
			crs.WKT2 = "undefined"
		}
		columns, row = columns+", "+wkt2Column, append(row, text(crs.WKT2))
	}
	return t.conn.Run("INSERT INTO gpkg_spatial_ref_sys ("+columns+") VALUES ("+placeholders(len(row))+")", row...)
}
