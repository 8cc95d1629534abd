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

// tie spreads each hold at a unit to the layers that share numbered keys with the held one.
func (ts *Tables) tie() {
	frozen := map[wire.LayerID]string{}
	for _, ly := range ts.Layers.Synced() {
		ly.TieTo("")
	}
	for spread := !ts.IsCentral(); spread; {
		spread = false
		for _, ly := range ts.Layers.Synced() {
			for i := range ly.Columns {
				of := ts.Layers.KeysIn(ly, i)
				// Its rows would arrive with numbers that mean other rows here.
				for _, parent := range ts.Layers.Synced() {
					if of == 0 && frozen[parent.ID] != "" && !ly.Frozen() && ts.Suspects.LikelyRefers(ly, i, parent) {
						of = parent.ID
					}
				}
				switch cause := frozen[of]; {
				case of == 0 || ly.Absent || ly.Dropped:
				case cause != "" && !ly.Frozen():
					ly.TieTo(cause)
					spread = true
				case cause == "" && ly.Frozen():
					frozen[of], spread = cmp.Or(ly.Tied, ly.Name), true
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

// massDelete is how many rows one seal may delete unasked, if they are over half of a layer.
const massDelete = 100

// heldError stops a seal, which then runs again without the layer.
type heldError struct {
	layers    []*ledger.Layer
	reason    string
	deletes   int64
	dependent bool
}

func hold(ly *ledger.Layer, why string) *heldError {
	return &heldError{layers: []*ledger.Layer{ly}, reason: why}
}

func (e *heldError) Error() string { return e.reason }

func holdFor(ly *ledger.Layer, err error) error {
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		return hold(ly, unfit.Reason)
	}
	return err
}

// checkHold stops a seal that looks like an accident.
func (s *survey) checkHold(ly *ledger.Layer, had int64, found ledger.Counts) error {
	remedy := fmt.Sprintf("if that is meant, run `satchel layer confirm %s`; if not, `satchel layer discard %[1]s", ly.Name)
	switch {
	case s.waitsFor != nil:
		return holdDependent(ly, s.waitsFor)
	case s.as != edits || slices.Contains(s.Confirmed, ly):
	case ly.Table.Capture == store.Gone && found.Updated+found.Deleted > 0:
		return hold(ly, fmt.Sprintf("its table was replaced, and compared by key that adds %d, changes %d and deletes %d rows; %s`",
			found.Inserted, found.Updated, found.Deleted, remedy))
	case found.Deleted > massDelete && 2*found.Deleted > had:
		held := hold(ly, fmt.Sprintf("%d of its %d rows were deleted; %s --deletes` brings them back and keeps the other edits",
			found.Deleted, had, remedy))
		held.deletes = found.Deleted
		return held
	}
	return nil
}

// PostponedError says why an answer cannot be applied yet.
type PostponedError struct{ Reason string }

func (e *PostponedError) Error() string { return e.Reason }

// checkHeldSuspects keeps a unit's numbers from moving while a held layer's unsealed edits may
// hold them in a suspect column. Nothing could tell, later, which rows those had meant.
func (ts *Tables) checkHeldSuspects(parent *ledger.Layer) error {
	for _, ly := range ts.Layers.Synced() {
		if ts.IsCentral() || !ts.HoldsBack(ly) {
			continue
		}
		for i, c := range ly.Columns {
			if ly.Unexplained(i) && (ledger.NamesLayer(c.Name, ly, parent) || ledger.IsWhole(&c) && ts.Suspects.IsSuspect(ly, i, wire.IntValue(1), parent)) {
				return &PostponedError{fmt.Sprintf("new rows of %s need other numbers, and the column %s of %s, which is held, may refer to them; "+
					"release that layer, and run this again", parent.Name, c.Name, ly.Name)}
			}
		}
	}
	return nil
}
