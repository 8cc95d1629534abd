package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// StylesTable is where QGIS keeps styles.
const StylesTable = "layer_styles"

// Directs reports whether this node's changes to the set-up are the network's.
func (l *Ledger) Directs() bool { return l.IsCentral() || l.Meta.Admin }

// columnChanges lists what turns a table with the columns before into the layer's.
func columnChanges(before, after []wire.Column) (changes []store.ColumnChange) {
	for i := range after {
		c := store.ColumnChange{New: &after[i]}
		if i < len(before) && !before[i].Dropped {
			c.Old = &before[i]
			c.Retyped = c.Old.Type != c.New.Type || c.Old.Size != c.New.Size || c.Old.Declared != c.New.Declared
		}
		if c.New.Dropped {
			c.New = nil
		}
		if (c.Old == nil) != (c.New == nil) || c.Old != nil && c.New != nil && (c.Retyped || c.Old.Name != c.New.Name) {
			changes = append(changes, c)
		}
	}
	// Drops come first, since another column may take the name.
	slices.SortStableFunc(changes, func(a, b store.ColumnChange) int { return int(flag(a.New != nil)) - int(flag(b.New != nil)) })
	return changes
}

// Reshape gives a table the columns of its layer's new definition. sealed says
// that the table holds no unsealed edit, so that whatever differs afterwards is
// the database's doing. If the table cannot be changed, the layer is held.
func (l *Ledger) Reshape(ly *Layer, sealed bool) error {
	if ly.Shape == nil {
		return nil
	}
	changes, restores := columnChanges(ly.Shape, ly.Columns), false
	for i, c := range ly.Shape {
		restores = restores || c.Dropped && i < len(ly.Columns) && !ly.Columns[i].Dropped
	}
	changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool { return c.New == nil && slices.Contains(ly.Ignored, c.Old.Name) })
	if !sealed {
		// A column that may hold an unsealed edit stays, as a local one.
		changes = slices.DeleteFunc(changes, func(c store.ColumnChange) bool { return c.New == nil && !l.Directs() || c.Old == nil && restores })
	}
	// A local column of the same name may hold values of its own, which are edits.
	rescan := l.IsCentral() || !sealed || slices.ContainsFunc(changes, func(c store.ColumnChange) bool {
		return c.Old == nil && slices.Contains(ly.Table.Extra, c.New.Name)
	})
	for i, c := range changes {
		if c.Old == nil && ly.offered(c.New) {
			old := *c.New
			old.Name = c.New.AddedAs
			changes[i].Old, rescan = &old, true
		}
	}
	err := l.Try(func() error {
		if err := l.Tx.Alter(&ly.Layer, changes); err != nil {
			return err
		}
		ly.Shape, ly.Declared, ly.Rescan = nil, nil, ly.Rescan || rescan
		if rescan || !restores && !slices.ContainsFunc(changes, func(c store.ColumnChange) bool { return c.Retyped }) {
			return nil
		}
		if restores {
			return l.putBack(ly)
		}
		return l.tolerateConversion(ly)
	})
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		ly.Held, ly.Table = unfit.Reason, store.Table{}
		return nil
	}
	return err
}

// offered reports whether the table has a new column under the name by which this
// node proposed it. Central has renamed it since, and a second one would leave its values behind.
func (ly *Layer) offered(c *wire.Column) bool {
	name := c.AddedAs
	return slices.Contains(ly.Proposed, name) && !slices.Contains(ly.Ignored, name) && ly.Column(name) < 0 &&
		slices.Contains(ly.Table.Extra, name) && !slices.Contains(ly.Table.Extra, c.Name)
}

// tolerateConversion keeps the values that a new type respelt from passing for edits.
func (l *Ledger) tolerateConversion(ly *Layer) error {
	if err := l.Track(ly); err != nil {
		return err
	}
	altered, s := ly.Altered, l.newSurvey(noise)
	if err := s.gather(ly, true); err != nil {
		return err
	}
	err := s.conclude()
	ly.Altered = altered
	return err
}

// Growth is what is new about a table. If it has no style and no relations, that is its columns.
type Growth struct {
	Style *wire.Style
	// Relations may be known already, or lead to no layer.
	Relations []store.ForeignKey
	// foreignSum is set if they are the table's own foreign keys.
	foreignSum uint64
}

// grownError stops a seal, which runs again once what is new is ordered.
type grownError struct {
	layer  *Layer
	growth Growth
}

func (*grownError) Error() string { return "a layer has new columns, foreign keys or a new style" }

// grow orders what is new. Whatever becomes of that, it is not ordered again.
func (l *Ledger) grow(ly *Layer, g Growth) error {
	if g.Style != nil {
		ly.StyleSum = styleSum(g.Style)
	}
	ly.ForeignSum = cmp.Or(g.foreignSum, ly.ForeignSum)
	return l.Grow(l, ly, g)
}

// Unsynced names the table's columns that are neither the layer's, nor ignored, nor on their way to central.
func (ly *Layer) Unsynced() []string {
	return slices.DeleteFunc(slices.Clone(ly.Table.Extra), func(name string) bool {
		return spelling.FindName(name, ly.Ignored) >= 0 || slices.Contains(ly.Proposed, name)
	})
}

// checkShape finds, where the set-up is made, what was done to a table itself.
func (l *Ledger) checkShape(ly *Layer, confirmed bool) error {
	if ly.Declared == nil || confirmed || !l.Directs() {
		ly.Declared = ly.Table.Declared
	}
	if !l.Directs() {
		return nil
	}
	for i, declared := range ly.Declared {
		if c := ly.Columns[i]; !c.Dropped && declared != ly.Table.Declared[i] {
			return hold(ly, fmt.Sprintf("its column %q was %s, and is now %s; %s", c.Name, declared, ly.Table.Declared[i], setRemedy))
		}
	}
	if len(ly.Unsynced()) > 0 {
		return &grownError{layer: ly}
	}
	if err := l.checkForeignKeys(ly); err != nil || l.stylesTravelAsRows() {
		return err
	}
	style, err := l.Tx.Style(&ly.Layer)
	if style != nil && styleSum(style) != ly.StyleSum {
		return &grownError{ly, Growth{Style: style}}
	}
	return err
}

const setRemedy = "if that is meant, `satchel layer set` sends the change to every unit"

func styleSum(s *wire.Style) uint64 { return xxhash.Sum64String(s.Name + "\x00" + s.QML) }

func (l *Ledger) stylesTravelAsRows() bool {
	return slices.ContainsFunc(l.layers, func(ly *Layer) bool { return ly.Name == StylesTable })
}

// Restyle makes the style in each layer's definition the default here, once.
func (l *Ledger) Restyle() error {
	for _, ly := range l.layers {
		if ly.Style == nil || !ly.usable() || ly.Styled == styleSum(ly.Style) || l.stylesTravelAsRows() {
			continue
		}
		if ly.Styled = styleSum(ly.Style); ly.Styled == ly.StyleSum {
			continue // it was made here
		}
		if err := l.Tx.SetStyle(&ly.Layer, ly.Style); err != nil {
			return err
		}
		// The database may respell XML, and that must not pass for a new style.
		if stored, err := l.Tx.Style(&ly.Layer); err != nil {
			return err
		} else if stored != nil {
			ly.StyleSum = styleSum(stored)
		}
	}
	return nil
}

// Retire takes a layer out of sync, and leaves its table. The definition stays,
// for the edits and conflicts that still name it.
func (l *Ledger) Retire(ly *Layer) error {
	if !l.IsCentral() && !ly.Absent && !ly.Unheard {
		if err := l.Tx.Unlink(&ly.Layer); err != nil {
			return err
		}
	}
	if err := l.Tx.Untrack(&ly.Layer); err != nil {
		return err
	}
	folders := ly.folders()
	ly.Retired, ly.Stale, ly.Held, ly.Dropped, ly.Locked, ly.Table = true, true, "", false, false, store.Table{}
	l.arrange()
	l.recite(ly, folders)
	return nil
}

// errSampled ends a read that has seen enough.
var errSampled = errors.New("enough rows were read")

// Sample returns the first rows of a layer's table as it is described now, each with its base row.
func (l *Ledger) Sample(ly *Layer, table *wire.Layer) (rows, base []wire.Row, err error) {
	err = l.Tx.Rows(table, nil, func(batch []wire.Row) error {
		if rows = append(rows, batch...); len(rows) >= 100 {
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
	ids := l.newSurvey(damage).identify(ly, keys)
	l.Prefetch(ly, ids)
	for _, id := range ids {
		base = append(base, l.Record(ly, id).InTable())
	}
	return rows, l.Local(ly, base...), nil
}
