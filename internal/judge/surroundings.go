package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// This file tells an [Overruling] what central has done to the features around it.

// near returns the features that central has changed around a change. One may come twice.
func (o *Overruling) near(ly *ledger.Layer, change *reshape.Change) []feature {
	near := slices.Collect(o.amendment.rivalsOf(o.last).index.near(ly, change))
	return slices.AppendSeq(near, o.amendment.overruled.near(ly, change))
}

// neighbour returns a feature, and whether the overruling has dealt with it before.
func (o *Overruling) neighbour(f feature) (c contested, known bool) {
	ly := f.layer
	for _, set := range []*ledger.Set[contested]{o.features, o.discounted} {
		if c, known = set.Get(ly, f.id); known {
			return c, true
		}
	}
	return o.untouched(f), false
}

// untouched returns a feature with all that central has done to it.
func (o *Overruling) untouched(f feature) contested {
	base, present := o.origin(f), f.layer.ShapeOf(o.amendment.Row(f.layer, f.id))
	return contested{base: base, wanted: f.layer.ShapeOf(base), kept: present, present: present}
}

// origin returns an unclaimed feature as the unit had it. An edit that it made with the claims, and that an earlier choice has kept, is
// in that, since it is none of central's.
func (o *Overruling) origin(f feature) wire.Row {
	sibling := o.amendment.db.Conflicts.Get(ledger.ConflictID(o.last.Revision.ID, f.layer, f.id))
	if sibling != nil && !sibling.Overwritten && sibling.KeptItsShape(f.layer, o.amendment.Row(f.layer, f.id)) {
		return sibling.Unit
	}
	return o.amendment.rivalsOf(o.last).row(f)
}

// changesNear returns all that central has done to each feature of a layer around a change, but for some.
func (o *Overruling) changesNear(ly *ledger.Layer, change *reshape.Change, except ...feature) (changes []*reshape.Change) {
	for _, other := range o.near(ly, change) {
		if other.layer != ly || slices.Contains(except, other) {
			continue
		}
		c, known := o.features.Get(ly, other.id)
		if !known {
			c = o.untouched(other)
		}
		if theirs := reshape.NewChange(ly.ShapeOf(c.base), c.present); theirs != nil {
			changes = append(changes, theirs)
		}
	}
	return changes
}
