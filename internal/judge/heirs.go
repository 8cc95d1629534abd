package judge

import (
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// Both sides may have taken the same ground from a feature, as by a cut or a delete, and have given it to different heirs.
// Nothing in that feature clashes, so no spread from it would reach central's heirs.

// undoRivalGifts takes such ground from them. An heir keeps what it has got, unless a claim is to gain some of that.
func (o *Overruling) undoRivalGifts() {
	shared := o.sharedEdits()
	if shared.Empty() {
		return
	}
	gifts, heirs := o.regranted(shared), o.amendment.db.Layers.NewMarks()
	// An heir may have got ground from several features, and all of that must be known before it is looked at.
	for from, given := range changesIn(gifts) {
		if given.Reshapes() || o.isTraded(from, given) {
			o.markRivalHeirs(heirs, from, given)
		}
	}
	for from, given := range changesIn(gifts) {
		o.follow(from, given, func(f feature) bool { return !heirs.Contains(f.layer, f.id) })
	}
}

// sharedEdits returns the claimed features that both sides have changed alike in some place, without and with those changes.
func (o *Overruling) sharedEdits() *ledger.Set[ledger.Versions] {
	shared := ledger.NewSet(o.amendment.db.Layers, ledger.VersionsCodec)
	for f, c := range o.claims {
		base := f.layer.ShapeOf(c.base)
		if c.kept == base || c.wanted == base {
			continue
		}
		if common := reshape.WithShared(base, c.wanted, c.kept); common != base {
			shared.Put(f.layer, f.id, ledger.Versions{Before: shapeRow(base), After: shapeRow(common)})
		}
	}
	return shared
}

// regranted narrows the shared edits to the runs that have given up ground which another claim is to gain.
func (o *Overruling) regranted(shared *ledger.Set[ledger.Versions]) *ledger.Set[ledger.Versions] {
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
			edit, isShared := shared.Get(f.layer, f.id)
			if f.layer != ly || f == heir || !isShared {
				continue
			}
			base, rest := edit.Before[0].Data, edit.After[0].Data
			if gift, ok := gifts.Get(ly, f.id); ok {
				rest = gift.Before[0].Data
			}
			if less := reshape.YieldGround(base, base, rest, gain); less != rest {
				gifts.Put(ly, f.id, ledger.Versions{Before: shapeRow(less), After: edit.After})
			}
		}
	}
	return gifts
}

// markRivalHeirs marks the features to which central has given some of from's ground, if a claim is to gain ground of theirs.
func (o *Overruling) markRivalHeirs(heirs *ledger.Marks, from feature, given *reshape.Change) {
	for _, f := range o.near(from.layer, given) {
		if f.layer != from.layer || f == from {
			continue
		}
		c, _ := o.neighbour(f)
		theirs := reshape.NewChange(f.layer.ShapeOf(c.base), c.kept)
		if theirs != nil && reshape.Trade(given, theirs) && o.fits().anyClaimTakesFrom(f, theirs) {
			heirs.Add(f.layer, f.id)
			o.fits().AddHeir(given, theirs)
		}
	}
}
