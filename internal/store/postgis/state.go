package postgis

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/satchel-sync/satchel/internal/store"
)

// The schema is not called satchel, since a role of that name would make its
// own tables there.
//
// Notes have no index and no constraint, so that writers never wait for each
// other. A key is in n if it is one integer, and else in key.
//
// The default compression is slow on a large geometry,
// and saves nothing on it. A server can be built without lz4.
const schemaSQL = `
CREATE TABLE satchel_sync.state (k bytea PRIMARY KEY, v bytea NOT NULL);
DO 'BEGIN ALTER TABLE satchel_sync.state ALTER v SET COMPRESSION lz4; EXCEPTION WHEN feature_not_supported THEN NULL; END';
CREATE TABLE satchel_sync.tracked (layer bigint PRIMARY KEY, schema_name text NOT NULL, table_name text NOT NULL, storage text NOT NULL);
CREATE TABLE satchel_sync.notes (layer integer, op smallint, n bigint, key text[], at bigint DEFAULT ` + noteTime + `);
CREATE TABLE satchel_sync.locks (layer integer, n bigint, key text[]);
CREATE INDEX ON satchel_sync.locks (layer, n);
CREATE TABLE satchel_sync.marker ();
CREATE FUNCTION satchel_sync.spell(anyelement) RETURNS text LANGUAGE sql STABLE STRICT ` + spellingSettings + ` AS 'SELECT $1::text';
INSERT INTO satchel_sync.marker DEFAULT VALUES`

// noteTime is the same for all that one transaction does, which a dump has whole or not at all.
const noteTime = "(date_part('epoch', now()) * 1000)::bigint"

// Upgrade implements [store.Tx].
func (t *tx) Upgrade(from int) error {
	if from >= 2 {
		return nil
	}
	return t.script("ALTER TABLE satchel_sync.notes ADD at bigint DEFAULT -1; ALTER TABLE satchel_sync.notes ALTER at SET DEFAULT " + noteTime)
}

// spellingSettings make a value's text the same on every server.
const spellingSettings = `SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres'
	SET extra_float_digits = 3 SET bytea_output = 'hex' SET lc_monetary = 'C'`

// install takes over an empty schema of that name, since a role that may not
// make schemas can be given one.
func (t *tx) install() error {
	if err := t.script("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;" + settings); err != nil {
		return err
	}
	rows, err := t.all(`SELECT current_setting('server_version_num'), to_regnamespace('satchel_sync') IS NOT NULL, current_user, current_database(),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = 'satchel_sync' AND tablename = 'state')`)
	if err != nil {
		return err
	}
	r, sql := rows[0], schemaSQL
	switch {
	case r.int(0) < 140000:
		return fmt.Errorf("the server is PostgreSQL %d, and satchel needs 14 or later", r.int(0)/10000)
	case r.bool(4):
		return store.ErrInstalled
	case !r.bool(1):
		sql = "CREATE SCHEMA satchel_sync;" + sql
	}
	if err = t.script(sql); code(err) == noPrivilege {
		return fmt.Errorf("role %s may not make satchel's schema; have an administrator run: CREATE SCHEMA satchel_sync AUTHORIZATION %s", r.text(2), ident(r.text(2)))
	} else if code(err) == duplicateSchema {
		return store.ErrInstalled
	}
	return err
}

// Get implements [store.State].
func (t *tx) Get(keys []string, found func(store.Pair)) error {
	// A lookup for each key, whatever the planner thinks of a table that it has no statistics for.
	_, err := t.each("SELECT k, v FROM unnest($1) AS wanted, LATERAL (SELECT k, v FROM satchel_sync.state WHERE k = wanted LIMIT 1) AS s",
		[]param{byteStrings(keys)}, binaryFormat, func(r row) { found(store.Pair{Key: r.text(0), Value: r.text(1)}) })
	return err
}

// scanSQL ends the batch on the server, which knows a value's length without fetching it.
// The inner limit is hidden from the planner, which with no statistics would sort the whole span for each batch.
var scanSQL = fmt.Sprintf(`SELECT k, v FROM (
	SELECT k, v, sum(octet_length(v)) OVER (ORDER BY k ROWS UNBOUNDED PRECEDING) - octet_length(v) AS before FROM (
		SELECT k, v FROM unnest($1, $2) AS span(low, high),
			LATERAL (SELECT k, v FROM satchel_sync.state WHERE k >= low AND k < high ORDER BY k LIMIT (SELECT %d)) AS s
		LIMIT %[1]d) AS first) AS sized
	WHERE before < %d ORDER BY k`, store.BatchRows, store.BatchBytes)

// Scan implements [store.State].
func (t *tx) Scan(spans []store.Span) (pairs []store.Pair, err error) {
	low, high := make([]string, len(spans)), make([]string, len(spans))
	for i, s := range spans {
		low[i], high[i] = s.From, s.To
	}
	_, err = t.each(scanSQL, []param{byteStrings(low), byteStrings(high)}, binaryFormat, func(r row) {
		pairs = append(pairs, store.Pair{Key: r.text(0), Value: r.text(1)})
	})
	return pairs, err
}

// Put implements [store.State].
func (t *tx) Put(pairs []store.Pair) error {
	var keys, values, gone []string
	for len(pairs) > 0 {
		// The keys of one kind are often all new, as those of a snapshot or a revision are.
		n := 1
		for n < len(pairs) && pairs[n].Key[0] == pairs[0].Key[0] {
			n++
		}
		run := pairs[:n]
		pairs = pairs[n:]
		if copied, err := t.copyIfNew(run); err != nil {
			return err
		} else if copied {
			continue
		}
		for _, p := range run {
			if p.Value == "" {
				gone = append(gone, p.Key)
			} else {
				keys, values = append(keys, p.Key), append(values, p.Value)
			}
		}
	}
	if gone != nil {
		if _, err := t.exec("DELETE FROM satchel_sync.state WHERE k = ANY ($1)", byteStrings(gone)); err != nil {
			return err
		}
	}
	if keys == nil {
		return nil
	}
	_, err := t.exec("INSERT INTO satchel_sync.state SELECT * FROM unnest($1, $2) ON CONFLICT (k) DO UPDATE SET v = excluded.v", byteStrings(keys), byteStrings(values))
	return err
}

// copyIfNew writes many pairs with COPY, at twice an upsert's speed, if the state has no key in their range.
func (t *tx) copyIfNew(pairs []store.Pair) (copied bool, err error) {
	if len(pairs) < 500 {
		return false, nil
	}
	// ORDER BY keeps the planner to the index.
	taken, err := t.exists("SELECT FROM satchel_sync.state WHERE k BETWEEN $1[1] AND $1[2] ORDER BY k", byteStrings([]string{pairs[0].Key, pairs[len(pairs)-1].Key}))
	if taken || err != nil {
		return false, err
	}
	// Binary COPY is a signature, two empty words, rows of counted fields, and -1.
	data := []byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00")
	for _, p := range pairs {
		if p.Value != "" {
			data = append(data, 0, 2)
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(p.Key))), p.Key...)
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(p.Value))), p.Value...)
		}
	}
	_, err = t.conn.CopyFrom(t.ctx, bytes.NewReader(append(data, 0xff, 0xff)), "COPY satchel_sync.state FROM STDIN BINARY")
	return true, t.watch(err)
}
