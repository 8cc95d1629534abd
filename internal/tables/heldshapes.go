package tables

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Edits that move one vertex in two layers are tied only if one revision has both. So while one of them is held, the other waits.

// heldShapes finds the edits in a scan that are tied to those of held layers.
type heldShapes struct{ *scan }

// outcomeOfShape fails the scan if the held layer is to be discarded. To undo just this edit could tear its own layer, and to
// let it go would part the two.
func (s heldShapes) outcomeOfShape(ly *ledger.Layer, seen, now wire.Row) outcome {
	held := s.tiedToHeld(ly, seen, now)
	if held != nil && held == s.Discards {
		s.Fail(fmt.Errorf("edits of %s may move the same vertices; first undo that layer's edits with `satchel layer discard %[1]s`, "+
			"or keep them with `satchel layer confirm %[1]s`", ly.Name))
	}
	s.sharesVertices = s.sharesVertices || held != nil
	return outcome{waitsFor: held}
}

// tiedToHeld returns a held layer with an edit that may move, add or remove the same vertex as one from seen to now, or nil.
// A layer that a person confirms waits for none, since two might then wait for each other.
func (s heldShapes) tiedToHeld(ly *ledger.Layer, seen, now wire.Row) *ledger.Layer {
	if ly.ShapeOf(seen) == ly.ShapeOf(now) || seen == nil || now == nil || slices.Contains(s.Confirmed, ly) {
		return nil
	}
	for _, held := range s.Layers.Synced() {
		if !s.heldBack[held] || held.Geometry() < 0 || !held.SharesSystem(ly) {
			continue
		}
		if s.heldEdits[held] == nil {
			s.heldEdits[held] = s.readEdits(held)
		}
		if s.heldEdits[held].mayBeTiedTo(ly.ShapeOf(seen), ly.ShapeOf(now)) {
			return held
		}
	}
	return nil
}

// heldEdits is what is known of the shapes in a held layer's waiting edits.
type heldEdits struct {
	layer *ledger.Layer
	// vertices holds those that the edits have moved or, if the table is unfit, all that the edited rows had when they were sealed.
	vertices *ledger.Marks
	// unknown says that not even the edited rows can be told.
	unknown bool
}

func (e *heldEdits) mayBeTiedTo(before, after string) bool {
	vertices := reshape.MovedVertices(before, after)
	if !e.layer.Usable() {
		vertices = reshape.DisturbedCorners(before, after)
	}
	for v := range vertices {
		if e.unknown || e.vertices.Contains(e.layer, v) {
			return true
		}
	}
	return false
}

func (s heldShapes) readEdits(ly *ledger.Layer) *heldEdits {
	e := &heldEdits{layer: ly, vertices: s.Layers.NewMarks()}
	mark := func(rows []wire.Row) error {
		ids := s.identify(ly, rows)
		s.Base.Prefetch(ly, ids)
		for i, id := range ids {
			sealed := ly.ShapeOf(s.Base.Get(ly, id).InTable())
			vertices := reshape.Corners(sealed)
			if ly.Usable() {
				vertices = reshape.MovedVertices(sealed, ly.ShapeOf(rows[i]))
			}
			for v := range vertices {
				e.vertices.Add(ly, v)
			}
		}
		return s.Err()
	}
	err := s.peek(ly, func(notes []store.Note) error {
		if !ly.Usable() {
			return mark(noteKeys(notes))
		}
		return s.tx.Rows(&ly.Layer, noteKeys(notes), mark)
	})
	e.unknown = isGoneOrUnfit(err)
	if !e.unknown {
		s.Fail(err)
	}
	return e
}
