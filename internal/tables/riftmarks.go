package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// riftMarks are the rifts and old rims that all saves together leave.
type riftMarks struct {
	// edges has the identity of the save that changes each, and plain marks those of plain deletes.
	edges *ledger.Set[wire.Value]
	plain *ledger.Marks
	// lostRims marks the edges along which saves were drawn, and features both sides of those, and the saves at rifts.
	lostRims, features *ledger.Marks
}

// riftsIf returns those that a search finds if each save is changed so.
func (m mender) riftsIf(search riftSearch, change func(*savedShape)) riftMarks {
	ly, layers := m.layer, m.Layers
	r := riftMarks{edges: ledger.NewSet(layers, ledger.ValueCodec)}
	r.plain, r.lostRims, r.features = layers.NewMarks(), layers.NewMarks(), layers.NewMarks()
	for saves := range m.batches {
		for i := range saves {
			change(&saves[i])
		}
		for edge, p := range search.partings(ly, saves) {
			if r.edges.Contains(ly, state.Num(edge)) {
				r.edges.Delete(ly, state.Num(edge))
				continue
			}
			r.edges.Put(ly, state.Num(edge), wire.TextValue(p.by.id))
			if p.isPlainDelete {
				r.plain.Add(ly, state.Num(edge))
			}
		}
		for rim, lost := range search.oldRims(ly, saves) {
			r.features.Add(ly, rim.by.id)
			r.features.Add(ly, rim.other)
			for _, edge := range lost {
				r.lostRims.Add(ly, state.Num(edge))
			}
		}
	}
	for items := range r.edges.Batches(ly) {
		for _, it := range items {
			r.features.Add(ly, it.Value.Data)
		}
	}
	return r
}

// reach reports whether a save leaves one of them, or has changed the edge of one in the table.
func (r riftMarks) reach(saved savedShape) bool {
	isOpen := func(edge uint64) bool { return r.edges.Contains(saved.layer, state.Num(edge)) }
	return r.features.Contains(saved.layer, saved.id) ||
		slices.ContainsFunc(slices.Collect(reshape.ChangedEdges(saved.Present, saved.Saved)), isOpen)
}
