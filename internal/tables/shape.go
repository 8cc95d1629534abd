package tables

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Reshape gives a table the columns and the rules of its layer's new definition. sealed says
// that the table holds no unsealed edit, so that whatever differs afterwards is
// the database's doing. If the table cannot be changed, the layer is held.
func (ts *Tables) Reshape(ly *ledger.Layer, sealed bool) error {
	if err := ts.alter(ly, sealed); err != nil {
		return err
	}
	if err := ts.Rules.respell(ly); err != nil {
		return err
	}
	return ts.Rules.conform(ly)
}

// alter is the part of [Tables.Reshape] that adds, drops, renames and retypes columns.
func (ts *Tables) alter(ly *ledger.Layer, sealed bool) error {
	if ly.OldColumns == nil {
		return nil
	}
	plan := ts.planReshape(ly, sealed)
	err := ts.Try(func() error {
		if err := ts.tx.Alter(&ly.Layer, plan.changes); err != nil {
			return err
		}
		ly.Reshaped(plan.rescan)
		ly.AcceptTypes(nil)
		for _, c := range plan.changes {
			if c.Retyped && c.New != nil && ts.IsCentral() {
				ly.NoteRetyped(c.New.Name)
			}
		}
		switch {
		case plan.rescan:
			return nil
		case plan.restores:
			return ts.PutBack(ly)
		case slices.ContainsFunc(plan.changes, func(c store.ColumnChange) bool { return c.Retyped }):
			return ts.tolerateConversion(ly)
		}
		return nil
	})
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Hold(unfit.Reason)
		ly.ForgetTable()
		return nil
	}
	return err
}

// reshapePlan is what [Tables.Reshape] has to do to a table.
type reshapePlan struct {
	changes []store.ColumnChange
	// restores says that a dropped column comes back, so that the table lacks values which the base has.
	restores bool
	// rescan says that the next seal must compare every row.
	rescan bool
}

func (ts *Tables) planReshape(ly *ledger.Layer, sealed bool) reshapePlan {
	changes := ledger.ColumnChanges(ly.OldColumns, ly.Columns)
	restores := false
	for i, c := range ly.OldColumns {
		if c.Dropped && i < len(ly.Columns) && !ly.Columns[i].Dropped {
			restores = true
		}
	}
	changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool {
		return c.New == nil && slices.Contains(ly.Ignored, c.Old.Name)
	})
	if !sealed {
		// A column that may hold an unsealed edit stays, as a local one.
		changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool {
			drops, adds := c.New == nil, c.Old == nil
			return drops && !ts.MayGiveOrders() || adds && restores
		})
	}
	// A local column of the same name may hold values of its own, which are edits.
	addsOverLocal := func(c store.ColumnChange) bool { return c.Old == nil && slices.Contains(ly.Table.Extra, c.New.Name) }
	rescan := ts.IsCentral() || !sealed || slices.ContainsFunc(changes, addsOverLocal)
	for i, c := range changes {
		if c.Old == nil && ly.HasUnderProposedName(c.New) {
			old := *c.New
			old.Name = c.New.AddedAs
			changes[i].Old = &old
			rescan = true
		}
	}
	return reshapePlan{changes: changes, restores: restores, rescan: rescan}
}

// tolerateConversion keeps the values that a new type respelt from passing for edits.
func (ts *Tables) tolerateConversion(ly *ledger.Layer) error {
	if err := ts.Track(ly); err != nil {
		return err
	}
	altered := len(ly.Altered)
	s := ts.newScan(asNoise)
	if err := s.gather(ly, true); err != nil {
		return err
	}
	err := s.compareAll()
	ly.ForgetAltered(altered)
	return err
}

// sampleRows is how many rows are enough for [Tables.Sample].
const sampleRows = 100

// errSampled ends a read that has seen enough.
var errSampled = errors.New("enough rows were read")

// Sample returns the first rows of a layer's table as it is described now, each with its base row.
func (ts *Tables) Sample(ly *ledger.Layer, table *wire.Layer) (rows, base []wire.Row, err error) {
	err = ts.tx.Rows(table, nil, func(batch []wire.Row) error {
		rows = append(rows, batch...)
		if len(rows) >= sampleRows {
			return errSampled
		}
		return nil
	})
	if err != nil && !errors.Is(err, errSampled) {
		return nil, nil, err
	}
	keys := make([]wire.Row, len(rows))
	for n, row := range rows {
		keys[n] = make(wire.Row, len(ly.Columns))
		for _, i := range ly.Key {
			if at := table.Column(ly.Columns[i].Name); at >= 0 {
				keys[n][i] = row[at]
			}
		}
	}
	ids := ts.newScan(asDamage).identify(ly, keys)
	ts.Base.Prefetch(ly, ids)
	for _, id := range ids {
		base = append(base, ts.Base.Get(ly, id).InTable())
	}
	return rows, ts.Numbers.Local(ly, base...), nil
}
