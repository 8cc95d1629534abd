package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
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

// leave counts an edit that could not be undone.
func (r *Reverted) leave(row, why string) {
	r.Left++
	if len(r.Reasons) < 100 {
		r.Reasons = append(r.Reasons, row+": "+why)
	}
}

// Revert undoes revisions by a new edit. Where a later edit has changed the same
// value, it leaves the row and says so.
func (n *Node) Revert(ctx context.Context, opts RevertOptions) (done Reverted, err error) {
	if opts.DryRun {
		ctx = store.Rehearsal(ctx)
	}
	err = n.change(ctx, func(db *replica.DB) (err error) {
		done = Reverted{Reasons: []string{}}
		done.Revisions, err = opts.choose(db)
		if err != nil {
			return err
		}
		before := changes.After(db.Meta.Head.Seq)
		db.Log.Begin(db.Meta.Node.ID, wire.Position{})
		db.Log.Describe("reverted " + store.Join(done.Revisions, ", ", func(_ int, seq uint64) string { return fmt.Sprint(seq) }))
		// A row that has come to refer to one of these since is someone else's work.
		amendment := judge.NewAmendment(db, func(string) judge.Sight { return judge.SawNothing })
		snaps := judge.NewSnaps(db, amendment.Row)
		for _, seq := range done.Revisions {
			undoRevision(db, amendment, snaps, seq, &done)
		}
		rejected, err := amendment.Make()
		if err != nil {
			return err
		}
		for row, cause := range rejected {
			done.leave(row, refusalText(cause))
		}
		counts := db.Log.End(false).Counts
		done.Inserted = counts.Inserted
		done.Updated = counts.Updated
		done.Deleted = counts.Deleted
		if observe := changes.ObserverOf(ctx); opts.DryRun && observe != nil {
			err = observe(db.Ledger, changes.Origin{}, changes.Between(db.Ledger, before, changes.After(db.Meta.Head.Seq), db.Layers.All()))
		}
		if opts.DryRun {
			return cmp.Or(err, nodedir.ErrDryRun)
		}
		return db.Tables.Relock()
	})
	return done, err
}

// choose returns the revisions to undo, newest first.
func (opts RevertOptions) choose(db *replica.DB) ([]uint64, error) {
	if (opts.Unit == "") == (len(opts.Revisions) == 0) {
		return nil, errors.New("name the revisions to revert, or a unit")
	}
	check := func(seq uint64) error {
		if seq > db.Meta.Head.Seq || seq == 0 {
			return fmt.Errorf("there is no revision %d; `satchel log` shows them", seq)
		}
		if seq <= db.Meta.Pruned {
			return fmt.Errorf("revision %d is older than the history that is kept, which starts at %d", seq, db.Meta.Pruned+1)
		}
		return nil
	}
	chosen := append([]uint64{}, opts.Revisions...)
	for _, seq := range chosen {
		if err := check(seq); err != nil {
			return nil, err
		}
		if r := db.Log.Get(seq); r.Counts.Total() == 0 || r.Parked {
			return nil, fmt.Errorf("revision %d changed no row, so there is nothing to revert; "+
				"change the set-up with `satchel layer set` or `unit set`", seq)
		}
	}
	if opts.Unit != "" {
		author, err := findAuthor(db, opts.Unit)
		if err == nil && opts.Since != db.Meta.Pruned {
			err = check(opts.Since)
		}
		if err != nil {
			return nil, err
		}
		for r := range db.Log.After(opts.Since) {
			if r.Author == author && r.Counts.Total() > 0 && !r.Parked {
				chosen = append(chosen, r.Seq)
			}
		}
	}
	slices.SortFunc(chosen, func(a, b uint64) int { return cmp.Compare(b, a) })
	return slices.Compact(chosen), nil
}

// undoRevision puts the inverse of a revision into the amendment. Edits whose shapes hang together are undone all, or not at all.
func undoRevision(db *replica.DB, amendment *judge.Amendment, snaps *judge.Snaps, seq uint64, done *Reverted) {
	undone, stuck := ledger.NewSet(db.Layers, ledger.VersionsCodec), db.Layers.NewMarks()
	for entries := range db.Log.Entries(seq, seq) {
		invert(db, amendment, entries, func(e ledger.Entry, key, row wire.Row, why string) {
			if why == "" && e.Reshapes() {
				for ly, id := range snaps.Stranded(seq, e.Layer, e.ID, ledger.Versions{Before: amendment.Row(e.Layer, e.ID), After: row}) {
					why = ly.Name + " " + db.Numbers.KeyText(ly, amendment.Row(ly, id)) + " has since been drawn against it"
					break
				}
			}
			// A new feature that has gone since may have left its ground to a neighbour, and then cannot give it back.
			if why == "" && e.Reshapes() && row == nil && amendment.Row(e.Layer, e.ID) == nil {
				stuck.Add(e.Layer, e.ID)
			}
			if why == "" {
				undone.Put(e.Layer, e.ID, ledger.Versions{Before: key, After: row})
				return
			}
			done.leave(e.Layer.Name+" "+db.Numbers.KeyText(e.Layer, key), why)
			if e.Reshapes() {
				stuck.Add(e.Layer, e.ID)
			}
		})
	}
	tied := judge.TiedEntries(db, seq, stuck)
	// A row that was added or deleted with a feature stays as that does.
	followsLeft := func(ly *ledger.Layer, id string) bool {
		e, _ := db.Log.Entry(seq, ly, id)
		return e.Op() != wire.Update && slices.ContainsFunc(db.Layers.Outbound(ly), func(k ledger.Link) bool {
			parent := cmp.Or(k.Refers(e.Before), k.Refers(e.After))
			theirs, _ := db.Log.Entry(seq, k.Parent, parent)
			return tied.Contains(k.Parent, parent) && theirs.Op() == e.Op()
		})
	}
	for grown := !tied.Empty(); grown; {
		grown = false
		for ly, items := range undone.All() {
			for _, it := range items {
				if !tied.Contains(ly, it.ID) && followsLeft(ly, it.ID) {
					tied.Add(ly, it.ID)
					grown = true
				}
			}
		}
	}
	for ly, items := range undone.All() {
		db.Base.Prefetch(ly, ledger.IDs(items))
		keys := make([]wire.Row, len(items))
		for i, it := range items {
			keys[i] = it.Value.Before
		}
		db.Numbers.Prefetch(ly, keys)
		for _, it := range items {
			name := ly.Name + " " + db.Numbers.KeyText(ly, it.Value.Before)
			if tied.Contains(ly, it.ID) && !ly.Same(amendment.Row(ly, it.ID), it.Value.After) {
				done.leave(name, "it goes together with a shape that is left as it is")
			} else {
				amendment.Put(ly, it.ID, it.Value.After, name)
			}
		}
	}
}

// invert merges the inverse of each entry with its row in the amendment, by the rule for any edit. It gives each the
// row's key and the result, or why there is none.
func invert(db *replica.DB, amendment *judge.Amendment, entries []ledger.Entry, each func(e ledger.Entry, key, row wire.Row, why string)) {
	ly := entries[0].Layer
	db.Base.Prefetch(ly, ledger.EntryIDs(entries))
	keys := make([]wire.Row, len(entries))
	for i, e := range entries {
		keys[i] = ly.KeyOf(changes.Change{Versions: ledger.Versions{Before: e.Before, After: e.After}}.Row())
	}
	db.Numbers.Prefetch(ly, keys)
	numbers := db.Interpreter(ledger.Vantage{Author: db.Meta.Node.ID, Revision: entries[0].Seq, On: db.Log.Get(entries[0].Seq).On.Seq})
	for n, e := range entries {
		after := e.Result()
		before := slices.Clone(e.Before)
		for i := range before {
			if ly.Columns[i].Dropped {
				before[i] = ly.Columns[i].Blank()
			}
		}
		// Central's log has final numbers. A unit's has those of the time, which other rows may have taken since.
		if !db.IsCentral() {
			meantAfter, _ := numbers.Interpret(ly, after)
			meantBefore, guesses := numbers.Interpret(ly, before)
			if restoresGuess(ly, guesses, before, after) {
				each(e, keys[n], nil, reason.Words(db.Suspects.Question(ly, guesses[0])))
				continue
			}
			after, before = after.Patched(meantAfter), before.Patched(meantBefore)
		}
		inverse := policy.Edit(&ly.Layer, after, before)
		if inverse.Op == wire.Update {
			inverse.Base = 0 // the entry has only the changed columns
			// With the whole geometry, the vertices that others have changed since can stay.
			inverse.Old = after
		}
		out := policy.Merge(&ly.Layer, amendment.Row(ly, e.ID), inverse)
		// A restored copy's table can show a later edit, which only another copy has sealed.
		if shown := db.Base.Get(ly, e.ID); shown.Fit == ledger.Apart && !ly.Frozen() && out.Cause.IsZero() {
			out.Cause = policy.Merge(&ly.Layer, shown.Stored, inverse).Cause
		}
		if !out.Cause.IsZero() {
			each(e, keys[n], nil, "it has been changed since")
		} else {
			each(e, keys[n], out.Row, "")
		}
	}
}

// restoresGuess reports whether going back from after to before would write a number whose meaning is in question.
func restoresGuess(ly *ledger.Layer, guesses []wire.Guess, before, after wire.Row) bool {
	return slices.ContainsFunc(guesses, func(g wire.Guess) bool {
		return after == nil || !ly.Columns[g.Column].Same(before[g.Column], after[g.Column])
	})
}
