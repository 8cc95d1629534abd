package tables

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// A polygon may be drawn along the rim of another, which an import has moved since. The two have never shared an edge, but were meant to.

// oldRim is such a pair. If the other has been deleted, it stands for the one that has taken its ground.
type oldRim struct {
	by    *savedShape
	other string
}

// rimSearch looks for them in one batch.
type rimSearch struct {
	riftSearch
	layer *ledger.Layer
	saves []savedShape
	// contacts are where the saves have drawn along an edge that an import took from another polygon, and others has the identity of each.
	contacts []reshape.Contact
	others   []string
	// deleted holds the deletes of those that have gone, and heirs a polygon that has some of the ground of each.
	deleted map[string]*reshape.Change
	heirs   map[string]string
}

// oldRims returns those in a batch along which no polygon's outline would run, each with the lost edges in question.
func (rs riftSearch) oldRims(ly *ledger.Layer, saves []savedShape) map[oldRim][]uint64 {
	if !rs.state.Any(shownKey(ly, changedEdges)) {
		return nil
	}
	s := &rimSearch{riftSearch: rs, layer: ly, saves: saves, deleted: map[string]*reshape.Change{}, heirs: map[string]string{}}
	s.findContacts(reshape.NewDrawn(effectsOf(saves)))
	if s.contacts == nil {
		return nil
	}
	cover := s.coverBySaves()
	s.lookAround(cover)
	all := map[oldRim][]uint64{}
	for i, c := range s.contacts {
		rim := oldRim{by: &saves[c.By], other: s.others[i]}
		if s.deleted[rim.other] != nil {
			rim.other = s.heirs[rim.other]
		}
		if !cover.Has(i) && rim.other != "" && rim.other != rim.by.id {
			all[rim] = append(all[rim], c.Lost)
		}
	}
	return all
}

func (s *rimSearch) findContacts(drawn *reshape.Drawn) {
	if drawn.IsEmpty() {
		return
	}
	for id, imported := range (unsaved{s.Tables}).edgeChanges(s.layer) {
		if imported.former != "" && drawn.Meets(imported.box) {
			s.addContacts(drawn, id, imported)
		}
	}
}

// addContacts takes what one import has done to a polygon. The edges that the polygon has lost in other ways are not in question.
func (s *rimSearch) addContacts(drawn *reshape.Drawn, id string, imported edgeChange) {
	change := reshape.NewChange(imported.former, s.layer.ShapeOf(s.Base.Get(s.layer, id).InTable()))
	slices.Sort(imported.lost)
	for _, c := range drawn.AlongLost(change) {
		_, lostInImport := slices.BinarySearch(imported.lost, c.Lost)
		if by := s.saves[c.By]; !lostInImport || by.id == id || by.opened > imported.turn {
			continue
		}
		s.contacts, s.others = append(s.contacts, c), append(s.others, id)
		if !change.Reshapes() {
			s.deleted[id] = change
		}
	}
}

// coverBySaves has the outlines that the batch's polygons have or will have. A save's own counts only as it was before.
func (s *rimSearch) coverBySaves() reshape.Cover {
	cover := reshape.NewCover(s.contacts)
	for i, saved := range s.saves {
		before, after := saved.effect()
		cover.Add(saved.Present, everyContact)
		if before == saved.Present {
			cover.Add(after, func(c reshape.Contact) bool { return c.By != i })
		} else {
			// A clash may be rejected while the polygon that was drawn along it goes in, so what it saved covers nothing.
			cover.Add(before, func(c reshape.Contact) bool { return c.By == i })
		}
	}
	return cover
}

// lookAround adds the outlines of the other polygons near what is not yet covered, and finds the heirs among them.
func (s *rimSearch) lookAround(cover reshape.Cover) {
	ly, unsettled := s.layer, map[*savedShape]bool{}
	for i, c := range s.contacts {
		if !cover.Has(i) {
			unsettled[&s.saves[c.By]] = true
		}
	}
	deleted := newBoxed(slices.Collect(maps.Keys(s.deleted)), func(id string) *reshape.Change { return s.deleted[id] })
	s.eachNeighbour(ly, slices.Collect(maps.Keys(unsettled)), func(id, present string) {
		cover.Add(present, everyContact)
		// What an open editor has saved may yet be merged, so only a script's shape is sure to stay.
		if f, isSaved := s.found.Get(ly, id); isSaved && (s.ofTable || f.opened == afterAll) {
			_, found := beforeAndAfter(s.scan, ly, ledger.Item[finding]{ID: id, Value: f})
			cover.Add(ly.ShapeOf(found), everyContact)
		}
		if len(s.deleted) == 0 {
			return
		}
		if extent := reshape.NewChange("", present); extent != nil {
			for _, gone := range deleted.near(extent) {
				if reshape.Trade(extent, s.deleted[gone]) {
					s.heirs[gone] = id
				}
			}
		}
	})
}

func effectsOf(saves []savedShape) []*reshape.Change {
	effects := make([]*reshape.Change, len(saves))
	for i, saved := range saves {
		effects[i] = reshape.NewChange(saved.effect())
	}
	return effects
}

func everyContact(reshape.Contact) bool { return true }
