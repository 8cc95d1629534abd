package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// OnOldGround returns the places of the polygons that the saves have split, or merged into others, as they were before an import.
// The sign is that another has gained a vertex which the import took from it. What came in is then in no saved shape to merge with.
func OnOldGround(saves []Save) (places []int) {
	// strays holds the vertices that polygons have gained, which were neither theirs before nor given up by another.
	strays := map[edge]bool{}
	edits := make([]*Change, len(saves))
	for i, s := range saves {
		edits[i] = changeOrNone(s.Present, s.Saved)
		if !edits[i].IsOfAreas() {
			continue
		}
		sinceOldest := changeOrNone(s.Oldest, s.Saved).come
		for _, v := range edits[i].come.vertices {
			strays[edge{v, v}] = strays[edge{v, v}] || sinceOldest.has(v)
		}
	}
	for _, edit := range edits {
		for _, v := range edit.gone.vertices {
			delete(strays, edge{v, v})
		}
	}
	for i, s := range saves {
		imported := changeOrNone(s.Oldest, s.Present)
		if imported.IsOfAreas() && slices.ContainsFunc(imported.gone.vertices, func(v sf.XY) bool { return strays[edge{v, v}] }) {
			places = append(places, i)
		}
	}
	return places
}
