package importer

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

func (r *reception) takeRows() error {
	for one(r.in, r.takeBlock) || one(r.in, r.takeNumbers) || one(r.in, r.takeSnapshot) {
		continue
	}
	if err := r.in.end(); err != nil {
		return err
	}
	for _, ly := range r.l.Layers() {
		if r.fresh[ly] {
			r.l.Progress.Start("indexing "+ly.Name, 0)
			if err := r.l.Track(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reception) takeSnapshot(s *wire.Snapshot) error {
	ly, err := layerOf(r.l, s.Layer)
	if err != nil {
		return err
	}
	r.asked, r.whole[ly] = true, true
	if ly.Absent && !ly.Frozen() {
		if err := r.l.TakeOver(ly); err != nil {
			return err
		} else if !ly.Absent {
			r.taken = append(r.taken, ly)
		}
	}
	passedOver := ly.Stale
	if ly.Stale = ly.Frozen(); ly.Stale {
		return nil
	}
	if ly.Unoffered {
		r.unoffered, r.partial[ly] = append(r.unoffered, ly), s.Partial
	}
	report, _ := r.report(ly)
	r.l.Progress.Start("loading "+ly.Name, report.Rows)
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
	l := r.l
	ly, err := conform(l, b)
	if err != nil {
		return err
	}
	r.asked = true
	if ly.Stale = ly.Paused(); ly.Stale {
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
		return l.Load(ly, rows)
	}
	if slices.Contains(r.taken, ly) {
		l.Assume(ly, rows)
		return nil
	}
	l.Breathe()
	r.upstream.Prefetch(ly, ids)
	for i, c := range b.Changes {
		// The unit may be told of a row's end that it knows of, or never had.
		if !r.whole[ly] && (c.Op == wire.Insert || r.upstream.Row(ly, ids[i]) != nil) {
			r.count(ly, c.Op)
		}
		if c.Op != wire.Update {
			l.Return(ly, ids[i])
		}
		switch c.Op {
		case wire.Remove:
			l.Depart(ly, ids[i])
			continue
		case wire.Delete:
			rows[i] = nil
		case wire.Update:
			// A patch for a row that is missing shows up as drift.
			if rows[i] = r.upstream.Row(ly, ids[i]); rows[i] != nil {
				rows[i] = patched(ly, rows[i], c.New)
			}
		}
		if (ly.References != nil || ly.Pointers != nil) && !ly.Same(rows[i], l.Record(ly, ids[i]).Row) {
			r.arrived.Put(ly, ids[i], ledger.Tuple{})
		}
		r.upstream.Put(ly, ids[i], rows[i])
		rows[i] = nil // a block of small patches can make large rows
	}
	return nil
}

func (r *reception) brought(ly *ledger.Layer) *ledger.Brought {
	list := &r.arrival.Layers
	if n := len(*list); n == 0 || (*list)[n-1].Layer != ly.Name {
		*list = append(*list, ledger.Brought{Layer: ly.Name})
	}
	return &(*list)[len(*list)-1]
}

func (r *reception) count(ly *ledger.Layer, op wire.Op) {
	switch r.brought(ly).Add(op, 1); op {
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
		if ly := r.l.Layer(report.ID); ly != nil && !ly.Paused() && ly.Ordered <= r.acked {
			ly.Drift = ly.UpstreamRows != report.Rows || ly.UpstreamSum != report.Sum
		}
	}
	return nil
}
