package importer

import (
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// reception is a unit's import of one answer.
type reception struct {
	l      *ledger.Ledger
	in     *stream
	result *Result
	// upstream becomes central's state, before the unit's own edits are replayed.
	upstream *ledger.Draft
	// acked is the last revision that the answer acknowledges.
	acked uint64
	// rejected holds the ids of the answer's conflicts; arrived, its rows that refer to others.
	rejected, arrived *ledger.Set
	// fresh marks the tables that this import made; whole, the layers that came as a snapshot.
	fresh, whole map[*ledger.Layer]bool
	// asked says that the answer holds more than verdicts.
	asked bool
}

// takeAnswer applies central's bundle. It reports whether that asks for an acknowledgement.
func takeAnswer(l *ledger.Ledger, central *ledger.Peer, in *stream, result *Result) (asked bool, err error) {
	r := &reception{
		l: l, in: in, result: result, upstream: l.NewDraft(), rejected: l.NewSet(), arrived: l.NewSet(),
		fresh: map[*ledger.Layer]bool{}, whole: map[*ledger.Layer]bool{},
	}
	if result.Reason = r.misfit(central); in.failure() != nil {
		return false, in.failure()
	} else if result.Reason != "" {
		// Unless it is merely old, central has the wrong idea of where this unit is.
		result.Outcome = Outdated
		return in.Head.Position.Seq > l.Meta.Upstream.Seq || in.Label.Serial > central.Serial || in.Head.Restart, nil
	}
	if _, err := l.Seal(); err != nil {
		return false, err
	}
	if err := l.Tx.Attribute(central.Name); err != nil {
		return false, err
	}
	l.Begin(l.Meta.Node.ID, bundle.Position{})
	for _, step := range []func() error{r.takeLayers, r.takeConflicts, r.acknowledge, r.takeRows, r.compare, r.replay, l.Mend, l.Advance, l.Relock} {
		if err := step(); err != nil {
			return false, err
		}
	}
	l.End(false)
	return r.asked, nil
}

// misfit reads the range and the verdicts, and says why the answer is not for
// the unit as it is now, if it is not.
func (r *reception) misfit(central *ledger.Peer) (reason string) {
	l := r.l
	inRange, lacks := false, false
	each(r.in, func(s *bundle.Range) error {
		inRange = inRange || slices.Contains(s.From, l.Meta.Upstream.ID)
		return nil
	})
	if !r.in.Head.Restart {
		r.acked = l.Meta.Acked
	}
	each(r.in, func(s *bundle.Verdicts) error {
		for _, v := range s.Judged {
			if l.Has(v.Position) {
				r.acked = max(r.acked, v.Seq)
			} else {
				// It is from before a restore, and the folder's copy need not be sent again.
				l.MarkJudged(central, v.Position)
				lacks = lacks || v.LeftOut
			}
		}
		return nil
	})
	stale := slices.ContainsFunc(l.Layers(), func(ly *ledger.Layer) bool { return ly.Stale })
	switch there := r.in.Head.Position == l.Meta.Upstream; {
	case there && r.in.Label.Serial < central.Serial && !stale, !inRange && r.in.Head.Position.Seq <= l.Meta.Upstream.Seq:
		return "this unit has had a newer answer"
	case !inRange || lacks:
		return "it answers a state that this unit is not in, as after a restore; the next exchange mends that"
	}
	return ""
}

func (r *reception) takeLayers() error {
	l := r.l
	var defs []*bundle.Layer
	each(r.in, func(def *bundle.Layer) error {
		defs = append(defs, def)
		return nil
	})
	if err := r.in.failure(); err != nil {
		return err
	}
	if defs != nil {
		r.asked = true
		l.Define(defs)
	}
	for _, ly := range l.Layers() {
		if ly.Absent && ly.Held == "" {
			var err error
			if r.fresh[ly], err = l.Make(ly); err != nil {
				return err
			}
		}
	}
	for _, ly := range l.Layers() {
		report, ok := r.report(ly)
		ly.NextKey, ly.Stale, ly.Dropped = max(ly.NextKey, report.NextKey), ly.Stale || !ok, !ok
	}
	return nil
}

// report returns what central says of a layer, if it has it.
func (r *reception) report(ly *ledger.Layer) (bundle.LayerReport, bool) {
	for _, report := range r.in.Head.Layers {
		if report.ID == ly.ID {
			return report, true
		}
	}
	return bundle.LayerReport{}, false
}

func (r *reception) takeNumbers(s *bundle.Numbers) error {
	ly, err := layerOf(r.l, s.Layer)
	if err != nil {
		return err
	}
	if ly.Frozen() && !ly.Absent {
		ly.Stale = true // its snapshot will bring the numbers again
		return nil
	}
	moved, err := r.l.Assign(ly, s.Births, s.Keys)
	r.result.Renumbered += moved
	return err
}

func (r *reception) takeConflicts() error {
	for one(r.in, r.takeNumbers) || one(r.in, r.takeConflict) {
		continue
	}
	return r.in.failure()
}

func (r *reception) takeConflict(sent *bundle.Conflict) error {
	l := r.l
	ly, err := conformConflict(l, sent)
	if err != nil {
		return err
	}
	r.asked = true
	r.rejected.Put(ly, sent.ID, ledger.Tuple{})
	c := &ledger.Conflict{Conflict: *sent}
	if known := l.Conflict(c.ID); known == nil && c.Resolution == "" {
		r.result.Conflicts++
	} else if known != nil && known.Mentioned > r.acked {
		// What the unit has to say of it is still on its way.
		if c.Mentioned = known.Mentioned; known.Resolution != "" {
			c.Resolution = known.Resolution
		}
	}
	complete := true
	if e, ok := l.Entry(c.Revision.Seq, ly, ly.Identity(c.Key())); ok && l.Has(c.Revision) {
		complete = ly.Same(e.Before, c.Base) && ly.Same(e.Result(), c.Unit)
		c.Base, c.Unit = e.Before, e.Result()
	}
	if complete || c.Mentioned != 0 {
		l.PutConflict(c)
	} else {
		l.Mention(c)
	}
	return nil
}

// acknowledge starts from central's rows as they were, and applies the unit's
// own edits that went in, since the answer leaves those out.
func (r *reception) acknowledge() error {
	l := r.l
	for _, ly := range l.Layers() {
		if !ly.Paused() {
			r.upstream.Rewind(ly)
		}
	}
	for revision := range l.Revisions(l.Meta.Acked) {
		if revision.Seq > r.acked {
			break
		}
		r.result.Revisions++
		for entries := range l.Entries(revision.Seq, revision.Seq) {
			ly, ids := entries[0].Layer, conflictIDs(l, revision, entries)
			ly.Stale = ly.Paused()
			for i, e := range entries {
				if _, rejected := r.rejected.Get(ly, ids[i]); rejected {
					continue
				}
				if c := l.Conflict(ids[i]); c != nil && c.Resolution == "" {
					l.DropConflict(c)
				}
				if !ly.Paused() {
					r.upstream.Put(ly, e.ID, e.Redo(r.upstream.Row(ly, e.ID)))
				}
			}
		}
	}
	l.Meta.Acked, l.Meta.Upstream = r.acked, r.in.Head.Position
	return nil
}

// conflictIDs returns the id that a conflict of each entry would have, and readies those records.
func conflictIDs(l *ledger.Ledger, revision *ledger.Revision, entries []ledger.Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = ledger.ConflictID(revision.ID, e.Layer, e.ID)
	}
	l.PrefetchConflicts(ids)
	return ids
}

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

func (r *reception) takeSnapshot(s *bundle.Snapshot) error {
	ly, err := layerOf(r.l, s.Layer)
	if err != nil {
		return err
	}
	r.asked, r.whole[ly] = true, true
	if ly.Stale = ly.Frozen(); ly.Stale {
		return nil
	}
	report, _ := r.report(ly)
	r.l.Progress.Start("loading "+ly.Name, report.Rows)
	r.upstream.Clear(ly)
	return nil
}

func (r *reception) takeBlock(b *bundle.Block) error {
	l := r.l
	ly, err := conform(l, b)
	if err != nil {
		return err
	}
	r.asked = true
	if ly.Stale = ly.Paused(); ly.Stale {
		return nil
	}
	rows, ids := make([]bundle.Row, len(b.Changes)), make([]string, len(b.Changes))
	for i, c := range b.Changes {
		rows[i], ids[i] = c.New, ly.Identity(c.New)
		r.count(ly, c.Op)
	}
	if r.fresh[ly] {
		return l.Load(ly, rows)
	}
	l.Breathe()
	r.upstream.Prefetch(ly, ids)
	for i, c := range b.Changes {
		switch c.Op {
		case bundle.Delete:
			rows[i] = nil
		case bundle.Update:
			// A patch for a row that is missing shows up as drift.
			if rows[i] = r.upstream.Row(ly, ids[i]); rows[i] != nil {
				rows[i] = rows[i].Patched(c.New)
			}
		}
		if ly.References != nil && !ly.Same(rows[i], l.Record(ly, ids[i]).Row) {
			r.arrived.Put(ly, ids[i], ledger.Tuple{})
		}
		r.upstream.Put(ly, ids[i], rows[i])
	}
	return nil
}

func (r *reception) count(ly *ledger.Layer, op bundle.Op) {
	switch {
	case r.whole[ly]:
		r.result.Loaded++
	case op == bundle.Insert:
		r.result.Inserted++
	case op == bundle.Update:
		r.result.Updated++
	default:
		r.result.Deleted++
	}
}

// compare checks the rows that the unit now takes for central's against central's own figures.
func (r *reception) compare() error {
	r.upstream.KeepUpstream()
	for _, report := range r.in.Head.Layers {
		if ly := r.l.Layer(report.ID); ly != nil && !ly.Paused() {
			ly.Drift = ly.UpstreamRows != report.Rows || ly.UpstreamSum != report.Sum
		}
	}
	return nil
}
