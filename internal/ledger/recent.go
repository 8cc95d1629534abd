package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
)

// To replace a record rewrites its whole page of the state, so scattered edits would rewrite most of a layer. The new
// records of small rows therefore go under other keys, where they lie together and hide the old ones. They are folded in
// once they are a quarter of the layer. Every row that has such a record also has one under [state.KeyBase].

// smallRow is the most bytes in a row that shares its page with many.
const smallRow = 2 << 10

func hasManyRecent(ly *Layer) bool { return ly.Recent > ly.Rows/4 }

// mayHaveRecent is never false for a layer that has such records, even after a rollback.
func (bs *Base) mayHaveRecent(ly *Layer) bool {
	may, known := bs.recent[ly.ID]
	if !known {
		may = bs.state.Any(state.KeyRecent + ly.Prefix)
		bs.recent[ly.ID] = may
	}
	return may
}

// recentOf returns the record that hides a row's old one, or "".
func (bs *Base) recentOf(ly *Layer, id string) string {
	if !bs.mayHaveRecent(ly) {
		return ""
	}
	return bs.state.Get(state.KeyRecent + ly.Prefix + id)
}

// put stores a row's record in place of old.
func (bs *Base) put(ly *Layer, id string, old, now Record) {
	hidden := old.Known() && bs.recentOf(ly, id) != ""
	apart := old.Row != nil && now.Row != nil && max(old.Row.Size(), now.Row.Size()) <= smallRow &&
		now.Stored.Size() <= smallRow && (hidden || !hasManyRecent(ly))
	if apart {
		bs.recent[ly.ID] = true
		bs.state.Put(state.KeyRecent+ly.Prefix+id, now.encode(bs.state))
	} else {
		bs.state.Put(state.KeyBase+ly.Prefix+id, now.encode(bs.state))
	}
	switch {
	case apart && !hidden:
		ly.Recent++
	case hidden && !apart:
		ly.Recent--
		bs.state.Put(state.KeyRecent+ly.Prefix+id, "")
	}
}

// Fold puts a layer's recent records in the place of the old ones.
func (bs *Base) Fold(ly *Layer) {
	if !bs.mayHaveRecent(ly) {
		return
	}
	for id, value := range bs.state.Pairs(state.KeyRecent + ly.Prefix) {
		bs.TrimCaches()
		bs.state.Put(state.KeyBase+ly.Prefix+id, value)
		bs.state.Put(state.KeyRecent+ly.Prefix+id, "")
	}
	ly.Recent = 0
}

// decodeBatch returns the ids and the present records for a batch of entries under [state.KeyBase].
func (bs *Base) decodeBatch(ly *Layer, pairs []store.Pair) (ids []string, records []Record) {
	ids, records = make([]string, len(pairs)), make([]Record, len(pairs))
	for i, p := range pairs {
		ids[i] = p.Key[len(state.KeyBase+ly.Prefix):]
	}
	if stem := state.KeyRecent + ly.Prefix; bs.mayHaveRecent(ly) {
		at := 0
		for recent := range bs.state.Spans([]store.Span{{From: stem + ids[0], To: stem + ids[len(ids)-1] + "\x00"}}) {
			for _, p := range recent {
				for at < len(ids)-1 && ids[at] != p.Key[len(stem):] {
					at++
				}
				pairs[at].Value = p.Value
			}
		}
	}
	for i, p := range pairs {
		records[i] = bs.decodeRecord(ly, p.Value)
	}
	return ids, records
}
