package tables

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// An edit can rest on another: a new child on its new parent, and a cascaded delete on its
// parent's delete. If the parent's edit is held, undone or set aside, the child's shares its fate.

// referent is a row that a cell refers to, or may.
type referent struct {
	layer *ledger.Layer
	id    string
	// guess is the number in a suspect column, or 0 if the cell is a known reference.
	guess int64
	// unlikely says that the suspect column is probably no reference.
	unlikely bool
}

// referents lists the rows of other layers to which row refers. It looks only at the columns that are set in
// changed, and at the layers for which matters is true.
func (s *scan) referents(ly *ledger.Layer, row, changed wire.Row, matters func(*ledger.Layer) bool) []referent {
	if row == nil {
		return nil
	}
	var found []referent
	isSet := func(i int) bool { return changed[i].Kind != wire.Unset }
	for _, k := range s.Layers.Outbound(ly) {
		target := k.Refers(row)
		if target == "" || k.Parent == ly || !matters(k.Parent) || !slices.ContainsFunc(k.Columns, isSet) {
			continue
		}
		if k.ToKey() {
			found = append(found, referent{layer: k.Parent, id: target})
			continue
		}
		for offers := range s.Base.Offerers(k, []string{target}) {
			for _, m := range offers {
				found = append(found, referent{layer: k.Parent, id: m.ID})
			}
		}
	}
	for n := range s.Suspects.PlainNumbers(ly, row, s.Layers.Synced()) {
		if !isSet(n.Column) || ly.Columns[n.Column].Numbers != 0 || n.Parent == ly || !matters(n.Parent) {
			continue
		}
		if !s.Suspects.MayHoldKeys(n, s.verdicts) {
			continue
		}
		r := referent{layer: n.Parent, id: s.Numbers.IdentityAt(n.Parent, n.Number)}
		if ly.Unexplained(n.Column) {
			r.guess = n.Number
			r.unlikely = !s.isLikely(n.Suspicion)
		}
		found = append(found, r)
	}
	return found
}

// isLikely is [ledger.Suspects.LikelyRefers], with the answers kept for the length of the scan.
func (s *scan) isLikely(about ledger.Suspicion) bool {
	likely, known := s.likely[about]
	if !known {
		likely = s.Suspects.LikelyRefers(about.Child, about.Column, about.Parent)
		s.likely[about] = likely
	}
	return likely
}

// outcome is what becomes of an edit that rests on one which does not go into the revision.
type outcome struct {
	// waitsFor is the held layer whose release decides.
	waitsFor *ledger.Layer
	// undone says that the row is to be put back as it was.
	undone bool
	// aside is the code of the cause for which it is set aside.
	aside string
}

// outcomeOf returns what becomes of the edit that took a row from seen to now. That is the zero value for an edit that
// stands by itself. patch is nil unless the edit is an update.
func (s *scan) outcomeOf(ly *ledger.Layer, seen, now, patch wire.Row) outcome {
	matters := func(parent *ledger.Layer) bool { return s.heldBack[parent] || s.withheld.Has(parent) }
	if s.mode != asEdits || !slices.ContainsFunc(s.Layers.Synced(), matters) {
		return outcome{}
	}
	if patch == nil {
		patch = slices.Concat(seen, now)
	}
	// left holds the parents that the row referred to before the edit, and joined those that it refers to now.
	left := s.referents(ly, seen, patch, matters)
	joined := s.referents(ly, now, patch, matters)
	// A small code equals the number of some deleted row by chance.
	left = slices.DeleteFunc(left, func(r referent) bool { return r.unlikely })
	for i, r := range slices.Concat(left, joined) {
		leaves := i < len(left)
		if parent, ok := s.withheld.Get(r.layer, r.id); ok {
			// A row that leaves a new parent, or joins one that was to be deleted, does not rest on that.
			if parent.wasDeleted == leaves {
				return outcome{undone: parent.why == "", aside: parent.why}
			}
			continue
		}
		if !s.heldBack[r.layer] {
			continue
		}
		sealed := s.Base.Get(r.layer, r.id).InTable()
		switch {
		case sealed == nil && leaves:
			// The row leaves a parent that the base does not have.
		case sealed != nil && !s.isReplaced(r.layer, sealed):
			// The parent is still the row that was sealed.
		case sealed == nil && r.guess != 0 && !s.isAdded(r):
			// No row has the guessed number.
		case r.layer == s.Discards:
			return outcome{undone: true}
		default:
			return outcome{waitsFor: r.layer}
		}
	}
	return heldShapes{s}.outcomeOfShape(ly, seen, now)
}

// withholding is an insert or a delete that does not go into the revision.
type withholding struct {
	wasDeleted bool
	// why is the code of the cause for which it is set aside, or "" if it is undone.
	why string
}

var withholdingCodec = ledger.Codec[withholding]{
	Encode: func(w withholding) state.Tuple {
		return state.Tuple{Nums: []uint64{state.Flag(w.wasDeleted)}, Rows: []wire.Row{{wire.TextValue(w.why)}}}
	},
	Decode: func(t state.Tuple) withholding {
		return withholding{wasDeleted: t.Nums[0] != 0, why: t.Rows[0][0].Data}
	},
}

// withhold remembers an insert or a delete that is undone, or set aside for the cause why.
func (s *scan) withhold(ly *ledger.Layer, id string, seen, now wire.Row, why string) {
	s.keptOut[ly] = true
	if seen == nil || now == nil {
		s.withheld.Put(ly, id, withholding{wasDeleted: now == nil, why: why})
	}
}

// isReplaced reports whether editors have deleted a row of a held layer, or put another in its place.
func (s *scan) isReplaced(ly *ledger.Layer, row wire.Row) bool {
	key := s.Numbers.Local(ly, ly.KeyOf(row))[0]
	if stamps := s.heldStamps(ly, key); stamps != nil {
		return slices.ContainsFunc(stamps, func(stamp store.Stamp) bool { return stamp.Op() != store.Touched })
	}
	return ly.LacksNotes() && !s.hasRow(ly, key)
}

// Replacements returns a function that reports whether editors have deleted a sealed row of a held layer, or put another in
// its place. It reads each layer's notes once.
func Replacements(ts *Tables) func(ly *ledger.Layer, row wire.Row) bool {
	return ts.newScan(asEdits).isReplaced
}

// isAdded reports whether editors have given a held layer a row with a guessed number that its base lacks.
func (s *scan) isAdded(r referent) bool {
	ly := r.layer
	key := make(wire.Row, len(ly.Columns))
	key[ly.Key[0]] = wire.IntValue(r.guess)
	if s.heldStamps(ly, key) != nil {
		return true
	}
	// Where the notes cannot be read, a likely reference is taken to mean a new row.
	if s.unreadable[ly] && !r.unlikely {
		return true
	}
	return ly.LacksNotes() && s.hasRow(ly, key)
}

// heldStamps returns what the waiting notes of a held layer say of a key in local form.
func (s *scan) heldStamps(ly *ledger.Layer, key wire.Row) []store.Stamp {
	if s.heldNotes[ly] == nil {
		notes, err := s.peekNotes(ly)
		if err != nil {
			notes = ledger.NewSet(s.Layers, stampsCodec)
			s.unreadable[ly] = true
		}
		if !isGoneOrUnfit(err) {
			s.Fail(err)
		}
		s.heldNotes[ly] = notes
	}
	if stamps, noted := s.heldNotes[ly].Get(ly, ly.Identity(key)); noted {
		return stamps
	}
	return nil
}

// isGoneOrUnfit reports whether an error from the store says so of a table. Its notes and rows may then be unreadable.
func isGoneOrUnfit(err error) bool {
	return errors.As(err, new(*store.UnfitError)) || errors.Is(err, store.ErrNoTable)
}

func (s *scan) hasRow(ly *ledger.Layer, key wire.Row) (has bool) {
	s.Fail(s.tx.Rows(&ly.Layer, []wire.Row{key}, func(rows []wire.Row) error {
		has = has || len(rows) > 0
		return nil
	}))
	return has
}

// holdDependent takes whether the two layers have edits of the same vertices, which a discard of the parent does not undo.
func holdDependent(ly, parent *ledger.Layer, sharesVertices bool) *heldError {
	why := fmt.Sprintf("some of its edits rest on those of %s, which is held; it is released with that layer", parent.Name)
	if sharesVertices {
		why += fmt.Sprintf("; to undo the edits of both, start with `satchel layer discard %s`", ly.Name)
	}
	held := hold(ly, why)
	held.dependent = true
	return held
}

// ReleaseDependents has the next seal decide anew about the layers that wait for another.
func (ts *Tables) ReleaseDependents() {
	for _, ly := range ts.Layers.Synced() {
		if ly.Dependent {
			ly.Release()
		}
	}
}
