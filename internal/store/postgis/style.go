package postgis

import (
	"errors"
	"fmt"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// optionally runs fn, and ignores the database's objections: QGIS's table may
// be another role's, and a style is no reason to stop a sync.
func (t *tx) optionally(fn func() error) error {
	err := t.Savepoint(func() error { return t.refusal(fn()) })
	if _, refused := errors.AsType[*store.RefusedError](err); refused {
		return nil
	}
	return err
}

// Style implements [store.Tx].
func (t *tx) Style(l *wire.Layer) (s *wire.Style, err error) {
	if there, err := t.exists("SELECT WHERE to_regclass('public.layer_styles') IS NOT NULL"); !there {
		return nil, err
	}
	p := t.tracked[l.ID]
	err = t.optionally(func() error {
		const query = `SELECT stylename, styleqml::text, stylesld::text FROM public.layer_styles
			WHERE f_table_schema = $1 AND f_table_name = $2 AND useasdefault ORDER BY update_time DESC, id DESC LIMIT 1`
		var style wire.Style
		params := []param{text(p.schema), text(p.name)}
		found, err := t.scanRow(query, params, orEmpty(&style.Name), orEmpty(&style.QML), orEmpty(&style.SLD))
		if found {
			s = &style
		}
		return err
	})
	return s, err
}

// stylesTableSQL makes the table as QGIS does.
const stylesTableSQL = `CREATE TABLE public.layer_styles (
	id serial PRIMARY KEY, f_table_catalog varchar, f_table_schema varchar, f_table_name varchar,
	f_geometry_column varchar, stylename text, styleqml xml, stylesld xml, useasdefault boolean, description text,
	owner varchar(63) DEFAULT current_user, ui xml, update_time timestamp DEFAULT current_timestamp, type varchar);
	GRANT SELECT ON public.layer_styles TO PUBLIC`

// SetStyle implements [store.Tx].
func (t *tx) SetStyle(l *wire.Layer, s *wire.Style) error {
	p := t.tracked[l.ID]
	geometry := "NULL"
	if i := l.Geometry(); i >= 0 {
		geometry = quote(columnName(l, l.Columns[i].Name))
	}
	ofLayer := fmt.Sprintf("f_table_schema = %s AND f_table_name = %s", quote(p.schema), quote(p.name))
	makeRoom := fmt.Sprintf(`DELETE FROM public.layer_styles WHERE %s AND stylename = %s;
		UPDATE public.layer_styles SET useasdefault = false WHERE %[1]s`, ofLayer, quote(s.Name))
	insert := fmt.Sprintf(`INSERT INTO public.layer_styles
		(f_table_catalog, f_table_schema, f_table_name, f_geometry_column, stylename, styleqml, stylesld, useasdefault)
		VALUES (current_database(), %s, %s, %s, $1, XMLPARSE(DOCUMENT $2), XMLPARSE(DOCUMENT nullif($3, '')), true)`,
		quote(p.schema), quote(p.name), geometry)
	return t.optionally(func() error {
		there, err := t.exists("SELECT WHERE to_regclass('public.layer_styles') IS NOT NULL")
		if err != nil {
			return err
		}
		if !there {
			if err := t.script(stylesTableSQL); err != nil {
				return err
			}
		}
		if err := t.script(makeRoom); err != nil {
			return err
		}
		_, err = t.exec(insert, text(s.Name), text(s.QML), text(s.SLD))
		return err
	})
}
