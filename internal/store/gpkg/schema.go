package gpkg

import (
	"errors"
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// GDAL lists no table whose name starts with gpkgext_.
const (
	prefix      = "gpkgext_satchel_"
	stateTable  = prefix + "state"
	notesTable  = prefix + "notes"
	locksTable  = prefix + "locks"
	markerTable = prefix + "marker"
)

// maxKey is the most columns that a key can have. The tables of notes and locks have that many, from k0 on.
const maxKey = 8

func keyColumns(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("k%d", i)
	}
	return names
}

// notesSQL makes the table of notes. It has no index and no constraint, so that writing one cannot fail.
func notesSQL() string {
	const now = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"
	return fmt.Sprintf("CREATE TABLE %s (layer INTEGER, op INTEGER, %s, at INTEGER DEFAULT (%s))",
		notesTable, strings.Join(keyColumns(maxKey), ", "), now)
}

// Upgrade implements [store.Tx].
func (t *tx) Upgrade(from int) error {
	if from >= 2 {
		return nil
	}
	if err := t.meta.conformWKT2(); err != nil {
		return err
	}
	if err := t.register.renewRtreeTriggers(); err != nil {
		return err
	}
	// SQLite cannot add a column whose default is an expression. A note's rowid
	// stands in for its time, since that too is the same in every copy of the file.
	return t.conn.Exec(fmt.Sprintf(`
		CREATE TEMP TABLE satchel_notes AS SELECT *, rowid - (1 << 39) FROM %[1]s;
		DROP TABLE %[1]s;
		%[2]s;
		INSERT INTO %[1]s SELECT * FROM temp.satchel_notes;
		DROP TABLE temp.satchel_notes`, notesTable, notesSQL()))
}

func (t *tx) install() error {
	keys := strings.Join(keyColumns(maxKey), ", ")
	err := t.conn.Exec(notesSQL() + `;
		CREATE TABLE ` + locksTable + ` (layer INTEGER, ` + keys + `);
		CREATE INDEX ` + locksTable + `_key ON ` + locksTable + ` (layer, k0);
		CREATE TABLE ` + markerTable + ` (writing INTEGER)`)
	if err != nil {
		return err
	}
	if err := t.Install(); err != nil {
		return err
	}
	for _, name := range []string{stateTable, notesTable, locksTable, markerTable} {
		if err := t.meta.registerOwn(name); err != nil {
			return err
		}
	}
	return nil
}

// registerOwn records that a table is one of satchel's.
func (meta metadata) registerOwn(table string) error {
	const definition = "https://github.com/satchel-sync/satchel/blob/main/docs/geopackage.md"
	return meta.register(table, null, "satchel_sync", definition, "write-only")
}

// register records that a table uses an extension, unless that is known.
func (meta metadata) register(table string, column wire.Value, name, definition, scope string) error {
	if err := meta.ensure("gpkg_extensions"); err != nil {
		return err
	}
	return meta.conn.Run(`INSERT INTO gpkg_extensions (table_name, column_name, extension_name, definition, scope)
		SELECT ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS (SELECT 1 FROM gpkg_extensions
			WHERE lower(table_name) = lower(?1) AND lower(column_name) IS lower(?2) AND extension_name = ?3)`,
		text(table), column, text(name), text(definition), text(scope))
}

// queryIfExists queries one of the standard's tables that a file need not have.
func (meta metadata) queryIfExists(table, sql string, args ...wire.Value) ([]wire.Row, error) {
	if ok, err := meta.hasTable(table); !ok {
		return nil, err
	}
	return meta.conn.All(sql, args...)
}

// ensure makes one of the standard's optional tables if the file lacks it.
func (meta metadata) ensure(table string) error {
	columns, ok := standardTables[table]
	if !ok {
		return fmt.Errorf("%q is not a GeoPackage table that satchel fills", table)
	}
	version, err := meta.version()
	if err != nil {
		return err
	}
	if version < version11 {
		for name, old := range oldNames {
			columns = strings.ReplaceAll(columns, name, old)
		}
	}
	return meta.conn.Run("CREATE TABLE IF NOT EXISTS " + table + " (" + columns + ")")
}

var standardTables = map[string]string{
	"gpkg_extensions": `table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL,
		scope TEXT NOT NULL, CONSTRAINT ge_tce UNIQUE (table_name, column_name, extension_name)`,
	"gpkg_geometry_columns": geometryColumns,
	"gpkg_data_columns": `table_name TEXT NOT NULL, column_name TEXT NOT NULL, name TEXT, title TEXT, description TEXT,
		mime_type TEXT, constraint_name TEXT, CONSTRAINT pk_gdc PRIMARY KEY (table_name, column_name),
		CONSTRAINT gdc_tn UNIQUE (table_name, name)`,
	"gpkg_data_column_constraints": `constraint_name TEXT NOT NULL, constraint_type TEXT NOT NULL, value TEXT,
		min NUMERIC, min_is_inclusive BOOLEAN, max NUMERIC, max_is_inclusive BOOLEAN, description TEXT,
		CONSTRAINT gdcc_ntv UNIQUE (constraint_name, constraint_type, value)`,
	"gpkgext_relations": `id INTEGER PRIMARY KEY AUTOINCREMENT, base_table_name TEXT NOT NULL,
		base_primary_column TEXT NOT NULL DEFAULT 'id', related_table_name TEXT NOT NULL,
		related_primary_column TEXT NOT NULL DEFAULT 'id', relation_name TEXT NOT NULL,
		mapping_table_name TEXT NOT NULL UNIQUE`,
}

const geometryColumns = `table_name TEXT NOT NULL, column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
	srs_id INTEGER NOT NULL, z TINYINT NOT NULL, m TINYINT NOT NULL,
	CONSTRAINT pk_geom_cols PRIMARY KEY (table_name, column_name),
	CONSTRAINT uk_gc_table_name UNIQUE (table_name),
	CONSTRAINT fk_gc_tn FOREIGN KEY (table_name) REFERENCES gpkg_contents (table_name),
	CONSTRAINT fk_gc_srs FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys (srs_id)`

// emptyGeoPackage is version 1.2, the newest that old GDAL opens with no warning.
const emptyGeoPackage = `BEGIN;
PRAGMA application_id = 0x47504B47;
PRAGMA user_version = 10200;
CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY,
	organization TEXT NOT NULL, organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
	description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
	min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER,
	CONSTRAINT fk_gc_r_srs_id FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys (srs_id));
CREATE TABLE gpkg_geometry_columns (` + geometryColumns + `);
CREATE TABLE gpkg_ogr_contents (table_name TEXT NOT NULL PRIMARY KEY, feature_count INTEGER DEFAULT NULL);
INSERT INTO gpkg_spatial_ref_sys VALUES
	('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
	('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL),
	('WGS 84 geodetic', 4326, 'EPSG', 4326, 'GEOGCS["WGS 84",DATUM["WGS_1984",` +
	`SPHEROID["WGS 84",6378137,298.257223563,AUTHORITY["EPSG","7030"]],AUTHORITY["EPSG","6326"]],` +
	`PRIMEM["Greenwich",0,AUTHORITY["EPSG","8901"]],UNIT["degree",0.0174532925199433,AUTHORITY["EPSG","9122"]],` +
	`AXIS["Latitude",NORTH],AXIS["Longitude",EAST],AUTHORITY["EPSG","4326"]]', NULL);
COMMIT`

// Uninstall implements [store.Tx].
func (t *tx) Uninstall() error {
	t.uninstalled = true
	return errors.Join(t.dropAll(prefix+"*"), t.conn.Run("DELETE FROM gpkg_extensions WHERE table_name GLOB ?", text(prefix+"*")))
}
