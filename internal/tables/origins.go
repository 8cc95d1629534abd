package tables

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// QGIS draws the map from the table, so an editor that was open during an import mostly goes on to edit the shapes that came in.
// To take such a save as made on the shown shape would undo the import in its neighbours.

// tracer finds out on which shapes the saves in a scan were drawn.
type tracer struct {
	*scan
	rifts riftSearch
	// origins holds the shape of each save that was drawn on a later one than its oldest.
	origins *ledger.Set[wire.Value]
}

// savedShape is a row that an open editor has saved, and whose shape either that or an import has changed.
type savedShape struct {
	layer *ledger.Layer
	id    string
	// row is the one that the table had.
	row wire.Row
	reshape.Traced
}

// traceShapes must come before the gathered rows are compared. It makes the shown shape of each the one on which it was drawn,
// and returns a heldError if that cannot be told.
func traceShapes(in *scan) error {
	s := tracer{scan: in, rifts: newRiftSearch(in.Tables), origins: ledger.NewSet(in.Layers, ledger.ValueCodec)}
	batch := shapeBatch[savedShape]{look: s.settleOrigins}
	for _, ly := range s.Layers.Synced() {
		if s.audiences[ly] == nil || ly.Geometry() < 0 {
			continue
		}
		for items := range s.found.Batches(ly) {
			for _, saved := range s.savedShapes(ly, items) {
				if err := batch.add(saved, len(saved.Present)+len(saved.Saved)); err != nil {
					return err
				}
			}
		}
	}
	if err := batch.flush(); err != nil {
		return err
	}
	for _, ly := range s.Layers.Synced() {
		if err := s.rifts.check(ly); err != nil {
			return err
		}
	}
	for ly, items := range s.origins.All() {
		for _, it := range items {
			s.showOrigin(ly, it.ID, it.Value.Data)
		}
	}
	return nil
}

func (s tracer) savedShapes(ly *ledger.Layer, items []ledger.Item[finding]) (shapes []savedShape) {
	s.Base.Prefetch(ly, ledger.IDs(items))
	for _, it := range items {
		row := s.Base.Get(ly, it.ID).InTable()
		present := ly.ShapeOf(row)
		save := reshape.Save{Oldest: present, Previous: present, Present: present, Saved: ly.ShapeOf(it.Value.row)}
		if it.Value.opened == afterAll {
			continue
		}
		if sh := readShown(s.state, ly, it.ID); it.Value.opened <= sh.turn {
			save.IsNew = sh.added != 0
			if sh.oldest[ly.Geometry()].Kind != wire.Unset {
				save.Oldest, save.Previous = ly.ShapeOf(sh.oldest), ly.ShapeOf(sh.previous)
			}
		}
		if save.Saved != present || isInDoubt(save) {
			shapes = append(shapes, savedShape{layer: ly, id: it.ID, row: row, Traced: reshape.Traced{Save: save}})
		}
	}
	return shapes
}

// isInDoubt reports whether the editor can have had another shape than the present one.
func isInDoubt(save reshape.Save) bool {
	return save.Oldest != save.Present || save.Previous != save.Present
}

func (s tracer) settleOrigins(batch []savedShape) error {
	saves := make([]reshape.Save, len(batch))
	for i, saved := range batch {
		saves[i] = saved.Save
	}
	if !slices.ContainsFunc(saves, isInDoubt) {
		return nil
	}
	toCheck := map[*ledger.Layer][]savedShape{}
	for i, origin := range reshape.Origins(saves, s.deletedShapes) {
		saved := batch[i]
		ly, changes := saved.layer, saved.Saved != saved.Present
		saved.Origin = origin
		if changes && origin.Shape != saved.Oldest {
			s.origins.Put(ly, saved.id, wire.Value{Kind: wire.Blob, Data: origin.Shape})
		}
		if slices.Contains(s.Confirmed, ly) {
			continue
		}
		if changes && origin.Unclear {
			const why = "feature %s was saved with only some of the changes that came in while its editor was open; " +
				"`satchel layer confirm %s` merges it with all of them, and makes a conflict where they clash; " +
				"check it afterwards, or undo the layer's edits with `satchel layer discard %[2]s`"
			return hold(ly, fmt.Sprintf(why, s.Numbers.KeyText(ly, saved.row), ly.Name))
		}
		toCheck[ly] = append(toCheck[ly], saved)
	}
	for ly, saves := range toCheck {
		s.rifts.add(ly, saves)
	}
	return nil
}

// showOrigin makes one of a save's later shapes the shown one.
func (s tracer) showOrigin(ly *ledger.Layer, id, shape string) {
	sh, place := readShown(s.state, ly, id), ly.Geometry()
	sh.oldest[place] = sh.previous[place]
	if shape == ly.ShapeOf(s.Base.Get(ly, id).InTable()) {
		sh.oldest[place] = wire.Value{}
	}
	sh.write(s.state, ly, id)
}

func (s tracer) deletedShapes(yield func(*reshape.Change) bool) {
	for _, ly := range s.Layers.Synced() {
		for deleted := range (unsaved{s.Tables}).deletes(ly) {
			if !yield(deleted) {
				return
			}
		}
	}
}
