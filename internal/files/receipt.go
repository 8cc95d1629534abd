package files

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Lacks yields the sections that tell peer which files to send: at least one.
func (q *Queue) Lacks(peer wire.NodeID) iter.Seq[*wire.Lacks] {
	return func(yield func(*wire.Lacks) bool) {
		held := state.KeyHeld + state.Num(peer)
		gave := state.KeyGave + state.Num(peer)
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
			q.state.Prefetch(append(sumKeys(held, sums), sumKeys(gave, sums)...))
			var lacks wire.Lacks
			for _, sum := range sums {
				// A unit hears nothing of files whose rows it never had.
				if !q.IsCentral() || q.state.Get(held+string(sum[:])) != "" || q.state.Get(gave+string(sum[:])) != "" {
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
	queue *Queue
	// prefix is where, in the scratch space, the start of each lacked sum is kept.
	prefix string
	// given says that the bundle has a list, though that may be empty.
	given bool
}

// NewReceipt returns an empty receipt. The caller adds a bundle's lists to it, and then calls [Receipt.Settle].
func (q *Queue) NewReceipt() *Receipt { return &Receipt{queue: q, prefix: q.state.NewScratchPrefix()} }

// Add takes in one list of lacked files.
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
	if !r.given {
		return
	}
	q := r.queue
	stem := state.Num(peer)
	for sum, value := range q.state.Pairs(state.KeyQueued + stem) {
		q.TrimCaches()
		if q.decodeEntry(value).seq <= seq && q.state.Scratch.Get(r.prefix+sum[:wire.LackSize]) == "" {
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
				q.state.Put(state.KeyQueued+p.Key[1:], queueEntry{}.encode())
			}
		}
	}
	if !q.IsCentral() {
		r.queueForgotten()
	}
}

// queueForgotten queues the files that central asks a unit for, and that the unit has
// forgotten in a restore. Their rows may never come back, but they are still on the disk.
func (r *Receipt) queueForgotten() {
	q := r.queue
	queue := state.KeyQueued + state.Num(wire.CentralID)
	explored := false
	for start := range q.state.Scratch.Pairs(r.prefix) {
		sum := q.contentOf(start)
		if sum == "" && !explored {
			q.files.lookAtAll()
			explored = true
			sum = q.contentOf(start)
		}
		if sum != "" && q.state.Get(queue+sum) == "" {
			q.state.Put(queue+sum, queueEntry{}.encode())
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
