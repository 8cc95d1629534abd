package ledger

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// massDelete is how many rows one seal may delete unasked, if they are over half of a layer.
const massDelete = 100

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

// heldError stops a seal, which then runs again without the layer.
type heldError struct {
	layers    []*Layer
	reason    string
	deletes   int64
	dependent bool
}

func hold(ly *Layer, why string) *heldError { return &heldError{layers: []*Layer{ly}, reason: why} }

func (e *heldError) Error() string { return e.reason }

// Seal writes what editors have changed as the next revision, and returns it. A
// layer whose changes look like an accident is held, unless it is confirmed.
func (l *Ledger) Seal(confirmed ...*Layer) (Revision, error) {
	for _, ly := range l.layers {
		ly.Held, ly.HeldDeletes, ly.Dependent = "", 0, false
		if ly.Dropped {
			ly.Held = "central no longer has this layer, as after a restore; its rows stay here; have it added there again"
		} else if ly.Absent {
			if _, err := l.Make(ly); err != nil {
				return Revision{}, err
			}
		} else if err := l.Reshape(ly, false); err != nil {
			return Revision{}, err
		}
	}
	return l.Reseal(confirmed...)
}

// Reseal is Seal again in one transaction, after definitions have changed. The holds stand.
func (l *Ledger) Reseal(confirmed ...*Layer) (Revision, error) {
	return l.reseal(release{confirmed: confirmed})
}

// release is what a person has decided about held layers.
type release struct {
	confirmed []*Layer
	// revives is a layer whose deleted rows are to come back, while its other edits stand.
	// discards is one whose edits are all about to be undone.
	revives, discards *Layer
}

// Revive releases a held layer by bringing back its deleted rows. Its other changes are sealed as edits.
func (l *Ledger) Revive(ly *Layer) error {
	ly.Held = ""
	l.releaseDependents()
	if _, err := l.reseal(release{confirmed: []*Layer{ly}, revives: ly}); err != nil {
		return err
	}
	if err := l.Mend(); err != nil {
		return err
	}
	return l.Advance()
}

func (l *Ledger) reseal(decided release) (Revision, error) {
	if err := l.readProjects(); err != nil {
		return Revision{}, err
	}
	for {
		var r Revision
		s := l.newSurvey(edits)
		s.release = decided
		kept := len(l.SealedNotes)
		err := l.Try(func() (err error) {
			r, err = s.seal()
			return err
		})
		if err != nil {
			l.dropNotes(kept)
		}
		if grown, ok := errors.AsType[*grownError](err); ok {
			if err = holdFor(grown.layer, l.grow(grown.layer, grown.growth)); err == nil {
				continue
			}
		}
		held, ok := errors.AsType[*heldError](err)
		if !ok {
			l.tie()
			return r, err
		}
		for _, ly := range held.layers {
			ly.Held, ly.HeldDeletes, ly.Dependent = held.reason, held.deletes, held.dependent
		}
	}
}

// seal is one try. An error that holds a layer, or orders a change to one, leads to another.
func (s *survey) seal() (Revision, error) {
	s.Begin(s.Meta.Node.ID, wire.Position{})
	s.doubted = s.doubtedLayers()
	for _, ly := range s.layers {
		s.heldBack[ly] = s.HoldsBack(ly) || ly.Held != "" && ly.usable()
	}
	open := slices.DeleteFunc(slices.Clone(s.layers), func(ly *Layer) bool { return ly.Held != "" || ly.Absent })
	for _, ly := range open {
		if err := s.inspect(ly); err != nil {
			return Revision{}, err
		}
	}
	if err := s.recall(); err != nil {
		return Revision{}, err
	}
	for _, ly := range open {
		if err := s.gather(ly, ly.Recheck || ly.Rescan || ly.Table.Capture != store.Intact); err != nil {
			return Revision{}, err
		}
	}
	for _, step := range []func() error{s.conclude, s.numberBirths, s.bindFiles} {
		if err := step(); err != nil {
			return Revision{}, err
		}
	}
	if s.IsCentral() {
		return s.End(false), nil
	}
	s.describeNotes()
	s.endDoubts()
	r := s.End(s.undoesSaves())
	// The record of the notes comes before any row is put back, since it is of what the editors left.
	if err := s.keepNotes(r.Position); err != nil {
		return r, err
	}
	return r, s.endAside()
}

// inspect checks a layer's table, and reads when it was edited.
func (s *survey) inspect(ly *Layer) error {
	if err := s.Track(ly); err != nil {
		ly.Table = store.Table{}
		if unfit, ok := errors.AsType[*store.UnfitError](err); ok && unfit.Column != "" && s.Directs() {
			unfit.Reason += ", or, " + setRemedy
		}
		return holdFor(ly, err)
	}
	if err := s.checkShape(ly, slices.Contains(s.confirmed, ly)); err != nil {
		return err
	}
	if s.IsCentral() {
		s.noteDrawn(ly)
	}
	all, err := s.readRuns(ly)
	if all != nil {
		s.runs[ly] = all
	}
	return err
}

func holdFor(ly *Layer, err error) error {
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		return hold(ly, unfit.Reason)
	}
	return err
}

// settle reads back the rows that were noted while satchel wrote. It reports
// whether the tables gained or lost rows that they should not have.
func (l *Ledger) settle(as reading) (astray bool, err error) {
	s := l.newSurvey(as)
	for _, ly := range l.layers {
		if ly.Held == "" && ly.usable() {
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

// numberBirths makes the numbers of rows born at central final. They too take
// no number that was used before.
func (s *survey) numberBirths() error {
	if !s.IsCentral() || s.born.Empty() {
		return nil
	}
	own := Vantage{Revision: s.open.Seq, On: s.open.Seq - 1}
	if err := s.Number(s.born, own); err != nil {
		return err
	}
	// Renumbering leaves notes, which must not pass for a key changed by hand.
	if _, err := s.settle(effects); err != nil {
		return err
	}
	if s.as == edits {
		if err := s.followOwnNumbers(own); err != nil {
			return err
		}
	}
	return s.Advance()
}

// Discard releases a held layer by undoing its unsealed edits, and those in other layers that rest on them. Seal first.
func (l *Ledger) Discard(ly *Layer) error {
	l.releaseDependents()
	if _, err := l.reseal(release{discards: ly}); err != nil {
		return err
	}
	return l.putBack(ly)
}

// putBack writes the base of a layer into its table.
func (l *Ledger) putBack(ly *Layer) error {
	// The table itself may be what was lost.
	err := l.Tx.Create(&ly.Layer, l.definitions())
	if errors.Is(err, store.ErrExists) {
		err = l.addColumns(ly)
	}
	if ly.Shape = nil; err != nil {
		return err
	}
	if err := l.Track(ly); err != nil {
		return err
	}
	s := l.newSurvey(damage)
	if err := s.gather(ly, true); err != nil {
		return err
	}
	if err := s.conclude(); err != nil {
		return err
	}
	ly.Held, ly.Declared = "", nil
	l.tie()
	if err := l.Mend(); err != nil {
		return err
	}
	return l.Advance()
}

// checkHold stops a seal that looks like an accident.
func (s *survey) checkHold(ly *Layer, had int64, found Counts) error {
	remedy := fmt.Sprintf("if that is meant, run `satchel layer confirm %s`; if not, `satchel layer discard %[1]s", ly.Name)
	switch {
	case s.waitsFor != nil:
		return holdDependent(ly, s.waitsFor)
	case s.as != edits || slices.Contains(s.confirmed, ly):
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
