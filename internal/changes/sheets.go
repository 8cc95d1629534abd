package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// plain returns the columns that def has, with no rule or default, and their places in a row.
func plain(def *wire.Layer) (columns []wire.Column, places []int) {
	for i, c := range def.Columns {
		if c.Dropped {
			continue
		}
		column := wire.Column{Name: c.Name, Type: c.Type, Comment: c.Comment, Spatial: c.Spatial}
		if c.Type == wire.TypeDecimal {
			column.Size = c.Size
		}
		columns, places = append(columns, column), append(places, i)
	}
	return columns, places
}

// pick returns the cells of a row at some places, with NULL for one that is not known.
func pick(row wire.Row, places []int) wire.Row {
	out := make(wire.Row, len(places))
	for n, i := range places {
		out[n] = cmp.Or(row[i], wire.Value{Kind: wire.Null})
	}
	return out
}

// Written is a layer in a snapshot.
type Written struct {
	Name string
	Rows int64
	// Foreign counts the rows with a geometry in another system than their layer's, which a GeoPackage cannot say.
	Foreign int64
}

// Snapshot writes to a new GeoPackage some layers as they were at a moment, each by its definition then.
func Snapshot(ctx context.Context, l *ledger.Ledger, path string, at Moment, defs map[*ledger.Layer]*wire.Layer) ([]*Written, error) {
	var sheets []gpkg.Sheet
	var written []*Written
	// Whoever is handed the file must be able to tell what it shows.
	comment := fmt.Sprintf("As of revision %d, %s", at.Seq, time.Unix(at.Since(l), 0).UTC().Format(time.RFC3339))
	for _, ly := range l.Layers.All() {
		def := defs[ly]
		if def == nil {
			continue
		}
		columns, places := plain(def)
		sheet := &wire.Layer{ID: ly.ID, Name: def.Name, Columns: columns, Numbered: def.Numbered, Comment: comment}
		for _, i := range def.Key {
			sheet.Key = append(sheet.Key, slices.Index(places, i))
		}
		count := &Written{Name: def.Name}
		written = append(written, count)
		sheets = append(sheets, gpkg.Sheet{Layer: sheet, Rows: func(yield func([]wire.Row) bool) {
			l.Progress.Start("writing "+def.Name, ly.Rows)
			for ids, records := range l.Base.Batches(ly) {
				rows := rowsAt(l, at, ly, ids, records)
				for i, row := range rows {
					rows[i] = pick(row, places)
					if slices.ContainsFunc(rows[i], func(v wire.Value) bool { return v.Kind == wire.Geometry && v.Num != 0 }) {
						count.Foreign++
					}
				}
				count.Rows += int64(len(rows))
				l.Progress.Add(int64(len(rows)))
				if len(rows) > 0 && !yield(rows) {
					return
				}
			}
		}})
	}
	return written, gpkg.Publish(ctx, path, sheets, l.Err)
}

// rowsAt returns those of a batch of rows that there were at a moment, as the table held them.
func rowsAt(l *ledger.Ledger, at Moment, ly *ledger.Layer, ids []string, records []ledger.Record) []wire.Row {
	then := at.rows(l, ly, ids, records)
	for i, r := range records {
		// A value that an editor has rounded is in the table until the next import writes it back.
		if at.Seq == l.Meta.Head.Seq && r.Fit == ledger.Altered {
			then[i] = r.Stored
		}
	}
	rows := l.Numbers.Local(ly, then...)
	for i := range rows {
		rows[i] = withFormerFiles(rows[i], then[i], records[i].Row)
	}
	return slices.DeleteFunc(rows, func(row wire.Row) bool { return row == nil })
}

// Draw writes to a new GeoPackage two styled layers for each that has changes: its features before, and after.
func Draw(ctx context.Context, l *ledger.Ledger, path string, set *Set, layers []*ledger.Layer) error {
	var sheets []gpkg.Sheet
	for _, ly := range layers {
		for range Shown(l, set, ly) {
			sheets = append(sheets, side(l, set, ly, false), side(l, set, ly, true))
			break
		}
	}
	if sheets == nil {
		return errors.Join(ErrNothing, l.Err())
	}
	return gpkg.Publish(ctx, path, sheets, l.Err)
}

// ErrNothing says that there is no change to draw, and so no file.
var ErrNothing = errors.New("nothing has changed")

// Kind names a change as the layers that [Draw] writes do.
func (c Change) Kind() string {
	if c.Conflict != "" {
		return "conflict"
	}
	return c.Op()
}

// Op returns "insert", "update" or "delete".
func (c Change) Op() string {
	return map[wire.Op]string{wire.Insert: "insert", wire.Update: "update", wire.Delete: "delete"}[ledger.OpOf(c.Before, c.After)]
}

func side(l *ledger.Ledger, set *Set, ly *ledger.Layer, after bool) gpkg.Sheet {
	columns, places := plain(&ly.Layer)
	def := &wire.Layer{ID: ly.ID, Name: ly.Name + "_before", Key: []int{0}, Numbered: true}
	if after {
		def.Name = ly.Name + "_after"
	}
	if ly.Retired {
		def.Name += fmt.Sprintf("_%08x", uint32(ly.ID))
	}
	for _, name := range []string{"diff_fid", "diff_op", "diff_changed", "diff_conflict"} {
		for slices.ContainsFunc(columns, func(c wire.Column) bool { return strings.EqualFold(c.Name, name) }) {
			name += "_"
		}
		def.Columns = append(def.Columns, wire.Column{Name: name, Type: wire.TypeText})
	}
	def.Columns = append(def.Columns, columns...)
	sheet := gpkg.Sheet{Layer: def, Rows: sideRows(l, set, ly, places, after)}
	if ly.Geometry() >= 0 {
		sheet.Style = &wire.Style{Name: "changes", QML: qgs.ChangeStyle(&ly.Layer, def.Columns[1].Name, after)}
	}
	return sheet
}

func sideRows(l *ledger.Ledger, set *Set, ly *ledger.Layer, places []int, after bool) iter.Seq[[]wire.Row] {
	text := func(s string) wire.Value {
		if s == "" {
			return wire.Value{Kind: wire.Null}
		}
		return wire.TextValue(s)
	}
	return func(yield func([]wire.Row) bool) {
		// A feature has the same number in both layers.
		var fid int64
		for batch := range Shown(l, set, ly) {
			var rows []wire.Row
			for _, local := range batch {
				c := local.Change
				fid++
				row := c.Before
				if after {
					row = c.After
				}
				if row != nil {
					head := wire.Row{wire.IntValue(fid), text(c.Kind()), text(changedColumns(ly, c)), text(Reason(l, c))}
					rows = append(rows, append(head, pick(row, places)...))
				}
			}
			if rows != nil && !yield(rows) {
				return
			}
		}
	}
}

// Reason says why a change does not go in, or is empty if it does.
func Reason(l *ledger.Ledger, c Change) string {
	if c.Conflict == "" {
		return ""
	}
	return l.Conflicts.Get(c.Conflict).Words()
}

func changedColumns(ly *ledger.Layer, c Change) string {
	var names []string
	if c.Before != nil && c.After != nil {
		for i, v := range ly.Diff(c.Before, c.After) {
			if v.Kind != wire.Unset {
				names = append(names, ly.Columns[i].Name)
			}
		}
	}
	return strings.Join(names, ", ")
}
