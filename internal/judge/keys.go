package judge

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Central may store a new row under another key than was sent; ledger/aliases.go tells how that is recorded.

// translate gives a batch of edits the keys that central has for their rows, and for the rows that they refer to.
func (d *Docket) translate(ly *ledger.Layer, cases []Case) {
	if !d.db.IsCentral() {
		return
	}
	author := d.by.vantage.Author
	if t := d.db.Aliases.Unseen(author, d.by.vantage.SeenInAll()); d.by.peer != nil && t.Concerns(ly) {
		rows := make([]wire.Row, len(cases))
		for n, c := range cases {
			rows[n] = c.Edit.New
		}
		d.db.Aliases.Prefetch(author, ly, rows)
		for n, c := range cases {
			cases[n] = c.patched(t.Patch(ly, c.Edit.New))
		}
	}
	d.standIns.replace(ly, cases)
	for _, s := range d.spellings(ly) {
		for n, c := range cases {
			if v := c.Edit.New[s.column]; s.like.Respelt(v) != v {
				cases[n] = c.patched(ly.Spread(wire.Row{s.like.Respelt(v)}, []int{s.column}))
			}
		}
	}
}

// spelling says that central spells the values of a column as it does those of like, which may be the same one.
type spelling struct {
	column int
	like   *wire.Column
}

// spellings lists the columns of a layer that identify rows, or refer to them, with values that central respells.
func (d *Docket) spellings(ly *ledger.Layer) (all []spelling) {
	add := func(column int, of *ledger.Layer, like int) {
		// The table of a layer that an admin unit has added may be of any type.
		if c := &of.Columns[like]; (c.Padded || c.Type == wire.TypeUUID) && of.Origin.Engine != "" {
			all = append(all, spelling{column: column, like: c})
		}
	}
	for _, i := range slices.Concat(d.db.Layers.Targets(ly)...) {
		add(i, ly, i)
	}
	for _, k := range append(d.db.Layers.Outbound(ly), d.db.Layers.Pointers(ly)...) {
		for n, i := range k.Columns {
			if !k.List && k.To[n] < len(k.Parent.Columns) {
				add(i, k.Parent, k.To[n])
			}
		}
	}
	return all
}

// rejectSecond deals with an edit whose row has another in the docket. That is possible only if central has replaced
// the key of one. The second becomes a conflict, under the key that was replaced.
func (d *Docket) rejectSecond(c, first Case) error {
	ly := c.Layer
	for _, sent := range []wire.Row{c.sent, first.sent} {
		c.Edit.New = c.Edit.New.Patched(ly.KeyOf(c.Edit.New.Patched(sent)))
		c.ID = ly.Identity(c.Edit.New)
		if !d.cases.Contains(ly, c.ID) {
			dropSplices(c.Edit.New)
			c.sent = nil
			c.Cause = reason.New(reason.KeyTaken)
			d.put(c)
			return nil
		}
	}
	return fmt.Errorf("%w: it edits a row twice", ErrImpossible)
}

// followKeys brings the draft and the edits into line with the keys under which central has stored new rows, and has
// their author told.
func (d *Docket) followKeys() {
	db := d.db
	if d.by.parked == "" && !db.Tables.Keys.Rekeyed().Empty() {
		d.rename(d.recordAliases())
	}
	if d.by.peer != nil {
		d.noteTurnedAway()
	}
	if d.by.peer == nil || !d.anyPatched {
		return
	}
	for ly, cases := range d.casesOf(db.Layers.Synced()) {
		// A number that has moved is no alias. Its row is known by a birth id.
		targets := slices.DeleteFunc(db.Layers.Targets(ly), func(columns []int) bool {
			return !slices.ContainsFunc(columns, func(i int) bool { return db.Layers.KeysIn(ly, i) == 0 })
		})
		for _, c := range cases {
			sent := c.Edit.New.Patched(c.sent)
			for _, columns := range ly.Replaced(targets, sent, c.Edit.New) {
				db.Aliases.Announce(d.by.vantage, ly, columns, sent, c.Edit.New)
			}
		}
	}
}

// recordAliases records the keys that the last write has replaced, and returns a translator of just those.
func (d *Docket) recordAliases() *ledger.Translator {
	db := d.db
	aliases := ledger.NewTranslator(db.Layers)
	for ly, items := range db.Tables.Keys.Rekeyed().All() {
		targets := db.Layers.Targets(ly)
		for _, it := range items {
			db.Numbers.ToWire(ly, []wire.Row{it.Value})
			sent := d.draft.Row(ly, it.ID)
			stored := sent.Patched(it.Value)
			for _, columns := range ly.Replaced(targets, sent, stored) {
				db.Aliases.Add(d.by.vantage, ly, columns, sent, stored)
				aliases.Add(ly, columns, sent, stored)
			}
		}
	}
	return aliases
}

// rename translates the edits and their rows in the draft. It takes them all out before it puts any back, since one
// row's new key may be another's old one.
func (d *Docket) rename(t *ledger.Translator) {
	renamed := ledger.NewSet(d.db.Layers, caseCodec)
	moved := d.db.NewDraft()
	concerned := slices.DeleteFunc(slices.Clone(d.db.Layers.Synced()), func(ly *ledger.Layer) bool { return !t.Concerns(ly) })
	for ly, cases := range d.casesOf(concerned) {
		for _, c := range cases {
			patch := t.Patch(ly, c.Edit.New)
			if patch == nil {
				continue
			}
			now := c.patched(patch)
			d.cases.Delete(ly, c.ID)
			renamed.Put(ly, c.ID, now)
			if e := d.draft.Take(ly, c.ID); !c.rejected() && e.Row != nil {
				e.Row = e.Row.Patched(patch)
				e.Sent = now.sent.Patched(e.Sent)
				e.Echo = now.sent.Patched(now.Edit.New)
				moved.PutEdited(ly, now.ID, e)
			}
		}
	}
	for ly, items := range renamed.All() {
		for _, it := range items {
			c := it.Value
			c.Layer = ly
			c.ID = ly.Identity(c.Edit.New)
			// Another edit that was rejected may have that key, and must keep its record.
			if other, taken := d.find(ly, c.ID); taken && c.rejected() {
				d.db.Fail(d.rejectSecond(c, other))
			} else if !taken || !other.rejected() {
				d.put(c)
			}
		}
	}
	for ly, items := range moved.Replaced() {
		for _, it := range items {
			d.draft.PutEdited(ly, it.ID, it.Value)
		}
	}
}
