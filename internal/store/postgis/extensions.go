package postgis

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Each database puts an extension in a schema of its own choice. So a unit runs central's statements with its own
// schemas in place of central's, and with all of them on the search path.

// extensionsOf returns the extensions whose types a table has, and btree_gist if an index may need it.
func (cat catalog) extensionsOf(tb *table) ([]wire.Extension, error) {
	const query = `SELECT quote_ident(x.extname), x.extnamespace::regnamespace::text FROM pg_extension x
		WHERE EXISTS (SELECT FROM pg_depend p JOIN pg_type y ON p.objid IN (y.oid, y.typelem, y.typbasetype)
				WHERE p.classid = 'pg_type'::regclass AND p.deptype = 'e' AND p.refobjid = x.oid AND y.oid = ANY ($1::oid[]))
			OR x.extname = 'btree_gist' AND EXISTS (SELECT FROM pg_index WHERE indrelid = $2::oid AND indisexclusion)
		ORDER BY 1`
	used, err := collect(cat.session, pgx.RowToStructByPos[wire.Extension], query, numbers(tb.typeOIDs()), number(tb.oid))
	if len(used) == 0 {
		return nil, err
	}
	return used, err
}

// localise gives the types, functions and operators of central's extensions the schemas that they have here.
func (t definer) localise(l *wire.Layer, sql string) (string, error) {
	const query = `SELECT x.extnamespace::regnamespace::text,
			ARRAY(SELECT coalesce(y.typname, f.proname, o.oprname, c.opcname)::text FROM pg_depend p
				LEFT JOIN pg_type y ON p.classid = 'pg_type'::regclass AND y.oid = p.objid
				LEFT JOIN pg_proc f ON p.classid = 'pg_proc'::regclass AND f.oid = p.objid
				LEFT JOIN pg_operator o ON p.classid = 'pg_operator'::regclass AND o.oid = p.objid
				LEFT JOIN pg_opclass c ON p.classid = 'pg_opclass'::regclass AND c.oid = p.objid
				WHERE p.refobjid = x.oid AND p.deptype = 'e' AND coalesce(y.oid, f.oid, o.oid, c.oid) IS NOT NULL)
		FROM pg_extension x WHERE quote_ident(x.extname) = $1 AND x.extnamespace::regnamespace::text != $2`
	for _, x := range l.Origin.Extensions {
		qualified := regexp.MustCompile(`(^|[^\w."])` + regexp.QuoteMeta(x.Schema) + `\.(\w+|[-+*/<>=~!@#%^&|?]+)`)
		if !qualified.MatchString(sql) {
			continue
		}
		var schema string
		var members []string
		if _, err := t.scanRow(query, []param{text(x.Name), text(x.Schema)}, &schema, &members); err != nil {
			return "", err
		}
		sql = qualified.ReplaceAllStringFunc(sql, func(found string) string {
			m := qualified.FindStringSubmatch(found)
			if !slices.Contains(members, m[2]) {
				return found
			}
			return fmt.Sprint(m[1], schema, ".", m[2])
		})
	}
	return sql, nil
}

// define runs a statement that is made from a layer's definition, and returns the database's objection, if any.
func (t definer) define(l *wire.Layer, sql string) (refused *objection, err error) {
	if l.Origin.Engine != Engine {
		return t.try(sql)
	}
	sql, err = t.localise(l, sql)
	if err != nil {
		return nil, err
	}
	const query = `SELECT concat_ws(', ', nullif(current_setting('search_path'), ''), string_agg(extnamespace::regnamespace::text, ', '))
		FROM pg_extension WHERE extnamespace != 'pg_catalog'::regnamespace`
	var path string
	if _, err := t.scanRow(query, nil, &path); err != nil {
		return nil, err
	}
	err = t.withSetting("search_path", path, func() (err error) {
		refused, err = t.try(sql)
		return err
	})
	return refused, err
}
