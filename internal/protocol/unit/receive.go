package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// reception is a unit's import of one answer.
type reception struct {
	db     *replica.DB
	in     *protocol.Stream
	result *protocol.Report
	// upstream becomes central's state, before the unit's own edits are replayed.
	upstream *ledger.Draft
	// before is the unit's last revision from before the answer.
	before uint64
	// acked is the last revision that the answer acknowledges.
	acked uint64
	// rejected holds the ids of the answer's conflicts; arrived, its rows that refer to others.
	rejected, arrived *ledger.Marks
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
	lost *ledger.Set[ledger.Versions]
	// declined holds central's objections to orders, by revision.
	declined map[uint64]string
	// arrival is what to tell people of it.
	arrival peers.Arrival
	// asked says that the answer holds more than verdicts.
	asked bool
}

// Take applies central's answer. It reports whether that asks for an acknowledgement.
func (Role) Take(db *replica.DB, central *peers.Peer, in *protocol.Stream, result *protocol.Report) (asked bool, err error) {
	r := &reception{
		db: db, in: in, result: result, upstream: db.NewDraft(), rejected: db.Layers.NewMarks(), arrived: db.Layers.NewMarks(),
		fresh: map[*ledger.Layer]bool{}, whole: map[*ledger.Layer]bool{}, declined: map[uint64]string{}, asked: in.Head.Ask,
		partial: map[*ledger.Layer]bool{},
	}
	result.Reason = r.misfit(central)
	if in.Failure() != nil {
		return false, in.Failure()
	} else if result.Reason != "" {
		// Unless it is merely old, central has the wrong idea of where this unit is.
		result.Outcome = protocol.Outdated
		newer := in.Head.Position.Seq > db.Meta.Upstream.Seq || in.Label.Serial > central.Serial || in.Head.Made > central.Report.Made
		return newer || in.Head.Restart || in.Head.Ask, nil
	}
	if _, err := orders.Seal(db); err != nil {
		return false, err
	}
	if err := db.Tables.Attribute(central.Name); err != nil {
		return false, err
	}
	for _, ly := range db.Layers.Synced() {
		ly.HasChangesUpTo(db.Meta.Upstream.Seq)
	}
	r.markNumbers()
	restarts := in.Head.Restart && db.Meta.Upstream.Seq > 0
	steps := []func() error{
		r.saveTables, r.takeRoster, r.takeLayers, r.takeConflicts, r.acknowledge, r.takeRows,
		r.findLost, r.compare, r.replay, db.Tables.Mend, r.reconcile, r.offerLost, db.Numbering.Advance, db.Tables.Relock, db.Tables.Restyle,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return false, err
		}
	}
	if restarts {
		db.NoteRestart()
	}
	db.Upstream.NoteKeptRows(in.Head.Restored)
	db.Meta.CaughtUp()
	r.arrival.Conflicts = result.Conflicts
	db.Exchanges.Arrive(r.arrival)
	return r.asked, nil
}

// misfit reads the range and the verdicts, and says why the answer is not for
// the unit as it is now, if it is not.
func (r *reception) misfit(central *peers.Peer) (why string) {
	db := r.db
	inRange, lacks, first := false, false, true
	protocol.Each(r.in, func(s *wire.Range) error {
		// The range starts with the position that central answers.
		r.restored = r.restored || first && r.in.Head.Restored && slices.Index(s.From, db.Meta.Upstream.ID) == 0
		first = false
		inRange = inRange || slices.Contains(s.From, db.Meta.Upstream.ID)
		return nil
	})
	if !r.in.Head.Restart {
		r.acked = db.Meta.Acked
	}
	protocol.Each(r.in, func(s *wire.Verdicts) error {
		for _, v := range s.Judged {
			if db.Log.Has(v.Position) {
				r.acked = max(r.acked, v.Seq)
				if v.Refused != "" {
					r.declined[v.Seq] = v.Refused
				}
			} else {
				// It is from before a restore, and the folder's copy need not be sent again.
				db.Exchanges.MarkJudged(central, v.Position, wire.RevisionID{})
				lacks = lacks || v.LeftOut
				if !r.in.Head.Restart && db.Meta.Upstream.Seq > 0 {
					db.NoticeRestore(db.Meta.Node.ID)
				}
			}
		}
		return nil
	})
	// Revisions that are pruned cannot be sent again.
	r.acked = max(r.acked, min(db.Meta.Pruned, db.Meta.Acked))
	stale := slices.ContainsFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Stale })
	switch there := r.in.Head.Position == db.Meta.Upstream; {
	case there && r.in.Label.Serial < central.Serial && !stale, !inRange && r.in.Head.Position.Seq <= db.Meta.Upstream.Seq:
		return "this unit has had a newer answer"
	case !inRange || lacks:
		return "it answers a state that this unit is not in, as after a restore; the next exchange mends that"
	}
	return ""
}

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

// acknowledge starts from central's rows as they were, and applies the unit's
// own edits that went in, since the answer leaves those out.
func (r *reception) acknowledge() error {
	db := r.db
	for _, ly := range db.Layers.Synced() {
		if !ly.Paused() {
			r.upstream.Rewind(ly)
		}
	}
	for revision := range db.Log.After(db.Meta.Acked) {
		if revision.Seq > r.acked {
			break
		}
		r.result.Revisions++
		r.arrival.Acknowledged += revision.Counts.Total()
		refused := r.declined[revision.Seq]
		db.Log.Acknowledge(revision, refused)
		if refused != "" {
			r.result.Declined = append(r.result.Declined, refused)
			db.Meta.OrderDeclined(refused)
		}
		for entries := range db.Log.Entries(revision.Seq, revision.Seq) {
			ly, ids := entries[0].Layer, conflictIDs(db, revision, entries)
			if ly.Paused() {
				ly.MissChanges()
			}
			for i, e := range entries {
				if r.rejected.Contains(ly, ids[i]) {
					continue
				}
				if c := db.Conflicts.Get(ids[i]); c != nil && c.Resolution == "" {
					db.Conflicts.Drop(c)
				}
				if !ly.Paused() && !revision.Parked {
					r.upstream.Put(ly, e.ID, e.Redo(r.upstream.Row(ly, e.ID)))
					if e.Op() == wire.Insert {
						db.Upstream.Return(ly, e.ID)
					}
				}
			}
		}
	}
	db.Meta.Answered(r.acked, r.in.Head.Position)
	return nil
}

// conflictIDs returns the id that a conflict of each entry would have, and readies those records.
func conflictIDs(db *replica.DB, revision *ledger.Revision, entries []ledger.Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = ledger.ConflictID(revision.ID, e.Layer, e.ID)
	}
	db.Conflicts.Prefetch(ids)
	return ids
}
