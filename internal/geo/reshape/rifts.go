package reshape

// A save's origin is inferred, and can be wrong. Its edit then seems to make or undo a part of an import, and no neighbour's edit
// does the same. That shows in the edges, however the mistake came about.

// Traced is a save with the shape on which it is taken to have been drawn.
type Traced struct {
	Save
	Origin
}

// Rifts returns, by their hashes, the edges that imports have changed, and that some saves of one layer change on one side only.
// Each comes with the place of a save whose feature has had it. byVertex says that the layer merges two edits of a shape.
func Rifts(saves []Traced, byVertex bool) map[uint64]int {
	open := Seams{}
	for _, s := range saves {
		open.Add(s.effect(byVertex))
	}
	rifts := map[uint64]int{}
	for i, s := range saves {
		for _, earlier := range []string{s.Oldest, s.Previous} {
			for e := range ChangedEdges(earlier, s.Present) {
				if open[e] {
					rifts[e] = i
				}
			}
		}
	}
	return rifts
}

// effect returns what the save does to the present shape or, if the two clash, the edit that a conflict is to hold.
func (t Traced) effect(byVertex bool) (before, after string) {
	if merged, ok := Merge(t.Shape, t.Saved, t.Present); ok && (byVertex || t.Saved == t.Present) {
		return t.Present, merged
	}
	return t.Shape, t.Saved
}
