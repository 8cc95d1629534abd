package judge

import (
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// Both sides may have taken the same ground from a feature, as by a cut or a delete, and have given it to different heirs.
// Nothing in that feature clashes, so no spread from it would reach central's heirs.

// undoRivalGifts takes such ground from them. An heir keeps what it has got, unless a claim is to gain some of that.
func (o *Overruling) undoRivalGifts() {
	for ly, items := range o.regranted().All() {
		for _, it := range items {
			from := feature{layer: ly, id: it.ID}
			given := changeIn(it.Value)
			if given == nil || !given.Reshapes() && !o.isTraded(from, given) {
				continue
			}
			o.markRivalHeirs(from, given)
			o.follow(from, given, func(f feature) bool { return !o.rivalHeirs.Contains(f.layer, f.id) })
		}
	}
}

// regranted returns the claimed features from which central has taken ground that another claim is to gain.
// Each has central's shape without the runs that did so, and with them.
func (o *Overruling) regranted() *ledger.Set[ledger.Versions] {
	gifts := ledger.NewSet(o.amendment.db.Layers, ledger.VersionsCodec)
	for heir, c := range o.claims {
		ly := heir.layer
		if c.wanted == "" {
			continue
		}
		gain := reshape.NewChange(c.present, ly.ShapeOf(o.result(ly, heir.id, c)))
		if gain == nil {
			continue
		}
		for f := range o.amendment.overruled.near(ly, gain) {
			donor, _ := o.features.Get(f.layer, f.id)
			if f.layer != ly || f == heir || !donor.claimed {
				continue
			}
			base, rest := ly.ShapeOf(donor.base), donor.kept
			if gift, ok := gifts.Get(ly, f.id); ok {
				rest = gift.Before[0].Data
			}
			if less := reshape.YieldGround(base, base, rest, gain); less != rest {
				gifts.Put(ly, f.id, ledger.Versions{Before: shapeRow(less), After: shapeRow(donor.kept)})
			}
		}
	}
	return gifts
}

// markRivalHeirs marks the features to which central has given some of from's ground, if a claim is to gain ground of theirs.
func (o *Overruling) markRivalHeirs(from feature, given *reshape.Change) {
	for _, f := range o.near(from.layer, given) {
		if f.layer != from.layer || f == from {
			continue
		}
		c, _ := o.neighbour(f)
		theirs := reshape.NewChange(f.layer.ShapeOf(c.base), c.kept)
		if theirs != nil && reshape.Trade(given, theirs) && o.fits().anyClaimTakesFrom(f, theirs) {
			o.rivalHeirs.Add(f.layer, f.id)
		}
	}
}
