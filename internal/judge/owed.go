package judge

import (
	"errors"
	"fmt"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A late save waits for a neighbour's layer that is held, unless a person releases it first. What that neighbour must lose is then
// owed to it, until its own layer is released. So is a change that its table refuses.

// postponeHeld takes out of an amendment what it would change in held layers, and keeps that as owed.
func (s *lateSave) postponeHeld(a *Amendment) {
	for ly, items := range s.overruling.features.All() {
		if ly.Held == "" {
			continue
		}
		for _, it := range items {
			a.owe(ly, it.ID)
		}
	}
}

// owe leaves a feature as it is, and keeps the change of its shape for later.
func (a *Amendment) owe(ly *ledger.Layer, id string) {
	present := a.db.Base.Get(ly, id).Row
	owed := ledger.OwedShape{ID: id, From: ly.ShapeOf(present), To: ly.ShapeOf(a.Row(ly, id))}
	owed.Conflict = ledger.ConflictID(a.db.Log.Open().ID, ly, id)
	if owed.From != owed.To {
		a.db.OweShape(ly, owed)
		a.Put(ly, id, present, "")
	}
}

// apartError undoes a payment, since a feature of its layer has refused its change.
type apartError struct {
	layer      *ledger.Layer
	key, cause string
}

func (e *apartError) Error() string {
	const why = "feature %s must change to fit a neighbour that was saved late, and cannot (%s); " +
		"it follows once that is mended; or leave it as it is with `satchel layer confirm %s`"
	return fmt.Sprintf(why, e.key, e.cause, e.layer.Name)
}

// PayOwedShapes makes the changes that are owed to layers which are not held, in a revision of their own. A layer that refuses one is
// held, unless it is letOff, in which that feature then stays as it is. letOff may be nil.
func PayOwedShapes(db *replica.DB, letOff *ledger.Layer) error {
	for db.OwingLayers() != nil {
		if db.Level != store.Write {
			return store.ErrNeedsWrite
		}
		err := db.Tables.Try(func() error { return payAll(db, letOff) })
		apart, ok := errors.AsType[*apartError](err)
		if !ok {
			return err
		}
		apart.layer.HoldApart(apart.Error())
	}
	return nil
}

func payAll(db *replica.DB, letOff *ledger.Layer) error {
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Log.Describe(rejoined)
	a := NewAmendment(db, func(string) Sight { return SawNothing })
	for _, ly := range db.OwingLayers() {
		db.TakeOwedShapes(ly, func(owed ledger.OwedShape) { a.pay(ly, owed) })
	}
	err := a.makeTheRest(func(c Case) error {
		present := db.Base.Get(c.Layer, c.ID).Row
		if c.Layer == letOff {
			a.showAsCentral(a.label(c), present)
			return nil
		}
		if present == nil {
			present = a.Row(c.Layer, c.ID)
		}
		return &apartError{layer: c.Layer, key: db.Numbers.KeyText(c.Layer, present), cause: reason.Words(c.Cause)}
	})
	if err == nil {
		db.Log.End(false)
	}
	return err
}

// pay leaves a feature as it is if a person has meanwhile kept the unit's side, which has brought the vertices back in its neighbours.
func (a *Amendment) pay(ly *ledger.Layer, owed ledger.OwedShape) {
	if record := a.db.Conflicts.Get(owed.Conflict); record != nil && record.Resolution == ledger.KeptUnit {
		return
	}
	row := a.withOwed(ly, owed)
	a.undo(ly, owed.ID, row, owed.Conflict)
	a.showAsCentral(owed.Conflict, row)
}

// showAsCentral makes a row central's version in a conflict, if that is still open.
func (a *Amendment) showAsCentral(conflict string, row wire.Row) {
	if record := a.db.Conflicts.Get(conflict); record != nil && record.Resolution == "" {
		record.Central = row
		a.db.Conflicts.Mention(record)
	}
}

// withOwed returns a feature's row with as much of the change as does not clash with what editors have drawn during the hold.
func (a *Amendment) withOwed(ly *ledger.Layer, owed ledger.OwedShape) wire.Row {
	row := a.Row(ly, owed.ID)
	now := ly.ShapeOf(row)
	switch last := a.db.Base.Get(ly, owed.ID).Last; {
	case owed.From == "" && row == nil && last != nil:
		return ly.WithShape(last, owed.To)
	case owed.To == "" && now == owed.From:
		return nil
	case owed.From == "" || owed.To == "" || now == "":
		return row
	}
	return ly.WithShape(row, reshape.Prevail(owed.From, now, owed.To))
}
