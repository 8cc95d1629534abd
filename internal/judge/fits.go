package judge

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
)

// A crew may move a border in one feature, and in its neighbours only later. If the first edit is rejected and then kept, the others
// have left the same course as central's edit, and so seem tied to it.

// fits tells them apart, by the edits that an overruling has claimed.
type fits struct {
	reshape.Fit
	overruling *Overruling
	// claims finds those of the edits that can gain ground.
	claims *shapeIndex
}

// hashMarks keeps the marks of a [reshape.Fit]. They hold across layers, so all are kept under one.
type hashMarks struct {
	marks *ledger.Marks
	under *ledger.Layer
}

func (m hashMarks) Mark(kind byte, hash uint64) { m.marks.Add(m.under, string(kind)+state.Num(hash)) }

func (m hashMarks) IsMarked(kind byte, hash uint64) bool {
	return m.marks.Contains(m.under, string(kind)+state.Num(hash))
}

// newFits must follow the last claim.
func newFits(o *Overruling) fits {
	layers := o.amendment.db.Layers
	fs := fits{overruling: o, claims: newShapeIndex(layers)}
	fs.Marks = hashMarks{marks: layers.NewMarks(), under: layers.Get(o.last.Layer)}
	for f, c := range o.claims {
		base := f.layer.ShapeOf(c.base)
		won := reshape.NewChange(base, c.wanted)
		fs.Add(won, reshape.NewChange(base, c.present))
		if c.wanted != "" {
			fs.claims.add(f, won)
		}
	}
	return fs
}

// discount returns an unclaimed feature as if the unit had seen what it has done to follow the claims.
func (fs fits) discount(f feature, c contested) contested {
	if c.wanted != "" && c.present != "" {
		c.wanted = fs.Followed(c.wanted, c.present)
		c.base = f.layer.WithShape(c.base, c.wanted)
	}
	return c
}

// leavesRoom reports whether a new feature was drawn against a claim, on ground that neither the claims nor another feature are to gain.
func (fs fits) leavesRoom(f, other feature, drawn *reshape.Change) bool {
	return fs.Borders(drawn) && !fs.overruling.takesFrom(other, f, drawn) && !fs.anyClaimTakesFrom(f, drawn)
}

// anyClaimTakesFrom reports whether a claim of another feature is to gain ground that central's change has given to f.
func (fs fits) anyClaimTakesFrom(f feature, theirs *reshape.Change) bool {
	for g := range fs.claims.near(f.layer, theirs) {
		if g != f && fs.overruling.takesFrom(g, f, theirs) {
			return true
		}
	}
	return false
}

// takesFrom reports whether g is to gain ground that central's change has given to f.
func (o *Overruling) takesFrom(g, f feature, theirs *reshape.Change) bool {
	c, _ := o.features.Get(g.layer, g.id)
	reversed := reshape.NewChange(g.layer.ShapeOf(o.result(g.layer, g.id, c)), c.present)
	return g.layer == f.layer && reversed != nil && reshape.Trade(reversed, theirs)
}

// checkFits refuses to take out of a neighbour what it has done to follow the claims. That can lie in one run with central's vertices.
func (o *Overruling) checkFits() error {
	box := geom.NoBox
	for _, back := range o.retreats {
		box = box.Union(back.Box())
	}
	if box.Empty() {
		return nil
	}
	fs := o.fits()
	for f, c := range o.claims {
		fs.AddWhole(f.layer.ShapeOf(c.base), c.wanted, c.present, box)
	}
	for other, back := range o.retreats {
		switch {
		case !fs.IsUndoneBy(back):
		case other.Before == nil || other.After == nil:
			// A piece of central's own split may have the same vertices by chance.
			return errUnfit
		default:
			return fmt.Errorf("that would undo what %s has since done to fit the unit's edit, so %w", other.Name(o.amendment.db), errUnfit)
		}
	}
	if o.leavesSpared() {
		return errUnfit
	}
	return nil
}

// retreats yields the unclaimed features whose shapes go back, each with that change.
func (o *Overruling) retreats(yield func(Undone, *reshape.Change) bool) {
	for other := range o.Others() {
		if back := shapeChange(other.Layer, other.Before, other.After); back != nil && !yield(other, back) {
			return
		}
	}
}

// leavesSpared reports whether a polygon that goes back would leave another alone on a border which has followed the claims.
func (o *Overruling) leavesSpared() bool {
	lost, takenOver := o.passedEdges()
	for ly, items := range o.discounted.All() {
		for _, it := range items {
			left := ledger.MarkedEdges(lost, ly, slices.Values(o.sparedEdges(feature{layer: ly, id: it.ID}, it.Value)))
			for edge := range left {
				if !takenOver.Contains(ly, state.Num(edge)) {
					return true
				}
			}
		}
	}
	return false
}

// passedEdges marks those that unclaimed polygons lose, and those that any polygon gains.
func (o *Overruling) passedEdges() (lost, takenOver *ledger.Marks) {
	lost, takenOver = o.amendment.db.Layers.NewMarks(), o.amendment.db.Layers.NewMarks()
	for ly, items := range o.features.All() {
		for _, it := range items {
			gone, come := reshape.LostAndGained(it.Value.present, ly.ShapeOf(o.result(ly, it.ID, it.Value)))
			for _, edge := range come {
				takenOver.Add(ly, state.Num(edge))
			}
			if it.Value.claimed {
				continue
			}
			for _, edge := range gone {
				lost.Add(ly, state.Num(edge))
			}
		}
	}
	return lost, takenOver
}

// claims yields the claimed features.
func (o *Overruling) claims(yield func(feature, contested) bool) {
	for ly, items := range o.features.All() {
		for _, it := range items {
			if it.Value.claimed && !yield(feature{layer: ly, id: it.ID}, it.Value) {
				return
			}
		}
	}
}

// sparedEdges returns those that a discounted feature keeps, or none if nothing of it was found to fit.
func (o *Overruling) sparedEdges(f feature, c contested) []uint64 {
	if c.base != nil && c.wanted == f.layer.ShapeOf(o.origin(f)) {
		return nil
	}
	result := c.present
	if changed, ok := o.features.Get(f.layer, f.id); ok {
		result = f.layer.ShapeOf(o.result(f.layer, f.id, changed))
	}
	changes := slices.Sorted(reshape.ChangedEdges(c.present, result))
	return slices.DeleteFunc(slices.Collect(reshape.ChangedEdges("", c.present)), func(edge uint64) bool {
		_, isChanged := slices.BinarySearch(changes, edge)
		return isChanged
	})
}
