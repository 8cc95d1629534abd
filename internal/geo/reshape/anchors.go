package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
)

// Anchors are the vertices that only some rejected edits have drawn. Other features may have been snapped to them.
type Anchors map[sf.XY]bool

// Add takes in one edit, with the shape that its feature has in its place. It reports whether the edit has any.
func (a Anchors) Add(base, rejected, present string) (found bool) {
	lacking := changeOrNone(present, rejected).come
	for _, v := range changeOrNone(base, rejected).come.vertices {
		if lacking.has(v) {
			a[v], found = true, true
		}
	}
	return found
}

// GainedBy reports whether an edit has brought one to its feature.
func (a Anchors) GainedBy(before, after string) bool {
	return slices.ContainsFunc(changeOrNone(before, after).come.vertices, func(v sf.XY) bool { return a[v] })
}
