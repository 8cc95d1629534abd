package postgis

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
)

// These two stand around each query of the state. Its plan is then made once, and uses the index even if the table was
// empty at the time.
const (
	byIndexSQL = "SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)"
	asUsualSQL = "SELECT set_config('enable_seqscan', NULL, true), set_config('plan_cache_mode', NULL, true)"
)

// pairs runs a query whose columns are k and v, in one round trip.
func (s *session) pairs(query string, params ...param) (pairs []store.Pair, err error) {
	var batch pgconn.Batch
	for _, step := range []struct {
		sql    string
		params []param
	}{{sql: byIndexSQL}, {sql: query, params: params}, {sql: asUsualSQL}} {
		values, oids, err := s.encode(step.params)
		if err != nil {
			return nil, err
		}
		if s.prepared == nil {
			batch.ExecParams(step.sql, values, oids, binaryFormat, binaryFormat)
			continue
		}
		name, err := s.prepare(step.sql, oids)
		if err != nil {
			return nil, err
		}
		batch.ExecPrepared(name, values, binaryFormat, binaryFormat)
	}
	results := s.conn.ExecBatch(s.ctx, &batch)
	for step := 0; results.NextResult(); step++ {
		for rows := results.ResultReader(); rows.NextRow(); {
			if row := rawRow(rows.Values()); step == 1 {
				pairs = append(pairs, store.Pair{Key: row.text(0), Value: row.text(1)})
			}
		}
	}
	return pairs, s.watch(results.Close())
}

// Get implements [store.State].
func (t *tx) Get(keys []string, found func(store.Pair)) error {
	pairs, err := t.pairs("SELECT k, v FROM satchel_sync.state WHERE k = ANY ($1)", byteStrings(keys))
	for _, p := range pairs {
		found(p)
	}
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
func (t *tx) Scan(spans []store.Span) ([]store.Pair, error) {
	low, high := make([]string, len(spans)), make([]string, len(spans))
	for i, s := range spans {
		low[i], high[i] = s.From, s.To
	}
	return t.pairs(scanSQL, byteStrings(low), byteStrings(high))
}

// aboveSQL makes a lookup for each key.
const aboveSQL = `SELECT k, v FROM (
	SELECT DISTINCT (SELECT k FROM satchel_sync.state WHERE k > wanted ORDER BY k LIMIT 1) AS bound
	FROM unnest($1) AS wanted ORDER BY 1) AS bounds,
	LATERAL (SELECT k, v FROM satchel_sync.state WHERE k = bound LIMIT 1) AS s ORDER BY bound`

// PageBytes implements [store.State]. Two such rows fit in one of the server's pages, and need no TOAST.
func (*tx) PageBytes() int { return 4 << 10 }

// Above implements [store.State].
func (t *tx) Above(keys []string) ([]store.Pair, error) {
	return t.pairs(aboveSQL, byteStrings(keys))
}

// Put implements [store.State].
func (t *tx) Put(pairs []store.Pair) error {
	var keys, values, gone []string
	for _, p := range pairs {
		if p.Value == "" {
			gone = append(gone, p.Key)
		} else {
			keys, values = append(keys, p.Key), append(values, p.Value)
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
	_, err := t.exec("INSERT INTO satchel_sync.state SELECT * FROM unnest($1, $2) ON CONFLICT (k) DO UPDATE SET v = excluded.v",
		byteStrings(keys), byteStrings(values))
	return err
}
