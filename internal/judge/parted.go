package judge

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// On which map a late save was drawn is inferred, and that can be wrong. So its outcome is checked before it is written.

// border counts the polygons that have an edge: on the editor's map, before the save, and in the outcome.
type border struct {
	drawnOn, before, after uint64
	// keeper is one that has it in the outcome, and cause one in which the overruling changes it.
	keeper, cause string
}

var borderCodec = ledger.Codec[border]{
	Encode: func(b border) state.Tuple {
		ids := wire.Row{wire.TextValue(b.keeper), wire.TextValue(b.cause)}
		return state.Tuple{Nums: []uint64{b.drawnOn, b.before, b.after}, Rows: []wire.Row{ids}}
	},
	Decode: func(t state.Tuple) border {
		return border{drawnOn: t.Nums[0], before: t.Nums[1], after: t.Nums[2], keeper: t.Rows[0][0].Data, cause: t.Rows[0][1].Data}
	},
}

// parted yields each polygon that an amendment would leave alone on a border which two have shared, with the border's cause.
func (s *lateSave) parted(a *Amendment) iter.Seq2[feature, feature] {
	borders := s.bordersAtStake()
	for ly, items := range a.rivalsOf(s.overruling.last).changed(s.db.Layers).All() {
		if !borders.Has(ly) {
			continue
		}
		count := func(row wire.Row, add func(*border)) {
			for edge := range reshape.ChangedEdges("", ly.ShapeOf(row)) {
				if b, ok := borders.Get(ly, state.Num(edge)); ok {
					add(&b)
					borders.Put(ly, state.Num(edge), b)
				}
			}
		}
		for _, it := range items {
			count(s.db.Log.RowAfter(s.drawnOn, ly, it.ID), func(b *border) { b.drawnOn++ })
			count(s.db.Log.RowAfter(s.sealed.Seq-1, ly, it.ID), func(b *border) { b.before++ })
			count(a.Row(ly, it.ID), func(b *border) { b.after, b.keeper = b.after+1, it.ID })
		}
	}
	return func(yield func(alone, cause feature) bool) {
		for ly, items := range borders.All() {
			for _, it := range items {
				b := it.Value
				isParted := b.after == 1 && max(b.drawnOn, b.before) > 1
				if isParted && !yield(feature{layer: ly, id: b.keeper}, feature{layer: ly, id: b.cause}) {
					return
				}
			}
		}
	}
}

// bordersAtStake returns, by their hashes, the edges that the overruling takes out of polygons or puts back.
func (s *lateSave) bordersAtStake() *ledger.Set[border] {
	borders := ledger.NewSet(s.db.Layers, borderCodec)
	for ly, items := range s.overruling.features.All() {
		for _, it := range items {
			for edge := range reshape.ChangedEdges(it.Value.kept, it.Value.present) {
				borders.Put(ly, state.Num(edge), border{cause: it.ID})
			}
		}
	}
	return borders
}
