package tables

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// guard returns which edits a layer's triggers are to refuse on this node, with the messages that editors then see.
func (ts *Tables) guard(ly *ledger.Layer) store.Guard {
	g := store.Guard{
		Locked: "This feature is in conflict, and is locked until that is resolved. Run: satchel conflicts list",
	}
	switch name := ts.Meta.Node.Name; {
	case ts.IsCentral():
		g.Derived = ly.View
		// QGIS must be able to save a style.
		if !ts.Meta.AllowEdits && ly.Name != ledger.StylesTable {
			g.All = "This layer is synced by satchel, and central's copy is locked. " +
				"Edit it at a unit, or run: satchel config allow-edits true"
		}
	case ly.Mode == policy.Publish && (!ts.Meta.Admin || ly.View):
		g.All = fmt.Sprintf("The layer %s is published by headquarters, and is read-only here. "+
			"Ask your administrator to make this change.", ly.Name)
	case ly.Mode == policy.Backup:
		g.OwnerColumn = ly.Columns[ly.Owner].Name
		g.Owner = name
		g.Foreign = fmt.Sprintf("In the layer %s you can edit only the features of %s. "+
			"Leave the field %s empty, or set it to %[2]s.", ly.Name, name, g.OwnerColumn)
	}
	return g
}

// Track checks a layer's table and installs its triggers.
func (ts *Tables) Track(ly *ledger.Layer) error {
	table, err := ts.tx.Track(&ly.Layer, ts.guard(ly))
	ly.Inspected(table)
	return err
}

// TrackTogether calls track for each layer that is wanted. That may call [Tables.Track] or [Tables.Adopt] once, and no more.
func (ts *Tables) TrackTogether(wanted func(*ledger.Layer) bool, track func(*ledger.Layer) error) error {
	return ts.tx.TrackTogether(func() error {
		for _, ly := range ts.Layers.Synced() {
			if !wanted(ly) {
				continue
			}
			if err := track(ly); err != nil {
				return err
			}
		}
		return nil
	})
}

// Adopt takes the rows that a new layer's table holds at central as its base.
func (ts *Tables) Adopt(ly *ledger.Layer) error {
	if err := ts.Track(ly); err != nil {
		return err
	}
	ly.TableExists()
	rules, err := ly.Table.Rules()
	if err != nil {
		return err
	}
	ly.RulesRead(rules)
	ts.Progress.Start("reading "+ly.Name, 0)
	err = ts.tx.Rows(&ly.Layer, nil, func(rows []wire.Row) error {
		ts.TrimCaches()
		ts.Numbers.ToWire(ly, rows)
		for _, row := range rows {
			if err := ly.Check(row); err != nil {
				return err
			}
			ts.Base.StoreOwn(ly, ly.Identity(row), ledger.Record{}, ledger.Record{Row: row})
		}
		ts.Progress.Add(int64(len(rows)))
		return ts.Err()
	})
	if err != nil || !ly.Numbered {
		return err
	}
	ly.NoteSequence()
	next, err := ts.tx.Advance(&ly.Layer, 1)
	ly.NumberedUpTo(next)
	return err
}

// TrackNew installs the triggers of a table whose layer is about to be ordered.
func (ts *Tables) TrackNew(def *wire.Layer) error {
	_, err := ts.tx.Track(def, store.Guard{})
	return err
}

// Retire takes a layer out of sync, and leaves its table. The definition stays,
// for the edits and conflicts that still name it.
func (ts *Tables) Retire(ly *ledger.Layer) error {
	if !ts.IsCentral() && !ly.Absent && !ly.AwaitsCentral {
		if err := ts.tx.Unlink(&ly.Layer); err != nil {
			return err
		}
	}
	if err := ts.tx.Untrack(&ly.Layer); err != nil {
		return err
	}
	ts.Ledger.Retire(ly)
	return nil
}

// Detach removes satchel's triggers and tables from the database. The caller may do nothing more in the transaction
// but end it.
func (ts *Tables) Detach() error {
	for _, ly := range ts.Layers.All() {
		if err := ts.tx.Untrack(&ly.Layer); err != nil {
			return err
		}
	}
	ts.detached = true
	return ts.tx.Uninstall()
}

// Detached reports whether Detach was called.
func (ts *Tables) Detached() bool { return ts.detached }
