package gpkg

import (
	"errors"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Style implements [store.Tx]. It picks the row that QGIS does.
func (t *tx) Style(l *wire.Layer) (*wire.Style, error) {
	rows, err := t.meta.queryIfExists("layer_styles", `SELECT styleName, styleQML, styleSLD FROM layer_styles
		WHERE f_table_name = ? COLLATE NOCASE AND useAsDefault ORDER BY update_time DESC, _rowid_ DESC LIMIT 1`, text(tableName(l)))
	if rows == nil {
		return nil, t.unlessMalformed(err)
	}
	var s wire.Style
	unpack(rows[0], &s.Name, &s.QML, &s.SLD)
	return &s, nil
}

// unlessMalformed ignores a table of that name that is not QGIS's: a style is no reason to stop a sync.
func (t *tx) unlessMalformed(err error) error {
	if err != nil && errors.Is(t.refusal(err), err) {
		return err
	}
	return nil
}

// stylesTableSQL makes the table as QGIS does. SQLite keeps this text in the file, with its white space.
const stylesTableSQL = `CREATE TABLE IF NOT EXISTS layer_styles (id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
				f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256), ` +
	`styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
				useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), ` +
	`update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')));
	INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) VALUES ('layer_styles', 'attributes', 'layer_styles')`

// SetStyle implements [store.Tx].
func (t *tx) SetStyle(l *wire.Layer, s *wire.Style) error {
	geometry := ""
	if c := mainGeometry(l); c != nil {
		geometry = c.Name
	}
	table := text(tableName(l))
	return t.unlessMalformed(t.Savepoint(func() error {
		err := t.conn.Exec(stylesTableSQL)
		if err == nil {
			err = t.conn.Run("DELETE FROM layer_styles WHERE f_table_name = ? AND styleName = ?", table, text(s.Name))
		}
		if err == nil {
			err = t.conn.Run("UPDATE layer_styles SET useAsDefault = 0 WHERE f_table_name = ?", table)
		}
		if err != nil {
			return err
		}
		return t.conn.Run(`INSERT INTO layer_styles
			(f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, styleSLD, useAsDefault)
			VALUES ('', '', ?, ?, ?, ?, ?, 1)`, table, text(geometry), text(s.Name), text(s.QML), text(s.SLD))
	}))
}
