package judge

import (
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// needless is the cause of an edit that stays out and leaves a person nothing to decide, as when central has judged
// it before. Its conflict record is closed from the start.
var needless = reason.New(reason.Repeated)

// merge judges one edit against its own row. It puts the result into the draft, or returns why not.
func (d *Docket) merge(c Case) wire.Cause {
	ly := c.Layer
	var blend ledger.Blend
	c.Edit, blend = d.origins.withBaseShapes(c)
	out := policy.Merge(&ly.Layer, c.Prior, c.Edit)
	if !out.Cause.IsZero() && c.Prior != nil {
		out = d.mergeAsSent(c, out)
	}
	if d.by.parked != "" && !c.lostGeometry {
		return d.park(c, out)
	}
	if cause := d.rejectionCause(c, out); !cause.IsZero() {
		return cause
	}
	// A unit with part of a layer must learn that the row that it added is not in its part.
	redundantInsert := out.Redundant && c.Edit.Op == wire.Insert && d.db.IsCentral()
	// Echo makes the answer carry the row, which it otherwise leaves out for the edit's author.
	edited := ledger.Edited{Row: out.Row, Sent: d.stillAsSent(c), Saves: c.echo.Saves}
	if out.Blended {
		edited.Blend = blend
	}
	if (out.Blended || out.Redundant) && c.reshapes() {
		d.grouping.doubled.Add(ly, c.ID)
	}
	switch {
	case c.sent != nil:
		edited.Echo = c.sent.Patched(c.Edit.New)
	case c.inferred || out.Overruled || out.Blended || redundantInsert:
		edited.Echo = c.Edit.New
	}
	d.draft.PutEdited(ly, c.ID, edited)
	return wire.Cause{}
}

// stillAsSent returns the cells in which the author's copy of a row differs from central's once an edit has gone in,
// or nil if the record of those is to follow the edit in the usual way.
func (d *Docket) stillAsSent(c Case) wire.Row {
	r := d.db.Base.Get(c.Layer, c.ID)
	if r.Sent == nil || r.By != d.db.Log.Author() || c.Edit.Op == wire.Delete {
		return c.sent
	}
	earlier := make(wire.Row, len(r.Sent))
	for i, v := range r.Sent {
		// A restored copy sends its insert again, with the same cells for central to fill.
		sentAgain := c.Edit.Op == wire.Insert && c.Edit.New[i] == v
		if sentAgain || c.Edit.New[i].Kind == wire.Unset && r.Seq > d.by.vantage.SeenIn(c.Layer) {
			earlier[i] = v
		}
	}
	return earlier.Patched(c.sent)
}

// rejectionCause returns why an edit must be rejected, or zero if it stands. out is the result of merging it with its
// row. Where several causes apply, the first in this order is the one that is recorded.
func (d *Docket) rejectionCause(c Case, out policy.Outcome) wire.Cause {
	ly := c.Layer
	result := out.Row
	if c.Edit.Op == wire.Insert {
		result = c.Edit.New
	}
	objection := d.by.objection(ly, c.Prior, result)
	switch {
	case c.echo.All && !c.idle(out):
		return needless
	case c.lostGeometry:
		return reason.New(reason.LostShape)
	case !objection.IsZero():
		return objection
	case c.echo.Judged != 0 && !c.idle(out) && d.copiesDiverged(c):
		return reason.New(reason.TwoCopies)
	case ly.Held != "":
		if d.db.IsCentral() {
			ly.EditsWait()
		}
		return reason.New(reason.Held, ly.Name, d.db.Meta.Node.Name)
	case !out.Cause.IsZero():
		return out.Cause
	case c.Edit.Op == wire.Update && d.hasRival(ly, c.Prior):
		return reason.New(reason.KeyTaken)
	case out.Row.Size() > wire.MaxRow:
		return reason.New(reason.TooLarge, strconv.Itoa(wire.MaxRow>>20))
	case out.Redundant && d.by.adrift && !c.echo.All:
		return reason.New(reason.Adrift)
	}
	return wire.Cause{}
}

// park returns the cause with which an edit of a parked revision becomes a conflict. At central that is zero if the
// row is already as the edit would leave it.
func (d *Docket) park(c Case, out policy.Outcome) wire.Cause {
	switch {
	case d.by.parked == reason.JoinedExtra:
		return d.parkJoined(c)
	case d.by.parked == reason.Lost && d.db.Log.HadSinceRestore(c.Layer, c.ID, offered(c.Edit)):
		// Central has had this version since its restore, so there is nothing to offer.
	case !d.db.IsCentral() || !c.idle(out):
		return reason.New(d.by.parked)
	}
	return wire.Cause{}
}

// offered returns the cells that an edit sets, or nil for a delete.
func offered(edit wire.Change) wire.Row {
	if edit.Op == wire.Delete {
		return nil
	}
	return edit.New
}

// parkJoined is park for a row that was in a unit's table before it joined. That is no conflict if central has the
// same row, outside the unit's part.
func (d *Docket) parkJoined(c Case) wire.Cause {
	ly := c.Layer
	twin := c.Prior
	if key := c.Edit.New[ly.Key[0]]; ly.Numbered && twin == nil && d.db.IsCentral() {
		twin = d.draft.Row(ly, d.db.Numbers.IdentityAt(ly, key.Num))
	}
	switch {
	case twin != nil && ly.Same(twin, c.Edit.New) && d.db.IsCentral():
		return wire.Cause{}
	case c.Prior != nil:
		return reason.New(reason.JoinedOther)
	}
	return reason.New(reason.JoinedExtra)
}

// mergeAsSent tries again an edit whose first merge failed. Central may have rewritten cells of the same author's
// earlier edits, which the author has not heard of yet. So it merges with the row as the author may know it, lest an
// author conflict with itself. If that fails too, it returns first.
func (d *Docket) mergeAsSent(c Case, first policy.Outcome) policy.Outcome {
	ly, author := c.Layer, d.db.Log.Author()
	for _, version := range versionsAsSent(d.db, c) {
		for known := range d.db.Aliases.AsKnown(author, d.by.vantage.SeenInAll(), ly, version) {
			out := policy.Merge(&ly.Layer, known, c.Edit)
			if !out.Cause.IsZero() {
				continue
			}
			for i := range out.Row {
				if c.Edit.New[i].Kind == wire.Unset || ly.IsKey(i) || c.Edit.Op == wire.Insert {
					out.Row[i] = c.Prior[i]
				}
			}
			return out
		}
	}
	return first
}

// versionsAsSent returns a row as it is, and as the author of an edit may still have it.
func versionsAsSent(db *replica.DB, c Case) []wire.Row {
	ly, author := c.Layer, db.Log.Author()
	versions := []wire.Row{c.Prior}
	if r := db.Base.Get(ly, c.ID); r.Sent != nil && r.By == author {
		asSent := c.Prior.Patched(r.Sent)
		// The author may have heard of the new keys in the row, and of nothing else.
		rekeyed := asSent.Patched(db.Aliases.Unseen(author, 0).Patch(ly, asSent))
		versions = slices.Concat(versions, []wire.Row{asSent, rekeyed}, mixtures(c.Prior, ly.Diff(c.Prior, asSent)))
	}
	// A file's new name is no edit of anybody's, whoever has changed the row since.
	if patch := ledger.FormerNames(c.Prior); patch != nil {
		versions = append(versions, c.Prior.Patched(patch))
	}
	return versions
}

// mixtures returns a row with each choice of a patch's cells, unless those are many. Central may have rewritten them in several
// revisions, of which their author has heard only the first.
func mixtures(row, patch wire.Row) []wire.Row {
	const most = 256
	rows := []wire.Row{row}
	for i, v := range patch {
		if v.Kind == wire.Unset {
			continue
		}
		if len(rows) == most {
			return nil
		}
		for _, without := range rows {
			with := slices.Clone(without)
			with[i] = v
			rows = append(rows, with)
		}
	}
	return rows[1:]
}

// mergeAgain judges an edit anew, after its cells were changed.
func (d *Docket) mergeAgain(c Case) Case {
	if c.Cause.Code != reason.TwoChoices {
		d.draft.Put(c.Layer, c.ID, c.Prior)
		c.Cause = d.merge(c)
	}
	d.put(c)
	return c
}

// Contest is for an author who has resolved a conflict that central had resolved in another way. It rejects the edit
// of the row, if that changes anything, and reports whether the docket has an edit of that row at all.
func (d *Docket) Contest(ly *ledger.Layer, id string) bool {
	c, ok := d.find(ly, id)
	if ok && !c.rejected() && !ly.Same(c.Prior, d.draft.Row(ly, id)) {
		d.reject(c, reason.New(reason.TwoChoices))
	}
	return ok
}

// Reject rejects the edit of a row, unless it has been rejected for another cause.
func (d *Docket) Reject(ly *ledger.Layer, id string, cause wire.Cause) {
	if c, ok := d.find(ly, id); ok && !c.rejected() {
		d.reject(c, cause)
	}
}

// Dismiss rejects the edit of a row without opening a conflict, since an open record already stands for it.
func (d *Docket) Dismiss(ly *ledger.Layer, id string) {
	if c, ok := d.find(ly, id); ok {
		d.reject(c, needless)
	}
}
