package postgis

// missedSQL is the part of a trigger's function that tells QGIS when it has updated a feature that is gone, since QGIS would
// take that edit for saved. It cannot leave one edit out of a save, so a statement is refused only once. The time of that is kept
// in an advisory lock of the session, as nothing else outlasts the rollback.
//
// The statement for a shape is the same for every feature, so the lock must serve for one save only. Its key has the table's round,
// a setting that changes as such a save commits: a local value covers the session's until then.
func missedSQL() string {
	const (
		minute  = "(date_part('epoch', now()) / 60)::int"
		setting = "concat('satchel.round_', TG_RELID)"
		round   = "coalesce(current_setting(" + setting + ", true), '')"
		key     = "hashtext(satchel.round || current_query())"
	)
	const message = "'One or more features that you have edited have been deleted meanwhile, so nothing was saved. " +
		"Save again within ten minutes to drop those edits and keep the others. " +
		"If you moved their neighbours too, check that those still fit.'"
	return `IF EXISTS (SELECT FROM changed) THEN RETURN NULL; END IF;
IF strpos(current_query(), concat('UPDATE "', replace(TG_TABLE_SCHEMA, '"', '""'), '"."', replace(TG_TABLE_NAME, '"', '""'), '" SET ')) > 0
AND strpos(current_query(), ' WHERE "') > 0
AND NOT EXISTS (` + skipsUpdates + `) THEN
satchel.round := ` + round + `;
IF NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND classid = ` + key + `::oid
	AND objid::bigint >= ` + minute + ` - 10) THEN
PERFORM pg_try_advisory_lock_shared(` + key + `, ` + minute + `);
RAISE no_data_found USING MESSAGE = ` + message + `, DETAIL = left(current_query(), 1000);
END IF;
PERFORM set_config(` + setting + `, pg_current_xact_id()::text, false);
PERFORM set_config(` + setting + `, satchel.round, true);
END IF;`
}

// skipsUpdates finds a user's trigger that can make an update of a row that exists change nothing. 19 is BEFORE UPDATE FOR EACH ROW.
const skipsUpdates = `SELECT FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid
	WHERE g.tgrelid = TG_RELID AND g.tgtype & 19 = 19 AND g.tgname NOT LIKE 'satchel%'
	AND f.prosrc ~* 'return[[:space:]]+null|^suppress_redundant'`
