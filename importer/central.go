package importer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/setup"
	"github.com/satchel-sync/satchel/policy"
)

// takeRevisions judges, at central, the revisions of a unit's bundle that are
// new. It reports whether the bundle asks for an answer.
func takeRevisions(l *ledger.Ledger, unit *ledger.Peer, in *stream, orphaned bool, result *Result) (asked bool, err error) {
	if _, err := l.Seal(); err != nil {
		return false, err
	}
	if err := judge.Resume(l); err != nil {
		return false, err
	}
	if err := l.Tx.Attribute(unit.Name); err != nil {
		return false, err
	}
	unit.Imports++
	unit.Gap = diverges(l, unit, in.Head)
	deferred, splices := unit.Gap, &unsplicer{l: l, last: orphaned}
	revisions := each(in, func(r *bundle.Revision) error {
		judged, _ := l.Judged(unit, r.ID)
		// A revision can only be judged after its parent. If that is missing,
		// central was restored, and the unit will send both.
		if parent, _ := l.Judged(unit, r.Parent); !judged && (deferred || !parent && !orphaned && r.Seq > max(1, in.Head.Oldest)) {
			unit.Gap = true
		} else if judged {
			l.MarkJudged(unit, r.Position)
		} else if err := (hearing{l, unit, r, in.Head.Layers, splices, result}).hold(in); errors.Is(err, errNoBase) {
			in.err, unit.Gap, deferred = nil, true, true
			l.End(false)
		} else {
			l.MarkJudged(unit, r.Position)
			follow(l, unit, r)
			return err
		}
		return in.skipRevision()
	})
	if err := in.end(); err != nil {
		return false, err
	}
	l.Prove(unit, in.Head)
	return revisions > 0 || unit.Gap || l.Lost(in.Head.Position), l.Advance()
}

// diverges notices restores at either end. It reports whether the unit has layers or
// columns that central has lost, so that its edits must wait until it has central's.
func diverges(l *ledger.Ledger, unit *ledger.Peer, head bundle.Head) bool {
	lost := l.Lost(head.Position)
	if lost && l.NoticeRestore(0) {
		l.Doubt()
	}
	if unit.Doubt = false; !lost && head.Made > unit.Report.Made && head.Position.Seq < unit.Report.Position.Seq && l.Has(unit.Report.Position) {
		l.NoticeRestore(unit.ID)
	}
	return slices.ContainsFunc(head.Layers, func(r bundle.LayerReport) bool {
		ly := l.Layer(r.ID)
		return !r.Ended && (ly == nil && lost || ly != nil && ly.Diverges(r))
	})
}

// follow tells a copy from a restore. Both fork the unit's line of revisions, but
// only with a copy does the old line go on afterwards. The clocks decide only a warning.
func follow(l *ledger.Ledger, unit *ledger.Peer, r *bundle.Revision) {
	if r.Parent != unit.Tip {
		if r.Parent == unit.Left && r.Seq > 1 && unit.LeftMade <= unit.Forked && unit.Forked <= r.Made {
			unit.Warned = l.Now.Unix()
			unit.Warning = "two copies of it are in use; no edit is lost, but each takes the other's answers; give one an invite of its own (this warning ends 30 days after the last sign of it)"
		}
		if unit.Tip != (bundle.RevisionID{}) {
			l.NoticeRestore(unit.ID)
		}
		unit.Left, unit.LeftMade, unit.Forked = unit.Tip, unit.TipMade, r.Made
	}
	unit.Tip, unit.TipMade = r.ID, r.Made
}

// hearing is the judging of one revision.
type hearing struct {
	l        *ledger.Ledger
	unit     *ledger.Peer
	revision *bundle.Revision
	reports  []bundle.LayerReport
	splices  *unsplicer
	result   *Result
}

// hold makes a central revision even if no row changes, since that is the verdict.
func (h hearing) hold(in *stream) error {
	l := h.l
	if err := l.Scope(h.unit); err != nil {
		return err
	}
	l.Begin(h.unit.ID, h.revision.Position)
	l.Open().Edited, l.Open().Parked = h.revision.Made, h.revision.Parked
	if h.revision.Order != nil {
		return h.obey()
	}
	docket := judge.New(l, l.NewDraft())
	docket.Adrift, docket.Parked, docket.Author = !h.placed(), h.revision.Parked, &h.unit.Unit
	seen := h.seen()
	docket.Saw = func(ly *ledger.Layer, id string, _ bundle.Row) bool {
		r := l.Record(ly, id)
		return r.SeenBy(h.unit.ID, seen) && (r.By == h.unit.ID && r.Seq > seen || l.Had(h.unit, ly, id, seen))
	}
	docket.Barred = func(ly *ledger.Layer) string {
		if share := h.unit.Share(ly); share == nil || share.Ended != 0 && share.Ended <= seen {
			return fmt.Sprintf("layer %s is not one of %s's", ly.Name, h.unit.Name)
		}
		if slices.ContainsFunc(h.reports, ly.Diverges) {
			return "the edit was made with columns that central has lost in a restore; the unit's table has their values"
		}
		return ""
	}
	l.Progress.Start("merging the edits of "+h.unit.Name, 0)
	each(in, func(b *bundle.Block) error {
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
			if _, err := conform(l, &bundle.Block{Layer: ly.ID, Changes: changes}); err != nil {
				return err
			}
			if err := h.splices.batches(ly, changes, docket.Add); err != nil {
				return err
			}
		}
		return nil
	})
	if err := in.failure(); err != nil {
		return err
	}
	if err := docket.Enact(); err != nil {
		return err
	}
	for c := range docket.Rejections() {
		l.Mention(h.record(c))
		h.result.Conflicts++
	}
	each(in, h.amend)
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
func (h hearing) narrow(ly *ledger.Layer, rows ...*bundle.Row) {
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
	if err := setup.Obey(l, *h.revision.Order, h.unit); err != nil {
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

// placed reports whether the revision was made on one of central's own.
func (h hearing) placed() bool { return h.l.Has(h.revision.On) || h.l.Forgotten(h.revision.On.Seq) }

// seen is the last of central's revisions that the author is sure to have had.
func (h hearing) seen() uint64 {
	if h.placed() {
		return h.revision.On.Seq
	}
	return 0
}

func (h hearing) record(c judge.Case) *ledger.Conflict {
	record := &ledger.Conflict{Conflict: bundle.Conflict{
		ID: ledger.ConflictID(h.revision.ID, c.Layer, c.ID), Layer: c.Layer.ID, Author: h.unit.ID,
		Revision: h.revision.Position, Made: h.revision.Made, Reason: c.Reason, Central: c.Prior,
	}}
	switch c.Edit.Op {
	case bundle.Insert:
		record.Unit = c.Edit.New
	case bundle.Update:
		record.Base = h.base(c)
		record.Unit = record.Base.Patched(c.Edit.New)
	case bundle.Delete:
		record.Base = h.base(c)
	}
	return record
}

// base works out the row that an edit was made on: central's row as the unit
// last saw it, with the unit's own edits since. An edit carries too little to
// be sure, so the unit corrects the record if it has to.
func (h hearing) base(c judge.Case) bundle.Row {
	row := h.l.Record(c.Layer, c.ID).Row
	var own []ledger.Entry
	for e := range h.l.History(c.Layer, c.ID) {
		if e.Seq <= h.revision.On.Seq {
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
	if row = slices.Clone(row); row == nil || c.Layer.Mode == policy.Backup && !policy.Owns(&c.Layer.Layer, h.unit.Name, row) {
		row = c.Layer.KeyOf(c.Edit.New)
	}
	for i, v := range c.Edit.Old {
		if v.Kind == bundle.Digest && !c.Layer.Columns[i].Same(v, row[i]) {
			row[i] = bundle.Value{}
		} else if v.Kind != bundle.Digest && v.Kind != bundle.Unset && !c.Layer.IsKey(i) &&
			(v.Kind != bundle.Birth || c.Layer.Columns[i].Numbers != 0) {
			row[i] = v
		}
	}
	return row
}

// amend takes a unit's own rows for one of its records, and its resolution.
func (h hearing) amend(sent *bundle.Conflict) error {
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
	if c.Base, c.Unit = sent.Base, sent.Unit; ly.Identity(c.Key()) != was {
		return refusal("it moves a conflict to another row")
	}
	if c.Resolution == "" {
		c.Resolution = sent.Resolution
	}
	h.l.Mention(c)
	return nil
}
