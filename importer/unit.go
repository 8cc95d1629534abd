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
	// taken lists the tables that held rows before their snapshot came.
	taken []*ledger.Layer
	// declined holds central's objections to orders, by revision.
	declined map[uint64]string
	// arrival is what to tell people of it.
	arrival ledger.Arrival
	// asked says that the answer holds more than verdicts.
	asked bool
}

// takeAnswer applies central's bundle. It reports whether that asks for an acknowledgement.
func takeAnswer(l *ledger.Ledger, central *ledger.Peer, in *stream, result *Result) (asked bool, err error) {
	r := &reception{
		l: l, in: in, result: result, upstream: l.NewDraft(), rejected: l.NewSet(), arrived: l.NewSet(),
		fresh: map[*ledger.Layer]bool{}, whole: map[*ledger.Layer]bool{}, declined: map[uint64]string{}, asked: in.Head.Ask,
	}
	if result.Reason = r.misfit(central); in.failure() != nil {
		return false, in.failure()
	} else if result.Reason != "" {
		// Unless it is merely old, central has the wrong idea of where this unit is.
		result.Outcome = Outdated
		newer := in.Head.Position.Seq > l.Meta.Upstream.Seq || in.Label.Serial > central.Serial || in.Head.Made > central.Report.Made
		return newer || in.Head.Restart || in.Head.Ask, nil
	}
	if _, err := l.Seal(); err != nil {
		return false, err
	}
	if err := l.Tx.Attribute(central.Name); err != nil {
		return false, err
	}
	steps := []func() error{
		r.saveTables, r.takeRoster, r.takeLayers, r.takeConflicts, r.acknowledge, r.takeRows, r.compare, r.replay, l.Mend, r.reconcile, l.Advance, l.Relock, l.Restyle,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return false, err
		}
	}
	l.Strand(in.Head.Restored)
	r.arrival.Conflicts = result.Conflicts
	l.Arrive(r.arrival)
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
				if r.acked = max(r.acked, v.Seq); v.Refused != "" {
					r.declined[v.Seq] = v.Refused
				}
			} else {
				// It is from before a restore, and the folder's copy need not be sent again.
				l.MarkJudged(central, v.Position)
				if lacks = lacks || v.LeftOut; !r.in.Head.Restart && l.Meta.Upstream.Seq > 0 {
					l.NoticeRestore(l.Meta.Node.ID)
				}
			}
		}
		return nil
	})
	// Revisions that are pruned cannot be sent again.
	r.acked = max(r.acked, min(l.Meta.Pruned, l.Meta.Acked))
	stale := slices.ContainsFunc(l.Layers(), func(ly *ledger.Layer) bool { return ly.Stale })
	switch there := r.in.Head.Position == l.Meta.Upstream; {
	case there && r.in.Label.Serial < central.Serial && !stale, !inRange && r.in.Head.Position.Seq <= l.Meta.Upstream.Seq:
		return "this unit has had a newer answer"
	case !inRange || lacks:
		return "it answers a state that this unit is not in, as after a restore; the next exchange mends that"
	}
	return ""
}

// saveTables keeps what a restored central has lost and no unit may send again, such as its own edits.
func (r *reception) saveTables() (err error) {
	if !r.in.Head.Restored {
		return nil
	}
	r.l.NoticeRestore(0)
	for _, ly := range r.l.Layers() {
		if report, ok := r.report(ly); ok && !report.Ended && report.Sum != ly.UpstreamSum && ly.Held == "" && !ly.Absent && err == nil {
			ly.Backup, err = r.l.Backup(r.l, ly)
		}
	}
	return err
}

func (r *reception) takeNumbers(s *bundle.Numbers) error {
	ly := r.l.Layer(s.Layer)
	if ly == nil {
		return nil // a layer that the unit lost before it ever had it
	}
	if ly.Frozen() && !ly.Absent {
		ly.Stale = true // its snapshot will bring the numbers again
		return nil
	}
	moved, err := r.l.Assign(ly, s.Births, s.Keys)
	r.result.Renumbered += moved
	return err
}

// takeConflicts opens the revision that holds the records which the unit completes.
func (r *reception) takeConflicts() error {
	r.l.Begin(r.l.Meta.Node.ID, bundle.Position{})
	for one(r.in, r.takeNumbers) || one(r.in, r.takeConflict) {
		continue
	}
	if r.in.Head.Restart && r.in.failure() == nil {
		r.dropOverturned()
	}
	return r.in.failure()
}

// dropOverturned forgets the conflicts of edits that a restored central has judged anew, and taken.
func (r *reception) dropOverturned() {
	for _, ly := range r.l.Layers() {
		for c := range r.l.OpenConflicts(ly) {
			if _, stands := r.rejected.Get(ly, c.ID); !stands && !ly.Dropped && (c.Revision.Seq <= r.acked || !r.l.Has(c.Revision)) {
				r.l.DropConflict(c)
			}
		}
	}
}

func (r *reception) takeConflict(sent *bundle.Conflict) error {
	l := r.l
	if ly := l.Layer(sent.Layer); ly == nil {
		return nil // an earlier machine's, in a layer that this one does not get
	} else if ly.Retired {
		// It may have gained columns since, of which the unit is not told.
		for _, row := range []*bundle.Row{&sent.Base, &sent.Unit, &sent.Central} {
			*row = (*row)[:min(len(*row), len(ly.Columns))]
		}
	}
	ly, err := conformConflict(l, sent)
	if err != nil {
		return err
	}
	r.asked = true
	r.rejected.Put(ly, sent.ID, ledger.Tuple{})
	c := &ledger.Conflict{Conflict: *sent}
	known := l.Conflict(c.ID)
	if known == nil && c.Resolution == "" {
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
	// Central has had the unit's rows, and keeps what it can of them. Sending them again would never end.
	heard := known != nil && known.Mentioned != 0 && !r.in.Head.Restart
	if complete || c.Mentioned != 0 || heard {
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
		r.arrival.Acknowledged += revision.Counts.Total()
		if reason := r.declined[revision.Seq]; reason != "" {
			l.Refuse(revision, reason)
			r.result.Declined = append(r.result.Declined, reason)
			l.Meta.Refusals = append(l.Meta.Refusals, reason)
		}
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
				if !ly.Paused() && !revision.Parked {
					if r.upstream.Put(ly, e.ID, e.Redo(r.upstream.Row(ly, e.ID))); e.Op() == bundle.Insert {
						l.Return(ly, e.ID)
					}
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
