package judge

import (
	"math"
	"slices"
	"sync"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A save at central that was drawn before an import wins over the vertices that clash with it. The seal sees to that one feature at a
// time, so the neighbours that share those vertices still have them, and no longer fit.

const rejoined = "took out of their neighbours the vertices that a save has overwritten"

// lateSave is such a save, or any node's [mend], once it is in central's log. It overrules the edits of other nodes as a unit's side
// of a conflict overrules central's.
type lateSave struct {
	db     *replica.DB
	sealed *ledger.Revision
	// clashes holds, by feature, the id of the conflict that the seal has opened about its shape.
	clashes *ledger.Set[wire.Value]
	// drawnOn is the last revision that the editor had seen of the features that it saved.
	drawnOn    uint64
	overruling *Overruling
	// prevailing marks the features whose neighbours in the same layer are not to follow.
	prevailing *ledger.Marks
	// cause is that of the conflicts which the seal has not opened. If it is zero, they are tied to those that it has.
	cause wire.Cause
	// opened counts the conflicts in its groups.
	opened int
}

func newLateSave(db *replica.DB, sealed *ledger.Revision, prevailing *ledger.Marks) *lateSave {
	return &lateSave{db: db, sealed: sealed, clashes: ledger.NewSet(db.Layers, ledger.ValueCodec), prevailing: prevailing}
}

// RejoinNeighbours takes the vertices that a seal has overwritten out of the neighbours too, in a revision of its own. It groups the
// conflicts of the features that hang together, so that keeping the unit's side brings the vertices back in all of them.
//
// If that would part polygons it returns an error that holds their layer, and the caller must undo the seal. In a confirmed
// layer it leaves the neighbours at that place as they are. Call [PayOwedShapes] afterwards.
func RejoinNeighbours(db *replica.DB, sealed *ledger.Revision, confirmed []*ledger.Layer) error {
	if db.IsCentral() {
		withholdFromOutsiders(db, sealed)
	}
	if db.Tables.LateShapes == nil {
		return nil
	}
	s := newLateSave(db, sealed, db.Tables.Prevailing)
	for c := range db.Conflicts.Mentioned(sealed) {
		if ly := db.Layers.Get(c.Layer); c.Base != nil && ly.ShapeOf(c.Base) != ly.ShapeOf(c.Unit) {
			s.clashes.Put(ly, ly.Identity(c.Key()), wire.TextValue(c.ID))
		}
	}
	if s.clashes.Empty() {
		return nil
	}
	if db.Level != store.Write {
		return store.ErrNeedsWrite
	}
	s.drawnOn = s.lastSeen()
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Log.Describe(rejoined)
	amendment, err := s.amend(confirmed)
	if err != nil {
		return err
	}
	return s.write(amendment)
}

// write makes the amendment and the conflicts, and ends the open revision.
func (s *lateSave) write(amendment *Amendment) error {
	s.postponeHeld(amendment)
	postpone := func(c Case) error {
		amendment.owe(c.Layer, c.ID)
		return nil
	}
	if err := amendment.makeTheRest(postpone); err != nil {
		return err
	}
	s.recordGroups()
	s.db.Log.End(false)
	return nil
}

// amend works out how the neighbours follow. Where they cannot in a confirmed layer, it lets that place prevail and starts again.
func (s *lateSave) amend(confirmed []*ledger.Layer) (*Amendment, error) {
	for {
		a := NewAmendment(s.db, func(string) Sight { return SawNothing })
		s.overrule(a)
		s.overruling.Apply("")
		tied, again := sync.OnceValue(s.tiesOfUndone), false
		for alone, cause := range s.parted(a) {
			switch ly := alone.layer; {
			case slices.Contains(confirmed, ly):
				again = s.letPrevail(tied(), cause) || again
			case ly.Held == "":
				return nil, tables.HoldTorn(ly, s.db.Numbers.KeyText(ly, a.Row(ly, alone.id)))
			}
		}
		if !again {
			return a, nil
		}
	}
}

// letPrevail marks a feature and those that are tied to it. It reports whether any of them is new among the prevailing.
func (s *lateSave) letPrevail(t *ties, seed feature) (isNew bool) {
	for _, f := range slices.AppendSeq([]feature{seed}, t.from(seed)) {
		isNew = isNew || !s.prevails(f)
		s.prevailing.Add(f.layer, f.id)
	}
	return isNew
}

func (s *lateSave) prevails(f feature) bool { return s.prevailing.Contains(f.layer, f.id) }

func (s *lateSave) isBesidePrevailing(f feature) bool { return s.prevailing.Has(f.layer) }

func (s *lateSave) lastSeen() uint64 {
	seen := s.sealed.Seq - 1
	for ly, items := range s.db.Tables.LateShapes.All() {
		for _, it := range items {
			for e := range s.db.Log.History(ly, it.ID) {
				if e.Reshapes() && ly.ShapeOf(e.Before) == ly.ShapeOf(it.Value.Before) {
					seen = min(seen, e.Seq-1)
					break
				}
			}
		}
	}
	return seen
}

// eachSaved shows fn every feature whose shape the save has changed.
func (s *lateSave) eachSaved(fn func(feature, Claim)) {
	for entries := range s.db.Log.Entries(s.sealed.Seq, s.sealed.Seq) {
		for _, e := range slices.DeleteFunc(entries, func(e ledger.Entry) bool { return !e.Reshapes() }) {
			after := s.db.Base.Get(e.Layer, e.ID).Row
			claim := Claim{Base: e.Undo(after), Wanted: after, Present: e.Undo(after), Whole: !e.Layer.ByVertex}
			if late, ok := s.db.Tables.LateShapes.Get(e.Layer, e.ID); ok {
				claim.Base, claim.Wanted = late.Before, late.After
			}
			claim.Record = s.asRecord(wire.Conflict{Layer: e.Layer.ID, Base: claim.Base, Unit: claim.Wanted})
			fn(feature{layer: e.Layer, id: e.ID}, claim)
		}
	}
}

// asRecord gives an edit the editor's vantage, from which all of its own node's revisions were seen.
func (s *lateSave) asRecord(edit wire.Conflict) *ledger.Conflict {
	edit.Author, edit.Revision = s.sealed.Author, wire.Position{Seq: math.MaxUint64}
	return &ledger.Conflict{Seen: s.drawnOn, Conflict: edit}
}

// startOverruling sets up the overruling on the map that the editor had, which has the base of each claim.
func (s *lateSave) startOverruling(a *Amendment, eachClaim func(func(feature, Claim))) {
	whole := s.asRecord(wire.Conflict{})
	r := newRivals(s.db, whole)
	eachClaim(func(f feature, claim Claim) { r.settled.Put(f.layer, f.id, claim.Base) })
	a.setRivals(whole, r)
	s.overruling = a.Overrule(whole)
	s.overruling.unasked = true
}

func (s *lateSave) claim(f feature, claim Claim) {
	a := s.overruling.amendment
	a.Put(f.layer, f.id, a.Row(f.layer, f.id), "")
	s.overruling.Claim(claim)
}

func (s *lateSave) overrule(a *Amendment) {
	s.startOverruling(a, s.eachSaved)
	claimAll := func(prevailing bool) {
		s.eachSaved(func(f feature, claim Claim) {
			if s.prevails(f) == prevailing {
				s.claim(f, claim)
			}
		})
	}
	// The prevailing saves must have spread before any other is claimed, since they reach only into other layers.
	claimAll(true)
	s.overruling.spreadOutside(s.isBesidePrevailing)
	claimAll(false)
	s.overruling.Spread()
}

// undone returns what a feature has lost of the units' edits, or nil.
func (s *lateSave) undone(f feature) *reshape.Change {
	c, _ := s.overruling.features.Get(f.layer, f.id)
	return reshape.NewChange(c.kept, c.present)
}

func (s *lateSave) tiesOfUndone() *ties {
	t := newTies(s.db.Layers, s.undone)
	for ly, items := range s.overruling.features.All() {
		for _, it := range items {
			f := feature{layer: ly, id: it.ID}
			t.index.add(f, s.undone(f))
		}
	}
	return t
}
