package importer

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// hearing is the judging of one revision.
type hearing struct {
	l        *ledger.Ledger
	unit     *ledger.Peer
	revision *wire.Revision
	reports  []wire.LayerReport
	splices  *unsplicer
	result   *Result
}

// errNeedsRestart puts off a revision until its unit has had a restart. It then sends its geometries whole, and explains its numbers.
var errNeedsRestart = errors.New("the revision builds on something that central does not have")

// hold makes a central revision even if no row changes, since that is the verdict.
func (h hearing) hold(in *stream) error {
	l := h.l
	if err := l.Scope(h.unit); err != nil {
		return err
	}
	l.Begin(h.unit.ID, h.revision.Position)
	l.Open().Edited, l.Open().Parked = h.revision.Made, h.revision.Parked
	l.DateRestore(h.revision.Answered)
	submission := judge.Sent(l, h.unit, h.revision, h.reports)
	each(in, func(moves *wire.Moves) error {
		l.TakeMoves(moves, submission.Vantage())
		return nil
	})
	if h.revision.Order != nil {
		return h.obey()
	}
	docket := judge.New(l, l.NewDraft(), submission)
	each(in, func(meanings *wire.Meanings) error {
		docket.TakeMeanings(meanings)
		return nil
	})
	l.Progress.Start("merging the edits of "+h.unit.Name, 0)
	each(in, func(b *wire.Block) error {
		// A layer that a restore took from central is held at the unit, with its rows.
		ly := l.Layer(b.Layer)
		if ly == nil {
			return nil
		}
		// Narrow rows are widened, which must not multiply a block's memory.
		for changes := range slices.Chunk(b.Changes, max(1, cellsAtOnce/len(ly.Columns))) {
			changes = slices.Clone(changes)
			for i := range changes {
				h.narrow(ly, &changes[i].New, &changes[i].Old)
			}
			if _, err := conform(l, &wire.Block{Layer: ly.ID, Changes: changes}); err != nil {
				return err
			}
			if err := h.splices.batches(ly, changes, docket.Add); err != nil {
				return err
			}
		}
		return nil
	})
	if in.failure() == nil && !h.splices.last && docket.NeedsMeanings() {
		return errNeedsRestart
	}
	docket.AddUndone()
	each(in, func(sent *wire.Conflict) error { return h.amend(sent, docket) })
	if err := in.failure(); err != nil {
		return err
	}
	if err := docket.Enact(); err != nil {
		return err
	}
	h.result.Conflicts += docket.File(h.record)
	done := l.End(true).Counts
	h.result.Revisions++
	h.result.Inserted += done.Inserted
	h.result.Updated += done.Updated
	h.result.Deleted += done.Deleted
	return in.failure()
}

const cellsAtOnce = 1 << 17

// narrow drops the cells of columns that central has lost, in a layer that the unit
// has given up and so was not told of that. Its table keeps them.
func (h hearing) narrow(ly *ledger.Layer, rows ...*wire.Row) {
	if !slices.ContainsFunc(h.reports, ly.Diverges) {
		return
	}
	width := len(ly.Columns)
	for ly.Columns[width-1].Tag != 0 && width > 1 {
		width--
	}
	for _, row := range rows {
		*row = (*row)[:min(len(*row), width)]
	}
}

// obey carries out a revision that holds an order, and nothing else.
func (h hearing) obey() error {
	l := h.l
	l.PutPeer(h.unit) // the order may be about its sender
	if err := orders.Obey(l, *h.revision.Order, h.unit); err != nil {
		return err
	}
	*h.unit = *l.Peer(h.unit.ID)
	if r := l.End(true); r.Refused != "" {
		h.result.Declined = append(h.result.Declined, r.Refused)
	} else {
		h.result.Orders = append(h.result.Orders, r.Note)
	}
	h.result.Revisions++
	if _, err := l.Reseal(); err != nil {
		return err
	}
	return l.Restyle()
}

func (h hearing) record(c judge.Case) *ledger.Conflict {
	record := &ledger.Conflict{Conflict: wire.Conflict{
		ID: ledger.ConflictID(h.revision.ID, c.Layer, c.ID), Layer: c.Layer.ID, Author: h.unit.ID,
		Revision: h.revision.Position, Made: h.revision.Made, Cause: c.Cause, Central: c.Prior,
	}}
	switch c.Edit.Op {
	case wire.Insert:
		record.Unit = c.Edit.New
	case wire.Update:
		record.Base = h.base(c)
		record.Unit = record.Base.Patched(c.Edit.New)
	case wire.Delete:
		record.Base = h.base(c)
		// The delete will be made again from this record, and must not take a version that its author never saw.
		if c.Cause.Code == reason.Held && c.Layer.Hash(record.Base, false) != c.Edit.Base {
			record.Base = c.Layer.KeyOf(record.Base)
		}
	}
	return record
}

// base works out the row that an edit was made on: central's row as the unit
// last saw it, with the unit's own edits since. An edit carries too little to
// be sure, so the unit corrects the record if it has to.
func (h hearing) base(c judge.Case) wire.Row {
	row := h.l.Record(c.Layer, c.ID).Row
	seen := ledger.Vantage{On: h.revision.On.Seq, Behind: h.revision.Behind}.SeenIn(c.Layer)
	var own []ledger.Entry
	for e := range h.l.History(c.Layer, c.ID) {
		if e.Seq <= seen {
			break
		}
		if r := h.l.Revision(e.Seq); r != nil && r.Author == h.unit.ID {
			own = append(own, e)
		}
		row = e.Undo(row)
	}
	for _, e := range slices.Backward(own) {
		row = e.Redo(row)
	}
	// A unit must not learn another's row by sending an edit to it.
	row = slices.Clone(row)
	if row == nil || h.unit.Share(c.Layer) == nil || c.Layer.Mode == policy.Backup && !policy.Owns(&c.Layer.Layer, h.unit.Name, row) {
		row = c.Layer.KeyOf(c.Edit.New)
	}
	for i, v := range c.Edit.Old {
		if v.Kind == wire.Digest && !c.Layer.Columns[i].Same(v, row[i]) {
			row[i] = wire.Value{}
		} else if v.Kind != wire.Digest && v.Kind != wire.Unset && !c.Layer.IsKey(i) &&
			(v.Kind != wire.Birth || c.Layer.Columns[i].Numbers != 0) {
			row[i] = v
		}
	}
	return row
}

// amend takes a unit's own rows for one of its records, and its resolution.
func (h hearing) amend(sent *wire.Conflict, docket *judge.Docket) error {
	if h.l.Layer(sent.Layer) == nil {
		return nil
	}
	h.narrow(h.l.Layer(sent.Layer), &sent.Base, &sent.Unit)
	ly, err := conformConflict(h.l, sent)
	if err != nil {
		return err
	}
	// There is no record if the unit settled, ahead of the verdict, an edit that then went in.
	c := h.l.Conflict(sent.ID)
	if c == nil || c.Author != h.unit.ID || c.Layer != sent.Layer {
		return nil
	}
	was := ly.Identity(c.Key())
	c.SetVersions(sent.Base, sent.Unit)
	if ly.Identity(c.Key()) != was {
		return refusal("it moves a conflict to another row")
	}
	_, _, question := h.l.Meant(c)
	switch {
	case sent.Resolution == "" || sent.Resolution == ledger.SupersededEdit || c.Answered:
	case c.Resolution == "" && !question.IsZero() && !h.unit.ReadsFormat2() && sent.Resolution != ledger.KeptCentral:
		// Its release knows nothing of the question, and has written the number as it stood.
		docket.Dismiss(ly, was)
		if key, ok := c.CopyKey(ly); ok {
			docket.Dismiss(ly, ly.Identity(key))
		}
	case c.Resolution == "":
		c.Resolution, c.Answered = sent.Resolution, true
	case c.Resolution != ledger.SupersededEdit && (sent.Resolution != c.Resolution || c.Resolution == ledger.TookColumns):
		c.Answered = h.contest(c, sent.Resolution, docket)
	}
	h.l.Mention(c)
	return nil
}

// contest makes a conflict of a unit's choice, since central had made another. It
// reports false if the edit that goes with the choice is in a later revision.
func (h hearing) contest(c *ledger.Conflict, choice string, docket *judge.Docket) bool {
	l, ly := h.l, h.l.Layer(c.Layer)
	if choice == ledger.KeptBoth {
		key, ok := c.CopyKey(ly)
		return !ok || docket.Contest(ly, ly.Identity(key))
	}
	id := ly.Identity(c.Key())
	if edited := docket.Contest(ly, id); edited || choice != ledger.KeptCentral {
		return edited
	}
	// The unit chose the row as it was, which central's choice has changed.
	present, chosen := l.Current(c), c.Central
	if present != nil && chosen != nil && c.Base != nil && c.Unit != nil && !ly.ByFeature {
		chosen = slices.Clone(present)
		for i, v := range ly.Diff(c.Base, c.Unit) {
			if ly.Columns[i].Same(v, present[i]) {
				chosen[i] = c.Central[i]
			}
		}
	}
	if !ly.Same(present, chosen) && c.Resolution != ledger.KeptBoth {
		l.Mention(&ledger.Conflict{Opened: l.Open().Seq, Conflict: wire.Conflict{
			ID: ledger.ConflictID(h.revision.ID, ly, c.ID), Layer: ly.ID, Author: h.unit.ID, Revision: h.revision.Position,
			Made: h.revision.Made, Cause: reason.New(reason.TwoChoices), Base: present, Unit: chosen, Central: present,
		}})
		h.result.Conflicts++
	}
	return true
}
