package gpkg

import (
	"context"
	"errors"

	"github.com/satchel-sync/satchel/internal/wire"
)

// ReadAll hands over the rows of every table that could be synced, in a GeoPackage that need not belong to a node.
func ReadAll(ctx context.Context, path string, fn func(*wire.Layer, []wire.Row) error) (err error) {
	s, err := open(path, lockWait)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(explain(s.path, err), s.Close()) }()
	s.conn.SetInterrupt(ctx)
	t := s.newTx(nil)
	tables, err := t.Tables()
	if err != nil {
		return err
	}
	for _, table := range tables {
		if table.Skip != "" {
			continue
		}
		d, err := t.Describe(table.Name, nil)
		if err != nil {
			return err
		}
		if err := t.Rows(&d.Layer, nil, func(rows []wire.Row) error { return fn(&d.Layer, rows) }); err != nil {
			return err
		}
	}
	return nil
}
