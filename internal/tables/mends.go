package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A person may mend a held coverage by undoing some of what came in, and then confirm it. Such a mend looks like a late save,
// and to merge it with the import would bring the gap back.

// mender goes over a confirmed layer's saves, once their origins are settled. Each step reads them all, since a border can have
// its two sides in different batches.
type mender struct {
	tracer
	layer *ledger.Layer
	// mends marks the saves of each place that has no rift in the table, and that merging would give one.
	mends *ledger.Marks
}

// keepMends moves the origins in a confirmed layer past those runs of an import that merging would bring back at a rift.
// The saves still merge with all other runs. The log gets the edges of the runs that are replaced, for central to make conflicts of.
func (s tracer) keepMends(ly *ledger.Layer) {
	m := mender{tracer: s, layer: ly, mends: s.Layers.NewMarks()}
	// A central of the first release would make none, so under it the saves stay what they seem, and clash.
	mayReplace := s.IsCentral() || s.peers.Get(wire.CentralID).ReadsFormat2()
	if mayReplace && s.state.Any(shownKey(ly, changedEdges)) {
		rifts := m.presentRifts()
		m.findMends(rifts)
		// A clash that now prevails leaves other rifts than one that is rejected.
		if m.Prevailing.Has(ly) {
			rifts = m.presentRifts()
		}
		m.catchUp(m.edgesAtStake(rifts))
		m.noteRestored()
	}
	m.takeInShared()
	if !s.IsCentral() {
		m.mergeHere()
	}
}

// batches yields the saves with their present origins.
func (m mender) batches(yield func([]savedShape) bool) {
	goesOn := true
	batch := shapeBatch[savedShape]{look: func(saves []savedShape) error {
		goesOn = goesOn && yield(saves)
		return nil
	}}
	for items := range m.found.Batches(m.layer) {
		if !goesOn {
			return
		}
		for _, saved := range m.savedShapes(m.layer, items) {
			if origin, ok := m.origins.Get(m.layer, saved.id); ok {
				saved.origin = origin.Data
			}
			saved.prevails = m.Prevailing.Contains(m.layer, saved.id)
			_ = batch.add(saved, len(saved.Present)+len(saved.Saved)) // look never fails
		}
	}
	_ = batch.flush()
}

// places yields the saves of each place in each batch.
func (m mender) places(yield func([]savedShape) bool) {
	for saves := range m.batches {
		for place := range placesOf(saves) {
			if !yield(place) {
				return
			}
		}
	}
}

// lateSaves yields those that have changed a shape which the editor may not have seen.
func (m mender) lateSaves(yield func(savedShape) bool) {
	for saves := range m.batches {
		for _, saved := range saves {
			if saved.origin != saved.Present && saved.Saved != saved.Present && !yield(saved) {
				return
			}
		}
	}
}

func (m mender) presentRifts() riftMarks { return m.riftsIf(m.rifts, func(*savedShape) {}) }

func (m mender) findMends(ifRejected riftMarks) {
	inTable := m.riftsIf(riftSearch{scan: m.scan, ofTable: true}, func(s *savedShape) { s.origin = s.Present })
	ifPrevailing := m.riftsIf(m.rifts, func(s *savedShape) { s.prevails = true })
	for place := range m.places {
		has := func(r riftMarks) bool { return slices.ContainsFunc(place, r.reach) }
		if has(inTable) || !has(ifRejected) && !has(ifPrevailing) {
			continue
		}
		for _, saved := range place {
			m.mends.Add(m.layer, saved.id)
			// Central writes a clash as it was saved. At a unit that would be rejected, and the rest might go in without it.
			if m.IsCentral() {
				m.Prevailing.Add(m.layer, saved.id)
			}
		}
	}
}

// edgesAtStake marks those of the rifts, and those of the runs by which imports have moved an old rim that has been saved too.
func (m mender) edgesAtStake(rifts riftMarks) *ledger.Marks {
	ly, atStake := m.layer, m.Layers.NewMarks()
	for items := range rifts.edges.Batches(ly) {
		for _, it := range items {
			if !rifts.plain.Contains(ly, it.ID) {
				atStake.Add(ly, it.ID)
			}
		}
	}
	for saved := range m.lateSaves {
		if lost := ledger.MarkedEdges(rifts.lostRims, ly, reshape.ChangedEdges(saved.origin, saved.Present)); len(lost) > 0 {
			for edge := range reshape.ChangedEdges(saved.origin, reshape.CatchUp(saved.origin, saved.Present, lost)) {
				atStake.Add(ly, state.Num(edge))
			}
		}
	}
	return atStake
}

func (m mender) catchUp(atStake *ledger.Marks) {
	// A run may go on along another neighbour, and each round follows it by at least one. Past the last, the rest of it merges as usual.
	const mostRounds = 16
	for round, moved := 0, atStake.Has(m.layer); moved && round < mostRounds; round++ {
		moved = false
		for saved := range m.lateSaves {
			// A clash that prevails goes in as it is, and keeps its conflict.
			cameIn := saved.Present
			if saved.prevails {
				cameIn = saved.overPresent()
			}
			undone := ledger.MarkedEdges(atStake, m.layer, reshape.ChangedEdges(cameIn, saved.Saved))
			if len(undone) == 0 || !m.mends.Contains(m.layer, saved.id) && saved.clashes() {
				continue
			}
			origin := reshape.CatchUp(saved.origin, saved.Present, undone)
			for edge := range reshape.ChangedEdges(saved.origin, origin) {
				atStake.Add(m.layer, state.Num(edge))
				m.Log.NoteReplaced(m.layer, edge)
				moved = true
			}
			m.setOrigin(saved, origin)
		}
	}
}

// noteRestored gives the log the edges that imports have taken away and that saves put back. A shape that is drawn back
// to just what it was counts as made on the import, and needs no catching up, but replaces it all the same.
func (m mender) noteRestored() {
	for saves := range m.batches {
		for _, saved := range saves {
			if saved.origin != saved.Present || !isInDoubt(saved.Save) {
				continue
			}
			_, gained := reshape.LostAndGained(saved.Present, saved.Saved)
			slices.Sort(gained)
			for _, former := range slices.Compact([]string{saved.Oldest, saved.Previous}) {
				lost, _ := reshape.LostAndGained(former, saved.Present)
				for _, edge := range lost {
					if _, isBack := slices.BinarySearch(gained, edge); isBack {
						m.Log.NoteReplaced(m.layer, edge)
					}
				}
			}
		}
	}
}

// takeInShared moves each origin past the runs that its save has too. A mend has old vertices, which make its neighbours seem older,
// and a conflict must not then count what came in as their edit.
func (m mender) takeInShared() {
	for saved := range m.lateSaves {
		if saved.Saved == "" {
			continue
		}
		later := saved
		later.origin = reshape.WithShared(saved.origin, saved.Saved, saved.Present)
		// The seal would take a save that equals its origin as drawn on the next version.
		if later.origin != saved.Saved && reshape.NewChange(saved.overPresent(), later.overPresent()) == nil {
			m.setOrigin(saved, later.origin)
		}
	}
}

// mergeHere has a unit merge some saves itself, since central would not find in its log an origin that has only some of an import.
// It does so for all in such a place or for none, lest its own map be parted until central answers.
func (m mender) mergeHere() {
	for place := range m.places {
		if !slices.ContainsFunc(place, savedShape.isCaughtUp) || slices.ContainsFunc(place, savedShape.clashes) {
			continue
		}
		for _, saved := range place {
			m.mergedHere.Add(m.layer, saved.id)
		}
	}
}

// isCaughtUp reports whether the origin is a shape that nobody has had.
func (s savedShape) isCaughtUp() bool {
	return !slices.Contains([]string{s.Oldest, s.Previous, s.Present}, s.origin)
}
