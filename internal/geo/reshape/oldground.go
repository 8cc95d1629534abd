package reshape

// FindOldGround returns the place of a polygon that the saves have split, or merged into another, as it was before an import, or -1.
// The sign is that another has gained a vertex which the import took from it. What came in is then in no saved shape to merge with.
func FindOldGround(saves []Save) int {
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
		for _, v := range imported.gone.vertices {
			if imported.IsOfAreas() && strays[edge{v, v}] {
				return i
			}
		}
	}
	return -1
}
