package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// origins finds the geometries on which a submission's edits were made. An edit carries only a hash of that, and merging by
// vertex and tying need the whole.
type origins struct {
	db *replica.DB
	by *Submission
	// settledUnheard is nil until it is needed.
	settledUnheard *ledger.Set[wire.Row]
	// oldMap is known once all edits have been judged.
	oldMap oldMap
}

// madeOn returns the row on which an edit was made, as well as that is known, and the names of the others whose edits of
// its shape the author had not seen.
func (o *origins) madeOn(c Case) (row wire.Row, others []string) {
	switch {
	case o.by.replayed:
		e, _ := o.db.Log.Entry(o.by.vantage.Revision, c.Layer, c.ID)
		return e.Before, []string{wire.CentralName}
	case o.by.peer == nil:
		return c.Prior, nil
	}
	row, authors := o.db.Log.AsSeen(c.Layer, c.ID, o.by.vantage)
	if earlier, since := o.fromHistory(c, row); earlier != nil {
		row, authors = earlier, since
	}
	for _, author := range authors {
		others = append(others, o.db.Peers.NameOf(author))
	}
	return row, others
}

// fromHistory finds the shape of an edit that was drawn before the unit's last import and saved after it, and the authors of the
// shapes since. It returns nil if the edit was made on seen, or on no shape that the row has had.
func (o *origins) fromHistory(c Case, seen wire.Row) (row wire.Row, others []wire.NodeID) {
	ly, i := c.Layer, c.Layer.Geometry()
	if c.Edit.Op != wire.Update || !c.reshapes() || seen == nil || ly.Columns[i].Same(seen[i], c.Edit.Old[i]) {
		return nil, nil
	}
	for e := range o.db.Log.History(ly, c.ID) {
		if e.Op() != wire.Update {
			break
		}
		r := o.db.Log.Get(e.Seq)
		if r == nil || !e.Reshapes() {
			continue
		}
		// The editor has had its own unit's last shape, as that was before central merged it.
		if r.Author == o.by.vantage.Author {
			if sent := e.After.Patched(e.Blend.Sent)[i]; ly.Columns[i].Same(sent, c.Edit.Old[i]) {
				return withCell(ly, slices.Clone(seen), i, sent), others
			}
			break
		}
		if !slices.Contains(others, r.Author) {
			others = slices.Insert(others, 0, r.Author)
		}
		if ly.Columns[i].Same(e.Before[i], c.Edit.Old[i]) {
			return withCell(ly, slices.Clone(seen), i, e.Before[i]), others
		}
	}
	return nil, nil
}

// withBaseShapes returns an edit with the geometries that it was made on in place of their hashes, where the row has
// another one now. It also returns what the log is to keep if they merge.
func (o *origins) withBaseShapes(c Case) (wire.Change, ledger.Blend) {
	ly, edit := c.Layer, c.Edit
	// Of an edit that another copy of the database has sent too, the base does not show what is new.
	if !ly.ByVertex || edit.Op != wire.Update || c.Prior == nil || o.by.parked != "" || c.echo.Judged != 0 {
		return edit, ledger.Blend{}
	}
	var blend ledger.Blend
	for i, v := range edit.New {
		column := &ly.Columns[i]
		if v.Kind != wire.Geometry || column.Same(c.Prior[i], edit.Old[i]) || column.Same(c.Prior[i], v) {
			continue
		}
		row, others := o.madeOn(c)
		if row == nil || !column.Same(row[i], edit.Old[i]) || o.buildsOnRejected(c, i, row[i]) {
			continue
		}
		edit.Old = slices.Clone(edit.Old)
		edit.Old[i] = row[i]
		blend.From = ledger.Joined([]string{o.by.author.Name}, others)
		blend.Base, blend.Sent = withCell(ly, blend.Base, i, row[i]), withCell(ly, blend.Sent, i, v)
	}
	return edit, blend
}

// buildsOnRejected reports, in a replay, whether the geometry that an edit was made on holds an earlier edit which did not
// go in. Central never had that geometry, and a merge would leave the earlier edit out.
func (o *origins) buildsOnRejected(c Case, column int, base wire.Value) bool {
	if !o.by.replayed {
		return false
	}
	for e := range o.db.Log.History(c.Layer, c.ID) {
		if e.Seq >= o.by.vantage.Revision || e.Op() == wire.Update && e.After[column].Kind == wire.Unset {
			continue
		}
		r := o.db.Log.Get(e.Seq)
		if r == nil || e.After == nil {
			return false
		}
		record := o.db.Conflicts.Get(ledger.ConflictID(r.ID, c.Layer, c.ID))
		if record == nil || record.WentInLater() {
			return false
		}
		return record.Resolution == "" || e.After[column] == base
	}
	return false
}

// shapeBefore returns the feature's geometry as an edit's author had it, or "". If that is not known, it returns one that
// makes the edit look larger, so that no tie is missed.
func (o *origins) shapeBefore(c Case) string {
	row, _ := o.rowBefore(c)
	return c.Layer.ShapeOf(row)
}

// couldBeMadeOn reports whether a row has the geometry that an update starts from, or is the one that a delete takes away.
func (c Case) couldBeMadeOn(row wire.Row) bool {
	if i := c.Layer.Geometry(); row != nil && c.Edit.Op == wire.Update {
		return c.Layer.Columns[i].Same(row[i], c.Edit.Old[i])
	}
	return row != nil && c.Layer.Hash(row, false) == c.Edit.Base
}

// rowBefore returns a row with the geometry that an edit was made on or, with false, central's row as the author last got it.
func (o *origins) rowBefore(c Case) (wire.Row, bool) {
	ly := c.Layer
	fits := c.couldBeMadeOn
	if c.Edit.Op == wire.Insert {
		return nil, true
	}
	if fits(c.Prior) {
		return c.Prior, true
	}
	row, _ := o.madeOn(c)
	if fits(row) || o.by.peer == nil {
		return row, fits(row)
	}
	for _, id := range o.db.Conflicts.OpenOn(o.by.peer.ID, ly, []string{c.ID})[c.ID] {
		earlier := o.db.Conflicts.Get(id)
		if earlier == nil || earlier.Unit == nil {
			continue
		}
		if fits(earlier.Unit) {
			return earlier.Unit, true
		}
		// The unit's replay may have merged an edit that central has rejected since.
		if row != nil && earlier.Base != nil {
			if replayed := earlier.Redo(ly, row); fits(replayed) {
				return replayed, true
			}
		}
	}
	if o.settledUnheard == nil {
		o.settledUnheard = o.db.SettledUnheard(o.by.vantage, func(*ledger.Layer, *ledger.Conflict) {})
	}
	if row, _ := o.settledUnheard.Get(ly, c.ID); fits(row) {
		return row, true
	}
	// The unit's replay may have taken back edits that central has accepted.
	plain := o.by.vantage
	plain.Revision = 0
	row, _ = o.db.Log.AsSeen(ly, c.ID, plain)
	return row, fits(row)
}

// completeShape gives a record the geometry that its edit was made on, if it lacks that and an earlier record has it.
func (o *origins) completeShape(record *ledger.Conflict, c Case) {
	if i := c.Layer.Geometry(); c.Edit.Op == wire.Update && c.reshapes() && record.Base[i].Kind == wire.Unset {
		if row, known := o.rowBefore(c); known {
			record.Base[i] = row[i]
		}
	}
}
