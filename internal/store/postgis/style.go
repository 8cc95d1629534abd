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
		rows, err := t.all(`SELECT stylename, styleqml::text, stylesld::text FROM public.layer_styles
			WHERE f_table_schema = $1 AND f_table_name = $2 AND useasdefault ORDER BY update_time DESC, id DESC LIMIT 1`, text(p.schema), text(p.name))
		if rows != nil {
			s = &wire.Style{Name: rows[0].text(0), QML: rows[0].text(1), SLD: rows[0].text(2)}
		}
		return err
	})
	return s, err
}

// SetStyle implements [store.Tx].
func (t *tx) SetStyle(l *wire.Layer, s *wire.Style) error {
	p, geometry := t.tracked[l.ID], "NULL"
	for i := len(l.Columns) - 1; i >= 0; i-- {
		if l.Columns[i].Spatial != nil {
			geometry = quote(localName(l.Columns[i].Name))
		}
	}
	of := fmt.Sprintf("f_table_schema = %s AND f_table_name = %s", quote(p.schema), quote(p.name))
	return t.optionally(func() error {
		there, err := t.exists("SELECT WHERE to_regclass('public.layer_styles') IS NOT NULL")
		if err == nil && !there {
			err = t.script(`CREATE TABLE public.layer_styles (id serial PRIMARY KEY, f_table_catalog varchar, f_table_schema varchar, f_table_name varchar,
				f_geometry_column varchar, stylename text, styleqml xml, stylesld xml, useasdefault boolean, description text,
				owner varchar(63) DEFAULT current_user, ui xml, update_time timestamp DEFAULT current_timestamp, type varchar);
				GRANT SELECT ON public.layer_styles TO PUBLIC`)
		}
		if err == nil {
			err = t.script(fmt.Sprintf("DELETE FROM public.layer_styles WHERE %s AND stylename = %s; UPDATE public.layer_styles SET useasdefault = false WHERE %[1]s", of, quote(s.Name)))
		}
		if err == nil {
			_, err = t.exec(fmt.Sprintf(`INSERT INTO public.layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, stylename, styleqml, stylesld, useasdefault)
				VALUES (current_database(), %s, %s, %s, $1, XMLPARSE(DOCUMENT $2), XMLPARSE(DOCUMENT nullif($3, '')), true)`, quote(p.schema), quote(p.name), geometry),
				text(s.Name), text(s.QML), text(s.SLD))
		}
		return err
	})
}
