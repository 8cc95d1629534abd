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
type tracer struct{ *scan }

// savedShape is a row that an open editor has saved, and whose shape either that or an import has changed.
type savedShape struct {
	layer *ledger.Layer
	id    string
	// row is the one that the table had.
	row wire.Row
	reshape.Save
}

// traceShapes must come before the gathered rows are compared. It makes the shown shape of each the one on which it was drawn,
// and returns a heldError if that cannot be told.
func (s tracer) traceShapes() error {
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
	return batch.flush()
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
		if save.Saved != present || save.Oldest != present {
			shapes = append(shapes, savedShape{layer: ly, id: it.ID, row: row, Save: save})
		}
	}
	return shapes
}

func (s tracer) settleOrigins(batch []savedShape) error {
	saves := make([]reshape.Save, len(batch))
	for i, saved := range batch {
		saves[i] = saved.Save
	}
	if !slices.ContainsFunc(saves, func(save reshape.Save) bool { return save.Oldest != save.Present }) {
		return nil
	}
	for _, i := range reshape.OnOldGround(saves) {
		if ly := batch[i].layer; !slices.Contains(s.Confirmed, ly) {
			return HoldTorn(ly, s.Numbers.KeyText(ly, batch[i].row))
		}
	}
	dropped := map[*ledger.Layer]reshape.Borders{}
	for i, origin := range reshape.Origins(saves, s.deletedShapes) {
		saved := batch[i]
		ly := saved.layer
		if saved.Saved == saved.Present {
			continue
		}
		s.showOrigin(saved, origin.Shape)
		if slices.Contains(s.Confirmed, ly) {
			continue
		}
		if origin.Unclear {
			const why = "feature %s was saved with only some of the changes that came in while its editor was open; " +
				"`satchel layer confirm %s` merges it with all of them, and makes a conflict where they clash; " +
				"check it afterwards, or undo the layer's edits with `satchel layer discard %[2]s`"
			return hold(ly, fmt.Sprintf(why, s.Numbers.KeyText(ly, saved.row), ly.Name))
		}
		if dropped[ly] == nil {
			dropped[ly] = reshape.Borders{}
		}
		dropped[ly].Add(origin)
	}
	for ly, borders := range dropped {
		if row := s.keeperOf(ly, borders); row != nil {
			return HoldTorn(ly, s.Numbers.KeyText(ly, row))
		}
	}
	return nil
}

// showOrigin makes one of a save's later shapes the shown one.
func (s tracer) showOrigin(saved savedShape, shape string) {
	if shape == saved.Oldest {
		return
	}
	sh, place := readShown(s.state, saved.layer, saved.id), saved.layer.Geometry()
	sh.oldest[place] = sh.previous[place]
	if shape == saved.Present {
		sh.oldest[place] = wire.Value{}
	}
	sh.write(s.state, saved.layer, saved.id)
}

// keeperOf returns a row that has come in with one of some borders, and that the table still has with it, or nil.
func (s tracer) keeperOf(ly *ledger.Layer, borders reshape.Borders) wire.Row {
	if len(borders) == 0 {
		return nil
	}
	for id := range (unsaved{s.Tables}).kept(ly, reshapedRows) {
		row := s.Base.Get(ly, id).InTable()
		shape := ly.ShapeOf(row)
		if found, saved := s.found.Get(ly, id); saved {
			shape = ly.ShapeOf(found.row)
		}
		if row != nil && borders.AreIn(shape) {
			return row
		}
	}
	return nil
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
