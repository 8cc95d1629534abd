package tables

import (
	"errors"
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
		s.Fail(fmt.Errorf("edits of %s move the same vertices; first undo that layer's edits with `satchel layer discard %[1]s`, "+
			"or keep them with `satchel layer confirm %[1]s`", ly.Name))
	}
	return outcome{waitsFor: held}
}

// tiedToHeld returns a held layer with an edit that moves, adds or removes the same vertex as one from seen to now, or nil.
// A layer that a person confirms waits for none, since two might then wait for each other.
func (s heldShapes) tiedToHeld(ly *ledger.Layer, seen, now wire.Row) *ledger.Layer {
	if ly.ShapeOf(seen) == ly.ShapeOf(now) || seen == nil || now == nil || slices.Contains(s.Confirmed, ly) {
		return nil
	}
	for _, held := range s.Layers.Synced() {
		if !s.heldBack[held] || !held.Usable() || held.Geometry() < 0 || !held.SharesSystem(ly) {
			continue
		}
		vertices := s.verticesMovedIn(held)
		for v := range reshape.MovedVertices(ly.ShapeOf(seen), ly.ShapeOf(now)) {
			if vertices.Contains(held, v) {
				return held
			}
		}
	}
	return nil
}

// verticesMovedIn returns those of a held layer's waiting edits. It reads them once in a scan.
func (s heldShapes) verticesMovedIn(ly *ledger.Layer) *ledger.Marks {
	if s.heldVertices[ly] != nil {
		return s.heldVertices[ly]
	}
	vertices := s.Layers.NewMarks()
	s.heldVertices[ly] = vertices
	mark := func(rows []wire.Row) error {
		ids := s.identify(ly, rows)
		s.Base.Prefetch(ly, ids)
		for i, id := range ids {
			for v := range reshape.MovedVertices(ly.ShapeOf(s.Base.Get(ly, id).InTable()), ly.ShapeOf(rows[i])) {
				vertices.Add(ly, v)
			}
		}
		return s.Err()
	}
	err := s.peek(ly, func(notes []store.Note) error { return s.tx.Rows(&ly.Layer, noteKeys(notes), mark) })
	// A table that is unfit cannot be read.
	if !errors.As(err, new(*store.UnfitError)) {
		s.Fail(err)
	}
	return vertices
}
