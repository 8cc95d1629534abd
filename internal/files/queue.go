package files

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A file is queued for a peer when a row that names it is sent there. It stays
// queued until the peer has that row and does not list the file among those that it lacks.

// sumsIn returns the files that the rows of a section name.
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

// marks readies a peer's entries for the files in rows, and returns their keys but for the first byte.
func (q *Queue) marks(peer wire.NodeID, rows []wire.Row) []string {
	keys := sumKeys(state.Num(peer), sumsIn(rows))
	q.state.Prefetch(append(state.Prefixed(state.KeyQueued, keys), state.Prefixed(state.KeyHeld, keys)...))
	return keys
}

// A queue entry holds the revision that the peer must reach, and whether the file has ever left.
func queueEntry(seq uint64, sent bool) string {
	return state.Tuple{Nums: []uint64{seq, state.Flag(sent)}}.Encode()
}

func (q *Queue) Add(peer wire.NodeID, rows []wire.Row, seq uint64, afresh bool) {
	for _, key := range q.marks(peer, rows) {
		if q.state.Get(state.KeyQueued+key) == "" && (afresh || q.state.Get(state.KeyHeld+key) == "") {
			q.state.Put(state.KeyQueued+key, queueEntry(seq, false))
			q.state.Put(state.KeyHeld+key, "")
		}
	}
}

// Sending queues the files of a section that is written for peer. afresh forgets that it had them.
func (q *Queue) Sending(peer wire.NodeID, section wire.Section, afresh bool) {
	if q.Meta.Files {
		q.Add(peer, rowsOf(section), q.Meta.Head.Seq, afresh)
	}
}

// Receiving notes that the files of a section from peer need not go there, and may be asked for there.
func (q *Queue) Receiving(peer wire.NodeID, section wire.Section) {
	if !q.Meta.Files {
		return
	}
	for _, key := range q.marks(peer, rowsOf(section)) {
		if q.state.Get(state.KeyQueued+key) == "" && q.state.Get(state.KeyHeld+key) == "" {
			q.state.Put(state.KeyHeld+key, state.Present)
		}
		if q.IsCentral() {
			q.state.Put(state.KeyGave+key, state.Present)
		}
	}
}

// Lacks yields the sections that tell peer which files to send: at least one.
func (q *Queue) Lacks(peer wire.NodeID) iter.Seq[*wire.Lacks] {
	return func(yield func(*wire.Lacks) bool) {
		some := false
		for pairs := range q.state.Scan(state.KeyWanted) {
			q.TrimCaches()
			var sums []wire.Sum
			for _, p := range pairs {
				if p.Value == wantLacked {
					sums = append(sums, wire.Sum([]byte(p.Key[1:])))
				}
			}
			sums = slices.Compact(sums)
			q.state.Prefetch(append(sumKeys(state.KeyHeld+state.Num(peer), sums), sumKeys(state.KeyGave+state.Num(peer), sums)...))
			var lacks wire.Lacks
			for _, sum := range sums {
				// A unit hears nothing of files whose rows it never had.
				if key := state.Num(peer) + string(sum[:]); !q.IsCentral() || q.state.Get(state.KeyHeld+key) != "" || q.state.Get(state.KeyGave+key) != "" {
					lacks.Sums = append(lacks.Sums, sum[:wire.LackSize]...)
				}
			}
			some = some || lacks.Sums != nil
			if lacks.Sums != nil && !yield(&lacks) {
				return
			}
		}
		if !some {
			yield(&wire.Lacks{})
		}
	}
}

// Receipt gathers the files that a peer's bundle says it lacks.
type Receipt struct {
	queue  *Queue
	prefix string
	given  bool
}

// NewReceipt returns one that says nothing yet.
func (q *Queue) NewReceipt() *Receipt { return &Receipt{queue: q, prefix: q.state.NewScratchPrefix()} }

// Add takes one section.
func (r *Receipt) Add(s *wire.Lacks) error {
	r.given = true
	r.queue.TrimCaches()
	for start := range slices.Chunk(s.Sums[:len(s.Sums)-len(s.Sums)%wire.LackSize], wire.LackSize) {
		r.queue.state.Scratch.Put(r.prefix+string(start), state.Present)
	}
	return nil
}

// Settle updates the queue of a peer that has this node's revisions up to seq. It
// can ask only for files that it was told of, or told of itself.
func (r *Receipt) Settle(peer wire.NodeID, seq uint64) {
	q, stem := r.queue, state.Num(peer)
	if !r.given {
		return
	}
	for sum, value := range q.state.Pairs(state.KeyQueued + stem) {
		q.TrimCaches()
		if q.state.Tuple(value, 2, 0).Nums[0] <= seq && q.state.Scratch.Get(r.prefix+sum[:wire.LackSize]) == "" {
			q.state.Put(state.KeyQueued+stem+sum, "")
			q.state.Put(state.KeyHeld+stem+sum, state.Present)
		}
	}
	for lacked := range q.state.Scratch.Scan(r.prefix) {
		starts := make([]string, len(lacked))
		for i, p := range lacked {
			starts[i] = state.KeyHeld + stem + p.Key[len(r.prefix):]
		}
		for pairs := range q.state.Scan(starts...) {
			for _, p := range pairs {
				q.state.Put(p.Key, "")
				q.state.Put(state.KeyQueued+p.Key[1:], queueEntry(0, false))
			}
		}
	}
	if !q.IsCentral() {
		r.recall()
	}
}

// recall queues the files that central asks a unit for, and that the unit has
// forgotten in a restore. Their rows may never come back, but they are still on the disk.
func (r *Receipt) recall() {
	q, queue, explored := r.queue, state.KeyQueued+state.Num(wire.NodeID(0)), false
	for start := range q.state.Scratch.Pairs(r.prefix) {
		sum := q.contentOf(start)
		if sum == "" && !explored {
			q.files.explore()
			sum, explored = q.contentOf(start), true
		}
		if sum != "" && q.state.Get(queue+sum) == "" {
			q.state.Put(queue+sum, queueEntry(0, false))
		}
	}
}

// contentOf returns the sum of a file on the disk from its start, or "".
func (q *Queue) contentOf(start string) string {
	for rest := range q.state.Pairs(state.KeyContent + start) {
		return (start + rest)[:len(wire.Sum{})]
	}
	return ""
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
					if sum := queuedSum(p); q.state.Tuple(p.Value, 2, 0).Nums[1] == state.Flag(sent) && !skip(sum) {
						sums = append(sums, sum)
					}
				}
				found := q.files.Locate(sums)
				q.files.announce()
				for _, sum := range sums {
					if source, ok := found[sum]; ok && !yield(source) {
						return
					}
				}
			}
		}
	}
}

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
		q.state.Put(key, queueEntry(q.state.Tuple(q.state.Get(key), 2, 0).Nums[0], true))
	}
}
