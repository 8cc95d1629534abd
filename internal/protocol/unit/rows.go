package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/wire"
)

func (r *reception) takeRows() error {
	for protocol.One(r.in, r.takeBlock) || protocol.One(r.in, r.takeNumbers) || protocol.One(r.in, r.takeSnapshot) {
		continue
	}
	if err := r.in.End(); err != nil {
		return err
	}
	for _, ly := range r.db.Layers.Synced() {
		if r.fresh[ly] {
			r.db.Progress.Start("indexing "+ly.Name, 0)
			if err := r.db.Tables.Track(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reception) takeSnapshot(s *wire.Snapshot) error {
	ly, err := protocol.LayerOf(r.db, s.Layer)
	if err != nil {
		return err
	}
	r.asked, r.whole[ly] = true, true
	if ly.Absent && !ly.Frozen() {
		if err := r.db.Tables.TakeOver(ly); err != nil {
			return err
		} else if !ly.Absent {
			r.taken = append(r.taken, ly)
		}
	}
	passedOver := ly.Stale
	ly.SnapshotArrived()
	if ly.Stale {
		return nil
	}
	if ly.Unoffered {
		r.unoffered, r.partial[ly] = append(r.unoffered, ly), s.Partial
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
	rows, ids := make([]wire.Row, len(b.Changes)), make([]string, len(b.Changes))
	for i, c := range b.Changes {
		rows[i], ids[i] = c.New, ly.Identity(c.New)
	}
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
		// The unit may be told of a row's end that it knows of, or never had.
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

// compare checks the rows that the unit now takes for central's against central's own figures.
func (r *reception) compare() error {
	r.upstream.KeepUpstream()
	for _, report := range r.in.Head.Layers {
		if ly := r.db.Layers.Get(report.ID); ly != nil && !ly.Paused() && ly.Ordered <= r.acked {
			ly.CompareWith(report.Rows, report.Sum)
		}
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
