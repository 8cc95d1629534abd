package postgis

import (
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
	// A host may hide the sessions, and that must not stop imports.
	visible, err := cat.exists("SELECT WHERE has_table_privilege('pg_catalog.pg_stat_activity', 'SELECT')")
	if !visible {
		return editors, err
	}
	// Any role may see this much of a session, except for another role's address.
	query := "SELECT usesysid::text, pid::text, concat(usesysid, ' ', client_addr) FROM pg_catalog.pg_stat_activity " +
		"WHERE datname = current_database() AND usesysid IS NOT NULL AND " + isQGIS("application_name")
	var session store.Session
	var seat string
	seats := map[string]bool{}
	err = cat.forEach(query, nil, []any{&session.Role, &session.ID, &seat}, func() {
		editors.Sessions = append(editors.Sessions, session)
		seats[seat] = true
	})
	// The caller can speak for only one seat.
	if store.IsAllSaved(cat.ctx) && len(seats) == 1 {
		editors.Sessions = nil
	}
	return editors, err
}
