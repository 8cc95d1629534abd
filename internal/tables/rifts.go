package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A save's origin is inferred, and can be wrong. Its edit then seems to make or undo a part of an import, and no neighbour's edit
// does the same. That shows as a "rift": an edge that imports have changed, that polygons share, and that the saves change on one side.
// Every version of a shape has the other edges alike, so what becomes of those is the editor's own doing.

// rift is an edge that polygons have shared, and that a batch of saves changes on one side.
type rift struct {
	// open is false once a save in another batch has followed.
	open bool
	// keys are those of the last feature whose save has changed the edge and, if it is known, of its neighbour.
	// A plain delete sets none, since it parts nothing.
	keys []string
}

var riftCodec = ledger.Codec[rift]{
	Encode: func(r rift) state.Tuple {
		var keys wire.Row
		for _, key := range r.keys {
			keys = append(keys, wire.TextValue(key))
		}
		return state.Tuple{Nums: []uint64{state.Flag(r.open)}, Rows: []wire.Row{keys}}
	},
	Decode: func(t state.Tuple) rift {
		r := rift{open: t.Nums[0] != 0}
		for _, key := range t.Rows[0] {
			r.keys = append(r.keys, key.Data)
		}
		return r
	},
}

// riftSearch gathers the rifts in a scan.
type riftSearch struct {
	*scan
	rifts *ledger.Set[rift]
	// drawn marks the edges that saves have gained, in the batches that have rifts.
	drawn *ledger.Marks
	// ofTable says that the search is of the shapes as they were saved, with nothing merged into them.
	ofTable bool
}

func newRiftSearch(s *scan) riftSearch {
	return riftSearch{scan: s, rifts: ledger.NewSet(s.Layers, riftCodec), drawn: s.Layers.NewMarks()}
}

// add takes a batch of one layer's saves, with their origins.
func (rs riftSearch) add(ly *ledger.Layer, saves []savedShape) {
	// No later batch closes an old rim, so it is not kept under the hash of an edge.
	for rim := range rs.oldRims(ly, saves) {
		keys := []string{rim.by.keyText(rs.Numbers), rs.keyOf(ly, rim.other)}
		rs.rifts.Put(ly, "\xff"+rim.by.id+rim.other, rift{open: true, keys: keys})
	}
	partings := rs.partings(ly, saves)
	if len(partings) == 0 {
		return
	}
	for edge, p := range partings {
		r, _ := rs.rifts.Get(ly, state.Num(edge))
		r.open = !r.open
		if !p.isPlainDelete {
			r.keys = rs.keysAt(p.by, p.owners)
		}
		rs.rifts.Put(ly, state.Num(edge), r)
	}
	for _, saved := range saves {
		_, gained := reshape.LostAndGained(saved.effect())
		for _, edge := range gained {
			rs.drawn.Add(ly, state.Num(edge))
		}
	}
}

// parting is a rift as one batch leaves it.
type parting struct {
	by            *savedShape
	owners        *owners
	isPlainDelete bool
}

// partings returns those of a batch, by edge.
func (rs riftSearch) partings(ly *ledger.Layer, saves []savedShape) map[uint64]parting {
	if !rs.state.Any(shownKey(ly, changedEdges)) {
		return nil
	}
	open, merged := openEdges(saves), mergedAway(saves)
	all := map[uint64]parting{}
	for edge, o := range rs.ownersOf(ly, open, saves) {
		if by := open[edge]; o.share() {
			all[edge] = parting{by: by, owners: o, isPlainDelete: by.Saved == "" && by.origin == by.Oldest && !merged[by.id]}
		}
	}
	return all
}

func (rs riftSearch) keysAt(saved *savedShape, o *owners) []string {
	keys := []string{saved.keyText(rs.Numbers)}
	if i := slices.IndexFunc(o.ids, func(id string) bool { return id != saved.id }); i >= 0 {
		keys = append(keys, rs.keyOf(saved.layer, o.ids[i]))
	}
	return keys
}

func (rs riftSearch) keyOf(ly *ledger.Layer, id string) string {
	return rs.Numbers.KeyText(ly, rs.Base.Get(ly, id).InTable())
}

// openEdges returns the edges that one save changes and no other, unless they are only cut into stretches.
func openEdges(saves []savedShape) map[uint64]*savedShape {
	open := map[uint64]*savedShape{}
	effects := make([]*reshape.Change, len(saves))
	for i, saved := range saves {
		before, after := saved.effect()
		effects[i] = reshape.NewChange(before, after)
		for edge := range reshape.ChangedEdges(before, after) {
			if open[edge] == nil {
				open[edge] = &saves[i]
			} else {
				delete(open, edge)
			}
		}
	}
	for _, edge := range reshape.CutEdges(effects) {
		delete(open, edge)
	}
	return open
}

// mergedAway marks, by identity, the deleted polygons with an edge that the table shows another to have gained or lost.
// It does not go by origins, since a wrong one can make that other seem unchanged.
func mergedAway(saves []savedShape) map[string]bool {
	redrawn, merged := map[uint64]bool{}, map[string]bool{}
	for _, saved := range saves {
		if saved.Saved != "" {
			for edge := range reshape.ChangedEdges(saved.Present, saved.Saved) {
				redrawn[edge] = true
			}
		}
	}
	for _, saved := range saves {
		if saved.Saved == "" {
			lost, _ := reshape.LostAndGained(saved.Present, "")
			merged[saved.id] = slices.ContainsFunc(lost, func(edge uint64) bool { return redrawn[edge] })
		}
	}
	return merged
}

// check returns a heldError if a layer has a rift that nothing has closed.
func (rs riftSearch) check() error {
	for _, ly := range rs.Layers.Synced() {
		if !rs.rifts.Has(ly) {
			continue
		}
		mended := rs.mended(ly)
		for items := range rs.rifts.Batches(ly) {
			for _, it := range items {
				if it.Value.open && it.Value.keys != nil && !mended.Contains(ly, it.ID) {
					return HoldTorn(ly, it.Value.keys...)
				}
			}
		}
	}
	return nil
}

// mended marks the rifts at which a program that was not open during the imports has followed the saves.
func (rs riftSearch) mended(ly *ledger.Layer) *ledger.Marks {
	mended := rs.Layers.NewMarks()
	for items := range rs.found.Batches(ly) {
		rs.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			if it.Value.opened != afterAll {
				continue
			}
			row, found := beforeAndAfter(rs.scan, ly, it)
			for _, edge := range rs.fittingEdges(ly, ly.ShapeOf(row), ly.ShapeOf(found)) {
				if rs.rifts.Contains(ly, state.Num(edge)) {
					mended.Add(ly, state.Num(edge))
				}
			}
		}
	}
	return mended
}

// fittingEdges returns those that an edit changes. It leaves out the lost ones if the edit has redrawn them, but not as any save has.
func (rs riftSearch) fittingEdges(ly *ledger.Layer, before, after string) []uint64 {
	lost, gained := reshape.LostAndGained(before, after)
	follows := slices.ContainsFunc(gained, func(edge uint64) bool { return rs.drawn.Contains(ly, state.Num(edge)) })
	if follows || after == "" {
		return slices.Concat(lost, gained)
	}
	return gained
}
