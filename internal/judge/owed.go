package judge

import (
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A late save waits for a neighbour's layer that is held, unless a person releases it first. What that neighbour must lose is then
// owed to it, until its own layer is released.

// postponeHeld takes out of an amendment what it would change in held layers, and keeps that as owed.
func (s *lateSave) postponeHeld(a *Amendment) {
	for ly, items := range s.overruling.features.All() {
		if ly.Held == "" {
			continue
		}
		for _, it := range items {
			present := s.db.Base.Get(ly, it.ID).Row
			owed := ledger.OwedShape{ID: it.ID, From: ly.ShapeOf(present), To: ly.ShapeOf(a.Row(ly, it.ID))}
			owed.Conflict = ledger.ConflictID(s.db.Log.Open().ID, ly, it.ID)
			if owed.From != owed.To {
				s.db.OweShape(ly, owed)
				a.Put(ly, it.ID, present, "")
			}
		}
	}
}

// payOwedShapes makes the changes that are owed to layers which have been released, in a revision of their own.
func payOwedShapes(db *replica.DB, confirmed []*ledger.Layer) error {
	layers := db.OwingLayers()
	if layers == nil {
		return nil
	}
	if db.Level != store.Write {
		return store.ErrNeedsWrite
	}
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Log.Describe(rejoined)
	a := NewAmendment(db, func(string) Sight { return SawNothing })
	for _, ly := range layers {
		db.TakeOwedShapes(ly, func(owed ledger.OwedShape) { a.pay(ly, owed) })
	}
	if err := a.makeOrHold(confirmed); err != nil {
		return err
	}
	db.Log.End(false)
	return nil
}

// pay leaves a feature as it is if a person has meanwhile kept the unit's side, which has brought the vertices back in its neighbours.
func (a *Amendment) pay(ly *ledger.Layer, owed ledger.OwedShape) {
	record := a.db.Conflicts.Get(owed.Conflict)
	if record != nil && record.Resolution == ledger.KeptUnit {
		return
	}
	row := a.withOwed(ly, owed)
	a.undo(ly, owed.ID, row, owed.Conflict)
	if record != nil && record.Resolution == "" {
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
