// Package judge decides which edits go in. Central's verdicts, a unit's replay, resumed edits, resolutions and
// reverts all go through a [Docket], so that every node applies the same rules.
//
// A caller takes these steps:
//  1. It makes a [Submission], which says whose edits these are and what that author had seen, and passes it to [New].
//  2. [Docket.Add] merges each edit with its own row (edit.go).
//  3. [Docket.CheckTogether] checks the references between rows (references.go), and the edits that hang together by their
//     shapes (grouping.go). [Docket.Apply] does that and writes the tables, and [Docket.Commit] does both and records the
//     result in the open revision. Central fills the cells that were left to it (fill.go), and follows the keys
//     that it replaces (keys.go).
//  4. [Docket.RecordConflicts] makes a conflict record of each edit that was rejected (records.go).
//
// An edit "stands" as long as nothing has rejected it. A revision is "parked" if all of its edits are meant to become
// conflicts. An "offer" is a parked edit by which a unit hands back a version that central has lost in a restore.
package judge

import (
	"errors"
	"fmt"
	"iter"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Docket holds the edits of one submission while they are judged against a draft.
type Docket struct {
	db    *replica.DB
	by    Submission
	draft *ledger.Draft
	cases *ledger.Set[Case]
	// births holds the birth id of each insert into a numbered layer.
	births *ledger.Set[ledger.Birth]
	// bornNumbers holds the numbers that the inserts were made with. It is filled only if central has been restored
	// since.
	bornNumbers *ledger.Marks
	standIns    *standIns
	origins     *origins
	grouping    *grouping
	// isReplaced is nil until a parent in a held layer has been looked at.
	isReplaced func(*ledger.Layer, wire.Row) bool
	// anyRejected says that some edit has not gone in.
	anyRejected bool
	// anyPatched says that some edit has other cells than were sent.
	anyPatched bool
}

// New returns an empty docket. The edits that stand are put into draft.
func New(db *replica.DB, draft *ledger.Draft, by Submission) *Docket {
	d := &Docket{
		db:          db,
		by:          by,
		draft:       draft,
		cases:       ledger.NewSet(db.Layers, caseCodec),
		births:      ledger.NewSet(db.Layers, ledger.BirthCodec),
		bornNumbers: db.Layers.NewMarks(),
		standIns:    newStandIns(db, by.vantage),
	}
	d.origins, d.grouping = &origins{db: db, by: &d.by}, newGrouping(d)
	return d
}

// ErrImpossible is wrapped by the error for a revision that no seal could have made.
var ErrImpossible = errors.New("a revision is malformed")

// Add merges each of a batch of edits with its own row, and puts the results into the draft. The caller must add a
// revision's edits in the order that they have in the revision, and no row twice.
func (d *Docket) Add(ly *ledger.Layer, edits []wire.Change) error {
	d.db.TrimCaches()
	cases := make([]Case, len(edits))
	for i, edit := range edits {
		cases[i] = Case{Layer: ly, ID: ly.Identity(edit.New), Edit: edit, echo: d.by.echoes.Next(ly)}
	}
	d.translate(ly, cases)
	d.draft.Prefetch(ly, caseIDs(cases))
	for _, c := range cases {
		if other, taken := d.find(ly, c.ID); taken {
			if err := d.rejectSecond(c, other); err != nil {
				return err
			}
			continue
		}
		c.Prior = d.draft.Row(ly, c.ID)
		if err := d.noteNewRow(c); err != nil {
			return err
		}
		c.lostGeometry = dropSplices(c.Edit.New)
		c.Cause = d.merge(c)
		d.put(c)
		if c.reshapes() {
			d.grouping.shapeEdits++
		}
	}
	return nil
}

// noteNewRow lists the row of an edit in d.births, if its layer is numbered and the row is new here.
func (d *Docket) noteNewRow(c Case) error {
	ly := c.Layer
	key := c.Edit.New[ly.Key[0]]
	if !ly.Numbered {
		return nil
	}
	inserts := c.Edit.Op == wire.Insert
	switch {
	case key.Kind == wire.Birth && (inserts || c.Prior == nil):
		// A row that a restore took from central needs a number too, or its conflict would show another row's.
		d.births.Put(ly, c.ID, ledger.Birth{ID: key, Returned: !inserts || d.by.parked == reason.Lost})
		if inserts {
			d.noteBorn(ly, key)
		}
	case inserts && d.db.IsCentral() && !ly.Retired && !d.db.Base.Get(ly, c.ID).Known():
		return fmt.Errorf("%w: it adds a row with no birth id", ErrImpossible)
	}
	return nil
}

// dropSplices unsets the geometries that could not be rebuilt, and reports whether there were any.
func dropSplices(row wire.Row) (dropped bool) {
	for i, v := range row {
		if v.IsSplice() {
			row[i] = wire.Value{}
			dropped = true
		}
	}
	return dropped
}

// reject records why an edit does not go in, and puts its row in the draft back as it was.
func (d *Docket) reject(c Case, cause wire.Cause) {
	c.Cause = cause
	d.put(c)
	d.draft.Put(c.Layer, c.ID, c.Prior)
}

// CheckTogether makes the checks that need all the edits at once: numbers that have moved, references between rows, and ties.
// It follows the last call of [Docket.Add], and changes only the draft.
func (d *Docket) CheckTogether() {
	d.interpret()
	if d.by.parked == "" {
		d.grouping.checkDependents()
	}
}

// Apply checks the edits together, and writes them to the tables. An edit whose row the database refuses is rejected, and the
// rest are checked again. The draft must hold nothing but this docket's edits, and the caller must record or adopt it
// afterwards.
func (d *Docket) Apply() error {
	d.CheckTogether()
	if err := d.fill(); err != nil {
		return err
	}
	for d.by.parked == "" {
		refused, err := d.db.Tables.Write(d.draft)
		if err != nil || refused.Empty() {
			return err
		}
		if !d.rejectRefused(refused) {
			// No edit is to blame: the refused rows are base rows that the tables lacked already.
			return d.db.Tables.Force(d.draft)
		}
	}
	return nil
}

// rejectRefused rejects the edits of rows that the database has refused, and reports whether there were any. Parents
// come first, so that a child which only lacks its parent has that for its cause.
func (d *Docket) rejectRefused(refused *ledger.Set[tables.Write]) (blamed bool) {
	for _, ly := range d.db.Layers.Synced() {
		for items := range refused.Batches(ly) {
			for _, it := range items {
				if c, ok := d.find(ly, it.ID); ok && !c.rejected() {
					d.reject(c, reason.New(reason.Refused, it.Value.Refusal))
					blamed = true
				}
			}
		}
		if blamed && refused.Has(ly) {
			d.grouping.checkDependents()
		}
	}
	return blamed
}

// Commit applies the edits, and records them in the open revision. At central
// every new row gets its number first, even one that is rejected.
func (d *Docket) Commit() error {
	if d.db.IsCentral() && !d.by.numbered {
		if err := d.db.Numbering.NumberBirths(d.births, d.by.vantage); err != nil {
			return err
		}
	}
	if err := d.Apply(); err != nil {
		return err
	}
	if d.db.IsCentral() {
		d.keepFillsOfRejected()
		d.followKeys()
	}
	if d.by.echoes != nil {
		d.by.echoes.Remember()
	}
	return d.db.Tables.RecordDraft(d.draft)
}

func (d *Docket) put(c Case) {
	d.anyRejected = d.anyRejected || c.rejected()
	d.anyPatched = d.anyPatched || c.sent != nil
	d.cases.Put(c.Layer, c.ID, c)
	if c.rejected() && c.groups == nil && c.reshapes() {
		d.grouping.loose.Add(c.Layer, c.ID)
	}
}

// find returns the case for a row, and whether the docket has an edit of that row.
func (d *Docket) find(ly *ledger.Layer, id string) (Case, bool) {
	c, ok := d.cases.Get(ly, id)
	c.Layer = ly
	c.ID = id
	return c, ok
}

// casesOf yields the edits in batches, each of one layer.
func (d *Docket) casesOf(layers []*ledger.Layer) iter.Seq2[*ledger.Layer, []Case] {
	return func(yield func(*ledger.Layer, []Case) bool) {
		for _, ly := range layers {
			for items := range d.cases.Batches(ly) {
				cases := make([]Case, len(items))
				for i, it := range items {
					cases[i] = it.Value
					cases[i].Layer = ly
					cases[i].ID = it.ID
				}
				if !yield(ly, cases) {
					return
				}
			}
		}
	}
}

// rejections yields the edits that do not go in.
func (d *Docket) rejections() iter.Seq[Case] {
	return func(yield func(Case) bool) {
		if !d.anyRejected {
			return
		}
		for _, cases := range d.casesOf(d.db.Layers.All()) {
			for _, c := range cases {
				if c.rejected() && !yield(c) {
					return
				}
			}
		}
	}
}
