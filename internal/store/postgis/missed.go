package postgis

import (
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// toldName is the name of the sequence that says who was last told of a layer's missing features, and when. Only a sequence
// outlasts both the rollback and the session, and QGIS may take another session for each save.
func toldName(l *wire.Layer) string { return fmt.Sprintf("satchel_sync.told_%08x", uint32(l.ID)) }

// missedSQL is the part of a trigger's function that tells QGIS when it has updated a feature that is gone, since QGIS would
// take that edit for saved. It cannot leave one edit out of a save, so it must be refused only once.
//
// A transaction group is never refused, since QGIS would take the edits that it had sent before the refusal for saved too.
// It gets a warning, which only reaches its log, so the edit is put on record for the node's status.
func missedSQL(l *wire.Layer) string {
	// The sequence has the minute in its upper half. Its lower has a hash of the person and of the statement, which the next try repeats.
	const (
		minute = "(date_part('epoch', now()) / 60)::bigint"
		save   = "hashtext(concat_ws(' ', session_user, inet_client_addr(), current_query()))::oid::bigint"
	)
	const message = "'One or more features that you have edited have been deleted meanwhile, so nothing was saved. " +
		"Save again within ten minutes to drop those edits and keep the others. " +
		"If you moved their neighbours too, check that those still fit.'"
	return `IF EXISTS (SELECT FROM changed) THEN RETURN NULL; END IF;
IF strpos(current_query(), concat('UPDATE "', replace(TG_TABLE_SCHEMA, '"', '""'), '"."', replace(TG_TABLE_NAME, '"', '""'), '" SET ')) > 0
AND strpos(current_query(), ' WHERE "') > 0
AND NOT EXISTS (` + skipsUpdates + `)
AND current_setting('` + droppingSetting + `', true) IS DISTINCT FROM TG_RELID::text
THEN
IF EXISTS (SELECT FROM ` + toldName(l) + ` WHERE last_value >> 32 >= ` + minute + ` - 10 AND last_value & 4294967295 = ` + save + `) THEN
PERFORM setval('` + toldName(l) + `', 0), set_config('` + droppingSetting + `', TG_RELID::text, true);
RETURN NULL;
END IF;
` + inSavepointSQL + `
IF satchel.in_savepoint THEN
INSERT INTO satchel_sync.dropped (layer, statement) VALUES (` + fmt.Sprint(l.ID) + `, left(current_query(), 100000));
RAISE WARNING USING MESSAGE = 'An edit was dropped, since its feature has been deleted meanwhile.', DETAIL = left(current_query(), 1000);
RETURN NULL;
END IF;
PERFORM setval('` + toldName(l) + `', (` + minute + ` << 32) | ` + save + `);
RAISE no_data_found USING MESSAGE = ` + message + `, DETAIL = left(current_query(), 1000);
END IF;`
}

// droppingSetting names the table whose missed edits are dropped for the rest of a transaction. A refusal is good for that one only,
// and QGIS sends all of a save's updates of a layer in one.
const droppingSetting = "satchel.dropping"

// inSavepointSQL finds out whether the statement runs after a savepoint, as QGIS's do in a transaction group. Only a row that is written
// tells that, by having another transaction's id.
const inSavepointSQL = `INSERT INTO satchel_sync.marker DEFAULT VALUES
	RETURNING xmin != pg_current_xact_id()::xid INTO satchel.in_savepoint;
DELETE FROM satchel_sync.marker;`

// DroppedEdits implements [store.Server].
func (t lookout) DroppedEdits() ([]store.DroppedEdits, error) {
	const query = `SELECT layer, login::text, count(*), date_part('epoch', max(at))::bigint
		FROM satchel_sync.dropped GROUP BY layer, login ORDER BY layer, login`
	return collect(t.catalog.session, pgx.RowToStructByPos[store.DroppedEdits], query)
}

// ForgetDroppedEdits implements [store.Server].
func (t lookout) ForgetDroppedEdits() error {
	return t.catalog.script("DELETE FROM satchel_sync.dropped")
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
