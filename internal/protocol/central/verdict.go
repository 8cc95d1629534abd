package central

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// verdict is the judging of one revision.
type verdict struct {
	db       *replica.DB
	unit     *peers.Peer
	revision *wire.Revision
	reports  []wire.LayerReport
	splices  *unsplicer
	result   *protocol.Report
}

// errNeedsRestart puts off a revision until its unit has had a restart. It then sends its geometries whole, and explains its numbers.
var errNeedsRestart = errors.New("the revision builds on something that central does not have")

// reach makes a central revision even if no row changes, since that is the verdict.
func (h verdict) reach(in *protocol.Stream) error {
	db := h.db
	if err := db.Parts.Update(h.unit); err != nil {
		return err
	}
	db.Log.Begin(h.unit.ID, h.revision.Position)
	db.Log.Backdate(h.revision.Made)
	if h.revision.Parked {
		db.Log.Park()
	}
	db.Log.DateRestore(h.revision.Answered)
	submission := judge.Sent(db, h.unit, h.revision, h.reports)
	protocol.Each(in, func(moves *wire.Moves) error {
		db.Moves.TakeMoves(moves, submission.Vantage())
		return nil
	})
	if h.revision.Order != nil {
		return h.obey()
	}
	docket := judge.New(db, db.NewDraft(), submission)
	protocol.Each(in, func(meanings *wire.Meanings) error {
		docket.TakeMeanings(meanings)
		return nil
	})
	db.Progress.Start("merging the edits of "+h.unit.Name, 0)
	protocol.Each(in, func(b *wire.Block) error {
		// A layer that a restore took from central is held at the unit, with its rows.
		ly := db.Layers.Get(b.Layer)
		if ly == nil {
			return nil
		}
		// Narrow rows are widened, which must not multiply a block's memory.
		for changes := range slices.Chunk(b.Changes, max(1, cellsAtOnce/len(ly.Columns))) {
			changes = slices.Clone(changes)
			for i := range changes {
				h.narrow(ly, &changes[i].New, &changes[i].Old)
			}
			if _, err := protocol.Conform(db, &wire.Block{Layer: ly.ID, Changes: changes}); err != nil {
				return err
			}
			if err := h.splices.batches(ly, changes, docket.Add); err != nil {
				return err
			}
		}
		return nil
	})
	if in.Failure() == nil && !h.splices.last && docket.NeedsMeanings() {
		return errNeedsRestart
	}
	docket.AddUndone()
	protocol.Each(in, func(sent *wire.Conflict) error { return h.amend(sent, docket) })
	if err := in.Failure(); err != nil {
		return err
	}
	if err := docket.Enact(); err != nil {
		return err
	}
	h.result.Conflicts += docket.File(h.record)
	done := db.Log.End(true).Counts
	h.result.Revisions++
	h.result.Inserted += done.Inserted
	h.result.Updated += done.Updated
	h.result.Deleted += done.Deleted
	return in.Failure()
}

const cellsAtOnce = 1 << 17

// narrow drops the cells of columns that central has lost, in a layer that the unit
// has given up and so was not told of that. Its table keeps them.
func (h verdict) narrow(ly *ledger.Layer, rows ...*wire.Row) {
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
func (h verdict) obey() error {
	db := h.db
	if err := orders.Obey(db, *h.revision.Order, h.unit); err != nil {
		return err
	}
	if r := db.Log.End(true); r.Refused != "" {
		h.result.Declined = append(h.result.Declined, r.Refused)
	} else {
		h.result.Orders = append(h.result.Orders, r.Note)
	}
	h.result.Revisions++
	if _, err := orders.Reseal(db); err != nil {
		return err
	}
	return db.Tables.Restyle()
}

func (h verdict) record(c judge.Case) *ledger.Conflict {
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
func (h verdict) base(c judge.Case) wire.Row {
	row := h.db.Base.Get(c.Layer, c.ID).Row
	seen := ledger.Vantage{On: h.revision.On.Seq, Behind: h.revision.Behind}.SeenIn(c.Layer)
	var own []ledger.Entry
	for e := range h.db.Log.History(c.Layer, c.ID) {
		if e.Seq <= seen {
			break
		}
		if r := h.db.Log.Get(e.Seq); r != nil && r.Author == h.unit.ID {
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
func (h verdict) amend(sent *wire.Conflict, docket *judge.Docket) error {
	if h.db.Layers.Get(sent.Layer) == nil {
		return nil
	}
	h.narrow(h.db.Layers.Get(sent.Layer), &sent.Base, &sent.Unit)
	ly, err := protocol.ConformConflict(h.db, sent)
	if err != nil {
		return err
	}
	// There is no record if the unit settled, ahead of the verdict, an edit that then went in.
	c := h.db.Conflicts.Get(sent.ID)
	if c == nil || c.Author != h.unit.ID || c.Layer != sent.Layer {
		return nil
	}
	was := ly.Identity(c.Key())
	c.SetVersions(sent.Base, sent.Unit)
	if ly.Identity(c.Key()) != was {
		return protocol.Refusal("it moves a conflict to another row")
	}
	_, _, question := h.db.Suspects.Meant(c)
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
	h.db.Conflicts.Mention(c)
	return nil
}

// contest makes a conflict of a unit's choice, since central had made another. It
// reports false if the edit that goes with the choice is in a later revision.
func (h verdict) contest(c *ledger.Conflict, choice string, docket *judge.Docket) bool {
	db, ly := h.db, h.db.Layers.Get(c.Layer)
	if choice == ledger.KeptBoth {
		key, ok := c.CopyKey(ly)
		return !ok || docket.Contest(ly, ly.Identity(key))
	}
	id := ly.Identity(c.Key())
	if edited := docket.Contest(ly, id); edited || choice != ledger.KeptCentral {
		return edited
	}
	// The unit chose the row as it was, which central's choice has changed.
	present, chosen := db.Conflicts.Current(c), c.Central
	if present != nil && chosen != nil && c.Base != nil && c.Unit != nil && !ly.ByFeature {
		chosen = slices.Clone(present)
		for i, v := range ly.Diff(c.Base, c.Unit) {
			if ly.Columns[i].Same(v, present[i]) {
				chosen[i] = c.Central[i]
			}
		}
	}
	if !ly.Same(present, chosen) && c.Resolution != ledger.KeptBoth {
		db.Conflicts.Mention(&ledger.Conflict{Opened: db.Log.Open().Seq, Conflict: wire.Conflict{
			ID: ledger.ConflictID(h.revision.ID, ly, c.ID), Layer: ly.ID, Author: h.unit.ID, Revision: h.revision.Position,
			Made: h.revision.Made, Cause: reason.New(reason.TwoChoices), Base: present, Unit: chosen, Central: present,
		}})
		h.result.Conflicts++
	}
	return true
}
