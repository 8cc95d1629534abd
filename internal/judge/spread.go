package judge

import (
	"slices"
	"sync"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// This file has an [Overruling] reach the neighbours of the features that it has changed.

// Spread takes out of the neighbours whatever is tied to that which has been taken out.
func (o *Overruling) Spread() {
	o.undoRivalGifts()
	o.spreadOutside(func(feature) bool { return false })
}

// spreadOutside is [Overruling.Spread] that leaves some features alone.
func (o *Overruling) spreadOutside(spared func(feature) bool) {
	for !o.undone.Empty() {
		steps := o.undone
		o.undone = ledger.NewSet(o.amendment.db.Layers, ledger.VersionsCodec)
		for from, undone := range changesIn(steps) {
			o.follow(from, undone, spared)
		}
	}
}

func (o *Overruling) follow(from feature, undone *reshape.Change, spared func(feature) bool) {
	regained := sync.OnceValue(func() reshape.Runs {
		c, _ := o.features.Get(from.layer, from.id)
		return undone.RegainedBy(from.layer.ShapeOf(o.result(from.layer, from.id, c)))
	})
	followers := sync.OnceValue(func() func(*reshape.Change) reshape.Runs { return undone.Followers(o.changesNear(from.layer, undone)) })
	for _, f := range o.near(from.layer, undone) {
		if spared(f) {
			continue
		}
		c, theirs := o.tiedNeighbour(f, from, undone)
		if theirs == nil {
			continue
		}
		runs, isPeer := undone.Touched(), f != from && f.layer == from.layer
		switch {
		case isPeer && undone.IsOfAreas() && theirs.IsOfAreas():
			runs = followers()(theirs)
		// A save with a course of its own may have been drawn on the new one, and then nobody wants the old one back.
		case o.unasked && isOnlySnapped(f, from, undone, theirs):
			runs = regained()
		}
		if runs == nil || !c.claimed && o.stands(f, from, c, theirs) {
			continue
		}
		base := f.layer.ShapeOf(c.base)
		kept := reshape.YieldRuns(base, c.wanted, c.kept, runs)
		// Ground can pass by runs that have no vertex in common.
		if isPeer {
			kept = reshape.YieldGround(base, c.wanted, kept, undone)
		}
		if kept != c.kept {
			o.keep(f, c, kept)
		}
	}
}

// tiedNeighbour returns a feature, and what is left of central's change to it. That is nil unless it is tied to what another has undone.
func (o *Overruling) tiedNeighbour(f, from feature, undone *reshape.Change) (contested, *reshape.Change) {
	ly := f.layer
	tied := func(c contested) *reshape.Change {
		theirs := reshape.NewChange(ly.ShapeOf(c.base), c.kept)
		if theirs == nil || c.kept == c.wanted || !reshape.Tied(undone, theirs, ly == from.layer) {
			return nil
		}
		return theirs
	}
	c, known := o.neighbour(f)
	theirs := tied(c)
	if theirs == nil || known || o.unasked {
		return c, theirs
	}
	c = o.fits().discount(f, c)
	o.discounted.Put(ly, f.id, c)
	return c, tied(c)
}

// stands reports whether an unclaimed feature that central has added or deleted is to stay so.
func (o *Overruling) stands(f, from feature, c contested, theirs *reshape.Change) bool {
	switch sameLayer := f.layer == from.layer; {
	case c.base != nil && c.present != "":
		return false
	case !o.isTraded(f, theirs):
		// A feature that was only drawn against an overruled shape, or deleted beside it, is somebody's own work.
		if c.base == nil && sameLayer && theirs.IsOfAreas() {
			o.inTheWay = f
		}
		return true
	case c.present == "":
		return sameLayer && o.takesAllOf(from, f.layer.ShapeOf(c.base))
	}
	return !o.unasked && o.fits().leavesRoom(f, from, theirs)
}

// isOnlySnapped reports whether nothing but vertices tie a feature to another: no border of a coverage, and no stretch of line.
func isOnlySnapped(f, other feature, others, own *reshape.Change) bool {
	return f.layer != other.layer || f != other && !own.IsOfAreas() && !reshape.Trade(others, own)
}

// takesAllOf reports whether the unit too has merged a deleted polygon into a feature. A late save lacks that delete, which found no row.
func (o *Overruling) takesAllOf(f feature, deleted string) bool {
	c, _ := o.features.Get(f.layer, f.id)
	revival, retreat := reshape.NewChange("", deleted), reshape.NewChange(c.wanted, f.layer.ShapeOf(c.base))
	if revival == nil || retreat == nil || !revival.IsOfAreas() {
		return false
	}
	return reshape.Trade(revival, retreat) && revival.GainsOnlyFrom([]*reshape.Change{retreat})
}

// isTraded reports whether a feature was added by a split, or deleted by a merge.
func (o *Overruling) isTraded(f feature, change *reshape.Change) bool {
	around := o.changesNear(f.layer, change, f)
	// A new polygon that has taken only a sliver from a neighbour is not a piece of that.
	if change.IsOfAreas() && !change.GainsOnlyFrom(around) {
		return false
	}
	return slices.ContainsFunc(around, func(theirs *reshape.Change) bool { return reshape.Trade(change, theirs) })
}
