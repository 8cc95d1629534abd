package reshape

// Anchors are the vertices and edges that only some rejected edits have drawn. Other features may have been snapped to them.
type Anchors map[edge]bool

// Add takes in one edit, with the shape that its feature has in its place. It reports whether the edit has any.
func (a Anchors) Add(base, rejected, present string) (found bool) {
	lacking := changeOrNone(present, rejected).come
	for part := range changeOrNone(base, rejected).come.parts() {
		if lacking.hasPart(part) {
			a[part], found = true, true
		}
	}
	return found
}

// GainedBy reports whether an edit has brought one to its feature.
func (a Anchors) GainedBy(before, after string) bool {
	return changeOrNone(before, after).come.hasAny(a)
}
