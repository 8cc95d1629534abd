package tables

import (
	"cmp"
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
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
// them. A table that was created is fresh: it may be given to [Tables.Load], and
// must be given to [Tables.Track].
func (ts *Tables) Make(ly *ledger.Layer) (fresh bool, err error) {
	at, err := ts.tx.Locate(&ly.Layer)
	switch {
	case err != nil:
		return false, err
	case at.Occupied:
		// A table that a removed layer left behind is central's own, from earlier.
		leftBehind := func(o *ledger.Layer) bool { return o.Retired && !o.Absent && !o.AwaitsCentral && o.Name == ly.Name }
		if ly.Existing == "" && slices.ContainsFunc(ts.Layers.All(), leftBehind) {
			ly.ChooseForExisting(ReplaceRows)
		}
		ly.MissChanges()
		if cmp.Or(ly.Existing, ts.Meta.Existing) == "" {
			ly.Hold("a table of this name already holds rows; " +
				"`satchel layer confirm` keeps those that equal central's and parks the others as conflicts, " +
				"and `satchel layer discard` saves and replaces them all")
		}
		return false, nil
	case at.Exists:
		return false, ts.setUpTable(ly, func() error { return ts.trackExisting(ly) })
	}
	err = ts.setUpTable(ly, func() error {
		if err := ts.tx.Create(&ly.Layer, ts.Layers.Definitions()); err != nil {
			return err
		}
		// A column that was added later is made with its first default, which may have changed since.
		if !slices.ContainsFunc(ly.Columns, func(c wire.Column) bool { return c.Tag != 0 }) {
			ly.Conform(true)
		}
		// The SQL in a definition lacks a column that was added while central's table was unfit.
		return ts.addColumnsWhere(ly, func(c *wire.Column) bool { return c.Tag != 0 })
	})
	return !ly.Absent, err
}

// setUpTable runs fn, which creates or takes over the table of an absent layer, and records that the table is
// there. If fn finds the table unfit, its work is undone and the layer is held.
func (ts *Tables) setUpTable(ly *ledger.Layer, fn func() error) error {
	err := ts.Try(fn)
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Hold(unfit.Reason)
		ly.MissChanges()
		return nil
	}
	ly.TableExists()
	ly.Release()
	ts.spreadHolds()
	return err
}

// addColumns gives a table those of its layer's columns that it lacks, but for the key and the geometry.
func (ts *Tables) addColumns(ly *ledger.Layer) error {
	return ts.addColumnsWhere(ly, func(c *wire.Column) bool { return !ly.IsKey(ly.Column(c.Name)) })
}

// addColumnsWhere is addColumns for the columns for which wanted is true.
func (ts *Tables) addColumnsWhere(ly *ledger.Layer, wanted func(*wire.Column) bool) error {
	changes := ledger.ColumnChanges(nil, ly.Columns)
	changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool { return c.New.Spatial != nil || !wanted(c.New) })
	return ts.tx.Alter(&ly.Layer, changes)
}

// trackExisting tracks a table that was there before its layer.
func (ts *Tables) trackExisting(ly *ledger.Layer) error {
	if err := ts.addColumns(ly); err != nil {
		return err
	}
	err := ts.Track(ly)
	// What an office had beside central's columns is its own, even at an admin unit.
	ly.KeepLocal(ly.Table.Extra)
	return err
}

// TakeOver starts to sync a table that holds rows, now that its snapshot is here. Unless the layer is then held, the
// caller must give the snapshot to [Tables.Assume], and call [Tables.Reconcile].
func (ts *Tables) TakeOver(ly *ledger.Layer) error {
	ly.ChooseForExisting(cmp.Or(ly.Existing, ts.Meta.Existing))
	return ts.setUpTable(ly, func() error {
		if ly.Existing == ReplaceRows {
			if err := ts.BackUp(ly); err != nil {
				return err
			}
		}
		return ts.trackExisting(ly)
	})
}

// Assume makes rows of a snapshot the base, whatever the table holds.
func (ts *Tables) Assume(ly *ledger.Layer, rows []wire.Row) {
	ts.TrimCaches()
	for _, row := range rows {
		ts.Base.Store(ly, ly.Identity(row), ledger.Record{}, ledger.Record{Row: row})
	}
}

// Reconcile gives tables that were taken over their base. A row that a table
// lacks is no delete. With [AdoptRows], one that differs, or that central lacks,
// goes into the parked revision that it returns, to end as a conflict at both ends.
func (ts *Tables) Reconcile(layers []*ledger.Layer) (ledger.Revision, error) {
	ts.Log.Begin(ts.Meta.Node.ID, wire.Position{})
	ts.Log.Park()
	s := ts.newScan(asDamage)
	s.takingOver = true
	for _, ly := range layers {
		if err := s.gather(ly, true); err != nil {
			return ledger.Revision{}, err
		}
	}
	if err := s.compareAll(); err != nil {
		return ledger.Revision{}, err
	}
	parked := ts.Log.End(false)
	return parked, ts.Mend()
}

// Reinstate gives the table of a layer that was retired its base again. What was
// done to it meanwhile was not meant for the network, and is saved.
func (ts *Tables) Reinstate(ly *ledger.Layer) error {
	err := ts.Try(func() error {
		at, err := ts.tx.Locate(&ly.Layer)
		if err == nil && at.Occupied {
			err = ts.BackUp(ly)
		}
		if err == nil && at.Exists {
			err = ts.Reshape(ly, false)
		}
		if err != nil {
			return err
		}
		return ts.PutBack(ly)
	})
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Hold(unfit.Reason)
		ly.ForgetTable()
		return nil
	}
	return err
}
