package postgis

import "slices"

// Projects implements [store.Tx]. QGIS makes a table of them in any schema, and keeps the time of the last save in metadata.
func (t *tx) Projects(known func(string) bool, fn func(string, []byte) error) error {
	tables, err := t.all(`SELECT c.oid::regclass FROM pg_class c WHERE c.relname = 'qgis_projects' AND c.relkind = 'r'
		AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
		AND 3 = (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid
			AND (attname IN ('name', 'metadata') OR attname = 'content' AND atttypid = 'bytea'::regtype))
		ORDER BY c.oid`)
	for _, table := range tables {
		if err == nil {
			err = t.projectsIn(table.text(0), known, fn)
		}
	}
	return err
}

func (t *tx) projectsIn(table string, known func(string) bool, fn func(string, []byte) error) error {
	projects, err := t.all("SELECT name, concat_ws(' ', name, metadata, octet_length(content)) FROM " + table)
	if err != nil {
		return err
	}
	for _, p := range projects {
		version := table + " " + p.text(1)
		if known(version) {
			continue
		}
		var content []byte
		query := "SELECT content FROM " + table + " WHERE name::text = $1"
		if _, err := t.each(query, []param{text(p.text(0))}, binaryFormat, func(r row) { content = slices.Clone(r[0]) }); err != nil {
			return err
		}
		if err := fn(version, content); err != nil {
			return err
		}
	}
	return nil
}
