package postgis

// QGIS names its session only as it first connects, and a pooler hides it between saves. So a trigger looks at each of its
// statements before they run.

// spelledByQGIS matches the start of QGIS's updates and deletes.
// Other programs leave out the schema or the quotes, or put spaces around "=".
const spelledByQGIS = `(^|; *)(UPDATE ` + quotedTable + ` SET ` + quotedName + `=|` +
	`DELETE FROM ` + quotedTable + ` WHERE [(]?` + quotedName + `(::text)?(=| IN [(]))`

const (
	quotedName  = `("[^"]*")+`
	quotedTable = quotedName + `[.]` + quotedName
)

// isReconnectedQGIS is the condition that a statement is from a QGIS that has lost its connection, and with that its name.
const isReconnectedQGIS = ownApplication + " = '' AND left(current_query(), 500) ~ '" + spelledByQGIS + "'"

// recognizeSQL is the part of a trigger's function that gives such a session its name back, and records the day if QGIS has come through
// a pooler. QGIS asks for its encoding as it connects, which a pooler can only repeat with SET. That is slow to find out, so it is
// done once in a transaction.
const recognizeSQL = `IF ` + ownApplication + ` = '' THEN
PERFORM set_config('application_name', 'QGIS', false);
END IF;
IF current_setting('satchel.recognized', true) IS DISTINCT FROM 'on' THEN
PERFORM set_config('satchel.recognized', 'on', true);
INSERT INTO satchel_sync.pooled SELECT current_date FROM pg_settings WHERE name = 'client_encoding' AND source = 'session'
	AND NOT EXISTS (SELECT FROM satchel_sync.pooled WHERE day = current_date);
END IF;`

// pooledLately is the condition that editors still use a pooler. It allows for a year in which none has saved.
const pooledLately = "EXISTS (SELECT FROM satchel_sync.pooled WHERE day > current_date - 366)"
