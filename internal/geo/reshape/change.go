package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Change is what one edit has done to a feature's geometry. A curve counts as the line through its points.
type Change struct {
	// dimension is 0 for points, 1 for lines and 2 for areas.
	dimension int
	// reshapes says that there is a geometry both before and after.
	reshapes bool
	// gone is what only the geometry before has, and come what only the one after has.
	gone, come trace
	// before and after are set for an area.
	before, after outline
	// probes are found when they are first needed.
	probes []probe
}

// NewChange returns nil if no vertex or edge has changed.
func NewChange(before, after string) *Change {
	if before == after {
		return nil
	}
	was, now := outlineOf(before), outlineOf(after)
	c := &Change{
		dimension: max(was.dimension, now.dimension),
		reshapes:  was.Lines != nil && now.Lines != nil,
		gone:      was.without(now),
		come:      now.without(was),
	}
	// A vertex that has only another height counts as gone and come again.
	moved := c.come
	for _, v := range moved.heights {
		if place := placeOf(v); was.Z && !moved.has(place) {
			c.gone.vertices, c.come.vertices = append(c.gone.vertices, place), append(c.come.vertices, place)
		}
	}
	slices.SortFunc(c.gone.vertices, compareXY)
	slices.SortFunc(c.come.vertices, compareXY)
	if c.dimension == 2 {
		c.before, c.after = was, now
	}
	if c.Boxes() == nil {
		return nil
	}
	return c
}

// Boxes returns the extents of what has gone and of what has come. Changes that are tied have boxes that meet.
func (c *Change) Boxes() (boxes []geom.Box) {
	for _, t := range []trace{c.gone, c.come} {
		if box := t.box(); !box.Empty() {
			boxes = append(boxes, box)
		}
	}
	return boxes
}

// LostBox bounds the vertices and edges that only the first of two shapes has.
func LostBox(before, after string) geom.Box { return outlineOf(before).without(outlineOf(after)).box() }

// Reshapes reports whether the feature has vertices both before and after.
func (c *Change) Reshapes() bool { return c.reshapes }

// IsOfPoints reports whether the feature is one or more points.
func (c *Change) IsOfPoints() bool { return c.dimension == 0 }

// IsOfAreas reports whether it is one or more polygons.
func (c *Change) IsOfAreas() bool { return c.dimension == 2 }

// size counts the edges that have gone or come.
func (c *Change) size() int { return len(c.gone.edges) + len(c.come.edges) }

func (c *Change) concerns(v sf.XY) bool { return c.gone.has(v) || c.come.has(v) }

// FromUnknown returns the change of a feature that had some other shape before. It ties to a new neighbour, as a new feature would not.
func FromUnknown(after string) *Change {
	c := NewChange("", after)
	if c != nil {
		c.reshapes = true
	}
	return c
}
