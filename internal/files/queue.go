package files

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A file is queued for a peer when a row that names it is sent there. It stays
// queued until the peer has that row and does not list the file among those that it lacks.
//
// The state has three kinds of entry for a peer and a content: [state.KeyQueued] while the file is to be sent,
// [state.KeyHeld] once the peer is taken to have it, and, at central, [state.KeyGave] if the peer sent its row.

// Queue is the files that each peer is still to get.
type Queue struct {
	*ledger.Ledger
	state *state.State
	files *Files
}

// sumsIn returns the contents that the cells of rows are bound to.
func sumsIn(rows []wire.Row) (sums []wire.Sum) {
	for _, row := range rows {
		for _, v := range row {
			if v.Kind == wire.File {
				_, sum := v.File()
				sums = append(sums, sum)
			}
		}
	}
	return sums
}

// rowsOf returns those rows of a section whose files travel with it.
func rowsOf(section wire.Section) (rows []wire.Row) {
	switch s := section.(type) {
	case *wire.Block:
		for _, c := range s.Changes {
			rows = append(rows, c.New)
		}
	case *wire.Conflict:
		rows = []wire.Row{s.Unit, s.Central}
	}
	return rows
}

// prefetchEntries loads a peer's entries for the files in rows, and returns their keys without the kind's prefix.
func (q *Queue) prefetchEntries(peer wire.NodeID, rows []wire.Row) []string {
	keys := sumKeys(state.Num(peer), sumsIn(rows))
	q.state.Prefetch(append(state.Prefixed(state.KeyQueued, keys), state.Prefixed(state.KeyHeld, keys)...))
	return keys
}

// queueEntry is the value under [state.KeyQueued].
type queueEntry struct {
	// seq is the revision of this node's that the peer must have, before its silence about the file counts as having it.
	seq uint64
	// sent says that the file has left at least once.
	sent bool
}

func (e queueEntry) encode() string {
	return state.Tuple{Nums: []uint64{e.seq, state.Flag(e.sent)}}.Encode()
}

func (q *Queue) decodeEntry(value string) queueEntry {
	t := q.state.Tuple(value, 2, 0)
	return queueEntry{seq: t.Nums[0], sent: t.Nums[1] != 0}
}

// add queues the files of rows that go to peer in the revision seq. It passes over those that the peer has, unless
// afresh is true.
func (q *Queue) add(peer wire.NodeID, rows []wire.Row, seq uint64, afresh bool) {
	for _, key := range q.prefetchEntries(peer, rows) {
		if q.state.Get(state.KeyQueued+key) == "" && (afresh || q.state.Get(state.KeyHeld+key) == "") {
			q.state.Put(state.KeyQueued+key, queueEntry{seq: seq}.encode())
			q.state.Put(state.KeyHeld+key, "")
		}
	}
}

// Sending queues the files of a section that is written for peer. If afresh is true, it queues even those that the
// peer is taken to have.
func (q *Queue) Sending(peer wire.NodeID, section wire.Section, afresh bool) {
	if q.Meta.Files {
		q.add(peer, rowsOf(section), q.Meta.Head.Seq, afresh)
	}
}

// Receiving notes that the files of a section from peer need not go there, and may be asked for there.
func (q *Queue) Receiving(peer wire.NodeID, section wire.Section) {
	if !q.Meta.Files {
		return
	}
	for _, key := range q.prefetchEntries(peer, rowsOf(section)) {
		if q.state.Get(state.KeyQueued+key) == "" && q.state.Get(state.KeyHeld+key) == "" {
			q.state.Put(state.KeyHeld+key, state.Present)
		}
		if q.IsCentral() {
			q.state.Put(state.KeyGave+key, state.Present)
		}
	}
}

// Sources yields the files for a peer that this node has, but for those that skip names. Those
// that have never left come first, so that a small budget is not spent on repeats.
func (q *Queue) Sources(peer wire.NodeID, skip func(wire.Sum) bool) iter.Seq[Source] {
	return func(yield func(Source) bool) {
		for _, sent := range []bool{false, true} {
			for pairs := range q.state.Scan(state.KeyQueued + state.Num(peer)) {
				q.TrimCaches()
				var sums []wire.Sum
				for _, p := range pairs {
					if sum := queuedSum(p); q.decodeEntry(p.Value).sent == sent && !skip(sum) {
						sums = append(sums, sum)
					}
				}
				found := q.files.Locate(sums)
				q.files.touchWaitingNames()
				for _, sum := range sums {
					if source, ok := found[sum]; ok && !yield(source) {
						return
					}
				}
			}
		}
	}
}

// queuedSum returns the content that an entry of the queue is for. In its key, that follows the eight bytes of the
// peer's id.
func queuedSum(p store.Pair) wire.Sum { return wire.Sum([]byte(p.Key[len(state.KeyQueued)+8:])) }

// Count returns how many files wait for a peer, or for its word that it has them.
func (q *Queue) Count(peer wire.NodeID) (n int64) {
	for range q.Sources(peer, func(wire.Sum) bool { return false }) {
		n++
	}
	return n
}

// StillQueued returns the keys of those of the files that a peer is still to get.
func (q *Queue) StillQueued(peer wire.NodeID, sums []wire.Sum) []string {
	keys := sumKeys(state.KeyQueued+state.Num(peer), sums)
	q.state.Prefetch(slices.Clone(keys))
	return slices.DeleteFunc(keys, func(key string) bool { return q.state.Get(key) == "" })
}

// MarkSent records that a bundle of files has left.
func (q *Queue) MarkSent(peer wire.NodeID, sums []wire.Sum) {
	for _, key := range q.StillQueued(peer, sums) {
		entry := q.decodeEntry(q.state.Get(key))
		entry.sent = true
		q.state.Put(key, entry.encode())
	}
}
