package tables

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Prepare comes before the first seal of a transaction. It ends the holds, which that seal
// decides anew, and gives each layer the table and the columns that it still lacks.
func (ts *Tables) Prepare() error {
	for _, ly := range ts.Layers.Synced() {
		ly.Release()
		var err error
		switch {
		case ly.Dropped:
			ly.Hold("central no longer has this layer, as after a restore; " +
				"its rows stay here; have it added there again")
		case ly.Absent:
			_, err = ts.Make(ly)
		default:
			err = ts.Reshape(ly, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Decision is what a person has decided about held layers.
type Decision struct {
	// Confirmed lists the layers whose changes are edits, however much they look like an accident.
	Confirmed []*ledger.Layer
	// Revives is a layer whose deleted rows are to come back, while its other edits stand.
	Revives *ledger.Layer
	// Discards is a layer whose edits are all about to be undone.
	Discards *ledger.Layer
}

// Seal writes what editors have changed as the next revision, and returns it. A layer
// whose changes look like an accident is held, and its edits wait.
//
// If tables have something new that the network must hear of first, Seal changes no row, and returns
// that instead. The caller orders it, and seals again. The function Seal in the package orders does both.
func (ts *Tables) Seal(decided Decision) (ledger.Revision, []Growth, error) {
	for {
		var r ledger.Revision
		s := ts.newScan(asEdits)
		s.Decision = decided
		kept := len(ts.sealedNotes)
		err := ts.Try(func() (err error) {
			r, err = s.seal()
			return err
		})
		if err != nil {
			ts.NoteFiles.dropNotes(kept)
		}
		if grown, ok := errors.AsType[*grownError](err); ok {
			for _, g := range grown.growths {
				g.markRead()
			}
			return r, grown.growths, nil
		}
		if !Hold(err) {
			ts.spreadHolds()
			return r, nil, err
		}
	}
}

// seal makes one attempt at a seal. If its error holds a layer or reports a change to one, the caller undoes the
// attempt and makes another.
func (s *scan) seal() (ledger.Revision, error) {
	s.Log.Begin(s.Meta.Node.ID, wire.Position{})
	s.doubted = s.doubtedLayers()
	s.LateShapes, s.overwritten = nil, nil
	s.Prevailing, s.mergedHere = s.Layers.NewMarks(), s.Layers.NewMarks()
	s.audiences = unsaved{s.Tables}.audiences()
	// An editor that closes during the seal may leave notes for the next, so it must still count as open.
	// Each seal looks at the connections, so that the time of a cut is known as closely as can be.
	var present presence
	if s.audiences != nil || s.tx.Server() != nil {
		present = unsaved{s.Tables}.presence()
	}
	for _, ly := range s.Layers.Synced() {
		s.heldBack[ly] = s.HoldsBack(ly) || ly.Held != "" && ly.Usable()
	}
	open := slices.Clone(s.Layers.Synced())
	open = slices.DeleteFunc(open, func(ly *ledger.Layer) bool { return ly.Held != "" || ly.Absent })
	if err := s.inspectAll(open); err != nil {
		return ledger.Revision{}, err
	}
	if err := s.findEarlierSeals(); err != nil {
		return ledger.Revision{}, err
	}
	for _, ly := range open {
		everyRow := ly.Recheck || ly.Rescan || ly.Table.Capture != store.Intact
		if err := s.gather(ly, everyRow); err != nil {
			return ledger.Revision{}, holdFor(ly, err)
		}
		if ly.Table.Capture == store.Gone {
			ly.DoubtRules()
		}
	}
	for _, step := range []func() error{s.compareAll, s.numberBirths, s.bindFiles} {
		if err := step(); err != nil {
			return ledger.Revision{}, err
		}
	}
	s.describeNotes()
	for _, ly := range open {
		if a := s.audiences[ly]; a != nil {
			unsaved{s.Tables}.release(ly, a, present)
		}
	}
	if s.IsCentral() {
		r := s.Log.End(false)
		for _, ly := range open {
			ly.SealedUpTo(s.Meta.Head.Seq)
		}
		return r, s.writeMerged()
	}
	s.endDoubts()
	r := s.Log.End(s.undoesSaves())
	// The record of the notes comes before any row is put back, since it is of what the editors left.
	if err := s.keepNotes(r.Position); err != nil {
		return r, err
	}
	if err := s.endAside(); err != nil {
		return r, err
	}
	return r, s.writeMerged()
}

// writeMerged gives the tables the shapes that the seal has merged with an editor's.
func (s *scan) writeMerged() error {
	if !s.needsMend {
		return nil
	}
	if s.Level != store.Write {
		return store.ErrNeedsWrite
	}
	return s.Mend()
}

// inspectAll goes on past a table with something new, since each new attempt at a seal looks at every table again.
func (s *scan) inspectAll(layers []*ledger.Layer) error {
	var growths []Growth
	for _, ly := range layers {
		err := s.inspect(ly)
		if grown, ok := errors.AsType[*grownError](err); ok {
			growths = append(growths, grown.growths...)
		} else if err != nil {
			return err
		}
	}
	if growths != nil {
		return &grownError{growths: growths}
	}
	return nil
}

// inspect checks a layer's table, and reads when it was edited.
func (s *scan) inspect(ly *ledger.Layer) error {
	if err := s.Track(ly); err != nil {
		ly.ForgetTable()
		if unfit, ok := errors.AsType[*store.UnfitError](err); ok && unfit.Column != "" && s.MayGiveOrders() {
			unfit.Reason += ", or, " + setRemedy
		}
		return holdFor(ly, err)
	}
	if err := s.checkShape(ly, slices.Contains(s.Confirmed, ly)); err != nil {
		return err
	}
	if s.IsCentral() {
		s.blocks.noteDrawn(ly)
	}
	all, err := s.readRuns(ly)
	if all != nil {
		s.runs[ly] = all
	}
	return err
}
