package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Redrawing is one feature's share of an edit, with the shape that it started from.
type Redrawing struct {
	*Change
	// extent is the insert of that shape, or nil if there was none.
	extent *Change
}

// NewRedrawing returns nil if no vertex or edge has changed.
func NewRedrawing(before, after string) *Redrawing {
	if c := NewChange(before, after); c != nil {
		return &Redrawing{Change: c, extent: NewChange("", before)}
	}
	return nil
}

// isHeirTo reports whether the feature had taken the place of one that was deleted, as in a merge.
func (r *Redrawing) isHeirTo(deleted *Change) bool {
	return r.extent != nil && Trade(r.extent, deleted)
}

// Tear is where a redrawing needs a feature to change with it, and that has been deleted.
type Tear struct {
	// Deleted is the delete of that feature.
	Deleted *Change
	cause   *Redrawing
	// edges and ends are what the two shared, and the redrawing has let go of. The ends are those of lines.
	edges []edge
	ends  []sf.XY
	// overlaps says that the redrawing has gained some of the deleted feature's ground.
	overlaps bool
}

// TearAt returns nil if the redrawing has no need of a deleted feature.
func (r *Redrawing) TearAt(deleted *Change) *Tear {
	if r.isHeirTo(deleted) {
		return nil
	}
	t := &Tear{Deleted: deleted, cause: r}
	// A piece or a merge of the deleted feature has some of its vertices, and what was only drawn on its ground has none.
	t.overlaps = r.come.shares(deleted.gone) && Trade(r.Change, deleted)
	for _, e := range r.gone.edges {
		if deleted.gone.hasEdge(e) {
			t.edges = append(t.edges, e)
		}
	}
	for _, v := range r.gone.vertices {
		if r.dimension == 1 && r.reshapes && deleted.gone.has(v) {
			t.ends = append(t.ends, v)
		}
	}
	if t.IsClosed() {
		return nil
	}
	return t
}

// Close takes away what another feature's share of the same edit makes up for: it has taken an edge over, or has followed
// in the place of the deleted feature.
func (t *Tear) Close(other *Redrawing) {
	t.edges = slices.DeleteFunc(t.edges, other.come.hasEdge)
	t.ends = slices.DeleteFunc(t.ends, other.come.has)
	if other.isHeirTo(t.Deleted) {
		t.edges = slices.DeleteFunc(t.edges, other.gone.hasEdge)
		t.ends = slices.DeleteFunc(t.ends, other.gone.has)
		t.overlaps = t.overlaps && !Trade(t.cause.Change, other.Change)
	}
}

// IsClosed reports whether nothing is left of it.
func (t *Tear) IsClosed() bool { return len(t.edges)+len(t.ends) == 0 && !t.overlaps }

func (t trace) hasEdge(e edge) bool {
	_, found := slices.BinarySearchFunc(t.edges, e, compareEdges)
	return found
}

// Box returns the extent of all that has changed.
func (c *Change) Box() geom.Box { return c.gone.box().Union(c.come.box()) }
