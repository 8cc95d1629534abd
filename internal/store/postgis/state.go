package postgis

import (
	"bytes"
	"encoding/binary"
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

// Put implements [store.State].
func (t *tx) Put(pairs []store.Pair) error {
	var keys, values, gone []string
	for len(pairs) > 0 {
		// A key's first byte is its kind. The keys of one kind are often all new, as those of a snapshot or a revision are.
		n := 1
		for n < len(pairs) && pairs[n].Key[0] == pairs[0].Key[0] {
			n++
		}
		run := pairs[:n]
		pairs = pairs[n:]
		copied, err := t.copyIfNew(run)
		if err != nil {
			return err
		}
		if copied {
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
	_, err := t.exec("INSERT INTO satchel_sync.state SELECT * FROM unnest($1, $2) ON CONFLICT (k) DO UPDATE SET v = excluded.v",
		byteStrings(keys), byteStrings(values))
	return err
}

// copyIfNew writes many pairs with COPY, at twice an upsert's speed, if the state has no key in their range.
func (t *tx) copyIfNew(pairs []store.Pair) (copied bool, err error) {
	if len(pairs) < 500 {
		return false, nil
	}
	// ORDER BY keeps the planner to the index.
	taken, err := t.exists("SELECT FROM satchel_sync.state WHERE k BETWEEN $1[1] AND $1[2] ORDER BY k",
		byteStrings([]string{pairs[0].Key, pairs[len(pairs)-1].Key}))
	if taken || err != nil {
		return false, err
	}
	// pgx's CopyFrom is not used, since it adds a round trip to learn the columns' types, and allocates for each value.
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
