package central

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// shapeChoices vets the resolutions, in one revision, of a unit that may settle a shape without its neighbours: because it
// does not get them, or because it is of the first release and knows no groups. A choice that would tear the map is sent back.
type shapeChoices struct {
	verdict
	// choices holds the resolutions by the ids of their records.
	choices map[string]string
}

// put takes a choice in an open record, and reports false if it needs no vetting.
func (s *shapeChoices) put(ly *ledger.Layer, c *ledger.Conflict, choice string) bool {
	vetted := !s.unit.ReadsFormat2() && c.Groups != nil
	if choice != ledger.KeptCentral && (ly.Geometry() >= 0 || c.Groups != nil) {
		vetted = !s.unit.ReadsFormat2() || slices.ContainsFunc(s.db.Layers.Synced(), s.lacksShapesOf)
	}
	if vetted {
		s.choices[c.ID] = choice
	}
	return vetted
}

func (s *shapeChoices) lacksShapesOf(ly *ledger.Layer) bool {
	share := s.unit.Share(ly)
	return ly.Geometry() >= 0 && (share == nil || share.Ended != 0 || share.Filtered != 0)
}

// settle closes the records, or leaves them open and dismisses the edits that came with their choices.
func (s *shapeChoices) settle(docket *judge.Docket) {
	ids := slices.Sorted(maps.Keys(s.choices))
	keepsCentral := func(id string) bool { return s.choices[id] == ledger.KeptCentral }
	others := slices.DeleteFunc(slices.Clone(ids), keepsCentral)
	returned := s.dismissTearing(others, docket)
	for _, id := range others {
		c := s.db.Conflicts.Get(id)
		if returned[id] {
			c.AtCentral, c.Answered = true, false
		} else {
			c.Resolution, c.Answered = s.choices[id], true
		}
		s.db.Conflicts.Mention(c)
	}
	s.keepCentral(slices.DeleteFunc(ids, func(id string) bool { return !keepsCentral(id) }))
}

// dismissTearing returns the records whose choices it has kept out.
func (s *shapeChoices) dismissTearing(ids []string, docket *judge.Docket) map[string]bool {
	db, returned := s.db, map[string]bool{}
	if len(ids) == 0 {
		return returned
	}
	groups, dismissal := db.Conflicts.Groups(), judge.NewDismissal(docket)
	since := db.Meta.Head.Seq
	for _, id := range ids {
		since = min(since, db.Conflicts.Get(id).Seen)
	}
	dismissal.Stranding(since, func(ly *ledger.Layer, id string) bool {
		return !s.unit.ReadsFormat2() || !db.Parts.Had(s.unit, ly, id, db.Meta.Head.Seq)
	})
	for known := -1; known < len(returned); {
		known = len(returned)
		for _, id := range ids {
			c := db.Conflicts.Get(id)
			ly, group := db.Layers.Get(c.Layer), groups.Of(c)
			byHalves := group != nil && !s.unit.ReadsFormat2()
			if returned[id] || !byHalves && !dismissal.Rows.Contains(ly, ly.Identity(c.Key())) {
				continue
			}
			for _, member := range append([]string{id}, group...) {
				returned[member] = true
				s.dismiss(db.Conflicts.Get(member), dismissal)
			}
		}
	}
	return returned
}

func (s *shapeChoices) dismiss(c *ledger.Conflict, dismissal judge.Dismissal) {
	ly := s.db.Layers.Get(c.Layer)
	dismissal.Add(ly, ly.Identity(c.Key()))
	if key, ok := c.CopyKey(ly); ok && s.choices[c.ID] == ledger.KeptBoth {
		dismissal.Add(ly, ly.Identity(key))
	}
}

// keepCentral closes a group once a unit of the first release has kept central's side in each of its records. Until then
// they are open and answered, and the unit hears nothing.
func (s *shapeChoices) keepCentral(ids []string) {
	conflicts := s.db.Conflicts
	for _, id := range ids {
		c := conflicts.Get(id)
		c.Answered = true
		conflicts.Put(c)
	}
	groups, seen := conflicts.Groups(), map[string]bool{}
	var closed []string
	for _, id := range ids {
		group := groups.Of(conflicts.Get(id))
		if group == nil {
			group = []string{id}
		}
		if !seen[group[0]] && !slices.ContainsFunc(group, func(member string) bool { return !conflicts.Get(member).Answered }) {
			closed = append(closed, group...)
		}
		seen[group[0]] = true
	}
	for _, id := range closed {
		c := conflicts.Get(id)
		c.Resolution = ledger.KeptCentral
		conflicts.Mention(c)
	}
}
