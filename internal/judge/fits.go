package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/state"
)

// A crew may move a border in one feature, and in its neighbours only later. If the first edit is rejected and then kept, the others
// have left the same course as central's edit, and so seem tied to it.

// fits tells them apart, by the edits that an overruling has claimed.
type fits struct {
	reshape.Fit
	overruling *Overruling
	// claims finds those edits.
	claims *shapeIndex
}

// newFits must follow the last claim.
func newFits(o *Overruling) fits {
	layers := o.amendment.db.Layers
	// The marks hold across layers, so all are kept under one.
	marks, under := layers.NewMarks(), layers.Get(o.last.Layer)
	fs := fits{overruling: o, claims: newShapeIndex(layers)}
	fs.Mark = func(kind byte, hash uint64) { marks.Add(under, string(kind)+state.Num(hash)) }
	fs.IsMarked = func(kind byte, hash uint64) bool { return marks.Contains(under, string(kind)+state.Num(hash)) }
	for ly, items := range o.features.All() {
		for _, it := range items {
			if c := it.Value; c.claimed {
				fs.Add(ly.ShapeOf(c.base), c.wanted, c.present)
				fs.claims.add(feature{layer: ly, id: it.ID}, reshape.NewChange(ly.ShapeOf(c.base), c.wanted))
			}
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
	o := fs.overruling
	takesFromIt := func(g feature) bool {
		c, _ := o.features.Get(g.layer, g.id)
		reversed := reshape.NewChange(g.layer.ShapeOf(o.result(g.layer, g.id, c)), c.present)
		return g.layer == f.layer && reversed != nil && reshape.Trade(reversed, drawn)
	}
	return fs.Borders(drawn) && !slices.ContainsFunc(slices.AppendSeq([]feature{other}, fs.claims.near(f.layer, drawn)), takesFromIt)
}
