package postgis

import (
	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
)

// isQGIS returns the condition that an application's name is that of a QGIS with a person at it.
// Early versions say "QGIS", and later ones add their major version and their platform.
func isQGIS(name string) string { return name + " LIKE 'QGIS%' AND " + name + " NOT LIKE '% server'" }

// noteEditor is the login of the QGIS that saves, and NULL for any other program.
var noteEditor = "CASE WHEN " + isQGIS("current_setting('application_name')") + " THEN to_regrole(quote_ident(session_user))::oid END"

// Editors implements [store.Tx]. QGIS shows no sign of edit mode, so each of its connections counts. It is never proven that there
// is no editor, since one can hold unsaved edits with no connection.
func (t *tx) Editors() (store.Editors, error) { return t.editors() }

func (cat catalog) editors() (editors store.Editors, err error) {
	editors.Pooled = cat.prepared == nil
	// A host may hide the sessions, and that must not stop imports.
	visible, err := cat.exists("SELECT WHERE has_table_privilege('pg_catalog.pg_stat_activity', 'SELECT')")
	if !visible {
		return editors, err
	}
	// Any role may see this much of a session. Another role's port and address are NULL, so it never counts as on this machine.
	query := "SELECT usesysid::text, pid::text FROM pg_catalog.pg_stat_activity " +
		"WHERE datname = current_database() AND usesysid IS NOT NULL AND " + isQGIS("application_name")
	if store.IsAllSaved(cat.ctx) {
		query += " AND (client_port IS NULL OR client_addr IS DISTINCT FROM inet_client_addr())"
	}
	editors.Sessions, err = collect(cat.session, pgx.RowToStructByPos[store.Session], query)
	return editors, err
}
