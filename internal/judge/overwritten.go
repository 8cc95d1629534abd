package judge

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A save at central that was drawn before an import wins over the vertices that clash with it. The seal sees to that one feature at a
// time, so the neighbours that share those vertices still have them, and no longer fit.

const rejoined = "took out of their neighbours the vertices that a save has overwritten"

// lateSave is such a save, once it is sealed. It overrules the units' edits as a unit's side of a conflict overrules central's.
type lateSave struct {
	db     *replica.DB
	sealed *ledger.Revision
	// clashes holds, by feature, the id of the conflict that the seal has opened about its shape.
	clashes *ledger.Set[wire.Value]
	// drawnOn is the last revision that the editor had seen of the features that it saved.
	drawnOn    uint64
	overruling *Overruling
	// leavesNeighbours says that a person has confirmed the save as it is, so only the seal's conflicts need records.
	leavesNeighbours bool
}

// RejoinNeighbours takes the vertices that a seal has overwritten out of the neighbours too, in a revision of its own. It groups the
// conflicts of the features that hang together, so that keeping the unit's side brings the vertices back in all of them.
//
// If that would part polygons it returns an error that holds their layer, and the caller must undo the seal. In the layers of
// cannotFollow it then leaves the neighbours as they are. Call [PayOwedShapes] afterwards.
func RejoinNeighbours(db *replica.DB, sealed *ledger.Revision, cannotFollow []*ledger.Layer) error {
	if db.Tables.LateShapes == nil {
		return nil
	}
	s := &lateSave{db: db, sealed: sealed, clashes: ledger.NewSet(db.Layers, ledger.ValueCodec)}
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
	amendment := NewAmendment(db, func(string) Sight { return SawNothing })
	s.overrule(amendment)
	s.overruling.Apply("")
	switch alone := s.parted(amendment); {
	case alone.layer == nil:
	case slices.Contains(cannotFollow, alone.layer):
		s.leavesNeighbours = true
		s.recordGroups()
		db.Log.End(false)
		return nil
	case alone.layer.Held == "":
		return tables.HoldTorn(alone.layer, db.Numbers.KeyText(alone.layer, amendment.Row(alone.layer, alone.id)))
	}
	s.postponeHeld(amendment)
	postpone := func(c Case) error {
		amendment.owe(c.Layer, c.ID)
		return nil
	}
	if err := amendment.makeTheRest(postpone); err != nil {
		return err
	}
	s.recordGroups()
	db.Log.End(false)
	return nil
}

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

// asRecord gives an edit the editor's vantage, from which all of central's own revisions were seen.
func (s *lateSave) asRecord(edit wire.Conflict) *ledger.Conflict {
	edit.Author, edit.Revision = s.db.Meta.Node.ID, s.sealed.Position
	return &ledger.Conflict{Seen: s.drawnOn, Conflict: edit}
}

func (s *lateSave) overrule(a *Amendment) {
	whole := s.asRecord(wire.Conflict{})
	r := newRivals(s.db, whole)
	s.eachSaved(func(f feature, claim Claim) { r.settled.Put(f.layer, f.id, claim.Base) })
	a.setRivals(whole, r)
	s.overruling = a.Overrule(whole)
	claimAll := func(prevailing bool) {
		s.eachSaved(func(f feature, claim Claim) {
			if s.db.Tables.Prevailing.Contains(f.layer, f.id) == prevailing {
				a.Put(f.layer, f.id, a.Row(f.layer, f.id), "")
				s.overruling.Claim(claim)
			}
		})
	}
	claimAll(true)
	s.overruling.spare()
	claimAll(false)
	s.overruling.Spread()
}

// undone returns what a feature has lost of the units' edits, or nil.
func (s *lateSave) undone(f feature) *reshape.Change {
	c, _ := s.overruling.features.Get(f.layer, f.id)
	return reshape.NewChange(c.kept, c.present)
}

func (s *lateSave) recordGroups() {
	t := newTies(s.db.Layers, s.undone)
	for ly, items := range s.overruling.features.All() {
		for _, it := range items {
			f := feature{layer: ly, id: it.ID}
			t.index.add(f, s.undone(f))
		}
	}
	for ly, items := range s.clashes.All() {
		for _, it := range items {
			if seed := (feature{layer: ly, id: it.ID}); !t.reached.Contains(ly, it.ID) {
				s.recordGroup(slices.AppendSeq([]feature{seed}, t.from(seed)))
			}
		}
	}
	// Whatever has been taken out needs a record, even if it is tied to none of the seal's.
	for ly, items := range s.overruling.features.All() {
		for _, it := range items {
			if f := (feature{layer: ly, id: it.ID}); !t.reached.Contains(ly, it.ID) && s.undone(f) != nil {
				s.recordGroup(slices.AppendSeq([]feature{f}, t.from(f)))
			}
		}
	}
}

// recordGroup keeps the group at central if it has the edits of several units, since none of them could settle it.
func (s *lateSave) recordGroup(features []feature) {
	var records []*ledger.Conflict
	for _, f := range features {
		c := s.recordOf(f, features[0].layer)
		if c == nil {
			continue
		}
		// What has stayed of the units' edits is not in question.
		if shapes, _ := s.overruling.features.Get(f.layer, f.id); c.Base != nil && shapes.kept != "" {
			c.Base = f.layer.WithShape(c.Base, shapes.kept)
		}
		records = append(records, c)
	}
	shared := slices.ContainsFunc(records, func(c *ledger.Conflict) bool { return c.Author != records[0].Author })
	// The neighbours of a prevailing save have no records, so the open edges of its own say nothing of what the unit has parted.
	// Only central can then check that the unit's side fits.
	prevails := slices.ContainsFunc(features, func(f feature) bool { return s.db.Tables.Prevailing.Contains(f.layer, f.id) })
	for _, c := range records {
		if prevails {
			c.Parted, c.AtCentral = &[]uint64{}, true
		}
		c.Groups = []string{records[0].ID}
		c.Seen = s.sealed.Seq - 1
		c.Overwritten = true
		c.Withheld = shared
		s.db.Conflicts.Mention(c)
	}
}

// recordOf returns the seal's conflict about a feature, or makes one for the unit whose edit it has lost. It returns nil if there is none.
func (s *lateSave) recordOf(f feature, tiedTo *ledger.Layer) *ledger.Conflict {
	db, ly := s.db, f.layer
	now := db.Base.Get(ly, f.id).Row
	if id, ok := s.clashes.Get(ly, f.id); ok {
		c := db.Conflicts.Get(id.Data)
		c.Central = now
		return c
	}
	r := s.undoneRevision(f)
	if r == nil || s.leavesNeighbours {
		return nil
	}
	c, _ := s.overruling.features.Get(ly, f.id)
	unit := db.Log.RowAfter(s.sealed.Seq-1, ly, f.id)
	if c.base != nil && unit != nil {
		// Only the shape is in question.
		c.base = ly.WithShape(unit, ly.ShapeOf(c.base))
	}
	return &ledger.Conflict{Opened: db.Log.Open().Seq, Conflict: wire.Conflict{
		ID:       ledger.ConflictID(db.Log.Open().ID, ly, f.id),
		Layer:    ly.ID,
		Author:   r.Author,
		Revision: r.Source,
		Made:     r.Edited,
		Cause:    reason.New(reason.Tied, tiedTo.Name),
		Base:     c.base,
		Unit:     unit,
		Central:  now,
	}}
}

// undoneRevision returns the last revision of a unit that made some of what a feature has lost. Failing that, it returns the last
// that reshaped the feature, or nil.
func (s *lateSave) undoneRevision(f feature) (last *ledger.Revision) {
	undone := s.undone(f)
	for e := range s.db.Log.History(f.layer, f.id) {
		r := s.db.Log.Get(e.Seq)
		if r == nil || r.Author == s.db.Meta.Node.ID || !e.Reshapes() {
			continue
		}
		if made := entryChange(e); undone != nil && made != nil && reshape.SharesVertex(undone, made) {
			return r
		}
		last = cmp.Or(last, r)
	}
	return last
}
