package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/wire"
)

// takeRows reads the answer's snapshots, its blocks of rows, and the numbers that those need.
func (r *reception) takeRows() error {
	for more := true; more; {
		more = protocol.One(r.in, r.takeBlock) || protocol.One(r.in, r.takeNumbers) || protocol.One(r.in, r.takeSnapshot)
	}
	if err := r.in.Failure(); err != nil {
		return err
	}
	return r.db.Tables.TrackTogether(func(ly *ledger.Layer) bool { return r.fresh[ly] }, func(ly *ledger.Layer) error {
		r.db.Progress.Start("indexing "+ly.Name, 0)
		return r.db.Tables.Track(ly)
	})
}

// takeNumbers gives rows the final numbers that central has assigned to their birth ids.
func (r *reception) takeNumbers(s *wire.Numbers) error {
	ly := r.db.Layers.Get(s.Layer)
	if ly == nil {
		return nil // a layer that the unit lost before it ever had it
	}
	if ly.Frozen() && !ly.Absent {
		ly.MissChanges() // its snapshot will bring the numbers again
		return nil
	}
	moved, err := r.db.Numbering.Assign(ly, s.Births, s.Keys)
	r.result.Renumbered += moved
	return err
}

// takeSnapshot prepares a layer for the blocks that follow, which hold all the rows that the unit gets of it.
func (r *reception) takeSnapshot(s *wire.Snapshot) error {
	ly, err := protocol.LayerOf(r.db, s.Layer)
	if err != nil {
		return err
	}
	r.asked = true
	r.whole[ly] = true
	if ly.Absent && !ly.Frozen() {
		if err := r.db.Tables.TakeOver(ly); err != nil {
			return err
		}
		if !ly.Absent {
			r.taken = append(r.taken, ly)
		}
	}
	passedOver := ly.Stale
	ly.SnapshotArrived()
	if ly.Stale {
		return nil
	}
	if ly.Unoffered {
		r.unoffered = append(r.unoffered, ly)
		r.partial[ly] = s.Partial
	}
	report, _ := r.report(ly)
	r.db.Progress.Start("loading "+ly.Name, report.Rows)
	if !s.Partial {
		r.upstream.Clear(ly)
		return nil
	}
	if passedOver {
		r.upstream.Rewind(ly)
	}
	r.upstream.DepartAll(ly)
	return nil
}

// takeMerged notes in the unit's log which of its edits central has merged with others.
func (r *reception) takeMerged() error {
	protocol.Each(r.in, func(s *wire.Merged) error {
		ly := r.db.Layers.Get(s.Layer)
		if ly == nil || !r.db.Log.Has(s.Revision) {
			return nil
		}
		for _, key := range s.Keys {
			if len(key) > slices.Max(ly.Key) {
				r.db.Log.NoteBlend(s.Revision.Seq, ly, ly.Identity(key), s.From)
			}
		}
		return nil
	})
	return r.in.Failure()
}

// takeBlock applies a block of central's rows to r.upstream. The rows of a table that this import made are loaded
// straight into it, and those of a table that it took over become the base.
func (r *reception) takeBlock(b *wire.Block) error {
	db := r.db
	ly, err := protocol.Conform(db, b)
	if err != nil {
		return err
	}
	r.asked = true
	if ly.Paused() {
		ly.MissChanges()
		return nil
	}
	rows := make([]wire.Row, len(b.Changes))
	ids := make([]string, len(b.Changes))
	for i, c := range b.Changes {
		rows[i] = c.New
		ids[i] = ly.Identity(c.New)
	}
	r.noteMentioned(ly, rows)
	if r.whole[ly] {
		r.result.Loaded += int64(len(rows))
		r.brought(ly).Loaded += int64(len(rows))
	}
	if r.fresh[ly] {
		return db.Tables.Load(ly, rows)
	}
	if slices.Contains(r.taken, ly) {
		db.Tables.Assume(ly, rows)
		return nil
	}
	db.TrimCaches()
	r.upstream.Prefetch(ly, ids)
	for i, c := range b.Changes {
		// A delete or removal is not counted if the unit does not have the row.
		if !r.whole[ly] && (c.Op == wire.Insert || r.upstream.Row(ly, ids[i]) != nil) {
			r.count(ly, c.Op)
		}
		if c.Op != wire.Update {
			db.Upstream.Return(ly, ids[i])
		}
		switch c.Op {
		case wire.Remove:
			db.Upstream.Depart(ly, ids[i])
			continue
		case wire.Delete:
			rows[i] = nil
		case wire.Update:
			// A patch for a row that is missing shows up as drift.
			rows[i] = r.upstream.Row(ly, ids[i])
			if rows[i] != nil {
				rows[i] = patched(ly, rows[i], c.New)
			}
		}
		if (ly.References != nil || ly.Pointers != nil) && !ly.Same(rows[i], db.Base.Get(ly, ids[i]).Row) {
			r.arrived.Add(ly, ids[i])
		}
		r.upstream.Put(ly, ids[i], rows[i])
		rows[i] = nil // a block of small patches can make large rows
	}
	return nil
}

// patched applies central's patch to a row. A splice that does not fit has been
// applied already; if not, the layer's sum shows the drift.
func patched(ly *ledger.Layer, row, patch wire.Row) wire.Row {
	out := row.Patched(patch)
	for i, v := range patch {
		if !v.IsSplice() {
			continue
		}
		if whole, ok := ly.Columns[i].Unsplice(row[i], v); ok {
			out[i] = whole
		} else {
			out[i] = row[i]
		}
	}
	return out
}

// brought returns the counts for a layer in r.arrival. A layer's blocks come together, so only the last entry can be
// its.
func (r *reception) brought(ly *ledger.Layer) *peers.Brought {
	list := &r.arrival.Layers
	if n := len(*list); n == 0 || (*list)[n-1].Layer != ly.Name {
		*list = append(*list, peers.Brought{Layer: ly.Name})
	}
	return &(*list)[len(*list)-1]
}

func (r *reception) count(ly *ledger.Layer, op wire.Op) {
	r.brought(ly).Add(op, 1)
	switch op {
	case wire.Insert:
		r.result.Inserted++
	case wire.Update:
		r.result.Updated++
	case wire.Delete:
		r.result.Deleted++
	case wire.Remove:
		r.result.Removed++
		r.brought(ly).Removed++
	}
}

// compare stores r.upstream as central's state, and checks its row counts and sums against those in the answer. A
// difference is drift.
func (r *reception) compare() error {
	r.upstream.KeepUpstream()
	for _, report := range r.in.Head.Layers {
		if ly := r.db.Layers.Get(report.ID); ly != nil && !ly.Paused() && ly.Ordered <= r.acked {
			ly.CompareWith(report.Rows, report.Sum)
		}
	}
	return nil
}
