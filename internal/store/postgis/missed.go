package postgis

// missedSQL is the part of a trigger's function that tells QGIS when it has updated a feature that is gone, since QGIS would
// take that edit for saved. It cannot leave one edit out of a save, so a statement is refused only once. The time of that is kept
// in an advisory lock of the session, as nothing else outlasts the rollback.
func missedSQL() string {
	const minute = "(date_part('epoch', now()) / 60)::int"
	const message = "'A feature that you have edited has been deleted meanwhile, so nothing was saved. " +
		"Save again within ten minutes to drop that edit and keep the others. If you moved its neighbours too, check that they still fit.'"
	return `IF EXISTS (SELECT FROM changed) THEN RETURN NULL; END IF;
IF strpos(current_query(), concat('UPDATE "', replace(TG_TABLE_SCHEMA, '"', '""'), '"."', replace(TG_TABLE_NAME, '"', '""'), '" SET ')) > 0
AND strpos(current_query(), ' WHERE "') > 0
AND NOT EXISTS (` + skipsUpdates + `)
AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND classid = hashtext(current_query())::oid
	AND objid::bigint >= ` + minute + ` - 10) THEN
PERFORM pg_try_advisory_lock_shared(hashtext(current_query()), ` + minute + `);
RAISE no_data_found USING MESSAGE = ` + message + `, DETAIL = left(current_query(), 1000);
END IF;`
}

// skipsUpdates finds a user's trigger that can make an update of a row that exists change nothing. 19 is BEFORE UPDATE FOR EACH ROW.
const skipsUpdates = `SELECT FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid
	WHERE g.tgrelid = TG_RELID AND g.tgtype & 19 = 19 AND g.tgname NOT LIKE 'satchel%'
	AND f.prosrc ~* 'return[[:space:]]+null|^suppress_redundant'`
