package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// plan is the edits that the demo makes, chosen to suit the data.
type plan struct {
	layer wire.Layer
	// columns are two that can be changed freely.
	columns []int
	// rows are the one to merge, the one to clash on, and one to copy.
	rows []wire.Row
	// adds says that each unit can also add a row, since the layer numbers its rows and has no unique column.
	adds bool
}

// withDatabase opens the node in dir, and runs fn in one transaction.
func withDatabase(ctx context.Context, dir string, level store.Level, fn func(*replica.DB) error) error {
	s, err := nodedir.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(s.Do(ctx, level, fn), s.Close())
}

// makePlan picks the largest layer that has room for the edits.
func makePlan(ctx context.Context, central string) (p *plan, err error) {
	err = withDatabase(ctx, central, store.Seal, func(db *replica.DB) error {
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		largestFirst := func(a, b *ledger.Layer) int { return cmp.Compare(b.Rows, a.Rows) }
		for _, ly := range slices.SortedStableFunc(slices.Values(db.Layers.Synced()), largestFirst) {
			p = &plan{layer: ly.Layer, columns: freeColumns(ly), adds: ly.Numbered && ly.Table.Unique == nil}
			for _, r := range db.Base.All(ly) {
				p.rows = append(p.rows, r.Row)
				if len(p.rows) == 3 {
					break
				}
			}
			if len(p.rows) >= 2 && len(p.columns) >= 2 {
				return nil
			}
		}
		return errors.New("the demo needs a table with two rows, and two text, number or geometry columns that are not keys; " +
			"try it with no file")
	})
	return p, err
}

// freeColumns returns the columns that no key, reference or unique index constrains. It lists attributes first, since
// they are easier to read than geometry.
func freeColumns(ly *ledger.Layer) (columns []int) {
	var shapes []int
	for i, c := range ly.Columns {
		linked := slices.ContainsFunc(ly.References, func(r wire.Reference) bool { return slices.Contains(r.Columns, i) })
		if linked || ly.IsKey(i) || slices.Contains(ly.Table.Unique, i) {
			continue
		}
		switch c.Type {
		case wire.TypeText, wire.TypeInt16, wire.TypeInt32, wire.TypeInt64, wire.TypeFloat64:
			columns = append(columns, i)
		case wire.TypeGeometry:
			shapes = append(shapes, i)
		}
	}
	return append(columns, shapes...)
}

// value is what a unit, which is side 0 or 1, types into a column of a row.
func (p *plan) value(unit string, side, row, column int) wire.Value {
	old := p.rows[row][column]
	switch p.layer.Columns[column].Type {
	case wire.TypeText:
		return wire.TextValue(unit)
	case wire.TypeGeometry:
		return p.rows[1-row][column]
	case wire.TypeFloat64:
		if old.Kind == wire.Float {
			return wire.FloatValue(old.Float() + float64(1+side))
		}
		fallthrough
	default:
		return wire.IntValue(old.Num + int64(1+side))
	}
}

func (p *plan) cell(row wire.Row, column int) string {
	text := []rune(node.Cell{Value: row[column]}.String())
	if len(text) > 30 {
		text = append(text[:27], []rune("...")...)
	}
	return fmt.Sprintf("%s = %s", p.layer.Columns[column].Name, string(text))
}

func (p *plan) name(row wire.Row) string {
	return fmt.Sprintf("%s %s", p.layer.Name, node.Cell{Value: row[p.layer.Key[0]]})
}

// edit writes to a unit's table as an editor does: only the triggers know of it.
func (p *plan) edit(ctx context.Context, unit string, side int, say func(string)) (err error) {
	dir, err := nodedir.Open(unit)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	return dir.AsEditor(ctx, func(tx store.Tx) error {
		// In the first row each unit changes a column of its own, and in the second both change the same one.
		for row, column := range []int{p.columns[side], p.columns[0]} {
			patch := p.layer.KeyOf(p.rows[row])
			patch[column] = p.value(unit, side, row, column)
			if err := tx.Apply(&p.layer, wire.Update, []wire.Row{patch}); err != nil {
				return fmt.Errorf("the demo's edit of %s does not suit this file: %w", p.name(patch), err)
			}
			say(fmt.Sprintf("%s sets %s in %s", unit, p.cell(patch, column), p.name(patch)))
		}
		if !p.adds {
			return nil
		}
		key, err := tx.Advance(&p.layer, 1)
		if err != nil {
			return err
		}
		row := slices.Clone(p.rows[len(p.rows)-1])
		row[p.layer.Key[0]] = wire.IntValue(key)
		say(fmt.Sprintf("%s adds %s", unit, p.name(row)))
		return tx.Apply(&p.layer, wire.Insert, []wire.Row{row})
	})
}

// showMerge reads the merged row from a node's table.
func (p *plan) showMerge(ctx context.Context, dir string, say func(string)) error {
	return withDatabase(ctx, dir, store.Read, func(db *replica.DB) error {
		return db.Tables.Catalog().Rows(&p.layer, p.rows[:1], func(rows []wire.Row) error {
			merged := rows[0]
			first, second := p.columns[0], p.columns[1]
			say(fmt.Sprintf("%-5s has %s with %s, %s", dir, p.name(merged), p.cell(merged, first), p.cell(merged, second)))
			return nil
		})
	})
}
