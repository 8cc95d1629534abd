package postgis

import (
	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
)

// editingProgram returns, for an application's name, that of the program in which a person can hold unsaved edits, or NULL.
// An early QGIS says "QGIS", and a later one adds its major version and its platform.
func editingProgram(application string) string {
	const programs = "^qgis(?!.* server$)|^pgadmin|^dbeaver|^datagrip|[[:<:]]editor[[:>:]]"
	return "substring(lower(" + application + ` COLLATE "C") FROM '` + programs + "')"
}

// editorID returns the [store.Session.Role] of a login in a program, or NULL if that is no editing program.
func editorID(login, application string) string {
	return "hashtext(" + login + " || ' ' || " + editingProgram(application) + ")::oid"
}

const ownApplication = "current_setting('application_name')"

// isQGIS is the condition that a trigger was set off by a QGIS with a person at it.
var isQGIS = editingProgram(ownApplication) + " = 'qgis'"

// lookout tells a transaction of the other sessions.
type lookout struct {
	catalog catalog
	// editors asks only once, since the server would give a transaction the same answer again.
	editors func() (store.Editors, error)
}

// Editors implements [store.Tx]. No program shows a sign of edit mode, so each of its connections counts. It is never proven that there
// is no editor, since one can hold unsaved edits with no connection.
func (t lookout) Editors() (store.Editors, error) { return t.editors() }

// Server implements [store.Tx].
func (t lookout) Server() store.Server { return t }

func (cat catalog) editors() (editors store.Editors, err error) {
	// A host may hide these views, and that must not stop imports.
	const sight = planOnce + `SELECT has_table_privilege('pg_catalog.pg_stat_activity', 'SELECT'),
		has_table_privilege('pg_catalog.pg_stat_database', 'SELECT') AND has_table_privilege('pg_catalog.pg_stat_archiver', 'SELECT'), `
	var seesSessions, seesCuts, pooled bool
	_, err = cat.scanRow(sight+pooledLately, nil, &seesSessions, &seesCuts, &pooled)
	editors.Hidden = !seesSessions || pooled || cat.prepared == nil
	if seesSessions {
		editors.Sessions, err = cat.editorSessions()
	}
	// This comes second, so that a session which is missing from those has been counted.
	if seesCuts && err == nil {
		_, err = cat.scanRow(cutsSQL, nil, &editors.Cuts)
	}
	return editors, err
}

func (cat catalog) editorSessions() ([]store.Session, error) {
	// Any role may see this much of a session. Another role's port and address are NULL, so it never counts as on this machine.
	query := planOnce + "SELECT id::text, pid::text FROM pg_catalog.pg_stat_activity, LATERAL (SELECT " +
		editorID("usename", sessionApplication) +
		") AS editor (id) WHERE datname = current_database() AND id IS NOT NULL AND pid != pg_backend_pid()"
	if store.IsAllSaved(cat.ctx) {
		query += " AND (client_port IS NULL OR client_addr IS DISTINCT FROM inet_client_addr())"
	}
	return collect(cat.session, pgx.RowToStructByPos[store.Session], query)
}

// cutsSQL counts the sessions that did not end by their client's wish. A crash resets those counts,
// and with them the time of another reset.
const cutsSQL = planOnce + `SELECT concat(sessions_abandoned + sessions_fatal + sessions_killed, ' ', date_part('epoch', a.stats_reset))
	FROM pg_catalog.pg_stat_database, pg_catalog.pg_stat_archiver a WHERE datname = current_database()`
