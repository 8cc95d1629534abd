package tables

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// massDelete is how many rows one seal may delete unasked, if they are over half of a layer.
const massDelete = 100

// heldError stops a seal, which then runs again without the layer.
type heldError struct {
	layers []*ledger.Layer
	reason string
	// deletes counts the deleted rows, if those are the reason.
	deletes int64
	// dependent says that the only reason is that some edits rest on those of another held layer.
	dependent bool
}

func hold(ly *ledger.Layer, why string) *heldError {
	return &heldError{layers: []*ledger.Layer{ly}, reason: why}
}

func (e *heldError) Error() string { return e.reason }

// WaitingLayers returns those whose edits an error says must wait for a person, or nil for any other error.
func WaitingLayers(err error) []*ledger.Layer {
	if held, ok := errors.AsType[*heldError](err); ok {
		return held.layers
	}
	return nil
}

// holdFor turns an error that says that a table is unfit into a hold of its layer. It returns any other error as it
// is.
func holdFor(ly *ledger.Layer, err error) error {
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		return hold(ly, unfit.Reason)
	}
	return err
}

// ConfirmReplaces is in the reason of each hold that [HoldTorn] makes.
const ConfirmReplaces = "which makes conflicts of others' edits that they replace"

// HoldTorn returns the error that holds a layer in which a save may not fit its neighbours. keys are those of one feature, or of two.
func HoldTorn(ly *ledger.Layer, keys ...string) error {
	place := "at feature " + keys[0]
	if len(keys) > 1 {
		place = "between features " + keys[0] + " and " + keys[1]
	}
	const why = "a shape was saved by an editor that was open while others came in, and may leave a gap or an overlap %s; " +
		"mend the borders to fit what came in, which ends the hold; or make them as you want them, and run `satchel layer confirm %s`, " +
		ConfirmReplaces + "; or undo the layer's edits with `satchel layer discard %[2]s`"
	return hold(ly, fmt.Sprintf(why, place, ly.Name))
}

// Hold holds the layers that an error says must wait, and reports whether it says so. The seal that met it must have been undone.
func Hold(err error) bool {
	held, ok := errors.AsType[*heldError](err)
	if ok {
		for _, ly := range held.layers {
			ly.HoldEdits(held.reason, held.deletes, held.dependent)
		}
	}
	return ok
}

// checkHold stops a seal that looks like an accident. had is how many rows the layer had before, and found counts
// the edits.
func (s *scan) checkHold(ly *ledger.Layer, had int64, found ledger.Counts) error {
	// Each message closes the last command's quote, after any option of its own.
	remedy := fmt.Sprintf("if that is meant, run `satchel layer confirm %s`; if not, `satchel layer discard %[1]s", ly.Name)
	switch first := cmp.Or(s.waitsFor, s.heldNeighbour(ly)); {
	case first != nil:
		return holdDependent(ly, first, s.sharesVertices)
	case s.mode != asEdits || slices.Contains(s.Confirmed, ly) || ly.View && s.IsCentral():
		return nil
	case ly.Table.Capture == store.Gone && found.Updated+found.Deleted > 0:
		const why = "its table was replaced, and compared by key that adds %d, changes %d and deletes %d rows; %s`"
		text := fmt.Sprintf(why, found.Inserted, found.Updated, found.Deleted, remedy)
		if found.Deleted > 0 {
			text += ", or with --deletes to bring back only the deleted rows"
		}
		return hold(ly, text)
	case found.Deleted > massDelete && 2*found.Deleted > had:
		const why = "%d of its %d rows were deleted; %s --deletes` brings them back and keeps the other edits"
		held := hold(ly, fmt.Sprintf(why, found.Deleted, had, remedy))
		held.deletes = found.Deleted
		return held
	case s.tears != nil:
		return s.tears.check()
	}
	return nil
}

// heldNeighbour returns a held layer that may have to lose the vertices which late saves of ly have overwritten, or nil.
// A layer that a person releases waits for none, since two might then wait for each other. The neighbour is then owed that change.
func (s *scan) heldNeighbour(ly *ledger.Layer) *ledger.Layer {
	if !slices.Contains(s.overwritten, ly) || slices.Contains(s.Confirmed, ly) {
		return nil
	}
	for _, other := range s.Layers.Synced() {
		if other.Held != "" && other.Geometry() >= 0 && s.audiences[other] != nil {
			return other
		}
	}
	return nil
}

// spreadHolds spreads each hold at a unit to the layers that share numbered keys with the held one. Neither can be
// renumbered without the other, so neither may take central's changes.
func (ts *Tables) spreadHolds() {
	for _, ly := range ts.Layers.Synced() {
		ly.TieTo("")
	}
	if ts.IsCentral() {
		return
	}
	// frozenBy names, for each layer whose numbers must not move, the held layer that is the cause.
	frozenBy := map[wire.LayerID]string{}
	for spread := true; spread; {
		spread = false
		for _, ly := range ts.Layers.Synced() {
			for i := range ly.Columns {
				of := ts.Layers.KeysIn(ly, i)
				// A likely reference counts too, or its rows would arrive with numbers that mean other rows here.
				for _, parent := range ts.Layers.Synced() {
					if of == 0 && frozenBy[parent.ID] != "" && !ly.Frozen() && ts.Suspects.LikelyRefers(ly, i, parent) {
						of = parent.ID
					}
				}
				if of == 0 || ly.Absent || ly.Dropped {
					continue
				}
				switch cause := frozenBy[of]; {
				case cause != "" && !ly.Frozen():
					ly.TieTo(cause)
					spread = true
				case cause == "" && ly.Frozen():
					frozenBy[of] = cmp.Or(ly.Tied, ly.Name)
					spread = true
				}
			}
		}
	}
}

// HoldsBack reports whether a layer is held with edits that are not sealed.
func (ts *Tables) HoldsBack(ly *ledger.Layer) bool {
	if ly.Held == "" || ly.Absent || ly.Dropped {
		return false
	}
	saves, err := ts.readRuns(ly)
	ts.Fail(err)
	return saves != nil
}
