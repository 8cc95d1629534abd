package tables

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// reading is what a difference between a table and the base is taken for.
type reading int

const (
	// edits are people's work, and go into the open revision.
	edits reading = iota
	// effects are what central's cascades and triggers made of an edit. They
	// are the truth, and go into the open revision too.
	effects
	// noise is what a unit's triggers did during an import. It does not travel.
	noise
	// damage is to be overwritten with the base.
	damage
)

// Prepare comes before the first seal of a transaction. It ends the holds, which that seal
// decides anew, and gives each layer the table and the columns that it still lacks.
func (ts *Tables) Prepare() error {
	for _, ly := range ts.Layers.Synced() {
		ly.Release()
		var err error
		switch {
		case ly.Dropped:
			ly.Hold("central no longer has this layer, as after a restore; its rows stay here; have it added there again")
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
	// Discards is one whose edits are all about to be undone.
	Discards *ledger.Layer
}

// Seal writes what editors have changed as the next revision, and returns it. A layer
// whose changes look like an accident is held, and its edits wait.
//
// If a table has something new that the network must hear of first, Seal changes no row, and returns
// that instead. The caller orders it, and seals again. The package orders has a Seal that does so.
func (ts *Tables) Seal(decided Decision) (ledger.Revision, *Growth, error) {
	for {
		var r ledger.Revision
		s := ts.newSurvey(edits)
		s.Decision = decided
		kept := len(ts.sealedNotes)
		err := ts.Try(func() (err error) {
			r, err = s.seal()
			return err
		})
		if err != nil {
			ts.dropNotes(kept)
		}
		if grown, ok := errors.AsType[*grownError](err); ok {
			grown.markRead()
			return r, &grown.Growth, nil
		}
		held, ok := errors.AsType[*heldError](err)
		if !ok {
			ts.tie()
			return r, nil, err
		}
		for _, ly := range held.layers {
			ly.HoldEdits(held.reason, held.deletes, held.dependent)
		}
	}
}

// seal is one try. An error that holds a layer, or orders a change to one, leads to another.
func (s *survey) seal() (ledger.Revision, error) {
	s.Log.Begin(s.Meta.Node.ID, wire.Position{})
	s.doubted = s.doubtedLayers()
	for _, ly := range s.Layers.Synced() {
		s.heldBack[ly] = s.HoldsBack(ly) || ly.Held != "" && ly.Usable()
	}
	open := slices.DeleteFunc(slices.Clone(s.Layers.Synced()), func(ly *ledger.Layer) bool { return ly.Held != "" || ly.Absent })
	for _, ly := range open {
		if err := s.inspect(ly); err != nil {
			return ledger.Revision{}, err
		}
	}
	if err := s.recall(); err != nil {
		return ledger.Revision{}, err
	}
	for _, ly := range open {
		if err := s.gather(ly, ly.Recheck || ly.Rescan || ly.Table.Capture != store.Intact); err != nil {
			return ledger.Revision{}, err
		}
	}
	for _, step := range []func() error{s.conclude, s.numberBirths, s.bindFiles} {
		if err := step(); err != nil {
			return ledger.Revision{}, err
		}
	}
	if s.IsCentral() {
		return s.Log.End(false), nil
	}
	s.describeNotes()
	s.endDoubts()
	r := s.Log.End(s.undoesSaves())
	// The record of the notes comes before any row is put back, since it is of what the editors left.
	if err := s.keepNotes(r.Position); err != nil {
		return r, err
	}
	return r, s.endAside()
}

// inspect checks a layer's table, and reads when it was edited.
func (s *survey) inspect(ly *ledger.Layer) error {
	if err := s.Track(ly); err != nil {
		ly.ForgetTable()
		if unfit, ok := errors.AsType[*store.UnfitError](err); ok && unfit.Column != "" && s.Directs() {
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

// settle reads back the rows that were noted while satchel wrote. It reports
// whether the tables gained or lost rows that they should not have.
func (ts *Tables) settle(as reading) (astray bool, err error) {
	s := ts.newSurvey(as)
	for _, ly := range ts.Layers.Synced() {
		if ly.Held == "" && ly.Usable() {
			if err := s.gather(ly, false); err != nil {
				return false, err
			}
		}
	}
	if err := s.conclude(); err != nil || as != effects {
		return s.astray, err
	}
	return false, s.numberBirths()
}

// PutBack writes the base of a layer into its table.
func (ts *Tables) PutBack(ly *ledger.Layer) error {
	// The table itself may be what was lost.
	err := ts.tx.Create(&ly.Layer, ts.Layers.Definitions())
	if errors.Is(err, store.ErrExists) {
		err = ts.addColumns(ly)
	}
	ly.Reshaped(false)
	if err != nil {
		return err
	}
	if err := ts.Track(ly); err != nil {
		return err
	}
	s := ts.newSurvey(damage)
	if err := s.gather(ly, true); err != nil {
		return err
	}
	if err := s.conclude(); err != nil {
		return err
	}
	ly.Release()
	ly.AcceptTypes(nil)
	ts.tie()
	if err := ts.Mend(); err != nil {
		return err
	}
	return ts.numbering.Advance()
}
