package unit

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// takeConflicts reads the answer's conflict records, and the numbers that come with them. It first opens a revision,
// which carries back to central the records that the unit completes; reconcile ends it.
func (r *reception) takeConflicts() error {
	r.db.Log.Begin(r.db.Meta.Node.ID, wire.Position{})
	numbers := numberBatch{take: r.takeNumbers}
	for more := true; more; {
		more = protocol.One(r.in, numbers.add) || protocol.One(r.in, r.takeConflict)
	}
	if err := cmp.Or(r.in.Failure(), numbers.flush()); err != nil {
		return err
	}
	if r.in.Head.Restart && r.in.Failure() == nil {
		r.dropOverturned()
	}
	return r.in.Failure()
}

// numberBatch joins the few numbers that come with each record. To move any reads every table that refers to their layer,
// which may have no index for that.
type numberBatch struct {
	take    func(*wire.Numbers) error
	byLayer []*wire.Numbers
	// seen holds each birth id with its layer.
	seen map[[2]wire.Value]bool
}

func (b *numberBatch) add(s *wire.Numbers) error {
	at := slices.IndexFunc(b.byLayer, func(n *wire.Numbers) bool { return n.Layer == s.Layer })
	if at < 0 {
		at, b.byLayer = len(b.byLayer), append(b.byLayer, &wire.Numbers{Layer: s.Layer})
	}
	if b.seen == nil {
		b.seen = map[[2]wire.Value]bool{}
	}
	for i, birth := range s.Births {
		if name := [2]wire.Value{birth, wire.IntValue(int64(s.Layer))}; !b.seen[name] {
			b.seen[name] = true
			b.byLayer[at].Births, b.byLayer[at].Keys = append(b.byLayer[at].Births, birth), append(b.byLayer[at].Keys, s.Keys[i])
		}
	}
	if len(b.seen) < 2*store.BatchRows {
		return nil
	}
	return b.flush()
}

func (b *numberBatch) flush() (err error) {
	for _, numbers := range b.byLayer {
		if err == nil {
			err = b.take(numbers)
		}
	}
	b.byLayer, b.seen = nil, nil
	return err
}

// dropOverturned forgets the conflicts of edits that a restored central has judged anew, and taken.
func (r *reception) dropOverturned() {
	for _, ly := range r.db.Layers.Synced() {
		for c := range r.db.Conflicts.Open(ly) {
			// The record of an overwritten edit is no verdict on it, so none that is still to come would close it.
			_, isOfEntry := r.entryOf(c)
			mayComeAgain := c.Revision.Seq > r.acked && r.db.Log.Has(c.Revision) && (isOfEntry || !c.Agreed)
			if !r.rejected.Contains(ly, c.ID) && !ly.Dropped && !mayComeAgain {
				r.db.Conflicts.Drop(c)
			}
		}
	}
}

// takeConflict stores one of central's records. Central could only work out the rows of the edit, so the unit fills
// in its own, and sends the record back if they differ.
func (r *reception) takeConflict(sent *wire.Conflict) error {
	db := r.db
	ly := db.Layers.Get(sent.Layer)
	if ly == nil {
		return nil // the record is from a machine that this unit had before, in a layer that this one does not get
	}
	if report, _ := r.report(ly); ly.Retired || report.Ended {
		for _, row := range []*wire.Row{&sent.Base, &sent.Unit, &sent.Central, &sent.OverBase, &sent.OverUnit} {
			*row = asLastDefined(ly, *row)
		}
	}
	known := db.Conflicts.Get(sent.ID)
	protocol.Unabridge(sent, func() []wire.Row { return r.versionsOf(ly, sent, known) })
	ly, err := protocol.ConformConflict(db, sent)
	if err != nil {
		return err
	}
	r.asked = true
	r.rejected.Add(ly, sent.ID)
	c := &ledger.Conflict{Conflict: *sent}
	if known != nil {
		r.keepLocalState(c, known)
	} else if c.Resolution == "" {
		r.result.Conflicts++
	}
	complete := true
	if e, ok := r.entryOf(c); ok {
		c.SetVersions(e.Before, e.Result())
		complete = ly.Same(sent.Base, c.Base) && ly.Same(sent.Unit, c.Unit)
	}
	c.Agreed = complete
	// Central has had the unit's rows, and keeps what it can of them. Sending them again would never end.
	heard := known != nil && known.Mentioned != 0 && !r.in.Head.Restart
	if complete || c.Mentioned != 0 || heard {
		db.Conflicts.Put(c)
	} else {
		db.Conflicts.Mention(c)
	}
	return nil
}

// versionsOf returns the rows that the unit has for a record of central's, which has not been checked yet.
func (r *reception) versionsOf(ly *ledger.Layer, sent *wire.Conflict, known *ledger.Conflict) []wire.Row {
	versions := []wire.Row{}
	if known != nil {
		versions = append(versions, known.Base, known.Unit, known.Central)
	}
	if c := (&ledger.Conflict{Conflict: *sent}); len(c.Key()) > slices.Max(ly.Key) {
		e, _ := r.entryOf(c)
		versions = append(versions, e.Before, e.After, r.db.Upstream.Row(ly, e.ID))
	}
	return versions
}

// keepLocalState copies into central's record c what only the unit's own record of the same conflict has.
func (r *reception) keepLocalState(c, known *ledger.Conflict) {
	c.Shown = known.Shown
	c.Seen = known.Seen
	// A central that reads format 1 takes every edit that was set aside for a row from before the join.
	if c.Cause.Code == reason.Other && reason.SetAsideBySeal(known.Cause.Code) {
		c.Cause = known.Cause
	}
	// Central has not yet judged the revision in which the unit completed or resolved the record.
	if known.Mentioned > r.acked {
		c.Mentioned = known.Mentioned
	}
	if c.Mentioned != 0 && known.Resolution != ledger.SupersededEdit || known.SupersededBy > r.acked {
		c.Resolution = cmp.Or(known.Resolution, c.Resolution)
		c.SupersededBy = known.SupersededBy
	}
}

// entryOf returns the unit's own edit that a record is about, if it still has that.
func (r *reception) entryOf(c *ledger.Conflict) (ledger.Entry, bool) {
	ly := r.db.Layers.Get(c.Layer)
	e, ok := r.db.Log.Entry(c.Revision.Seq, ly, ly.Identity(c.Key()))
	return e, ok && r.db.Log.Has(c.Revision) && c.ID == ledger.ConflictID(c.Revision.ID, ly, e.ID)
}

// asLastDefined fits a row to a layer that is no longer the unit's. That may have
// gained columns and references since, of which the unit is not told.
func asLastDefined(ly *ledger.Layer, row wire.Row) wire.Row {
	row = row[:min(len(row), len(ly.Columns))]
	for i, v := range row {
		if v.Kind == wire.Birth && ly.Columns[i].Numbers == 0 {
			row[i] = wire.IntValue(v.Num)
		}
	}
	return row
}
