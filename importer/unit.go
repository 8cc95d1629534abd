package importer

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// reception is a unit's import of one answer.
type reception struct {
	l      *ledger.Ledger
	in     *stream
	result *Result
	// upstream becomes central's state, before the unit's own edits are replayed.
	upstream *ledger.Draft
	// before is the unit's last revision from before the answer.
	before uint64
	// acked is the last revision that the answer acknowledges.
	acked uint64
	// rejected holds the ids of the answer's conflicts; arrived, its rows that refer to others.
	rejected, arrived *ledger.Set
	// fresh marks the tables that this import made; whole, the layers that came as a snapshot.
	fresh, whole map[*ledger.Layer]bool
	// taken lists the tables that held rows before their snapshot came.
	taken []*ledger.Layer
	// restored says that central has lost the position that the unit had. unoffered
	// lists the snapshots' layers in which to look for what it has lost.
	restored  bool
	unoffered []*ledger.Layer
	partial   map[*ledger.Layer]bool
	// lost holds the versions that only this unit may still have.
	lost *ledger.Set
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
		partial: map[*ledger.Layer]bool{},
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
	for _, ly := range l.Layers() {
		if !ly.Stale {
			ly.StaleSince = l.Meta.Upstream.Seq
		}
	}
	r.markNumbers()
	restarts := in.Head.Restart && l.Meta.Upstream.Seq > 0
	steps := []func() error{
		r.saveTables, r.takeRoster, r.takeLayers, r.takeConflicts, r.acknowledge, r.takeRows,
		r.findLost, r.compare, r.replay, l.Mend, r.reconcile, r.offerLost, l.Advance, l.Relock, l.Restyle,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return false, err
		}
	}
	if restarts {
		l.NoteRestart()
	}
	l.Strand(in.Head.Restored)
	l.Meta.Apart = false
	r.arrival.Conflicts = result.Conflicts
	l.Arrive(r.arrival)
	return r.asked, nil
}

// misfit reads the range and the verdicts, and says why the answer is not for
// the unit as it is now, if it is not.
func (r *reception) misfit(central *ledger.Peer) (why string) {
	l := r.l
	inRange, lacks, first := false, false, true
	each(r.in, func(s *wire.Range) error {
		// The range starts with the position that central answers.
		r.restored = r.restored || first && r.in.Head.Restored && slices.Index(s.From, l.Meta.Upstream.ID) == 0
		first = false
		inRange = inRange || slices.Contains(s.From, l.Meta.Upstream.ID)
		return nil
	})
	if !r.in.Head.Restart {
		r.acked = l.Meta.Acked
	}
	each(r.in, func(s *wire.Verdicts) error {
		for _, v := range s.Judged {
			if l.Has(v.Position) {
				if r.acked = max(r.acked, v.Seq); v.Refused != "" {
					r.declined[v.Seq] = v.Refused
				}
			} else {
				// It is from before a restore, and the folder's copy need not be sent again.
				l.MarkJudged(central, v.Position, wire.RevisionID{})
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

func (r *reception) takeNumbers(s *wire.Numbers) error {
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
		refused := r.declined[revision.Seq]
		l.Acknowledge(revision, refused)
		if refused != "" {
			r.result.Declined = append(r.result.Declined, refused)
			l.Meta.Refusals = append(l.Meta.Refusals, refused)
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
					if r.upstream.Put(ly, e.ID, e.Redo(r.upstream.Row(ly, e.ID))); e.Op() == wire.Insert {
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
