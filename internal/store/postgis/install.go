package postgis

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/store"
)

// The schema is not called satchel, since a role of that name would make its
// own tables there.
//
// Notes have no index and no constraint, so that writers never wait for each
// other. A key is in n if it is one integer, and else in key.
const schemaSQL = `
CREATE TABLE satchel_sync.state (k bytea PRIMARY KEY, v bytea NOT NULL);
` + storageSQL + `
CREATE TABLE satchel_sync.tracked (
	layer bigint PRIMARY KEY, schema_name text NOT NULL, table_name text NOT NULL, storage text NOT NULL);
CREATE TABLE satchel_sync.notes (layer integer, op smallint, n bigint, key text[], at bigint DEFAULT ` + noteTime + `,
	role text DEFAULT ` + noteRole + `, editor oid);
CREATE TABLE satchel_sync.locks (layer integer, n bigint, key text[]);
CREATE INDEX ON satchel_sync.locks (layer, n);
CREATE TABLE satchel_sync.marker ();
CREATE FUNCTION satchel_sync.spell(anyelement) RETURNS text LANGUAGE sql STABLE STRICT ` + spellingSettings + ` AS 'SELECT $1::text';
` + loginsSQL + droppedSQL + replicaSQL + `
INSERT INTO satchel_sync.marker DEFAULT VALUES`

// storageSQL spares the server compressing pages that are compressed already, and keeps in the row those that fit.
const storageSQL = "ALTER TABLE satchel_sync.state ALTER v SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);"

// loginsSQL makes the record of who has saved from QGIS. With a key, editors could wait for each other.
const loginsSQL = "CREATE TABLE satchel_sync.qgis_logins (login name, pooled boolean, month date);"

// droppedSQL makes the record of edits whose features were gone.
const droppedSQL = `CREATE TABLE satchel_sync.dropped (
	layer integer, login name DEFAULT session_user, at timestamptz DEFAULT now(), statement text, seen boolean DEFAULT false);`

// replicaSQL lets rows be deleted from the tables with no key while a publication FOR ALL TABLES includes them.
const replicaSQL = `ALTER TABLE satchel_sync.notes REPLICA IDENTITY FULL; ALTER TABLE satchel_sync.locks REPLICA IDENTITY FULL;
ALTER TABLE satchel_sync.marker REPLICA IDENTITY FULL; ALTER TABLE satchel_sync.qgis_logins REPLICA IDENTITY FULL;
ALTER TABLE satchel_sync.dropped REPLICA IDENTITY FULL;`

// noteTime is when the editor's transaction began. All its notes share the time, and a dump has all of them or none.
const noteTime = "(date_part('epoch', now()) * 1000)::bigint"

// noteRole is the role that the editor logged in with, or has set since. current_user would be the triggers' owner.
const noteRole = "coalesce(nullif(current_setting('role'), 'none'), session_user)"

// Upgrade implements [store.Tx].
func (t *tx) Upgrade(from int) error {
	if err := t.locks.need(); err != nil {
		return err
	}
	var sql string
	if from < 2 {
		sql = "ALTER TABLE satchel_sync.notes ADD at bigint DEFAULT -1; " +
			"ALTER TABLE satchel_sync.notes ALTER at SET DEFAULT " + noteTime + ";"
	}
	if from < 4 {
		sql += "ALTER TABLE satchel_sync.notes ADD role text; ALTER TABLE satchel_sync.notes ALTER role SET DEFAULT " + noteRole + ";"
	}
	if from < 5 {
		sql += "ALTER TABLE satchel_sync.notes ADD editor oid;"
	}
	if from < 6 {
		sql += loginsSQL + handOverSQL("satchel_sync.qgis_logins")
	}
	if from < 7 {
		sql += droppedSQL + handOverSQL("satchel_sync.dropped")
	}
	return t.script(sql + storageSQL + replicaSQL)
}

// handOverSQL gives a table or a sequence to the role that owns the node. An administrator may run one command as another role, and the
// node's own runs and triggers must still be able to use what that has made.
func handOverSQL(name string) string {
	return `DO $$DECLARE node_owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'satchel_sync.state'::regclass); BEGIN
		IF pg_has_role(node_owner, 'MEMBER') THEN EXECUTE 'ALTER TABLE ` + name + ` OWNER TO ' || node_owner; END IF; END$$;`
}

// spellingSettings make a value's text the same on every server.
const spellingSettings = `SET search_path = pg_catalog, pg_temp ` +
	`SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres'
	SET extra_float_digits = 3 SET bytea_output = 'hex' SET lc_monetary = 'C'`

// install takes over an empty schema of that name, since a role that may not
// make schemas can be given one.
func (t *tx) install() error {
	if err := t.script("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;" + t.settings()); err != nil {
		return err
	}
	const query = `SELECT current_setting('server_version_num')::int, current_user, to_regnamespace('satchel_sync') IS NOT NULL,
		EXISTS (SELECT FROM pg_tables WHERE schemaname = 'satchel_sync' AND tablename = 'state')`
	var version int
	var role string
	var hasSchema, hasState bool
	if _, err := t.scanRow(query, nil, &version, &role, &hasSchema, &hasState); err != nil {
		return err
	}
	sql := schemaSQL
	switch {
	case version < 140000:
		return fmt.Errorf("the server is PostgreSQL %d, and satchel needs 14 or later", version/10000)
	case hasState:
		return store.ErrInstalled
	case !hasSchema:
		sql = "CREATE SCHEMA satchel_sync;" + sql
	}
	err := t.script(sql)
	switch code(err) {
	case noPrivilege:
		return fmt.Errorf("role %s may not make satchel's schema; have an administrator run: CREATE SCHEMA satchel_sync AUTHORIZATION %s",
			role, ident(role))
	case duplicateSchema:
		return store.ErrInstalled
	}
	return err
}

// Uninstall implements [store.Tx]. The schema stays if someone has put anything else into it.
func (t *tx) Uninstall() error {
	if err := t.locks.need(); err != nil {
		return err
	}
	t.uninstalled = true
	const drop = `DROP TABLE satchel_sync.state, satchel_sync.tracked, satchel_sync.notes, satchel_sync.locks, satchel_sync.marker,
		satchel_sync.qgis_logins, satchel_sync.dropped; DROP FUNCTION satchel_sync.spell`
	if err := t.script(drop); err != nil {
		return err
	}
	_, err := t.try("DROP SCHEMA satchel_sync")
	return err
}
