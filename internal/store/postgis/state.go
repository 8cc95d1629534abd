package postgis

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/store"
)

// pairOf reads a result whose columns are k and v.
func pairOf(r rawRow) store.Pair { return store.Pair{Key: r.text(0), Value: r.text(1)} }

// Get implements [store.State].
func (t *tx) Get(keys []string, found func(store.Pair)) error {
	// A lookup for each key, whatever the planner thinks of a table that it has no statistics for.
	_, err := t.each("SELECT k, v FROM unnest($1) AS wanted, LATERAL (SELECT k, v FROM satchel_sync.state WHERE k = wanted LIMIT 1) AS s",
		[]param{byteStrings(keys)}, binaryFormat, func(r rawRow) { found(pairOf(r)) })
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
	_, err = t.each(scanSQL, []param{byteStrings(low), byteStrings(high)}, binaryFormat, func(r rawRow) {
		pairs = append(pairs, pairOf(r))
	})
	return pairs, err
}

// aboveSQL makes a lookup for each key, as Get does.
const aboveSQL = `SELECT k, v FROM (
	SELECT DISTINCT (SELECT k FROM satchel_sync.state WHERE k > wanted ORDER BY k LIMIT 1) AS bound
	FROM unnest($1) AS wanted ORDER BY 1) AS bounds,
	LATERAL (SELECT k, v FROM satchel_sync.state WHERE k = bound LIMIT 1) AS s ORDER BY bound`

// PageBytes implements [store.State]. Two such rows fit in one of the server's pages, and need no TOAST.
func (*tx) PageBytes() int { return 4 << 10 }

// Above implements [store.State].
func (t *tx) Above(keys []string) (pairs []store.Pair, err error) {
	_, err = t.each(aboveSQL, []param{byteStrings(keys)}, binaryFormat, func(r rawRow) { pairs = append(pairs, pairOf(r)) })
	return pairs, err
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
