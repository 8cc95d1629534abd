package judge

import (
	"iter"
	"sync"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Claim is a feature whose shape a resolution is to make the unit's.
type Claim struct {
	Record *ledger.Conflict
	// Base is the row that the unit edited, and Wanted what it made of that. Present is the row before the resolution.
	Base, Wanted, Present wire.Row
	// Whole says that nothing of central's is to stay in the shape, even if it does not clash.
	Whole bool
}

// contested is a feature whose shape central has changed since the unit saw it, or the unit is to change.
type contested struct {
	// base is its row as the unit had it.
	base wire.Row
	// wanted is the unit's shape, and kept is central's without what has been undone so far. Either may be "".
	wanted, kept string
	// present is central's whole.
	present string
	claimed bool
}

var contestedCodec = ledger.Codec[contested]{
	Encode: func(c contested) state.Tuple {
		shapes := wire.Row{{Kind: wire.Blob, Data: c.wanted}, {Kind: wire.Blob, Data: c.kept}, {Kind: wire.Blob, Data: c.present}}
		return state.Tuple{Nums: []uint64{state.Flag(c.claimed)}, Rows: []wire.Row{c.base, shapes}}
	},
	Decode: func(t state.Tuple) contested {
		shapes := t.Rows[1]
		return contested{base: t.Rows[0], wanted: shapes[0].Data, kept: shapes[1].Data, present: shapes[2].Data, claimed: t.Nums[0] != 0}
	},
}

// Overruling makes the shapes of one group of conflicts the unit's. It keeps central's vertices that do not clash, and takes
// out those that do, from the neighbours that share them too. So a coverage stays one.
type Overruling struct {
	amendment *Amendment
	// last is the record of the group's latest edit. Only the map as the unit had it then holds all of them.
	last     *ledger.Conflict
	features *ledger.Set[contested]
	// undone holds what has been taken out of each shape, until its neighbours have been looked at.
	undone *ledger.Set[ledger.Versions]
	// seams are those of the unit's own edits, and drawn says that a person has given a shape in place of one.
	seams recordSeams
	drawn bool
	// inTheWay is a new polygon that borders on a stretch which has been taken out. Its layer is nil if there is none.
	inTheWay feature
	// fits is worked out once a neighbour is found, and discounted holds the neighbours that it has been asked about.
	fits       func() fits
	discounted *ledger.Set[contested]
	// unasked says that no person has chosen the outcome, as after a late save.
	unasked bool
}

// Overrule starts one, given the record of the group's latest edit.
func (a *Amendment) Overrule(last *ledger.Conflict) *Overruling {
	layers := a.db.Layers
	if a.overruled == nil {
		a.overruled = newShapeIndex(layers)
		a.overruled.repeats = true
	}
	o := &Overruling{
		amendment:  a,
		last:       last,
		seams:      recordSeams{},
		discounted: ledger.NewSet(layers, contestedCodec),
		features:   ledger.NewSet(layers, contestedCodec),
		undone:     ledger.NewSet(layers, ledger.VersionsCodec),
	}
	o.fits = sync.OnceValue(func() fits { return newFits(o) })
	return o
}

// Claim adds a feature. The amendment must get its row before [Overruling.Apply].
func (o *Overruling) Claim(claim Claim) {
	ly := o.amendment.db.Layers.Get(claim.Record.Layer)
	if ly.Geometry() < 0 || isSetAside(claim.Record.Cause.Code) {
		return
	}
	f := feature{layer: ly, id: ly.Identity(claim.Record.Key())}
	o.seams.add(ly, claim.Record)
	drawn := ly.ShapeOf(claim.Wanted) != ly.ShapeOf(claim.Record.Unit)
	o.drawn = o.drawn || drawn
	claim = o.onLastMap(f, claim, drawn)
	// Without the shape that the unit started from, nothing tells what central has changed.
	if claim.Base != nil && claim.Base[ly.Geometry()].Kind == wire.Unset {
		return
	}
	c := contested{base: claim.Base, wanted: ly.ShapeOf(claim.Wanted), kept: ly.ShapeOf(claim.Present), claimed: true}
	if earlier, again := o.features.Get(ly, f.id); again {
		c.kept = earlier.present
	}
	c.present = c.kept
	o.amendment.overruled.add(f, reshape.NewChange(ly.ShapeOf(c.base), c.kept))
	kept := reshape.Yield(ly.ShapeOf(c.base), c.wanted, c.kept, nil)
	// A feature that central has deleted comes back, even for an edit that leaves its shape alone.
	if (claim.Whole || claim.Present == nil) && c.wanted != c.kept {
		kept = ly.ShapeOf(c.base)
	}
	// Unless a neighbour has taken its place, it takes nothing from the neighbours by that.
	if deleted := reshape.NewChange(kept, ""); claim.Present == nil && deleted != nil && !o.isTraded(f, deleted) {
		c.kept = kept
	}
	o.keep(f, c, kept)
}

// onLastMap returns a claim with the changes that the unit's map took between its edit and the group's last.
func (o *Overruling) onLastMap(f feature, claim Claim, drawn bool) Claim {
	ly, r := f.layer, o.amendment.rivalsOf(o.last)
	then := r.row(f)
	// The map from before a late save has the overwritten edit in it.
	if !r.known || then == nil || claim.Record.Overwritten {
		return claim
	}
	edit := ledger.Conflict{Conflict: wire.Conflict{Base: claim.Base, Unit: claim.Wanted}}
	switch {
	case o.amendment.db.IsCentral():
		// Between the first edit in a record and the last, its base may have gone out of date.
		c, i := claim.Record, ly.Geometry()
		lastReshapes := len(c.OverUnit) <= i || c.OverUnit[i].Kind == wire.Unset
		upToDate := c.LastSeen > c.Seen && c.LastSeen == o.last.LastVantage().On && lastReshapes
		if claim.Base = then; !drawn && !upToDate {
			claim.Wanted = edit.Redo(ly, then)
		}
	case claim.Record.Seen < o.last.LastVantage().On && claim.Base != nil && claim.Wanted != nil && !drawn:
		// A unit's own row had the edit in it.
		edit.Base, edit.Unit = edit.Unit, edit.Base
		claim.Base, claim.Wanted = edit.Redo(ly, then), then
	}
	return claim
}

// keep stores a feature with less of central's shape, or with as much.
func (o *Overruling) keep(f feature, c contested, kept string) {
	if kept != c.kept {
		step, waiting := o.undone.Get(f.layer, f.id)
		if !waiting {
			step.After = shapeRow(c.kept)
		}
		step.Before = shapeRow(kept)
		o.undone.Put(f.layer, f.id, step)
	}
	c.kept = kept
	o.features.Put(f.layer, f.id, c)
}

// shapeRow lets a set of [ledger.Versions] hold bare shapes.
func shapeRow(wkb string) wire.Row { return wire.Row{{Kind: wire.Blob, Data: wkb}} }

// changesIn yields the features of such a set whose two shapes differ, each with that change.
func changesIn(shapes *ledger.Set[ledger.Versions]) iter.Seq2[feature, *reshape.Change] {
	return func(yield func(feature, *reshape.Change) bool) {
		for ly, items := range shapes.All() {
			for _, it := range items {
				change := reshape.NewChange(it.Value.Before[0].Data, it.Value.After[0].Data)
				if change != nil && !yield(feature{layer: ly, id: it.ID}, change) {
					return
				}
			}
		}
	}
}

// Undone is another feature whose edit a resolution undoes, in whole or in part.
type Undone struct {
	Layer *ledger.Layer
	ID    string
	ledger.Versions
}

// Name returns its layer and key, for a message.
func (u Undone) Name(db *replica.DB) string {
	if u.Before == nil {
		return nameOf(db, u.Layer, u.After)
	}
	return nameOf(db, u.Layer, u.Before)
}

func nameOf(db *replica.DB, ly *ledger.Layer, row wire.Row) string {
	return ly.Name + " " + db.Numbers.KeyText(ly, row)
}

// Others yields the features that were not claimed, and that [Overruling.Apply] changes.
func (o *Overruling) Others() iter.Seq[Undone] {
	return func(yield func(Undone) bool) {
		for ly, items := range o.features.All() {
			for _, it := range items {
				if it.Value.claimed {
					continue
				}
				before := o.amendment.Row(ly, it.ID)
				if !yield(Undone{Layer: ly, ID: it.ID, Versions: ledger.Versions{Before: before, After: o.result(ly, it.ID, it.Value)}}) {
					return
				}
			}
		}
	}
}

// Apply puts the shapes into the amendment.
func (o *Overruling) Apply(label string) {
	for ly, items := range o.features.All() {
		for _, it := range items {
			row := o.result(ly, it.ID, it.Value)
			if !it.Value.claimed {
				o.amendment.undo(ly, it.ID, row, label)
			} else if amended, ok := o.amendment.rows.Get(ly, it.ID); ok && amended.row != nil {
				o.amendment.Put(ly, it.ID, row, amended.label)
			}
			// The amendment's next group may have to undo this in turn.
			was := o.amendment.db.Base.Get(ly, it.ID).Row
			o.amendment.overruled.add(feature{layer: ly, id: it.ID}, shapeChange(ly, was, row))
		}
	}
}

// result returns a feature's row with the unit's shape, and with what is kept of central's.
func (o *Overruling) result(ly *ledger.Layer, id string, c contested) wire.Row {
	row := o.amendment.Row(ly, id)
	switch {
	case c.claimed && (c.base == nil || row == nil):
		return row
	case c.base == nil:
		return nil
	case row == nil:
		return c.base
	}
	shape, _ := reshape.Merge(ly.ShapeOf(c.base), c.wanted, c.kept) // Yield has left only what merges
	return ly.WithShape(row, shape)
}
