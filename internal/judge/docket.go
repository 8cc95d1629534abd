// Package judge decides which edits of a revision go in. Central's verdicts, a
// unit's replay and the resolving of a conflict all go through it.
package judge

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/policy"
)

// Docket holds the edits of one revision while they are judged against a draft.
type Docket struct {
	l     *ledger.Ledger
	draft *ledger.Draft
	cases *ledger.Set
	// births holds the birth id of each insert into a numbered layer.
	births *ledger.Set
	// Rejected counts the edits that do not go in.
	Rejected int64

	// Saw reports whether the author knew a row as it is now.
	Saw func(ly *ledger.Layer, id string, row bundle.Row) bool
	// Author is the unit whose rights apply, or nil for central. Barred says why
	// it may not edit a layer at all, if so.
	Author *bundle.Unit
	Barred func(*ledger.Layer) string
	// Parked says that no edit is to go in.
	Parked bool
	// Adrift says that the revision was made on a state that central has lost.
	// An edit that seems to be there already may then be undoing one that is
	// still to come back.
	Adrift bool
}

// Case is one edit and what has become of it.
type Case struct {
	Layer *ledger.Layer
	ID    string
	Edit  bundle.Change
	// Prior is the row that the edit met.
	Prior bundle.Row
	// Reason is empty while the edit stands.
	Reason string
}

// New returns an empty docket. The edits that stand are put into draft.
func New(l *ledger.Ledger, draft *ledger.Draft) *Docket {
	d := &Docket{
		Barred: func(*ledger.Layer) string { return "" },
		l:      l, draft: draft, cases: l.NewSet(), births: l.NewSet(),
		Saw: func(*ledger.Layer, string, bundle.Row) bool { return true },
	}
	if self := l.Self(); !l.IsCentral() {
		d.Author = &self
	}
	return d
}

func (d *Docket) put(c Case) {
	d.cases.Put(c.Layer, c.ID, ledger.Tuple{
		Nums: []uint64{uint64(c.Edit.Op), c.Edit.Base},
		Rows: []bundle.Row{c.Edit.New, c.Edit.Old, c.Prior, {bundle.TextValue(c.Reason)}},
	})
}

func caseOf(ly *ledger.Layer, id string, t ledger.Tuple) Case {
	return Case{ly, id, bundle.Change{Op: bundle.Op(t.Nums[0]), Base: t.Nums[1], New: t.Rows[0], Old: t.Rows[1]}, t.Rows[2], t.Rows[3][0].Data}
}

func (d *Docket) find(ly *ledger.Layer, id string) (Case, bool) {
	if t, ok := d.cases.Get(ly, id); ok {
		return caseOf(ly, id, t), true
	}
	return Case{}, false
}

// ErrImpossible is wrapped by the error for a revision that no seal could have made.
var ErrImpossible = errors.New("a revision is malformed")

// Add merges a batch of edits, each on its own.
func (d *Docket) Add(ly *ledger.Layer, edits []bundle.Change) error {
	d.l.Breathe()
	ids := make([]string, len(edits))
	for i, e := range edits {
		ids[i] = ly.Identity(e.New)
	}
	d.draft.Prefetch(ly, ids)
	for i, edit := range edits {
		if _, twice := d.cases.Get(ly, ids[i]); twice {
			return fmt.Errorf("%w: it edits a row twice", ErrImpossible)
		}
		c := Case{Layer: ly, ID: ids[i], Edit: edit, Prior: d.draft.Row(ly, ids[i])}
		if key := edit.New[ly.Key[0]]; ly.Numbered && (edit.Op == bundle.Insert || c.Prior == nil) && key.Kind == bundle.Birth {
			// A row that a restore took from central needs a number too, or its conflict would show another's.
			d.births.Put(ly, c.ID, ledger.Tuple{Rows: []bundle.Row{{key}}})
		} else if ly.Numbered && edit.Op == bundle.Insert && d.l.IsCentral() && !ly.Retired && !d.l.Record(ly, c.ID).Known() {
			return fmt.Errorf("%w: it adds a row with no birth id", ErrImpossible)
		}
		lost := dropSplices(edit.New)
		out := policy.Merge(&ly.Layer, c.Prior, edit)
		if out.Conflict != "" && c.Prior != nil {
			out = d.mergeAsSent(c, out)
		}
		switch c.Reason = d.forbids(c, out); {
		case lost:
			c.Reason = "the edit also reshaped a geometry that neither central nor the unit still has; the record lacks that change"
		case d.Parked:
			c.Reason = d.park(c)
		case c.Reason != "":
		case ly.Held != "":
			c.Reason, ly.Waiting = heldReason(d.l, ly), d.l.IsCentral()
		case out.Conflict != "":
			c.Reason = out.Conflict
		case out.Row.Size() > bundle.MaxRow:
			c.Reason = fmt.Sprintf("with the changes made elsewhere the row would be over %d MiB", bundle.MaxRow>>20)
		case out.Redundant && d.Adrift:
			c.Reason = "central was restored from a backup, and cannot tell whether this edit undoes one that it has lost"
		// A unit with part of a layer must learn that the row that it added is not in its part.
		case out.Overruled || out.Redundant && edit.Op == bundle.Insert && d.l.IsCentral():
			d.draft.PutEcho(ly, c.ID, out.Row, edit.New)
		default:
			d.draft.Put(ly, c.ID, out.Row)
		}
		if d.put(c); c.Reason != "" {
			d.Rejected++
		}
	}
	return nil
}

// dropSplices unsets the geometries that could not be rebuilt, and reports whether there were any.
func dropSplices(row bundle.Row) (dropped bool) {
	for i, v := range row {
		if v.IsSplice() {
			row[i], dropped = bundle.Value{}, true
		}
	}
	return dropped
}

func (d *Docket) forbids(c Case, out policy.Outcome) string {
	if c.Layer.Retired {
		return fmt.Sprintf("layer %s was removed meanwhile", c.Layer.Name)
	}
	if d.Author == nil {
		return ""
	}
	if c.Edit.Op == bundle.Insert {
		out.Row = c.Edit.New
	}
	return cmp.Or(d.Barred(c.Layer), policy.Forbids(&c.Layer.Layer, *d.Author, c.Prior, out.Row))
}

// park says why a row from an office's own copy is a conflict. It is none if
// central has the same row, outside the unit's part.
func (d *Docket) park(c Case) string {
	ly, twin := c.Layer, c.Prior
	if key := c.Edit.New[ly.Key[0]]; ly.Numbered && twin == nil && d.l.IsCentral() {
		twin = d.draft.Row(ly, ly.IdentityOf(ly.Key, bundle.Row{d.l.Owner(ly, key.Num)}, []int{0}))
	}
	switch {
	case twin != nil && ly.Same(twin, c.Edit.New) && d.l.IsCentral():
		return ""
	case c.Prior != nil:
		return "the unit's own copy of this row differed from central's when it joined"
	}
	return "the unit had this row when it joined, and central did not"
}

// mergeAsSent gives a second chance to an edit whose author has not heard yet
// what the database made of its last one. It cannot conflict with itself.
func (d *Docket) mergeAsSent(c Case, first policy.Outcome) policy.Outcome {
	r := d.l.Record(c.Layer, c.ID)
	if r.Sent == nil || r.By != d.l.Author() {
		return first
	}
	out := policy.Merge(&c.Layer.Layer, c.Prior.Patched(r.Sent), c.Edit)
	if out.Conflict != "" {
		return first
	}
	for i := range out.Row {
		if r.Sent[i].Kind != bundle.Unset && c.Edit.New[i].Kind == bundle.Unset {
			out.Row[i] = c.Prior[i]
		}
	}
	return out
}

// reject takes edits back out of the draft. Each item's second row holds the reason.
func (d *Docket) reject(set *ledger.Set, explain func(string) string) (n int) {
	for ly, items := range set.All() {
		for _, it := range items {
			if c, ok := d.find(ly, it.ID); ok && c.Reason == "" {
				c.Reason = explain(ledger.Reason(it))
				d.put(c)
				d.draft.Put(ly, c.ID, c.Prior)
				d.Rejected++
				n++
			}
		}
	}
	return n
}

// Apply weighs the edits, and writes those that the database takes. The draft
// must hold nothing else. The caller then records or adopts it.
func (d *Docket) Apply() error {
	for !d.Parked {
		d.Weigh()
		refused, err := d.draft.Write()
		if err != nil || refused.Empty() {
			return err
		}
		if d.reject(refused, func(reason string) string { return "the database refused it: " + reason }) == 0 {
			// What is left is rows that were only to be mended.
			return d.draft.Force()
		}
	}
	return nil
}

// Enact applies the edits, and records them in the open revision. At central
// every new row gets its number first, even one that is rejected.
func (d *Docket) Enact() error {
	if d.l.IsCentral() {
		if err := d.l.Number(d.births); err != nil {
			return err
		}
	}
	if err := d.Apply(); err != nil {
		return err
	}
	return d.draft.Record()
}

// casesOf yields the edits in batches, each of one layer.
func (d *Docket) casesOf(layers []*ledger.Layer) iter.Seq2[*ledger.Layer, []Case] {
	return func(yield func(*ledger.Layer, []Case) bool) {
		for _, ly := range layers {
			for items := range d.cases.Batches(ly) {
				cases := make([]Case, len(items))
				for i, it := range items {
					cases[i] = caseOf(ly, it.ID, it.Tuple)
				}
				if !yield(ly, cases) {
					return
				}
			}
		}
	}
}

// Rejections yields the edits that do not go in.
func (d *Docket) Rejections() iter.Seq[Case] {
	return func(yield func(Case) bool) {
		if d.Rejected == 0 {
			return
		}
		for ly, cases := range d.casesOf(d.l.AllLayers()) {
			cases = slices.DeleteFunc(cases, func(c Case) bool { return c.Reason == "" })
			ids := make([]string, len(cases))
			for i, c := range cases {
				ids[i] = c.ID
			}
			d.l.Prefetch(ly, ids)
			for _, c := range cases {
				if !yield(c) {
					return
				}
			}
		}
	}
}
