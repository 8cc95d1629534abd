package gpkg

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Sheet is one table of a report.
type Sheet struct {
	Layer *wire.Layer
	Rows  iter.Seq[[]wire.Row]
	// Style, unless nil, becomes the table's default.
	Style *wire.Style
	// Exact keeps the microseconds of times, for which the standard has no room.
	Exact bool
}

// CheckNew returns an error unless a new GeoPackage can be saved under a name.
func CheckNew(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already; name a new file", path)
	}
	if !strings.EqualFold(filepath.Ext(path), ".gpkg") {
		return fmt.Errorf("%s would be a GeoPackage; give it a name that ends in .gpkg", path)
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return fmt.Errorf("the folder %s does not exist; make it, or name another", filepath.Dir(path))
	}
	return nil
}

// Publish is [Report] for a new file, which has its name only once it is whole. If failure, which may be nil, then returns
// an error, the sheets were cut short.
func Publish(ctx context.Context, path string, sheets []Sheet, failure func() error) error {
	if err := CheckNew(path); err != nil {
		return err
	}
	partial := path + ".partial"
	_ = os.Remove(partial) // a killed run may have left it
	err := Report(ctx, partial, sheets)
	if err == nil && failure != nil {
		err = failure()
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", path, err), os.RemoveAll(partial))
	}
	return nil
}

// Report makes the GeoPackage at path hold the sheets, and empties its other
// tables. It works in place, so a map that has the file open keeps its layers.
func Report(ctx context.Context, path string, sheets []Sheet) (err error) {
	// Unlike Open, this stays connected.
	connect := func(path string) (*Store, error) { return open(path, lockWait) }
	if _, err := os.Stat(path); err != nil {
		connect = Create
	}
	s, err := connect(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(explain(s.path, err), s.Close()) }()
	s.conn.SetInterrupt(ctx)
	t := s.newTx(nil)
	if err := s.conn.Exec("PRAGMA foreign_keys = false; BEGIN IMMEDIATE"); err != nil {
		return err
	}
	tables, err := t.Tables()
	if err != nil {
		return err
	}
	for _, tb := range tables {
		if tb.Skip == "" && !tb.View {
			if err := s.conn.Run("DELETE FROM " + ident(tb.Name)); err != nil {
				return err
			}
		}
	}
	for _, sheet := range sheets {
		if err := t.writeSheet(sheet); err != nil {
			return err
		}
	}
	if err := t.register.updateCatalog(); err != nil {
		return err
	}
	return s.conn.Exec("COMMIT")
}

func (t *tx) writeSheet(sheet Sheet) error {
	sheet.Layer = withEveryDigit(sheet.Layer)
	name := sheet.Layer.Name
	if err := t.conn.Run("DROP TABLE IF EXISTS " + ident(name)); err != nil {
		return err
	}
	if err := t.Create(sheet.Layer, nil); err != nil {
		return err
	}
	for rows := range sheet.Rows {
		if !sheet.Exact {
			rows = withMilliseconds(sheet.Layer, rows)
		}
		if err := t.Apply(sheet.Layer, wire.Insert, rows); err != nil {
			return err
		}
	}
	if err := t.finish(sheet.Layer); err != nil || sheet.Style == nil {
		return err
	}
	return t.SetStyle(sheet.Layer, sheet.Style)
}

// withEveryDigit returns a definition under which no decimal is rounded to a double.
func withEveryDigit(l *wire.Layer) *wire.Layer {
	exact := *l
	exact.Columns = slices.Clone(l.Columns)
	for i := range exact.Columns {
		if c := &exact.Columns[i]; c.Type == wire.TypeDecimal && c.Size == 0 {
			c.Size = wire.ExactDigits + 1
		}
	}
	return &exact
}

// withMilliseconds returns rows whose times are cut to those.
func withMilliseconds(l *wire.Layer, rows []wire.Row) []wire.Row {
	rows = slices.Clone(rows)
	for i, c := range l.Columns {
		if c.Type != wire.TypeInstant && c.Type != wire.TypeWallTime {
			continue
		}
		for n, row := range rows {
			if row[i].Kind == wire.Text {
				rows[n] = slices.Clone(row)
				rows[n][i].Data = toMilliseconds(l, i, row[i].Data)
			}
		}
	}
	return rows
}
