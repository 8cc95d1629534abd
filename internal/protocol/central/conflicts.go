package central

import (
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// record starts the conflict record of a rejected edit, for [judge.Docket.File].
func (v verdict) record(c judge.Case) *ledger.Conflict {
	record := &ledger.Conflict{Conflict: wire.Conflict{
		ID:       ledger.ConflictID(v.revision.ID, c.Layer, c.ID),
		Layer:    c.Layer.ID,
		Author:   v.unit.ID,
		Revision: v.revision.Position,
		Made:     v.revision.Made,
		Cause:    c.Cause,
		Central:  c.Prior,
	}}
	switch c.Edit.Op {
	case wire.Insert:
		record.Unit = c.Edit.New
	case wire.Update:
		record.Base = v.editedRow(c)
		record.Unit = record.Base.Patched(c.Edit.New)
	case wire.Delete:
		record.Base = v.editedRow(c)
		// The delete will be made again from this record, and must not take a version that its author never saw.
		if c.Cause.Code == reason.Held && c.Layer.Hash(record.Base, false) != c.Edit.Base {
			record.Base = c.Layer.KeyOf(record.Base)
		}
	}
	return record
}

// editedRow works out the row that an edit was made on: central's row as the unit last saw it, with the unit's own
// edits since. An edit carries too little to be sure, so the unit corrects the record if it has to
// (unit/conflicts.go).
func (v verdict) editedRow(c judge.Case) wire.Row {
	// A restored copy numbers its revisions anew, so all that central has had from the unit count as earlier.
	seen := ledger.Vantage{Author: v.unit.ID, Revision: math.MaxUint64, On: v.revision.On.Seq, Behind: v.revision.Behind}
	row, _ := v.db.Log.AsSeen(c.Layer, c.ID, seen)
	// A unit must not learn another's row by sending an edit to it.
	row = slices.Clone(row)
	ly := c.Layer
	visible := row != nil && v.unit.Share(ly) != nil && (ly.Mode != policy.Backup || policy.Owns(&ly.Layer, v.unit.Name, row))
	if !visible {
		row = ly.KeyOf(c.Edit.New)
	}
	// The old values in the edit itself are surer than the history.
	for i, old := range c.Edit.Old {
		switch {
		case old.Kind == wire.Digest:
			if !ly.Columns[i].Same(old, row[i]) {
				row[i] = wire.Value{}
			}
		case old.Kind == wire.Unset || ly.IsKey(i):
		case old.Kind != wire.Birth || ly.Columns[i].Numbers != 0:
			row[i] = old
		}
	}
	return row
}

// takeConflict reads a conflict record that the unit has sent back, with its own version of the rows and with the
// resolution that a person has chosen there, if any.
func (v verdict) takeConflict(sent *wire.Conflict, docket *judge.Docket, shapes *shapeChoices) error {
	if v.db.Layers.Get(sent.Layer) == nil {
		return nil
	}
	c := v.db.Conflicts.Get(sent.ID)
	protocol.Unabridge(sent, func() []wire.Row {
		if c == nil || c.Author != v.unit.ID {
			return []wire.Row{}
		}
		return []wire.Row{c.Base, c.Unit}
	})
	v.dropLostColumns(v.db.Layers.Get(sent.Layer), &sent.Base, &sent.Unit)
	v.dropLostReferences(v.db.Layers.Get(sent.Layer), sent.Base)
	v.dropLostReferences(v.db.Layers.Get(sent.Layer), sent.Unit)
	ly, err := protocol.ConformConflict(v.db, sent)
	if err != nil {
		return err
	}
	// There is no record if the unit settled, ahead of the verdict, an edit that then went in.
	if c == nil || c.Author != v.unit.ID || c.Layer != sent.Layer {
		return nil
	}
	was := ly.Identity(c.Key())
	c.SetVersions(sent.Base, sent.Unit)
	if ly.Identity(c.Key()) != was {
		return protocol.Refusal("it moves a conflict to another row")
	}
	_, _, question := v.db.Suspects.Meant(c)
	switch {
	case sent.Resolution == "" || sent.Resolution == ledger.SupersededEdit || c.Answered && c.Resolution != "":
		// The unit has made no choice, or central has had it already.
	case c.Resolution == "" && !question.IsZero() && !v.unit.ReadsFormat2() && sent.Resolution != ledger.KeptCentral:
		// Its release knows nothing of the question, and has written the number as it stood.
		docket.Dismiss(ly, was)
		if key, ok := c.CopyKey(ly); ok {
			docket.Dismiss(ly, ly.Identity(key))
		}
	case c.Resolution == "" && shapes.put(ly, c, sent.Resolution):
		v.db.Conflicts.Put(c)
		return nil
	case c.Resolution == "":
		c.Resolution = sent.Resolution
		c.Answered = true
	case c.Resolution != ledger.SupersededEdit && (sent.Resolution != c.Resolution || c.Resolution == ledger.TookColumns):
		c.Answered = v.contest(c, sent.Resolution, docket)
	}
	v.db.Conflicts.Mention(c)
	return nil
}

// contest makes a new conflict of a unit's resolution, since central had resolved the same record in another way. It
// reports false if the edit that goes with the unit's choice is in a later revision.
func (v verdict) contest(c *ledger.Conflict, choice string, docket *judge.Docket) bool {
	db, ly := v.db, v.db.Layers.Get(c.Layer)
	if choice == ledger.KeptBoth {
		key, ok := c.CopyKey(ly)
		return !ok || docket.Contest(ly, ly.Identity(key))
	}
	id := ly.Identity(c.Key())
	edited := docket.Contest(ly, id)
	if edited || choice != ledger.KeptCentral {
		return edited
	}
	if c.Resolution == ledger.KeptBoth {
		return true
	}
	// The unit chose the row as it was, which central's choice has changed.
	second := secondChoice{verdict: v, first: c}
	if !second.undoShapes(ly, id) {
		present := db.Conflicts.Current(c)
		second.open(ly, c.ID, ledger.Versions{Before: present, After: withoutChoice(ly, c, present)}, present)
	}
	return true
}

// withoutChoice returns the present row with central's own values in place of the unit's.
func withoutChoice(ly *ledger.Layer, c *ledger.Conflict, present wire.Row) wire.Row {
	if present == nil || c.Central == nil || c.Base == nil || c.Unit == nil || ly.ByFeature {
		return c.Central
	}
	chosen := slices.Clone(present)
	for i, cell := range ly.Diff(c.Base, c.Unit) {
		if ly.Columns[i].Same(cell, present[i]) {
			chosen[i] = c.Central[i]
		}
	}
	return chosen
}

// secondChoice makes conflicts of a unit's choice to keep central's side, where central had chosen otherwise in first.
type secondChoice struct {
	verdict
	first *ledger.Conflict
	// withheld sets [ledger.Conflict.Withheld].
	withheld bool
}

// undoShapes offers to take back what central's choice has done to a row's shape, and to those that are tied to it. It
// reports false if that has done nothing.
func (s secondChoice) undoShapes(ly *ledger.Layer, id string) bool {
	db, seq := s.db, s.first.SettledIn
	if e, ok := db.Log.Entry(seq, ly, id); !ok || ly.Geometry() < 0 || !e.Reshapes() {
		return false
	}
	if db.Conflicts.Get(ledger.ConflictID(s.revision.ID, ly, state.Num(seq)+id)) != nil {
		return true // another record of the group has come first
	}
	seed := db.Layers.NewMarks()
	seed.Add(ly, id)
	tied := judge.TiedEntries(db, seq, seed)
	// A record shows its rows to the unit. So the group stays at central if it has any that the unit does not get.
	db.Fail(db.Parts.Update(s.unit))
	for ly, items := range tied.All() {
		for _, it := range items {
			s.withheld = s.withheld || !db.Parts.Had(s.unit, ly, it.ID, db.Meta.Head.Seq)
		}
	}
	tied.Add(ly, id)
	for ly, items := range tied.All() {
		for _, it := range items {
			e, _ := db.Log.Entry(seq, ly, it.ID)
			settled := db.Log.RowAfter(seq, ly, it.ID)
			s.open(ly, state.Num(seq)+it.ID, ledger.Versions{Before: settled, After: e.Undo(settled)}, db.Base.Get(ly, it.ID).Row)
		}
	}
	return true
}

// open makes the conflict, unless there is nothing to change. name makes its id.
func (s secondChoice) open(ly *ledger.Layer, name string, rows ledger.Versions, present wire.Row) {
	if ly.Same(rows.Before, rows.After) {
		return
	}
	record := &ledger.Conflict{Opened: s.db.Log.Open().Seq, Seen: s.first.SettledIn, Withheld: s.withheld, Conflict: wire.Conflict{
		ID:       ledger.ConflictID(s.revision.ID, ly, name),
		Layer:    ly.ID,
		Author:   s.unit.ID,
		Revision: s.revision.Position,
		Made:     s.revision.Made,
		Cause:    reason.New(reason.TwoChoices),
		Base:     rows.Before,
		Unit:     rows.After,
		Central:  present,
		Groups:   slices.Concat(s.first.Groups, []string{s.first.ID}),
	}}
	s.db.Conflicts.Mention(record)
	s.result.Conflicts++
}
