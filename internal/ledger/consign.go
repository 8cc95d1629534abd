package ledger

import (
	"iter"
	"slices"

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
func (l *Ledger) marks(peer wire.NodeID, rows []wire.Row) []string {
	keys := sumKeys(be64(peer), sumsIn(rows))
	l.state.prefetch(append(prefixed(keyQueued, keys), prefixed(keyHeld, keys)...))
	return keys
}

// A queue entry holds the revision that the peer must reach, and whether the file has ever left.
func queueEntry(seq uint64, sent bool) string { return Tuple{Nums: []uint64{seq, flag(sent)}}.encode() }

func (l *Ledger) queue(peer wire.NodeID, rows []wire.Row, seq uint64, afresh bool) {
	for _, key := range l.marks(peer, rows) {
		if l.state.get(keyQueued+key) == "" && (afresh || l.state.get(keyHeld+key) == "") {
			l.state.put(keyQueued+key, queueEntry(seq, false))
			l.state.put(keyHeld+key, "")
		}
	}
}

// Sending queues the files of a section that is written for peer. afresh forgets that it had them.
func (l *Ledger) Sending(peer wire.NodeID, section wire.Section, afresh bool) {
	if l.Meta.Files {
		l.queue(peer, rowsOf(section), l.Meta.Head.Seq, afresh)
	}
}

// Receiving notes that the files of a section from peer need not go there, and may be asked for there.
func (l *Ledger) Receiving(peer wire.NodeID, section wire.Section) {
	if !l.Meta.Files {
		return
	}
	for _, key := range l.marks(peer, rowsOf(section)) {
		if l.state.get(keyQueued+key) == "" && l.state.get(keyHeld+key) == "" {
			l.state.put(keyHeld+key, present)
		}
		if l.IsCentral() {
			l.state.put(keyGave+key, present)
		}
	}
}

// Lacks yields the sections that tell peer which files to send: at least one.
func (l *Ledger) Lacks(peer wire.NodeID) iter.Seq[*wire.Lacks] {
	return func(yield func(*wire.Lacks) bool) {
		some := false
		for pairs := range l.state.scan(keyWanted) {
			l.Breathe()
			var sums []wire.Sum
			for _, p := range pairs {
				if p.Value == wantLacked {
					sums = append(sums, wire.Sum([]byte(p.Key[1:])))
				}
			}
			sums = slices.Compact(sums)
			l.state.prefetch(append(sumKeys(keyHeld+be64(peer), sums), sumKeys(keyGave+be64(peer), sums)...))
			var lacks wire.Lacks
			for _, sum := range sums {
				// A unit hears nothing of files whose rows it never had.
				if key := be64(peer) + string(sum[:]); !l.IsCentral() || l.state.get(keyHeld+key) != "" || l.state.get(keyGave+key) != "" {
					lacks.Sums = append(lacks.Sums, sum[:wire.LackSize]...)
				}
			}
			if some = some || lacks.Sums != nil; lacks.Sums != nil && !yield(&lacks) {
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
	l      *Ledger
	prefix string
	given  bool
}

// NewReceipt returns one that says nothing yet.
func (l *Ledger) NewReceipt() *Receipt { return &Receipt{l: l, prefix: l.NewSet().prefix} }

// Add takes one section.
func (r *Receipt) Add(s *wire.Lacks) error {
	r.given = true
	r.l.Breathe()
	for start := range slices.Chunk(s.Sums[:len(s.Sums)-len(s.Sums)%wire.LackSize], wire.LackSize) {
		r.l.scratch.put(r.prefix+string(start), present)
	}
	return nil
}

// Settle updates the queue of a peer that has this node's revisions up to seq. It
// can ask only for files that it was told of, or told of itself.
func (r *Receipt) Settle(peer wire.NodeID, seq uint64) {
	l, stem := r.l, be64(peer)
	if !r.given {
		return
	}
	for sum, value := range l.state.pairs(keyQueued + stem) {
		if l.Breathe(); l.tuple(value, 2, 0).Nums[0] <= seq && l.scratch.get(r.prefix+sum[:wire.LackSize]) == "" {
			l.state.put(keyQueued+stem+sum, "")
			l.state.put(keyHeld+stem+sum, present)
		}
	}
	for lacked := range l.scratch.scan(r.prefix) {
		starts := make([]string, len(lacked))
		for i, p := range lacked {
			starts[i] = keyHeld + stem + p.Key[len(r.prefix):]
		}
		for pairs := range l.state.scan(starts...) {
			for _, p := range pairs {
				l.state.put(p.Key, "")
				l.state.put(keyQueued+p.Key[1:], queueEntry(0, false))
			}
		}
	}
	if !l.IsCentral() {
		r.recall()
	}
}

// recall queues the files that central asks a unit for, and that the unit has
// forgotten in a restore. Their rows may never come back, but they are still on the disk.
func (r *Receipt) recall() {
	l, queue, explored := r.l, keyQueued+be64(wire.NodeID(0)), false
	for start := range l.scratch.pairs(r.prefix) {
		sum := l.contentOf(start)
		if sum == "" && !explored {
			l.explore()
			sum, explored = l.contentOf(start), true
		}
		if sum != "" && l.state.get(queue+sum) == "" {
			l.state.put(queue+sum, queueEntry(0, false))
		}
	}
}

// contentOf returns the sum of a file on the disk from its start, or "".
func (l *Ledger) contentOf(start string) string {
	for rest := range l.state.pairs(keyContent + start) {
		return (start + rest)[:len(wire.Sum{})]
	}
	return ""
}

// Queued yields the files for a peer that this node has, but for those that skip names. Those
// that have never left come first, so that a small budget is not spent on repeats.
func (l *Ledger) Queued(peer wire.NodeID, skip func(wire.Sum) bool) iter.Seq[Source] {
	return func(yield func(Source) bool) {
		for _, sent := range []bool{false, true} {
			for pairs := range l.state.scan(keyQueued + be64(peer)) {
				l.Breathe()
				var sums []wire.Sum
				for _, p := range pairs {
					if sum := queuedSum(p); l.tuple(p.Value, 2, 0).Nums[1] == flag(sent) && !skip(sum) {
						sums = append(sums, sum)
					}
				}
				found := l.Locate(sums)
				l.announce()
				for _, sum := range sums {
					if source, ok := found[sum]; ok && !yield(source) {
						return
					}
				}
			}
		}
	}
}

func queuedSum(p store.Pair) wire.Sum { return wire.Sum([]byte(p.Key[len(keyQueued)+8:])) }

// CountQueued returns how many files wait for a peer, or for its word that it has them.
func (l *Ledger) CountQueued(peer wire.NodeID) (n int64) {
	for range l.Queued(peer, func(wire.Sum) bool { return false }) {
		n++
	}
	return n
}

// stillQueued returns the keys of those of a bundle's files that are.
func (l *Ledger) stillQueued(w *Written) []string {
	keys := sumKeys(keyQueued+be64(w.To), w.Files)
	l.state.prefetch(slices.Clone(keys))
	return slices.DeleteFunc(keys, func(key string) bool { return l.state.get(key) == "" })
}

// MarkSent records that a bundle of files has left.
func (l *Ledger) MarkSent(w *Written) {
	for _, key := range l.stillQueued(w) {
		l.state.put(key, queueEntry(l.tuple(l.state.get(key), 2, 0).Nums[0], true))
	}
}
