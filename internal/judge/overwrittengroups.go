package judge

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// This file keeps, as conflicts, what a late save has taken out of the shapes that other nodes have drawn.

func (s *lateSave) recordGroups() {
	t := s.tiesOfUndone()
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

// recordGroup keeps the group at central if it has the edits of several units, since none of them could settle it, or rows
// that their author no longer gets.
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
	withheld := slices.ContainsFunc(records, func(c *ledger.Conflict) bool {
		return c.Author != records[0].Author || !isForAuthorsEyes(s.db, c)
	})
	// The neighbours of a prevailing save have no records, so the open edges of its own say nothing of what the unit has parted.
	// Only central can then check that the unit's side fits.
	prevails := slices.ContainsFunc(features, s.prevails)
	for _, c := range records {
		if prevails {
			c.Parted, c.AtCentral = &[]uint64{}, true
		}
		c.Groups = []string{records[0].ID}
		c.Seen = s.sealed.Seq - 1
		c.Overwritten = true
		c.Withheld = withheld
		s.db.Conflicts.Mention(c)
	}
	s.opened += len(records)
}

// withholdFromOutsiders keeps at central the conflicts of a seal whose authors no longer get their rows.
func withholdFromOutsiders(db *replica.DB, sealed *ledger.Revision) {
	for c := range db.Conflicts.Mentioned(sealed) {
		if !isForAuthorsEyes(db, c) {
			c.Withheld = true
			db.Conflicts.Put(c)
		}
	}
}

func isForAuthorsEyes(db *replica.DB, c *ledger.Conflict) bool {
	author := db.Peers.Get(c.Author)
	return author != nil && db.Parts.StillGets(author, db.Layers.Get(c.Layer), c.Key())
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
	if r == nil {
		return nil
	}
	c, _ := s.overruling.features.Get(ly, f.id)
	unit := db.Log.RowAfter(s.sealed.Seq-1, ly, f.id)
	if !c.claimed && unit != nil && c.present != "" {
		// A neighbour may have had an edit of its own in the same revision, which is not to be undone.
		unit = ly.WithShape(unit, c.present)
	}
	if c.base != nil && unit != nil {
		// Only the shape is in question.
		c.base = ly.WithShape(unit, ly.ShapeOf(c.base))
	}
	cause := s.cause
	if cause.IsZero() {
		cause = reason.New(reason.Tied, tiedTo.Name)
	}
	return &ledger.Conflict{Opened: db.Log.Open().Seq, Conflict: wire.Conflict{
		ID:       ledger.ConflictID(db.Log.Open().ID, ly, f.id),
		Layer:    ly.ID,
		Author:   r.Author,
		Revision: r.Source,
		Made:     r.Edited,
		Cause:    cause,
		Base:     c.base,
		Unit:     unit,
		Central:  now,
	}}
}

// undoneRevision returns the last revision of another node that made some of what a feature has lost. Failing that, it returns the last
// that reshaped the feature, or nil.
func (s *lateSave) undoneRevision(f feature) (last *ledger.Revision) {
	undone := s.undone(f)
	for e := range s.db.Log.History(f.layer, f.id) {
		r := s.db.Log.Get(e.Seq)
		if r == nil || r.Author == s.sealed.Author || !e.Reshapes() {
			continue
		}
		if made := entryChange(e); undone != nil && made != nil && reshape.SharesVertex(undone, made) {
			return r
		}
		last = cmp.Or(last, r)
	}
	return last
}
