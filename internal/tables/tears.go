package tables

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// An editor cannot save its edit of a feature that an import has deleted, but it still saves those of the neighbours. If the import
// has given that feature's ground to another, its "heir", the neighbours then part from the heir or overlap it. What the editor
// meant is not known, so the layer is held until a person has looked.

// The kinds of rows that are kept for this among a layer's shown cells, by turn. No parentKey has a second 0xff.
const (
	deletedShapes = "\xff\xffd"
	reshapedRows  = "\xff\xffr"
)

// keepDeleted keeps the shape of a feature that an import deletes, and any earlier one that an editor may still have.
func (u unsaved) keepDeleted(ly *ledger.Layer, id string, before wire.Row, turn uint64) {
	if change := reshape.NewChange(ly.ShapeOf(before), ""); change == nil || change.IsOfPoints() {
		return
	}
	sh, i := readShown(u.state, ly, id), ly.Geometry()
	shapes := slices.Compact(wire.Row{sh.oldest[i], sh.previous[i], before[i]})
	shapes = slices.DeleteFunc(shapes, func(v wire.Value) bool { return v.Kind != wire.Geometry })
	u.state.Put(shownKey(ly, deletedShapes+state.Num(turn)+id), u.state.Pack(state.Tuple{Nums: []uint64{turn}, Rows: []wire.Row{shapes}}))
}

// keepReshaped notes a feature that an import adds, or gives another shape.
func (u unsaved) keepReshaped(ly *ledger.Layer, id string, turn uint64) {
	u.state.Put(shownKey(ly, reshapedRows+state.Num(turn)+id), state.Tuple{Nums: []uint64{turn}}.Encode())
}

// forgetShapes drops what is kept of the shapes that imports have changed before a turn.
func (u unsaved) forgetShapes(ly *ledger.Layer, turn uint64) {
	u.state.ClearBelow(shownKey(ly, deletedShapes), turn)
	u.state.ClearBelow(shownKey(ly, reshapedRows), turn)
	u.state.ClearBelow(shownKey(ly, changedEdges), turn)
}

// drawing is a save of a shape.
type drawing struct {
	// shown is the shape on which it was drawn, and before the one that the table had.
	shown, before, after string
	opened               uint64
}

var drawingCodec = ledger.Codec[drawing]{
	Encode: func(d drawing) state.Tuple {
		shapes := wire.Row{wire.TextValue(d.shown), wire.TextValue(d.before), wire.TextValue(d.after)}
		return state.Tuple{Nums: []uint64{d.opened}, Rows: []wire.Row{shapes}}
	},
	Decode: func(t state.Tuple) drawing {
		shapes := t.Rows[0]
		return drawing{shown: shapes[0].Data, before: shapes[1].Data, after: shapes[2].Data, opened: t.Nums[0]}
	},
}

// redrawing returns what the editor has done, or nil.
func (d drawing) redrawing() *reshape.Redrawing {
	return reshape.NewRedrawing(d.shown, d.after)
}

// tearSearch gathers the saved shapes of a layer that has deleted ones, and finds those that do not fit.
type tearSearch struct {
	unsaved
	layer    *ledger.Layer
	drawings *ledger.Set[drawing]
}

// newTearSearch returns nil if the scan has no need of one.
func newTearSearch(s *scan, ly *ledger.Layer) *tearSearch {
	if s.audiences[ly] == nil || slices.Contains(s.Confirmed, ly) || !s.state.Any(shownKey(ly, deletedShapes)) {
		return nil
	}
	return &tearSearch{unsaved: unsaved{s.Tables}, layer: ly, drawings: ledger.NewSet(s.Layers, drawingCodec)}
}

// add must be given a save before that uses up the row's shown cells.
func (ts *tearSearch) add(id string, c ledger.Change, opened uint64) {
	ly := ts.layer
	d := drawing{shown: ly.ShapeOf(c.Before), before: ly.ShapeOf(c.Before), after: ly.ShapeOf(c.After), opened: opened}
	if d.before == d.after {
		return
	}
	if sh := readShown(ts.state, ly, id); opened <= sh.turn && d.before != "" && ly.ShapeOf(sh.oldest) != "" {
		d.shown = ly.ShapeOf(sh.oldest)
	}
	ts.drawings.Put(ly, id, d)
}

// check returns a heldError if one of the shapes does not fit.
func (ts *tearSearch) check() error {
	batch := shapeBatch[ledger.Item[drawing]]{look: ts.checkBatch}
	for items := range ts.drawings.Batches(ts.layer) {
		for _, it := range items {
			if err := batch.add(it, len(it.Value.shown)+len(it.Value.after)); err != nil {
				return err
			}
		}
	}
	return batch.flush()
}

func (ts *tearSearch) checkBatch(items []ledger.Item[drawing]) error {
	if heir := ts.heirAt(ts.leftOpen(ts.tearsBy(items))); heir != nil {
		return HoldTorn(ts.layer, ts.Numbers.KeyText(ts.layer, heir))
	}
	return nil
}

// kept yields the identity and the tuple of each row of a kind. The tuple's first number is its turn.
func (u unsaved) kept(ly *ledger.Layer, kind string) iter.Seq2[string, state.Tuple] {
	return func(yield func(string, state.Tuple) bool) {
		prefix := shownKey(ly, kind)
		for pairs := range u.state.Scan(prefix) {
			for _, p := range pairs {
				t := u.state.Tuple(p.Value, 1, 0)
				if !yield(p.Key[len(prefix+state.Num(t.Nums[0])):], t) {
					return
				}
			}
		}
	}
}

// deletes yields the delete of each shape that is kept, with its turn.
func (u unsaved) deletes(ly *ledger.Layer) iter.Seq2[*reshape.Change, uint64] {
	return func(yield func(*reshape.Change, uint64) bool) {
		for _, kept := range u.kept(ly, deletedShapes) {
			for _, shape := range kept.Rows[0] {
				if deleted := reshape.NewChange(shape.Data, ""); deleted != nil && !yield(deleted, kept.Nums[0]) {
					return
				}
			}
		}
	}
}

// tear comes with the identity of the row that was saved.
type tear struct {
	*reshape.Tear
	by string
}

func (t tear) deleted() *reshape.Change { return t.Deleted }

// tearsBy returns where some saves needed a feature that was deleted after their editor opened.
func (ts *tearSearch) tearsBy(items []ledger.Item[drawing]) (tears []tear) {
	type save struct {
		*reshape.Redrawing
		id     string
		opened uint64
	}
	var saves []save
	for _, it := range items {
		if r := it.Value.redrawing(); r != nil && it.Value.opened != afterAll {
			saves = append(saves, save{Redrawing: r, id: it.ID, opened: it.Value.opened})
		}
	}
	if saves == nil {
		return nil
	}
	index := newBoxed(saves, func(s save) *reshape.Change { return s.Change })
	for deleted, turn := range ts.deletes(ts.layer) {
		for _, s := range index.near(deleted) {
			if s.opened > turn {
				continue
			}
			if t := s.TearAt(deleted); t != nil {
				tears = append(tears, tear{Tear: t, by: s.id})
			}
		}
	}
	return tears
}

// leftOpen returns the tears that no other saved shape closes.
func (ts *tearSearch) leftOpen(tears []tear) []tear {
	if tears == nil {
		return nil
	}
	index := newBoxed(tears, tear.deleted)
	for items := range ts.drawings.Batches(ts.layer) {
		for _, it := range items {
			r := it.Value.redrawing()
			if r == nil {
				continue
			}
			for _, t := range index.near(r.Change) {
				if t.by != it.ID {
					t.Close(r)
				}
			}
		}
	}
	return slices.DeleteFunc(tears, tear.IsClosed)
}

// heirAt returns a row that has taken the place of one of the tears' deleted features, or nil. Where none has, nothing must fit.
func (ts *tearSearch) heirAt(tears []tear) wire.Row {
	if len(tears) == 0 {
		return nil
	}
	index := newBoxed(tears, tear.deleted)
	for id := range ts.kept(ts.layer, reshapedRows) {
		record := ts.Base.Get(ts.layer, id)
		shape := ts.layer.ShapeOf(record.Row)
		if d, saved := ts.drawings.Get(ts.layer, id); saved {
			shape = d.before
		}
		extent := reshape.NewChange("", shape)
		if extent == nil || !slices.ContainsFunc(index.near(extent), func(t tear) bool { return reshape.Trade(extent, t.Deleted) }) {
			continue
		}
		if record.Row == nil {
			return record.Last
		}
		return record.Row
	}
	return nil
}
