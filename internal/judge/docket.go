// Package judge decides which edits go in. Central's verdicts, a unit's replay,
// resumed edits, resolutions and reverts all go through a [Docket].
package judge

import (
	"errors"
	"fmt"
	"iter"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/state"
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
	// bornWith holds the numbers that the inserts were made with, if central has been restored since.
	bornWith *ledger.Marks
	// anyRejected says that some edit has not gone in.
	anyRejected bool
}

// Case is one edit and what has become of it.
type Case struct {
	Layer *ledger.Layer
	ID    string
	Edit  wire.Change
	// Prior is the row that the edit met.
	Prior wire.Row
	// Cause is zero while the edit stands.
	Cause wire.Cause

	// sent holds the cells of the edit that were replaced, since their numbers have moved.
	sent wire.Row
	echo peers.Echo
	// lostShape says that a splice in the edit could not be rebuilt.
	lostShape bool
	// inferred says that the revision does not hold the edit, or not all of it. See [Docket.AddUndone].
	inferred bool
}

func (c Case) rejected() bool { return !c.Cause.IsZero() }

// New returns an empty docket. The edits that stand are put into draft.
func New(db *replica.DB, draft *ledger.Draft, by Submission) *Docket {
	return &Docket{
		db: db, by: by, draft: draft,
		cases:    ledger.NewSet(db.Layers, caseCodec),
		births:   ledger.NewSet(db.Layers, ledger.BirthCodec),
		bornWith: db.Layers.NewMarks(),
	}
}

func causeRow(c wire.Cause) (row wire.Row) {
	if c.IsZero() {
		return nil
	}
	for _, text := range append([]string{c.Code}, c.Fields...) {
		row = append(row, wire.TextValue(text))
	}
	return row
}

func causeOf(row wire.Row) (c wire.Cause) {
	if row == nil {
		return c
	}
	c.Code = row[0].Data
	for _, v := range row[1:] {
		c.Fields = append(c.Fields, v.Data)
	}
	return c
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func (d *Docket) put(c Case) {
	d.anyRejected = d.anyRejected || c.rejected()
	d.cases.Put(c.Layer, c.ID, c)
}

// caseCodec leaves out the layer and the id, which are the key.
var caseCodec = ledger.Codec[Case]{Encode: Case.tuple, Decode: caseOf}

func (c Case) tuple() state.Tuple {
	return state.Tuple{
		Nums: []uint64{
			uint64(c.Edit.Op), c.Edit.Base, bit(c.lostShape), bit(c.inferred),
			c.echo.Judged, bit(c.echo.All), c.echo.First, c.echo.Last,
		},
		Rows: []wire.Row{c.Edit.New, c.Edit.Old, c.Prior, causeRow(c.Cause), c.sent},
	}
}

func caseOf(t state.Tuple) Case {
	return Case{
		Edit:  wire.Change{Op: wire.Op(t.Nums[0]), Base: t.Nums[1], New: t.Rows[0], Old: t.Rows[1]},
		Prior: t.Rows[2], Cause: causeOf(t.Rows[3]), sent: t.Rows[4],
		lostShape: t.Nums[2] != 0, inferred: t.Nums[3] != 0,
		echo: peers.Echo{Judged: t.Nums[4], All: t.Nums[5] != 0, Saves: ledger.Saves{First: t.Nums[6], Last: t.Nums[7]}},
	}
}

func (d *Docket) find(ly *ledger.Layer, id string) (Case, bool) {
	c, ok := d.cases.Get(ly, id)
	c.Layer, c.ID = ly, id
	return c, ok
}

// ErrImpossible is wrapped by the error for a revision that no seal could have made.
var ErrImpossible = errors.New("a revision is malformed")

// Add merges a batch of edits, each on its own. A revision's must come in their order.
func (d *Docket) Add(ly *ledger.Layer, edits []wire.Change) error {
	d.db.TrimCaches()
	ids := make([]string, len(edits))
	for i, e := range edits {
		ids[i] = ly.Identity(e.New)
	}
	d.draft.Prefetch(ly, ids)
	for i, edit := range edits {
		if d.cases.Contains(ly, ids[i]) {
			return fmt.Errorf("%w: it edits a row twice", ErrImpossible)
		}
		c := Case{Layer: ly, ID: ids[i], Edit: edit, Prior: d.draft.Row(ly, ids[i]), echo: d.by.echoes.Next(ly)}
		if key := edit.New[ly.Key[0]]; ly.Numbered && (edit.Op == wire.Insert || c.Prior == nil) && key.Kind == wire.Birth {
			// A row that a restore took from central needs a number too, or its conflict would show another's.
			d.births.Put(ly, c.ID, ledger.Birth{ID: key, Returned: edit.Op != wire.Insert || d.by.parked == reason.Lost})
			if edit.Op == wire.Insert {
				d.noteBorn(ly, key)
			}
		} else if ly.Numbered && edit.Op == wire.Insert && d.db.IsCentral() && !ly.Retired && !d.db.Base.Get(ly, c.ID).Known() {
			return fmt.Errorf("%w: it adds a row with no birth id", ErrImpossible)
		}
		c.lostShape = dropSplices(edit.New)
		c.Cause = d.merge(c)
		d.put(c)
	}
	return nil
}

// dropSplices unsets the geometries that could not be rebuilt, and reports whether there were any.
func dropSplices(row wire.Row) (dropped bool) {
	for i, v := range row {
		if v.IsSplice() {
			row[i], dropped = wire.Value{}, true
		}
	}
	return dropped
}

// reject takes an edit back out of the draft.
func (d *Docket) reject(c Case, cause wire.Cause) {
	c.Cause = cause
	d.put(c)
	d.draft.Put(c.Layer, c.ID, c.Prior)
}

// rejectAll rejects those of the edits in set that still stand, and returns how many that is.
func rejectAll[T any](d *Docket, set *ledger.Set[T], cause func(T) wire.Cause) (n int) {
	for ly, items := range set.All() {
		for _, it := range items {
			if c, ok := d.find(ly, it.ID); ok && !c.rejected() {
				d.reject(c, cause(it.Value))
				n++
			}
		}
	}
	return n
}

// Weigh judges the edits as a whole, and touches no table.
func (d *Docket) Weigh() {
	d.interpret()
	if d.by.parked == "" {
		d.checkReferences()
	}
}

// Apply weighs the edits, and writes those that the database takes. The draft
// must hold nothing else. The caller then records or adopts it.
func (d *Docket) Apply() error {
	d.Weigh()
	for d.by.parked == "" {
		refused, err := d.db.Tables.Write(d.draft)
		if err != nil || refused.Empty() {
			return err
		}
		if rejectAll(d, refused, func(w tables.Write) wire.Cause { return reason.New(reason.Refused, w.Refusal) }) == 0 {
			// What is left is rows that were only to be mended.
			return d.db.Tables.Force(d.draft)
		}
		d.checkReferences()
	}
	return nil
}

// Enact applies the edits, and records them in the open revision. At central
// every new row gets its number first, even one that is rejected.
func (d *Docket) Enact() error {
	if d.db.IsCentral() {
		if err := d.db.Numbering.NumberBirths(d.births, d.by.vantage); err != nil {
			return err
		}
	}
	if err := d.Apply(); err != nil {
		return err
	}
	if d.by.echoes != nil {
		d.by.echoes.Remember()
	}
	return d.db.Tables.RecordDraft(d.draft)
}

// casesOf yields the edits in batches, each of one layer.
func (d *Docket) casesOf(layers []*ledger.Layer) iter.Seq2[*ledger.Layer, []Case] {
	return func(yield func(*ledger.Layer, []Case) bool) {
		for _, ly := range layers {
			for items := range d.cases.Batches(ly) {
				cases := make([]Case, len(items))
				for i, it := range items {
					cases[i] = it.Value
					cases[i].Layer, cases[i].ID = ly, it.ID
				}
				if !yield(ly, cases) {
					return
				}
			}
		}
	}
}

func caseIDs(cases []Case) []string {
	ids := make([]string, len(cases))
	for i, c := range cases {
		ids[i] = c.ID
	}
	return ids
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
