package ledger

import (
	"cmp"
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// What a unit does with a table that holds rows before its layer arrives.
const (
	// AdoptRows keeps the rows that equal central's, and parks the others as conflicts.
	AdoptRows = "adopt"
	// ReplaceRows saves the table, and gives it central's rows.
	ReplaceRows = "replace"
)

// Make creates the table of an absent layer, or takes over an empty one. One
// with rows waits for a snapshot, or is held if no one has said what to do with
// them. A table that was created is fresh: it may be given to [Ledger.Load], and
// must be given to [Ledger.Track].
func (l *Ledger) Make(ly *Layer) (fresh bool, err error) {
	at, err := l.Tx.Locate(&ly.Layer)
	switch {
	case err != nil:
		return false, err
	case at.Occupied:
		// A table that a removed layer left behind is central's own, from earlier.
		if ly.Existing == "" && slices.ContainsFunc(l.all, func(o *Layer) bool { return o.Retired && !o.Absent && !o.Unheard && o.Name == ly.Name }) {
			ly.Existing = ReplaceRows
		}
		if ly.Stale = true; cmp.Or(ly.Existing, l.Meta.Existing) == "" {
			ly.Held = "a table of this name already holds rows; `satchel layer confirm` keeps those that equal central's and parks the others as conflicts, " +
				"and `satchel layer discard` saves and replaces them all"
		}
		return false, nil
	case at.Exists:
		return false, l.materialize(ly, func() error { return l.fit(ly) })
	}
	err = l.materialize(ly, func() error {
		if err := l.Tx.Create(&ly.Layer, l.definitions()); err != nil {
			return err
		}
		// The SQL in a definition lacks a column that was added while central's table was unfit.
		return l.addColumnsWhere(ly, func(c *wire.Column) bool { return c.Tag != 0 })
	})
	return !ly.Absent, err
}

// materialize ends a layer's absence by fn, or holds the layer if its table is unfit.
func (l *Ledger) materialize(ly *Layer, fn func() error) error {
	err := l.Try(fn)
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Held, ly.Stale = unfit.Reason, true
		return nil
	}
	ly.Absent, ly.Held, ly.Shape = false, "", nil
	l.tie()
	return err
}

// addColumns gives a table those of its layer's columns that it lacks, but for the key and the geometry.
func (l *Ledger) addColumns(ly *Layer) error {
	return l.addColumnsWhere(ly, func(c *wire.Column) bool { return !ly.IsKey(ly.Column(c.Name)) })
}

func (l *Ledger) addColumnsWhere(ly *Layer, wanted func(*wire.Column) bool) error {
	return l.Tx.Alter(&ly.Layer, slices.DeleteFunc(columnChanges(nil, ly.Columns), func(c store.ColumnChange) bool {
		return c.New.Spatial != nil || !wanted(c.New)
	}))
}

// fit tracks a table that was there before its layer.
func (l *Ledger) fit(ly *Layer) error {
	if err := l.addColumns(ly); err != nil {
		return err
	}
	err := l.Track(ly)
	// What an office had beside central's columns is its own, even at an admin unit.
	ly.Proposed = ly.Table.Extra
	return err
}

// TakeOver starts to sync a table that holds rows, now that its snapshot is
// here. Unless the layer is then held, give the snapshot to Assume, and call Reconcile.
func (l *Ledger) TakeOver(ly *Layer) error {
	ly.Existing = cmp.Or(ly.Existing, l.Meta.Existing)
	return l.materialize(ly, func() (err error) {
		if ly.Existing == ReplaceRows {
			if ly.Backup, err = l.Backup(l, ly); err != nil {
				return err
			}
		}
		return l.fit(ly)
	})
}

// Assume makes rows of a snapshot the base, whatever the table holds.
func (l *Ledger) Assume(ly *Layer, rows []wire.Row) {
	l.Breathe()
	for _, row := range rows {
		l.store(ly, ly.Identity(row), Record{}, Record{Row: row})
	}
}

// Reconcile gives tables that were taken over their base. A row that a table
// lacks is no delete. With [AdoptRows], one that differs, or that central lacks,
// goes into the parked revision that it returns, to end as a conflict at both ends.
func (l *Ledger) Reconcile(layers []*Layer) (Revision, error) {
	l.Begin(l.Meta.Node.ID, wire.Position{})
	l.open.Parked = true
	s := l.newSurvey(damage)
	s.parks = true
	for _, ly := range layers {
		if err := s.gather(ly, true); err != nil {
			return Revision{}, err
		}
	}
	if err := s.conclude(); err != nil {
		return Revision{}, err
	}
	return l.End(false), l.Mend()
}

// Reinstate gives the table of a layer that was retired its base again. What was
// done to it meanwhile was not meant for the network, and is saved.
func (l *Ledger) Reinstate(ly *Layer) error {
	err := l.Try(func() error {
		at, err := l.Tx.Locate(&ly.Layer)
		if err == nil && at.Occupied {
			ly.Backup, err = l.Backup(l, ly)
		}
		if err == nil && at.Exists {
			err = l.Reshape(ly, false)
		}
		if err != nil {
			return err
		}
		return l.putBack(ly)
	})
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Held, ly.Table = unfit.Reason, store.Table{}
		return nil
	}
	return err
}
