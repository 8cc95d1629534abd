package postgis

// QGIS names its session only as it first connects, and a pooler hides it between saves. So a trigger looks at each of its
// statements before they run, and keeps a record of the logins that it uses.

const (
	quotedName  = `("[^"]*")+`
	quotedTable = quotedName + `[.]` + quotedName
	// QGIS starts and ends its updates and deletes so. Most programs leave out the schema or the quotes, or put spaces around "=".
	startsLikeQGIS = `(^|; *)(UPDATE ` + quotedTable + ` SET ` + quotedName + `=|DELETE FROM ` + quotedTable + ` WHERE )`
	endsLikeQGIS   = ` WHERE [(]?` + quotedName + `(::text)?(=| IN [(])`
)

// mayBeReconnectedQGIS is the condition that a statement can be from a QGIS that has lost its connection, and with that its name.
const mayBeReconnectedQGIS = ownApplication + " = '' AND left(current_query(), 500) ~ '" + startsLikeQGIS + "' " +
	"AND current_query() ~ '" + endsLikeQGIS + "'"

// The record has a row for each month. One counts for a year, in which a login may well have no edits to save.
const (
	thisMonth    = "date_trunc('month', now())::date"
	recentLogins = "(SELECT login, pooled FROM satchel_sync.qgis_logins WHERE month > current_date - 400) AS recent"
	pooledLately = "EXISTS (SELECT FROM " + recentLogins + " WHERE pooled)"
)

// recognizeSQL is the part of a trigger's function that gives a reconnected QGIS its name back, and adds to the record.
//
// Unlike most programs, QGIS asks for its encoding as it connects, and a pooler can only repeat that with SET. It is slow to find out
// which was done, so that is asked once in a transaction.
const recognizeSQL = `IF current_setting('satchel.recognized', true) = 'on' THEN RETURN NULL; END IF;
PERFORM set_config('satchel.recognized', 'on', true);
SELECT source INTO satchel.encoding_source FROM pg_settings WHERE name = 'client_encoding' AND setting = 'UTF8';
IF ` + ownApplication + ` = '' THEN
IF satchel.encoding_source = 'client' OR satchel.encoding_source = 'session' AND ` + pooledLately + ` THEN
PERFORM set_config('application_name', 'QGIS', false);
ELSE RETURN NULL;
END IF;
END IF;
INSERT INTO satchel_sync.qgis_logins SELECT session_user, satchel.encoding_source IS NOT DISTINCT FROM 'session', ` + thisMonth + `
EXCEPT SELECT login, pooled, month FROM satchel_sync.qgis_logins;`

// sessionApplication is the name of the program in a row of pg_stat_activity. One with no name may be a QGIS that has reconnected and
// has not saved since, if its login is one that QGIS uses.
const sessionApplication = "CASE WHEN application_name = '' AND usename IN (SELECT login FROM " + recentLogins + ") " +
	"THEN 'QGIS' ELSE application_name END"
