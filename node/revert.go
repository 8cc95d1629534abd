package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// RevertOptions say what [Node.Revert] undoes: the Revisions, or else all that
// Unit did after the revision Since.
type RevertOptions struct {
	Revisions []uint64
	Unit      string
	Since     uint64
	// DryRun reports what would be undone, and changes nothing.
	DryRun bool
}

// Reverted is what [Node.Revert] did.
type Reverted struct {
	// Revisions are those that were undone, newest first.
	Revisions []uint64 `json:"revisions"`
	Inserted  int64    `json:"inserted"`
	Updated   int64    `json:"updated"`
	Deleted   int64    `json:"deleted"`
	// Left counts the edits that could not be undone; Reasons explains the first hundred.
	Left    int64    `json:"left"`
	Reasons []string `json:"reasons"`
}

func (r *Reverted) leave(row, reason string) {
	if r.Left++; len(r.Reasons) < 100 {
		r.Reasons = append(r.Reasons, row+": "+reason)
	}
}

// Revert undoes revisions by a new edit. Where a later edit has changed the same
// value, it leaves the row and says so.
func (n *Node) Revert(ctx context.Context, opts RevertOptions) (done Reverted, err error) {
	err = n.change(ctx, func(l *ledger.Ledger) (err error) {
		done = Reverted{Reasons: []string{}}
		if done.Revisions, err = opts.choose(l); err != nil {
			return err
		}
		l.Begin(l.Meta.Node.ID, wire.Position{})
		l.Open().Note = "reverted " + store.Join(done.Revisions, ", ", func(_ int, seq uint64) string { return fmt.Sprint(seq) })
		// A row that has come to refer to one of these since is someone else's work.
		amendment := judge.NewAmendment(l, func(string) judge.Sight { return judge.SawNothing })
		for _, seq := range done.Revisions {
			for entries := range l.Entries(seq, seq) {
				undo(l, amendment, entries, &done)
			}
		}
		rejected, err := amendment.Make()
		if err != nil {
			return err
		}
		for row, cause := range rejected {
			done.leave(row, refusal(cause))
		}
		counts := l.End(false).Counts
		if done.Inserted, done.Updated, done.Deleted = counts.Inserted, counts.Updated, counts.Deleted; opts.DryRun {
			return nodedir.ErrDryRun
		}
		return l.Relock()
	})
	return done, err
}

func (opts RevertOptions) choose(l *ledger.Ledger) ([]uint64, error) {
	if (opts.Unit == "") == (len(opts.Revisions) == 0) {
		return nil, errors.New("name the revisions to revert, or a unit")
	}
	check := func(seq uint64) error {
		if seq > l.Meta.Head.Seq || seq == 0 {
			return fmt.Errorf("there is no revision %d; `satchel log` shows them", seq)
		} else if seq <= l.Meta.Pruned {
			return fmt.Errorf("revision %d is older than the history that is kept, which starts at %d", seq, l.Meta.Pruned+1)
		}
		return nil
	}
	chosen := append([]uint64{}, opts.Revisions...)
	for _, seq := range chosen {
		if err := check(seq); err != nil {
			return nil, err
		}
		if r := l.Revision(seq); r.Counts.Total() == 0 || r.Parked {
			return nil, fmt.Errorf("revision %d changed no row, so there is nothing to revert; change the set-up with `satchel layer set` or `unit set`", seq)
		}
	}
	if opts.Unit != "" {
		author, err := findAuthor(l, opts.Unit)
		if err == nil && opts.Since != l.Meta.Pruned {
			err = check(opts.Since)
		}
		if err != nil {
			return nil, err
		}
		for r := range l.Revisions(opts.Since) {
			if r.Author == author && r.Counts.Total() > 0 && !r.Parked {
				chosen = append(chosen, r.Seq)
			}
		}
	}
	slices.SortFunc(chosen, func(a, b uint64) int { return cmp.Compare(b, a) })
	return slices.Compact(chosen), nil
}

// undo merges the inverse of each entry into the amendment, by the rule for any edit.
func undo(l *ledger.Ledger, amendment *judge.Amendment, entries []ledger.Entry, done *Reverted) {
	ly := entries[0].Layer
	l.Prefetch(ly, ledger.EntryIDs(entries))
	keys := make([]wire.Row, len(entries))
	for i, e := range entries {
		if keys[i] = e.After; e.After == nil {
			keys[i] = e.Before
		}
	}
	l.PrefetchNumbers(ly, keys)
	for n, e := range entries {
		name, after, before := ly.Name+" "+l.KeyText(ly, keys[n]), e.Result(), slices.Clone(e.Before)
		for i := range before {
			if ly.Columns[i].Dropped {
				before[i] = ly.Columns[i].Blank()
			}
		}
		inverse := policy.Edit(&ly.Layer, after, before)
		if inverse.Op == wire.Update {
			inverse.Base = 0 // the entry has only the changed columns
		}
		if out := policy.Merge(&ly.Layer, amendment.Row(ly, e.ID), inverse); !out.Cause.IsZero() {
			done.leave(name, "it has been changed since")
		} else {
			amendment.Put(ly, e.ID, out.Row, name)
		}
	}
}
