package tables

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// eras holds something of a feature before the imports that an editor was open for, between them, and after them.
type eras [3]string

// rift is one of the edges that [reshape.Rifts] returns.
type rift struct {
	// open is false once a save in another batch has followed.
	open bool
	// by is the identity of the row that was saved, and holders has that of one which had the edge in each era.
	by      string
	holders eras
}

var riftCodec = ledger.Codec[rift]{
	Encode: func(r rift) state.Tuple {
		return state.Tuple{Nums: []uint64{state.Flag(r.open)}, Rows: []wire.Row{{wire.TextValue(r.by)}, ledger.TextRow(r.holders[:])}}
	},
	Decode: func(t state.Tuple) rift {
		return rift{open: t.Nums[0] != 0, by: t.Rows[0][0].Data, holders: eras(ledger.Texts(t.Rows[1]))}
	},
}

// riftSearch finds saves that, as they have been traced, would part two polygons along a border which an import has changed.
type riftSearch struct {
	unsaved
	rifts *ledger.Set[rift]
}

func newRiftSearch(ts *Tables) riftSearch {
	return riftSearch{unsaved: unsaved{ts}, rifts: ledger.NewSet(ts.Layers, riftCodec)}
}

// add takes a batch of one layer's saves.
func (rs riftSearch) add(ly *ledger.Layer, saves []savedShape) {
	traced := make([]reshape.Traced, len(saves))
	for i, saved := range saves {
		traced[i] = saved.Traced
	}
	for edge, i := range reshape.Rifts(traced, ly.ByVertex) {
		earlier, _ := rs.rifts.Get(ly, state.Num(edge))
		rs.rifts.Put(ly, state.Num(edge), rift{open: !earlier.open, by: saves[i].id})
	}
}

// check returns a heldError if two polygons have had one of the edges in the same era. Any other is on a rim, where nothing must fit.
func (rs riftSearch) check(ly *ledger.Layer) error {
	if !rs.rifts.Has(ly) {
		return nil
	}
	for id, shapes := range rs.importedShapes(ly) {
		rs.Layers.TrimCaches()
		for era, shape := range shapes {
			for edge := range reshape.ChangedEdges("", shape) {
				switch r, _ := rs.rifts.Get(ly, state.Num(edge)); {
				case !r.open:
				case r.holders[era] == "":
					r.holders[era] = id
					rs.rifts.Put(ly, state.Num(edge), r)
				case r.holders[era] != id:
					return HoldTorn(ly, rs.Numbers.KeyText(ly, rs.Base.Get(ly, r.by).InTable()))
				}
			}
		}
	}
	return nil
}

// importedShapes yields each feature that imports have added, reshaped or deleted. One may come twice.
func (rs riftSearch) importedShapes(ly *ledger.Layer) iter.Seq2[string, eras] {
	return func(yield func(string, eras) bool) {
		for id := range rs.kept(ly, reshapedRows) {
			sh := readShown(rs.state, ly, id)
			shapes := eras{ly.ShapeOf(sh.oldest), ly.ShapeOf(sh.previous), ly.ShapeOf(rs.Base.Get(ly, id).InTable())}
			if sh.added != 0 {
				shapes[0] = ""
			} else if shapes[1] == shapes[0] {
				shapes[1] = ""
			}
			if !yield(id, shapes) {
				return
			}
		}
		for id, kept := range rs.kept(ly, deletedShapes) {
			for i, shape := range kept.Rows[0] {
				var shapes eras
				shapes[min(i, 1)] = shape.Data
				if !yield(id, shapes) {
					return
				}
			}
		}
	}
}
