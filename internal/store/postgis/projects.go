package postgis

import (
	"slices"

	"github.com/jackc/pgx/v5"
)

// Projects implements [store.Tx]. QGIS makes a table of them in any schema, and keeps the time of the last save in metadata.
func (t *tx) Projects(known func(string) bool, fn func(string, []byte) error) error {
	const query = `SELECT c.oid::regclass FROM pg_class c WHERE c.relname = 'qgis_projects' AND c.relkind = 'r'
		AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
		AND 3 = (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid
			AND (attname IN ('name', 'metadata') OR attname = 'content' AND atttypid = 'bytea'::regtype))
		ORDER BY c.oid`
	tables, err := collect(t.session, pgx.RowTo[string], query)
	for _, table := range tables {
		if err == nil {
			err = t.projectsIn(table, known, fn)
		}
	}
	return err
}

func (t *tx) projectsIn(table string, known func(string) bool, fn func(string, []byte) error) error {
	type project struct{ Name, Version string }
	list := "SELECT coalesce(name::text, ''), concat_ws(' ', name, metadata, octet_length(content)) FROM " + table
	projects, err := collect(t.session, pgx.RowToStructByPos[project], list)
	if err != nil {
		return err
	}
	for _, p := range projects {
		version := table + " " + p.Version
		if known(version) {
			continue
		}
		var content []byte
		query := "SELECT content FROM " + table + " WHERE name::text = $1"
		keep := func(r rawRow) { content = slices.Clone(r[0]) }
		if _, err := t.each(query, []param{text(p.Name)}, binaryFormat, keep); err != nil {
			return err
		}
		if err := fn(version, content); err != nil {
			return err
		}
	}
	return nil
}
