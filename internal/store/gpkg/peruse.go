package gpkg

import (
	"context"
	"errors"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Peruse reads every table of a GeoPackage that is no node's.
func Peruse(ctx context.Context, path string, fn func(*wire.Layer, []wire.Row) error) (err error) {
	s, err := open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(s.explain(err), s.Close()) }()
	s.conn.SetInterrupt(ctx)
	t := s.newTx(nil)
	tables, err := t.Tables()
	for _, table := range tables {
		var d *store.Description
		if table.Skip != "" {
			continue
		}
		if d, err = t.Describe(table.Name, nil); err == nil {
			err = t.Rows(&d.Layer, nil, func(rows []wire.Row) error { return fn(&d.Layer, rows) })
		}
		if err != nil {
			break
		}
	}
	return err
}
