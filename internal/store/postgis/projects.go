package postgis

import (
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
)

// Projects implements [store.Tx]. QGIS makes a table of them in any schema, and keeps the time of the last save in metadata.
func (t *tx) Projects() (projects []store.Project, err error) {
	const query = planOnce + `SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relname = 'qgis_projects' AND c.relkind = 'r'
		AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
		AND 3 = (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid
			AND (attname IN ('name', 'metadata') OR attname = 'content' AND atttypid = 'bytea'::regtype))
		ORDER BY c.oid`
	schemas, err := collect(t.session, pgx.RowTo[string], query)
	if err != nil {
		return nil, err
	}
	for _, schema := range schemas {
		found, err := t.projectsIn(schema)
		if err != nil {
			return nil, err
		}
		projects = append(projects, found...)
	}
	return projects, nil
}

func (t *tx) projectsIn(schema string) (projects []store.Project, err error) {
	type listed struct {
		Name, Version string
		Size          int64
	}
	table := ident(schema) + ".qgis_projects"
	rows, err := collect(t.session, pgx.RowToStructByPos[listed], `SELECT coalesce(name::text, ''),
		concat_ws(' ', name, metadata, octet_length(content)), coalesce(octet_length(content), 0) FROM `+table+" ORDER BY 1")
	for _, row := range rows {
		p := store.Project{Schema: schema, Name: row.Name, Version: table + " " + row.Version, Size: row.Size}
		p.Read = func() (content []byte, err error) {
			keep := func(r rawRow) { content = slices.Clone(r[0]) }
			_, err = t.each("SELECT content FROM "+table+" WHERE name::text = $1", []param{text(p.Name)}, binaryFormat, keep)
			return content, err
		}
		projects = append(projects, p)
	}
	return projects, err
}
