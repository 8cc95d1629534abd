package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/changes"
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
	// before is the unit's last revision from before the answer, or from before the earlier one that told of a restore.
	before uint64
	// acked is the last revision that the answer acknowledges.
	acked uint64
	// rejected holds the ids of the answer's conflict records. arrived holds the rows that it changes in layers that
	// refer to others, which the unit's own edits cannot have seen.
	rejected, arrived *ledger.Marks
	// mentioned holds the plain numbers that those rows may refer to, and suspects which columns can hold any.
	mentioned *ledger.Set[int64]
	suspects  ledger.Verdicts
	// fresh marks the tables that this import made; whole, the layers that came as a snapshot.
	fresh, whole map[*ledger.Layer]bool
	// taken lists the tables that held rows before their snapshot came.
	taken []*ledger.Layer
	// restored says that central has lost the position that the unit had.
	restored bool
	// unoffered lists the layers whose snapshots are to be searched for versions that central has lost.
	unoffered []*ledger.Layer
	// partial marks those of them of which the unit gets only some rows.
	partial map[*ledger.Layer]bool
	// lost holds the versions that only this unit may still have.
	lost *ledger.Set[ledger.Versions]
	// hadColumns holds each redefined layer's columns from before the answer.
	hadColumns map[wire.LayerID][]wire.Column
	// declined holds central's objections to orders, by revision.
	declined map[uint64]string
	// arrival sums up what the answer brought, to be shown to people later.
	arrival peers.Arrival
	// asked says that central is owed a reply: it has asked for one, or the answer holds more than verdicts.
	asked bool
}

// Take applies central's answer, which central/sections.go wrote. It seals the unit's edits, rebuilds central's
// state, and replays the unacknowledged edits on top (replay.go). It reports whether central is owed a reply.
func (role Role) Take(db *replica.DB, central *peers.Peer, in *protocol.Stream, result *protocol.Report) (asked bool, err error) {
	r := &reception{
		db:        db,
		in:        in,
		result:    result,
		upstream:  db.NewDraft(),
		rejected:  db.Layers.NewMarks(),
		arrived:   db.Layers.NewMarks(),
		mentioned: ledger.NewSet(db.Layers, ledger.NumberCodec[int64]()),
		suspects:  ledger.Verdicts{},
		fresh:     map[*ledger.Layer]bool{},
		whole:     map[*ledger.Layer]bool{},
		partial:   map[*ledger.Layer]bool{},
		declined:  map[uint64]string{},
		asked:     in.Head.Ask,

		hadColumns: map[wire.LayerID][]wire.Column{},
	}
	inRange := r.readRange()
	lacksLeftOut := r.readVerdicts(central)
	result.Reason = r.whyOutdated(central, inRange, lacksLeftOut)
	if err := in.Failure(); err != nil {
		return false, err
	}
	if result.Reason != "" {
		result.Outcome = protocol.Outdated
		// Unless the answer is merely old, central has the wrong idea of where this unit is, and needs a reply.
		newer := in.Head.Position.Seq > db.Meta.Upstream.Seq || in.Label.Serial > central.Serial || in.Head.Made > central.Report.Made
		return newer || in.Head.Restart || in.Head.Ask, nil
	}
	if _, err := orders.Seal(db); err != nil {
		return false, err
	}
	if r.wouldHideStrays(role) {
		result.Outcome = protocol.Outdated
		result.Reason = "it lacks edits that this unit made before it was restored; the next exchange mends that"
		return true, nil
	}
	if role.HasDamagedStrays(db) {
		if err := db.Tables.BackUpApart(); err != nil {
			return false, err
		}
	}
	if err := db.Tables.Attribute(central.Name); err != nil {
		return false, err
	}
	for _, ly := range db.Layers.Synced() {
		ly.HasChangesUpTo(db.Meta.Upstream.Seq)
	}
	watch := db.WatchBriefly(peers.ArrivalRows, peers.ArrivalBytes)
	r.markNumbers()
	restarts := in.Head.Restart && db.Meta.Upstream.Seq > 0
	steps := []func() error{
		r.backUpTables,

		// Rebuild central's state in r.upstream, reading the sections in the order in which they were written.
		r.takeRoster,
		r.takeLayers,
		r.takeAliases,
		r.takeMerged,
		r.takeConflicts,
		r.acknowledge,
		r.takeRows,
		r.takeReplies,
		r.leaveMentioned,
		r.findLost,
		r.compare,

		// Put the unit's own edits on top, and bring the tables to the result.
		func() error { return db.KeepFormerShapes(r.replay) },
		db.Tables.Mend,
		r.reconcile,
		db.Tables.Rules.Tighten,
		r.offerLost,
		db.Numbering.Advance,
		db.Tables.Relock,
		db.Tables.Restyle,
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
	r.arrival.Partial = watch.Full()
	// The rows of a first load are no news to look through.
	changed := slices.DeleteFunc(slices.Clone(db.Layers.Synced()), func(ly *ledger.Layer) bool { return r.fresh[ly] })
	db.Exchanges.Arrive(r.arrival, changes.Watched(db.Ledger, watch), changed)
	return r.asked, nil
}

// readRange reads the positions that the answer can be applied to, and reports whether the unit's own is among them.
// It sets r.restored.
func (r *reception) readRange() (inRange bool) {
	db := r.db
	first := true
	protocol.Each(r.in, func(s *wire.Range) error {
		// The range starts with the position that central answers.
		r.restored = r.restored || first && r.in.Head.Restored && slices.Index(s.From, db.Meta.Upstream.ID) == 0
		first = false
		inRange = inRange || slices.Contains(s.From, db.Meta.Upstream.ID)
		return nil
	})
	return inRange
}

// readVerdicts reads which of the unit's revisions central has judged, and sets r.acked and r.declined. It reports
// whether the answer leaves out the edits of a revision that the unit no longer has.
func (r *reception) readVerdicts(central *peers.Peer) (lacksLeftOut bool) {
	db := r.db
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
				// The revision is from before this unit was restored. Its copy in the journal need not be sent again.
				db.Exchanges.MarkJudged(central, v.Position, wire.RevisionID{})
				lacksLeftOut = lacksLeftOut || v.LeftOut
				if !r.in.Head.Restart && db.Meta.Upstream.Seq > 0 {
					db.NoticeRestore(db.Meta.Node.ID)
				}
			}
		}
		return nil
	})
	// Revisions that are pruned cannot be sent again.
	r.acked = max(r.acked, min(db.Meta.Pruned, db.Meta.Acked))
	return lacksLeftOut
}

// whyOutdated says why the answer cannot be applied to the unit as it is now, or returns "" if it can.
func (r *reception) whyOutdated(central *peers.Peer, inRange, lacksLeftOut bool) string {
	db, head := r.db, &r.in.Head
	stale := slices.ContainsFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Stale })
	repeatsPosition := head.Position == db.Meta.Upstream && r.in.Label.Serial < central.Serial && !stale
	endsEarlier := !inRange && head.Position.Seq <= db.Meta.Upstream.Seq
	switch {
	case repeatsPosition || endsEarlier:
		return "this unit has had a newer answer"
	case !inRange || lacksLeftOut:
		return "it answers a state that this unit is not in, as after a restore; the next exchange mends that"
	}
	return ""
}

// wouldHideStrays reports whether the answer would take edits out of the tables that are still on their way to central. A restored
// database can hold those as rows and not as revisions, so it cannot replay them.
//
// A restored central may judge nothing until the unit has taken its restart, so that is never held back. Nor is any answer once the
// unit's restore is old, so that no fault can stop them for good.
func (r *reception) wouldHideStrays(role Role) bool {
	db := r.db
	isOwn := func(recovery ledger.Recovery) bool { return recovery.Of == db.Meta.Node.ID }
	if r.in.Head.Restored || !slices.ContainsFunc(db.Recoveries(), isOwn) || !role.HasStrays(db) {
		return false
	}
	return slices.ContainsFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return db.Base.Count(ly, ledger.Apart) > 0 })
}

// acknowledge marks the revisions that central has judged as acknowledged. It takes r.upstream back to central's rows
// as the unit last knew them, and applies the unit's own edits that went in, since the answer leaves those out.
func (r *reception) acknowledge() error {
	db := r.db
	for _, ly := range db.Layers.Synced() {
		if !ly.Paused() {
			r.upstream.Rewind(ly)
		}
	}
	r.arrival.Acknowledged = changes.Features(db.Ledger, db.Meta.Acked, r.acked, nil)
	for revision := range db.Log.After(db.Meta.Acked) {
		if revision.Seq > r.acked {
			break
		}
		r.result.Revisions++
		refused := r.declined[revision.Seq]
		db.Log.Acknowledge(revision, refused)
		if refused != "" {
			r.result.Declined = append(r.result.Declined, refused)
			db.Meta.OrderDeclined(refused)
		}
		for entries := range db.Log.Entries(revision.Seq, revision.Seq) {
			r.acknowledgeEntries(revision, entries)
		}
	}
	db.Meta.Answered(r.acked, r.in.Head)
	return nil
}

// acknowledgeEntries applies to r.upstream those of a batch of acknowledged edits that central has not rejected, and drops
// the conflicts that the unit had predicted for them.
func (r *reception) acknowledgeEntries(revision *ledger.Revision, entries []ledger.Entry) {
	db := r.db
	ly := entries[0].Layer
	ids := conflictIDs(db, revision, entries)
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

// conflictIDs returns the id that a conflict of each entry would have, and prefetches those records.
func conflictIDs(db *replica.DB, revision *ledger.Revision, entries []ledger.Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = ledger.ConflictID(revision.ID, e.Layer, e.ID)
	}
	db.Conflicts.Prefetch(ids)
	return ids
}
