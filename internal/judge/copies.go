package judge

import (
	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/reason"
	"github.com/satchel-sync/satchel/policy"
)

// A backup may hold saves that were not sealed yet. The original has sent them as edits. If the
// restored copy undoes one before its first seal, it sees no change in that row, and sends nothing.
// Central has both revisions, and so can work out the edit that is missing.

// AddUndone adds the edits by which a unit's revision has undone those that another copy of
// its database made of the same saves. It must follow the last call of Add.
func (d *Docket) AddUndone() {
	for _, sibling := range d.by.echoes.Siblings() {
		for entries := range d.l.LayerEntries(sibling.Revision.Seq, sibling.Layer) {
			d.draft.Prefetch(sibling.Layer, ledger.EntryIDs(entries))
			for _, e := range entries {
				if sibling.Began(e.Saves) {
					d.undoEntry(sibling, e)
				}
			}
		}
		for record := range d.l.Mentioned(sibling.Revision) {
			if record.Layer == sibling.Layer.ID && record.Opened == sibling.Revision.Seq && sibling.Began(record.Saves) {
				d.undoRejected(sibling, record)
			}
		}
	}
}

func (d *Docket) undoEntry(sibling ledger.Sibling, e ledger.Entry) {
	after := d.l.RowAfter(e.Seq, e.Layer, e.ID)
	before := e.Undo(after)
	c, edited := d.find(e.Layer, e.ID)
	switch {
	case !edited:
		d.addInferred(sibling, e.Saves, e.ID, policy.Edit(&e.Layer.Layer, after, before))
	case e.Op() == bundle.Update && after != nil && sibling.Ended(e.Saves):
		d.setBack(c, policy.Edit(&e.Layer.Layer, after, before))
	}
}

// undoRejected keeps an edit that waits from going in, and takes out a row that has gone in since.
func (d *Docket) undoRejected(sibling ledger.Sibling, record *ledger.Conflict) {
	ly := sibling.Layer
	id := ly.Identity(record.Key())
	_, edited := d.find(ly, id)
	switch {
	case edited:
	case record.Resolution == "" && sibling.Ended(record.Saves):
		d.supersede(record)
	case record.Resolution == ledger.KeptUnit && record.Base == nil:
		d.addInferred(sibling, record.Saves, id, policy.Edit(&ly.Layer, record.Unit, nil))
	}
}

func (d *Docket) addInferred(sibling ledger.Sibling, saves ledger.Saves, id string, edit bundle.Change) {
	ly := sibling.Layer
	c := Case{Layer: ly, ID: id, Edit: edit, Prior: d.draft.Row(ly, id), inferred: true}
	c.echo.Judged = sibling.Revision.Seq
	if c.idle(policy.Merge(&ly.Layer, c.Prior, edit)) {
		return
	}
	if sibling.Ended(saves) {
		c.Cause = d.merge(c)
	} else {
		c.Cause = reason.New(reason.TwoCopies)
	}
	d.put(c)
}

// setBack adds, to an update that stands, the cells of undo that it does not set.
func (d *Docket) setBack(c Case, undo bundle.Change) {
	if c.Edit.Op != bundle.Update || c.rejected() || c.echo.All {
		return
	}
	byTrigger := d.l.Record(c.Layer, c.ID).Sent
	for i, v := range undo.New {
		if v.Kind == bundle.Unset || c.Edit.New[i].Kind != bundle.Unset || byTrigger != nil && byTrigger[i] == v {
			continue
		}
		c.Edit.New[i], c.Edit.Old[i] = v, undo.Old[i]
		c.inferred = true
	}
	if c.inferred {
		d.mergeAgain(c)
	}
}

// partedWays reports whether, since the first save of an edit was judged, the row has
// been changed, or the other copy had undone that save. The edit must not overrule either.
func (d *Docket) partedWays(c Case) bool {
	return d.l.Record(c.Layer, c.ID).Seq > c.echo.Judged || d.l.LeftAlone(c.echo.Judged, c.Layer, c.ID)
}
