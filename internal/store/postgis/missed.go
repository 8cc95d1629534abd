package postgis

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// toldName is the name of the sequence that says which saves were lately refused for a layer's missing features. Only a sequence
// outlasts both the rollback and the session, and QGIS may take another session for each save.
func toldName(l *wire.Layer) string { return fmt.Sprintf("satchel_sync.told_%08x", uint32(l.ID)) }

// missedSQL is the part of a trigger's function that deals with QGIS's update of a feature that is gone, which QGIS would take for saved.
// It is refused, so that the person is told. QGIS cannot leave one edit out of a save, so the next try is let through, and put on record.
//
// Two kinds of save are let through at once, since QGIS would lose good edits by a refusal. In a transaction group it takes those that it
// had sent for saved, and after a change of key it goes on to look for the new key.
func missedSQL(l *wire.Layer) string {
	// The sequence has the minute of the last refusal in its upper half. Its lower has a bit for each refused save, so that several can
	// take turns. The bit comes from the person and the statement, which the next try repeats. Saves that share one may go untold.
	const (
		minute = "(date_part('epoch', now()) / 60)::bigint"
		bit    = "(1::bigint << (hashtext(concat_ws(' ', session_user, inet_client_addr(), current_query())) & 31))"
	)
	const message = "'One or more features that you have edited have been deleted meanwhile, so nothing was saved. " +
		"Save again within ten minutes to drop those edits and keep the others. " +
		"If you moved their neighbours too, check that those still fit.'"
	told := toldName(l)
	return `IF EXISTS (SELECT FROM changed) OR current_query() !~ '` + endsLikeQGIS + `' THEN RETURN NULL; END IF;
IF NOT EXISTS (` + updatesThisTable + `) OR EXISTS (` + skipsUpdates + `) THEN RETURN NULL; END IF;
IF current_setting('` + unrefusedSetting + `', true) IS DISTINCT FROM 'on' THEN
` + inSavepointSQL + `
SELECT CASE WHEN last_value >> 32 >= ` + minute + ` - 10 THEN last_value ELSE 0 END INTO satchel.told FROM ` + told + `;
IF satchel.told & ` + bit + ` != 0 THEN
PERFORM setval('` + told + `', satchel.told # ` + bit + `);
ELSIF NOT satchel.in_savepoint THEN
PERFORM setval('` + told + `', (` + minute + ` << 32) | (satchel.told & 4294967295) | ` + bit + `);
RAISE no_data_found USING MESSAGE = ` + message + `, DETAIL = left(current_query(), 1000);
END IF;
` + refuseNoMoreSQL + `
END IF;
INSERT INTO satchel_sync.dropped (layer, statement) VALUES (` + fmt.Sprint(l.ID) + `, left(current_query(), 100000));
RAISE WARNING USING MESSAGE = 'An edit was dropped, since its feature is gone or cannot be updated.', DETAIL = left(current_query(), 1000);`
}

// unrefusedSetting lets such updates through for the rest of a transaction. QGIS sends all of a save's updates of a layer in one.
const (
	unrefusedSetting = "satchel.unrefused"
	refuseNoMoreSQL  = "PERFORM set_config('" + unrefusedSetting + "', 'on', true);"
)

// inSavepointSQL finds out whether the statement runs after a savepoint, as QGIS's do in a transaction group. Only a row that is written
// tells that, by having another transaction's id.
const inSavepointSQL = `INSERT INTO satchel_sync.marker DEFAULT VALUES
	RETURNING xmin != pg_current_xact_id()::xid INTO satchel.in_savepoint;
DELETE FROM satchel_sync.marker;`

// DroppedEdits implements [store.Server].
func (t lookout) DroppedEdits() ([]store.DroppedEdits, error) {
	const query = `SELECT layer, login::text, count(*), date_part('epoch', max(at))::bigint
		FROM satchel_sync.dropped WHERE NOT seen GROUP BY layer, login ORDER BY layer, login`
	return collect(t.catalog.session, pgx.RowToStructByPos[store.DroppedEdits], query)
}

// SeeDroppedEdits implements [store.Server]. Their statements stay for a while, since they are the only copy of what was typed.
func (t lookout) SeeDroppedEdits() error {
	return t.catalog.script(`DELETE FROM satchel_sync.dropped WHERE seen AND at < now() - interval '90 days';
		UPDATE satchel_sync.dropped SET seen = true WHERE NOT seen`)
}

// forgetTold must be called when satchel deletes features, of which nobody has been told yet. It does so for all layers, since
// cascades and triggers can take features from any.
func (t *tx) forgetTold() error {
	if t.forgotTold {
		return nil
	}
	t.forgotTold = true
	return t.script(`SELECT setval(seqrelid, 0) FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
		WHERE relnamespace = 'satchel_sync'::regnamespace AND relname LIKE 'told%' AND has_sequence_privilege(seqrelid, 'UPDATE')`)
}

// skipsUpdates finds a user's trigger that can make an update of a row that exists change nothing. 19 is BEFORE UPDATE FOR EACH ROW.
const skipsUpdates = `SELECT FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid
	WHERE g.tgrelid = TG_RELID AND g.tgtype & 19 = 19 AND g.tgname NOT LIKE 'satchel%'
	AND f.prosrc ~* 'return[[:space:]]+null|^suppress_redundant'`

// updatesThisTable finds the table that QGIS's statement names, if that is the trigger's own or a view that passes an update straight on.
// A rule may well update a table that lacks the row.
const updatesThisTable = `SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE (c.oid = TG_RELID OR c.relkind = 'v' AND NOT EXISTS (SELECT FROM pg_rewrite r WHERE r.ev_class = c.oid AND r.ev_type = '2'))
	AND strpos(current_query(), concat('UPDATE "', replace(n.nspname, '"', '""'), '"."', replace(c.relname, '"', '""'), '" SET ')) > 0`
