package unit

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// errConstraint makes replay undo its attempt to write all revisions at once. No user sees it.
var errConstraint = errors.New("the replayed state breaks a constraint")

// replay puts the unacknowledged revisions on top of central's rows, and writes
// the result. It first works that out in a draft, so that the tables see only
// the net change. If a constraint then objects, only the database can tell which
// edit is at fault, so it goes step by step as central will.
func (r *reception) replay() error {
	db := r.db
	db.Progress.Start("applying changes", 0)
	if db.Meta.Acked < db.Meta.Head.Seq {
		conflicts := r.result.Conflicts
		err := db.Tables.Try(r.replayAtOnce)
		if !errors.Is(err, errConstraint) {
			return err
		}
		r.result.Conflicts = conflicts
	}
	return r.replayInSteps()
}

// replayAtOnce judges all unacknowledged revisions in one draft, and writes the net change. It returns
// [errConstraint] if the database refuses a row.
func (r *reception) replayAtOnce() error {
	draft := r.upstream.Copy()
	for revision := range r.db.Log.After(r.db.Meta.Acked) {
		err := r.replayRevision(revision, draft, func(d *judge.Docket) error {
			d.CheckTogether()
			return nil
		})
		if err != nil {
			return err
		}
	}
	refused, err := r.db.Tables.Write(draft)
	if err != nil {
		return err
	}
	if !refused.Empty() {
		return errConstraint
	}
	return r.db.Tables.AdoptDraft(draft)
}

// replayInSteps writes central's rows to the tables, and then each unacknowledged revision in turn.
func (r *reception) replayInSteps() error {
	db := r.db
	if err := db.Tables.Force(r.upstream); err != nil {
		return err
	}
	if err := db.Tables.AdoptDraft(r.upstream); err != nil {
		return err
	}
	for revision := range db.Log.After(db.Meta.Acked) {
		draft := db.NewDraft()
		if err := r.replayRevision(revision, draft, (*judge.Docket).Apply); err != nil {
			return err
		}
		if err := db.Tables.AdoptDraft(draft); err != nil {
			return err
		}
	}
	return nil
}

// replayRevision judges one of the unit's own revisions against draft, by central's rules. decide either weighs the
// docket or applies it. An edit that does not fit shows as a conflict at once, and stays out of later replays, since
// someone may have resolved it.
func (r *reception) replayRevision(revision *ledger.Revision, draft *ledger.Draft, decide func(*judge.Docket) error) error {
	db := r.db
	// Only central can tell which of the versions that it has lost are still missing.
	if revision.Why == reason.Lost {
		return nil
	}
	docket := judge.New(db, draft, judge.Replayed(db, revision, r.arrived))
	for entries := range db.Log.Entries(revision.Seq, revision.Seq) {
		ly := entries[0].Layer
		if ly.Paused() {
			continue
		}
		var edits []wire.Change
		draft.Prefetch(ly, ledger.EntryIDs(entries))
		for i, id := range conflictIDs(db, revision, entries) {
			if db.Conflicts.Get(id) == nil {
				edits = append(edits, editOnFilledRow(entries[i], draft.Row(ly, entries[i].ID)))
			}
		}
		if err := docket.Add(ly, edits); err != nil {
			return err
		}
	}
	if err := decide(docket); err != nil {
		return err
	}
	r.result.Conflicts += docket.RecordConflicts(func(c judge.Case) *ledger.Conflict {
		e, _ := db.Log.Entry(revision.Seq, c.Layer, c.ID)
		return db.Conflicts.AwaitVerdict(revision, e, c.Cause, c.Prior)
	})
	return nil
}

// editOnFilledRow returns an entry as an edit of the row with the cells that central has filled since. Central takes
// those for the unit's own, so they must not show as a conflict while its verdict is on the way.
func editOnFilledRow(e ledger.Entry, present wire.Row) wire.Change {
	before, after := slices.Clone(e.Before), slices.Clone(e.Result())
	for i, v := range before {
		if present == nil || e.Layer.Columns[i].Fill == "" || v.Kind != wire.Null {
			continue
		}
		before[i] = present[i]
		if after != nil && after[i].Kind == wire.Null {
			after[i] = present[i]
		}
	}
	return policy.Edit(&e.Layer.Layer, before, after)
}

// reconcile ends the revision that takeConflicts opened. If the import took over tables that already held rows, it
// then parks the rows that differ from central's, so that they show as conflicts at once.
func (r *reception) reconcile() error {
	r.db.Log.End(false)
	if r.taken == nil {
		return nil
	}
	parked, err := r.db.Tables.Reconcile(r.taken)
	if err != nil || parked.Counts.Total() == 0 {
		return err
	}
	return r.replayRevision(&parked, r.db.NewDraft(), (*judge.Docket).Apply)
}
