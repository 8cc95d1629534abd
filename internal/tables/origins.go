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
	// row is the one that the table had, and found the one that it has now. One of them may be nil.
	row, found wire.Row
	// opened is the turn at which its editor did.
	opened uint64
	reshape.Save
	// origin is the shape on which it is taken to have been drawn.
	origin string
	// prevails says that the saved shape is to go in even where it clashes, with no other polygon made to follow it.
	prevails bool
}

// effect returns what the save does to the present shape or, if the two clash and it does not prevail, the edit that a conflict is to hold.
func (s savedShape) effect() (before, after string) {
	if s.prevails {
		return s.Present, s.overPresent()
	}
	if merged, ok := s.merged(); ok {
		return s.Present, merged
	}
	return s.origin, s.Saved
}

// overPresent returns the saved shape with all that has come in since its origin and does not clash with it.
func (s savedShape) overPresent() string {
	switch merged, ok := s.merged(); {
	case ok:
		return merged
	case s.layer.ByVertex && s.Saved != "":
		return reshape.Prevail(s.origin, s.Saved, s.Present)
	}
	return s.Saved
}

// merged returns false if the save clashes with what has come in since its origin.
func (s savedShape) merged() (string, bool) {
	if s.origin == s.Present {
		return s.Saved, true
	}
	merged, ok := reshape.Merge(s.origin, s.Saved, s.Present)
	return merged, ok && (s.layer.ByVertex || s.Saved == s.Present)
}

func (s savedShape) clashes() bool {
	_, ok := s.merged()
	return !ok
}

func (s savedShape) keyText(ns *ledger.Numbers) string {
	if s.row == nil {
		return s.layer.LocalKeyText(s.found)
	}
	return ns.KeyText(s.layer, s.row)
}

// asStored returns one of the feature's shapes as the table would have it.
func (s savedShape) asStored(shape string) string {
	ly, i := s.layer, s.layer.Geometry()
	if ly.Table.InColumnSystem == nil || s.row == nil {
		return shape
	}
	stored, _ := ly.Table.InColumnSystem(&ly.Columns[i], wire.Value{Kind: wire.Geometry, Num: s.row[i].Num, Data: shape})
	return stored
}

// traceShapes must come before the gathered rows are compared. It makes the shown shape of each the one on which it was drawn,
// and returns a heldError if that cannot be told.
func traceShapes(in *scan) error {
	s := tracer{scan: in, rifts: newRiftSearch(in), origins: ledger.NewSet(in.Layers, ledger.ValueCodec)}
	batch := shapeBatch[savedShape]{look: s.traceBatch}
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
	if err := s.rifts.check(); err != nil {
		return err
	}
	for _, ly := range s.Confirmed {
		if s.audiences[ly] != nil && ly.Geometry() >= 0 {
			s.keepMends(ly)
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
		if it.Value.opened == afterAll {
			continue
		}
		row, found := beforeAndAfter(s.scan, ly, it)
		if row == nil && found == nil {
			continue
		}
		present := ly.ShapeOf(row)
		save := reshape.Save{Oldest: present, Previous: present, Present: present, Saved: ly.ShapeOf(found)}
		if sh := readShown(s.state, ly, it.ID); it.Value.opened <= sh.turn {
			save.IsNew = sh.added != 0
			if sh.oldest[ly.Geometry()].Kind != wire.Unset {
				save.Oldest, save.Previous = ly.ShapeOf(sh.oldest), ly.ShapeOf(sh.previous)
			}
		}
		if save.Saved != present || isInDoubt(save) {
			shapes = append(shapes, savedShape{
				layer: ly, id: it.ID, row: row, found: found, opened: it.Value.opened, Save: save, origin: save.Oldest,
			})
		}
	}
	return shapes
}

// beforeAndAfter returns a gathered row as the table had it and as it has it now, with their shapes in one system. Either may be nil.
func beforeAndAfter(s *scan, ly *ledger.Layer, it ledger.Item[finding]) (row, found wire.Row) {
	row, found = s.Base.Get(ly, it.ID).InTable(), slices.Clone(it.Value.row)
	if row != nil {
		s.keepSystems(ly, it.ID, row, found)
	}
	return row, found
}

// isInDoubt reports whether the editor can have had another shape than the present one.
func isInDoubt(save reshape.Save) bool {
	return save.Oldest != save.Present || save.Previous != save.Present
}

func (s tracer) traceBatch(batch []savedShape) error {
	if err := s.settleOrigins(batch); err != nil {
		return err
	}
	byLayer := map[*ledger.Layer][]savedShape{}
	for _, saved := range batch {
		byLayer[saved.layer] = append(byLayer[saved.layer], saved)
	}
	for ly, saves := range byLayer {
		if !slices.Contains(s.Confirmed, ly) {
			s.rifts.add(ly, saves)
		}
		for _, saved := range saves {
			s.setOrigin(saved, saved.origin)
		}
	}
	return nil
}

func (s tracer) setOrigin(saved savedShape, origin string) {
	if saved.Saved != saved.Present && origin != saved.Oldest {
		s.origins.Put(saved.layer, saved.id, wire.Value{Kind: wire.Blob, Data: origin})
	}
}

// settleOrigins sets the origin of each save.
func (s tracer) settleOrigins(batch []savedShape) error {
	saves := make([]reshape.Save, len(batch))
	for i, saved := range batch {
		saves[i] = saved.Save
	}
	if !slices.ContainsFunc(saves, isInDoubt) {
		return nil
	}
	for _, i := range reshape.OnOldGround(saves) {
		if ly := batch[i].layer; !slices.Contains(s.Confirmed, ly) {
			return HoldTorn(ly, batch[i].keyText(s.Numbers))
		}
	}
	for i, origin := range reshape.Origins(saves, s.deletedShapes) {
		saved, ly := &batch[i], batch[i].layer
		saved.origin = origin.Shape
		if origin.Unclear && saved.Saved != saved.Present && !slices.Contains(s.Confirmed, ly) {
			const why = "feature %s was saved with only some of the changes that came in while its editor was open; " +
				"`satchel layer confirm %s` merges it with the others, and makes a conflict where they clash; " +
				"check it afterwards, or undo the layer's edits with `satchel layer discard %[2]s`"
			return hold(ly, fmt.Sprintf(why, saved.keyText(s.Numbers), ly.Name))
		}
	}
	return nil
}

// showOrigin makes a save's origin the shown shape.
func (s tracer) showOrigin(ly *ledger.Layer, id, shape string) {
	sh, place := readShown(s.state, ly, id), ly.Geometry()
	switch row := s.Base.Get(ly, id).InTable(); shape {
	case ly.ShapeOf(row):
		sh.oldest[place] = wire.Value{}
	case ly.ShapeOf(sh.previous):
		sh.oldest[place] = sh.previous[place]
	default:
		// It has some of what came in, for the sake of a mend.
		sh.oldest[place] = ly.WithShape(row, shape)[place]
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
