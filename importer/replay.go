package importer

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
	l := r.l
	l.Progress.Start("applying changes", 0)
	if l.Meta.Acked < l.Meta.Head.Seq {
		conflicts := r.result.Conflicts
		if err := l.Try(r.replayAtOnce); !errors.Is(err, errClash) {
			return err
		}
		r.result.Conflicts = conflicts
	}
	if err := r.upstream.Force(); err != nil {
		return err
	}
	if err := r.upstream.Adopt(); err != nil {
		return err
	}
	for revision := range l.Revisions(l.Meta.Acked) {
		draft := l.NewDraft()
		if err := r.rehear(revision, draft, (*judge.Docket).Apply); err != nil {
			return err
		}
		if err := draft.Adopt(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reception) replayAtOnce() error {
	draft := r.upstream.Copy()
	for revision := range r.l.Revisions(r.l.Meta.Acked) {
		err := r.rehear(revision, draft, func(d *judge.Docket) error {
			d.Weigh()
			return nil
		})
		if err != nil {
			return err
		}
	}
	if refused, err := draft.Write(); err != nil {
		return err
	} else if !refused.Empty() {
		return errClash
	}
	return draft.Adopt()
}

// rehear judges one of the unit's own revisions against draft. An edit that
// does not fit shows as a conflict at once, and stays out from then on, since
// someone may have resolved it.
func (r *reception) rehear(revision *ledger.Revision, draft *ledger.Draft, decide func(*judge.Docket) error) error {
	l := r.l
	// Only central can tell which of the versions that it has lost are still missing.
	if revision.Why == reason.Lost {
		return nil
	}
	docket := judge.New(l, draft, judge.Replayed(l, revision, r.arrived))
	for entries := range l.Entries(revision.Seq, revision.Seq) {
		ly := entries[0].Layer
		if ly.Paused() {
			continue
		}
		var edits []wire.Change
		for i, id := range conflictIDs(l, revision, entries) {
			if l.Conflict(id) == nil {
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
		e, _ := l.Entry(revision.Seq, c.Layer, c.ID)
		return l.AwaitVerdict(revision, e, c.Cause, c.Prior)
	})
	return nil
}

// reconcile ends the import's own revision. It then parks the rows that an
// office had before, so that they show as conflicts at once.
func (r *reception) reconcile() error {
	if r.l.End(false); r.taken == nil {
		return nil
	}
	parked, err := r.l.Reconcile(r.taken)
	if err != nil || parked.Counts.Total() == 0 {
		return err
	}
	return r.rehear(&parked, r.l.NewDraft(), (*judge.Docket).Apply)
}
