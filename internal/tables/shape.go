package tables

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Reshape gives a table the columns of its layer's new definition. sealed says
// that the table holds no unsealed edit, so that whatever differs afterwards is
// the database's doing. If the table cannot be changed, the layer is held.
func (ts *Tables) Reshape(ly *ledger.Layer, sealed bool) error {
	if ly.Shape == nil {
		return nil
	}
	changes, restores := ledger.ColumnChanges(ly.Shape, ly.Columns), false
	for i, c := range ly.Shape {
		restores = restores || c.Dropped && i < len(ly.Columns) && !ly.Columns[i].Dropped
	}
	changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool { return c.New == nil && slices.Contains(ly.Ignored, c.Old.Name) })
	if !sealed {
		// A column that may hold an unsealed edit stays, as a local one.
		changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool { return c.New == nil && !ts.Directs() || c.Old == nil && restores })
	}
	// A local column of the same name may hold values of its own, which are edits.
	rescan := ts.IsCentral() || !sealed || slices.ContainsFunc(changes, func(c store.ColumnChange) bool {
		return c.Old == nil && slices.Contains(ly.Table.Extra, c.New.Name)
	})
	for i, c := range changes {
		if c.Old == nil && ly.HasUnderProposedName(c.New) {
			old := *c.New
			old.Name = c.New.AddedAs
			changes[i].Old, rescan = &old, true
		}
	}
	err := ts.Try(func() error {
		if err := ts.tx.Alter(&ly.Layer, changes); err != nil {
			return err
		}
		ly.Reshaped(rescan)
		ly.AcceptTypes(nil)
		if rescan || !restores && !slices.ContainsFunc(changes, func(c store.ColumnChange) bool { return c.Retyped }) {
			return nil
		}
		if restores {
			return ts.PutBack(ly)
		}
		return ts.tolerateConversion(ly)
	})
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Hold(unfit.Reason)
		ly.ForgetTable()
		return nil
	}
	return err
}

// tolerateConversion keeps the values that a new type respelt from passing for edits.
func (ts *Tables) tolerateConversion(ly *ledger.Layer) error {
	if err := ts.Track(ly); err != nil {
		return err
	}
	altered, s := len(ly.Altered), ts.newSurvey(noise)
	if err := s.gather(ly, true); err != nil {
		return err
	}
	err := s.conclude()
	ly.ForgetAltered(altered)
	return err
}

// Growth is what is new about a table. If it has no style and no relations, that is its columns.
type Growth struct {
	Layer *ledger.Layer
	Style *wire.Style
	// Relations may be known already, or lead to no layer.
	Relations []store.ForeignKey
	// foreignSum is set if they are the table's own foreign keys.
	foreignSum uint64
}

// grownError stops a seal, which runs again once what is new is ordered.
type grownError struct{ Growth }

func (*grownError) Error() string { return "a layer has new columns, foreign keys or a new style" }

// markRead keeps what is new from being ordered again, whatever becomes of the order.
func (g Growth) markRead() {
	if g.Style != nil {
		g.Layer.StyleRead(styleSum(g.Style))
	}
	if g.foreignSum != 0 {
		g.Layer.ForeignKeysRead(g.foreignSum)
	}
}

// checkShape finds, where the set-up is made, what was done to a table itself.
func (ts *Tables) checkShape(ly *ledger.Layer, confirmed bool) error {
	if ly.Declared == nil || confirmed || !ts.Directs() {
		ly.AcceptTypes(ly.Table.Declared)
	}
	if !ts.Directs() {
		return nil
	}
	for i, declared := range ly.Declared {
		if c := ly.Columns[i]; !c.Dropped && declared != ly.Table.Declared[i] {
			return hold(ly, fmt.Sprintf("its column %q was %s, and is now %s; %s", c.Name, declared, ly.Table.Declared[i], setRemedy))
		}
	}
	if len(ly.Unsynced()) > 0 {
		return &grownError{Growth{Layer: ly}}
	}
	if err := ts.checkForeignKeys(ly); err != nil || ts.stylesTravelAsRows() {
		return err
	}
	style, err := ts.tx.Style(&ly.Layer)
	if style != nil && styleSum(style) != ly.StyleSum {
		return &grownError{Growth{Layer: ly, Style: style}}
	}
	return err
}

const setRemedy = "if that is meant, `satchel layer set` sends the change to every unit"

func styleSum(s *wire.Style) uint64 { return xxhash.Sum64String(s.Name + "\x00" + s.QML) }

func (ts *Tables) stylesTravelAsRows() bool {
	return slices.ContainsFunc(ts.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Name == ledger.StylesTable })
}

// Restyle makes the style in each layer's definition the default here, once.
func (ts *Tables) Restyle() error {
	for _, ly := range ts.Layers.Synced() {
		if ly.Style == nil || !ly.Usable() || ly.Styled == styleSum(ly.Style) || ts.stylesTravelAsRows() {
			continue
		}
		ly.StyleArrived(styleSum(ly.Style))
		if ly.Styled == ly.StyleSum {
			continue // it was made here
		}
		if err := ts.tx.SetStyle(&ly.Layer, ly.Style); err != nil {
			return err
		}
		// The database may respell XML, and that must not pass for a new style.
		if stored, err := ts.tx.Style(&ly.Layer); err != nil {
			return err
		} else if stored != nil {
			ly.StyleRead(styleSum(stored))
		}
	}
	return nil
}

// Retire takes a layer out of sync, and leaves its table. The definition stays,
// for the edits and conflicts that still name it.
func (ts *Tables) Retire(ly *ledger.Layer) error {
	if !ts.IsCentral() && !ly.Absent && !ly.Unheard {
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

// errSampled ends a read that has seen enough.
var errSampled = errors.New("enough rows were read")

// Sample returns the first rows of a layer's table as it is described now, each with its base row.
func (ts *Tables) Sample(ly *ledger.Layer, table *wire.Layer) (rows, base []wire.Row, err error) {
	err = ts.tx.Rows(table, nil, func(batch []wire.Row) error {
		rows = append(rows, batch...)
		if len(rows) >= 100 {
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
	ids := ts.newSurvey(damage).identify(ly, keys)
	ts.Base.Prefetch(ly, ids)
	for _, id := range ids {
		base = append(base, ts.Base.Get(ly, id).InTable())
	}
	return rows, ts.Numbers.Local(ly, base...), nil
}
