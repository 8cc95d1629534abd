package judge

import (
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// needless is the cause of an edit that stays out with nothing to decide: central
// has judged it before, or has the values that it offers. Its record starts closed.
var needless = reason.New(reason.Repeated)

// merge judges one edit against its own row. It puts the result into the draft, or returns why not.
func (d *Docket) merge(c Case) wire.Cause {
	ly := c.Layer
	out := policy.Merge(&ly.Layer, c.Prior, c.Edit)
	if !out.Cause.IsZero() && c.Prior != nil {
		out = d.mergeAsSent(c, out)
	}
	if d.by.parked != "" && !c.lostShape {
		return d.park(c, out)
	}
	if cause := d.hindrance(c, out); !cause.IsZero() {
		return cause
	}
	edited := ledger.Edited{Row: out.Row, Sent: c.sent, Saves: c.echo.Saves}
	switch {
	case c.sent != nil:
		edited.Echo = c.sent.Patched(c.Edit.New)
	// A unit with part of a layer must learn that the row that it added is not in its part.
	case c.inferred || out.Overruled || out.Redundant && c.Edit.Op == wire.Insert && d.db.IsCentral():
		edited.Echo = c.Edit.New
	}
	d.draft.PutEdited(ly, c.ID, edited)
	return wire.Cause{}
}

// idle reports whether an edit fits, and changes nothing.
func (c Case) idle(out policy.Outcome) bool {
	return out.Cause.IsZero() && c.Layer.Same(c.Prior, out.Row)
}

func (d *Docket) hindrance(c Case, out policy.Outcome) wire.Cause {
	ly, result := c.Layer, out.Row
	if c.Edit.Op == wire.Insert {
		result = c.Edit.New
	}
	objection := d.by.objection(ly, c.Prior, result)
	switch {
	case c.echo.All && !c.idle(out):
		return needless
	case c.lostShape:
		return reason.New(reason.LostShape)
	case !objection.IsZero():
		return objection
	case c.echo.Judged != 0 && !c.idle(out) && d.partedWays(c):
		return reason.New(reason.TwoCopies)
	case ly.Held != "":
		if d.db.IsCentral() {
			ly.EditsWait()
		}
		return reason.New(reason.Held, ly.Name, d.db.Meta.Node.Name)
	case !out.Cause.IsZero():
		return out.Cause
	case out.Row.Size() > wire.MaxRow:
		return reason.New(reason.TooLarge, strconv.Itoa(wire.MaxRow>>20))
	case out.Redundant && d.by.adrift && !c.echo.All:
		return reason.New(reason.Adrift)
	}
	return wire.Cause{}
}

// park says why a parked edit is a conflict. At central it is none if the row is as the edit would leave it.
func (d *Docket) park(c Case, out policy.Outcome) wire.Cause {
	switch {
	case d.by.parked == reason.JoinedExtra:
		return d.parkJoined(c)
	case d.by.parked == reason.Lost && d.db.Log.HadSinceRestore(c.Layer, c.ID, offered(c.Edit)):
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

// parkJoined deals with a row from an office's own copy. It is no conflict if
// central has the same row, outside the unit's part.
func (d *Docket) parkJoined(c Case) wire.Cause {
	ly, twin := c.Layer, c.Prior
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

// mergeAsSent gives a second chance to an edit whose author has not heard yet
// what central made of its last one. It cannot conflict with itself.
func (d *Docket) mergeAsSent(c Case, first policy.Outcome) policy.Outcome {
	r := d.db.Base.Get(c.Layer, c.ID)
	if r.Sent == nil || r.By != d.db.Log.Author() {
		return first
	}
	out := policy.Merge(&c.Layer.Layer, c.Prior.Patched(r.Sent), c.Edit)
	if !out.Cause.IsZero() {
		return first
	}
	for i := range out.Row {
		if r.Sent[i].Kind != wire.Unset && c.Edit.New[i].Kind == wire.Unset {
			out.Row[i] = c.Prior[i]
		}
	}
	return out
}

// interpret judges again the edits that hold plain numbers of rows which have moved.
// That has to wait for the whole revision, since only then are its new rows numbered.
func (d *Docket) interpret() {
	if d.by.interpreted {
		return
	}
	in := d.db.Interpreter(d.by.vantage)
	beforeRestore := d.by.beforeRestore()
	concerned := slices.DeleteFunc(slices.Clone(d.db.Layers.Synced()), func(ly *ledger.Layer) bool { return !in.Concerns(ly) && !beforeRestore })
	for ly, cases := range d.casesOf(concerned) {
		// The cells of an inferred edit come from central's own history.
		for _, c := range slices.DeleteFunc(cases, func(c Case) bool { return c.inferred && c.echo.Saves == ledger.Saves{} }) {
			if beforeRestore && (!c.rejected() && d.by.parked == "" || c.Cause.Code == reason.Lost) {
				if unclear := d.findUnclear(in, c); unclear.Likely {
					d.reject(c, unclear.Cause)
					continue
				}
			}
			meant, guesses := in.Interpret(ly, c.Edit.New)
			meantOld, _ := in.Interpret(ly, c.Edit.Old)
			if meant != nil || meantOld != nil {
				c = d.rewrite(c, meant, meantOld)
			}
			if guesses != nil && outranked(c.Cause) {
				d.reject(c, d.db.Suspects.Question(ly, guesses[0]))
			}
		}
	}
}

// outranked reports whether a question about a column should take the place of a cause.
// The others stay, and the record's guesses still keep a wrong number from being written.
func outranked(cause wire.Cause) bool {
	return cause.IsZero() || cause.Code == reason.KeyTaken || cause.Code == reason.ChangedDeleted
}

func (d *Docket) rewrite(c Case, meant, meantOld wire.Row) Case {
	for i, v := range meant {
		if c.sent == nil {
			c.sent = make(wire.Row, len(meant))
		}
		if v.Kind != wire.Unset {
			c.sent[i] = c.Edit.New[i]
		}
	}
	c.Edit.New, c.Edit.Old = c.Edit.New.Patched(meant), c.Edit.Old.Patched(meantOld)
	return d.mergeAgain(c)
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

// Contest rejects the edit of a row, if it changes that: its author has resolved a
// conflict that central had resolved in another way. It reports whether there was such an edit.
func (d *Docket) Contest(ly *ledger.Layer, id string) bool {
	c, ok := d.find(ly, id)
	if ok && !c.rejected() && !ly.Same(c.Prior, d.draft.Row(ly, id)) {
		d.reject(c, reason.New(reason.TwoChoices))
	}
	return ok
}

// Dismiss rejects the edit of a row with nothing to decide, since an open record still stands for it.
func (d *Docket) Dismiss(ly *ledger.Layer, id string) {
	if c, ok := d.find(ly, id); ok {
		d.reject(c, needless)
	}
}
