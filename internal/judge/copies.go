package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// A backup of a unit may hold saves that were not sealed yet, and that the original database has since sent as edits.
// If the restored copy undoes such a save before its first seal, it sees no change in that row, and sends nothing.
// Central has the revisions of both copies, and so can work out the edit that is missing. Its revision that judged the
// original's edits is called the sibling.

// siblingEdits is a sibling revision in which [Docket.AddUndone] looks for edits that have been undone.
type siblingEdits struct {
	peers.Sibling
	// displaced holds, by row and id, the records of earlier edits that the sibling superseded.
	displaced *ledger.Marks
}

// AddUndone adds the edits by which a unit's revision has undone those that another copy of
// its database made of the same saves. It must follow the last call of Add.
func (d *Docket) AddUndone() {
	for _, sibling := range d.by.echoes.Siblings() {
		sibling := siblingEdits{Sibling: sibling, displaced: d.displacedBy(sibling)}
		for entries := range d.db.Log.LayerEntries(sibling.Revision.Seq, sibling.Layer) {
			d.draft.Prefetch(sibling.Layer, ledger.EntryIDs(entries))
			for _, e := range entries {
				if sibling.Began(e.Saves) {
					d.undoEntry(sibling, e)
				}
			}
		}
		for record := range d.db.Conflicts.Mentioned(sibling.Revision) {
			if record.Layer == sibling.Layer.ID && record.Opened == sibling.Revision.Seq && sibling.Began(record.Saves) {
				d.undoRejected(sibling, record)
			}
		}
	}
}

// displacedBy returns the conflict records that a sibling superseded, keyed by row identity and then record id.
func (d *Docket) displacedBy(sibling peers.Sibling) *ledger.Marks {
	ly, r := sibling.Layer, sibling.Revision
	displaced := d.db.Layers.NewMarks()
	for record := range d.db.Conflicts.Mentioned(r) {
		superseded := record.Resolution == ledger.SupersededEdit && record.SupersededBy == r.Source.Seq
		if superseded && record.Layer == ly.ID && record.Author == r.Author && record.Opened < r.Seq {
			displaced.Add(ly, ly.Identity(record.Key())+record.ID)
		}
	}
	return displaced
}

// undoEntry deals with a sibling's edit that went in. If this revision edits the row too, that edit is made to start
// from the sibling's result. Otherwise this copy has undone the save, so the opposite edit is added.
func (d *Docket) undoEntry(sibling siblingEdits, e ledger.Entry) {
	c, edited := d.find(e.Layer, e.ID)
	if edited {
		if sibling.Ended(e.Saves) {
			d.rebase(c, e)
		}
		return
	}
	after := d.db.Log.RowAfter(e.Seq, e.Layer, e.ID)
	d.addInferred(sibling, e.Saves, e.ID, policy.Edit(&e.Layer.Layer, after, e.Undo(after)))
	if sibling.Ended(e.Saves) {
		d.reopen(sibling, e.ID)
	}
}

// undoRejected closes the record of an edit that this copy has undone or made anew.
// If that edit has gone in since, undoing it is a conflict.
func (d *Docket) undoRejected(sibling siblingEdits, record *ledger.Conflict) {
	ly := sibling.Layer
	id := ly.Identity(record.Key())
	c, edited := d.find(ly, id)
	switch {
	case record.Resolution == "" && sibling.Ended(record.Saves) && !c.echo.All:
		d.supersede(record)
		d.reopen(sibling, id)
	case record.Resolution == ledger.KeptUnit && !edited:
		d.addInferred(sibling, ledger.Saves{}, id, policy.Edit(&ly.Layer, record.Unit, record.Base))
	}
}

// reopen brings back the records of earlier edits of a row, whose place the sibling's edit had taken.
func (d *Docket) reopen(sibling siblingEdits, id string) {
	for items := range sibling.displaced.Batches(sibling.Layer, id) {
		for _, it := range items {
			record := d.db.Conflicts.Get(it.ID[len(id):])
			record.Resolution = ""
			record.SupersededBy = 0
			sibling.Layer.EditsWait()
			d.keep(record)
		}
	}
}

// addInferred adds an edit that central has worked out, unless it changes nothing. It is a conflict if the sibling's
// edit also held later saves, which this copy never had.
func (d *Docket) addInferred(sibling siblingEdits, saves ledger.Saves, id string, edit wire.Change) {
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

// rebase makes an edit start from the row that the sibling's edit e has made, since this copy had that row too.
func (d *Docket) rebase(c Case, e ledger.Entry) {
	present := d.db.Base.Get(c.Layer, c.ID)
	if c.echo.All || c.lostGeometry || present.Seq != e.Seq || d.by.parked != "" {
		return
	}
	var result wire.Row
	switch before := e.Undo(present.Row); {
	case c.Edit.Op == wire.Insert:
		result = slices.Clone(c.Edit.New)
	case before == nil:
		return
	case !policy.Merge(&c.Layer.Layer, before, c.Edit).Cause.IsZero():
		// The edit clashes with someone else's.
		return
	case c.Edit.Op == wire.Update:
		result = before.Patched(c.Edit.New)
	}
	// Where central rewrote a value that both copies had, keep its version: this copy has not edited that cell.
	for i, v := range present.Sent {
		if result != nil && present.Row != nil && v == result[i] {
			result[i] = present.Row[i]
		}
	}
	if !c.Layer.Same(present.Row, result) {
		c.Edit = policy.Edit(&c.Layer.Layer, present.Row, result)
		c.inferred = true
		d.mergeAgain(c)
	}
}

// copiesDiverged is for an edit whose first save central has judged before, from another copy of the database. It
// reports whether the row has changed since then, or the other copy had undone that save. The edit must overrule
// neither.
func (d *Docket) copiesDiverged(c Case) bool {
	return d.db.Base.Get(c.Layer, c.ID).Seq > c.echo.Judged || d.db.Conflicts.LeftAlone(c.echo.Judged, c.Layer, c.ID)
}
