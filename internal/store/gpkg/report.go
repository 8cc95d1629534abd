package gpkg

import (
	"context"
	"errors"
	"iter"
	"os"
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Sheet is one table of a report.
type Sheet struct {
	Layer *wire.Layer
	Rows  iter.Seq[[]wire.Row]
}

// Report makes the GeoPackage at path hold the sheets, and empties its other
// tables. It works in place, so a map that has the file open keeps its layers.
func Report(ctx context.Context, path string, sheets []Sheet) (err error) {
	// Unlike Open, this stays connected.
	connect := open
	if _, err := os.Stat(path); err != nil {
		connect = Create
	}
	s, err := connect(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(s.explain(err), s.Close()) }()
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
		if err := t.Apply(sheet.Layer, wire.Insert, rows); err != nil {
			return err
		}
	}
	return t.finish(sheet.Layer)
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
