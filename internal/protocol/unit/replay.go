package unit

import (
	"errors"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

var errClash = errors.New("the replayed state breaks a constraint")

// replay puts the unacknowledged revisions on top of central's rows, and writes
// the result. It first works that out in a draft, so that the tables see only
// the net change. If a constraint then objects, only the database can tell which
// edit is at fault, so it goes step by step as central will.
func (r *reception) replay() error {
	db := r.db
	db.Progress.Start("applying changes", 0)
	if db.Meta.Acked < db.Meta.Head.Seq {
		conflicts := r.result.Conflicts
		if err := db.Tables.Try(r.replayAtOnce); !errors.Is(err, errClash) {
			return err
		}
		r.result.Conflicts = conflicts
	}
	if err := db.Tables.Force(r.upstream); err != nil {
		return err
	}
	if err := r.db.Tables.AdoptDraft(r.upstream); err != nil {
		return err
	}
	for revision := range db.Log.After(db.Meta.Acked) {
		draft := db.NewDraft()
		if err := r.rehear(revision, draft, (*judge.Docket).Apply); err != nil {
			return err
		}
		if err := r.db.Tables.AdoptDraft(draft); err != nil {
			return err
		}
	}
	return nil
}

func (r *reception) replayAtOnce() error {
	draft := r.upstream.Copy()
	for revision := range r.db.Log.After(r.db.Meta.Acked) {
		err := r.rehear(revision, draft, func(d *judge.Docket) error {
			d.Weigh()
			return nil
		})
		if err != nil {
			return err
		}
	}
	if refused, err := r.db.Tables.Write(draft); err != nil {
		return err
	} else if !refused.Empty() {
		return errClash
	}
	return r.db.Tables.AdoptDraft(draft)
}

// rehear judges one of the unit's own revisions against draft. An edit that
// does not fit shows as a conflict at once, and stays out from then on, since
// someone may have resolved it.
func (r *reception) rehear(revision *ledger.Revision, draft *ledger.Draft, decide func(*judge.Docket) error) error {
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
		for i, id := range conflictIDs(db, revision, entries) {
			if db.Conflicts.Get(id) == nil {
				edits = append(edits, policy.Edit(&ly.Layer, entries[i].Before, entries[i].Result()))
			}
		}
		if err := docket.Add(ly, edits); err != nil {
			return err
		}
	}
	if err := decide(docket); err != nil {
		return err
	}
	r.result.Conflicts += docket.File(func(c judge.Case) *ledger.Conflict {
		e, _ := db.Log.Entry(revision.Seq, c.Layer, c.ID)
		return db.Conflicts.AwaitVerdict(revision, e, c.Cause, c.Prior)
	})
	return nil
}

// reconcile ends the import's own revision. It then parks the rows that an
// office had before, so that they show as conflicts at once.
func (r *reception) reconcile() error {
	r.db.Log.End(false)
	if r.taken == nil {
		return nil
	}
	parked, err := r.db.Tables.Reconcile(r.taken)
	if err != nil || parked.Counts.Total() == 0 {
		return err
	}
	return r.rehear(&parked, r.db.NewDraft(), (*judge.Docket).Apply)
}
