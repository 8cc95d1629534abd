package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

var errStopped = errors.New("the backup stopped")

// backUp copies a layer's table, with all its columns, to a GeoPackage in the node's folder.
func (s *Dir) backUp(ctx context.Context, l *ledger.Ledger, ly *ledger.Layer) (string, error) {
	d, err := l.Tx.Describe(orders.TableOf(l, ly), nil)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(s.Path(backupDir), 0o777); err != nil {
		return "", err
	}
	// The layer's name may not be one that a file can have.
	name := filepath.Join(backupDir, fmt.Sprintf("%s-%08x-%d.gpkg", l.Now.Format("2006-01-02-150405"), uint32(ly.ID), l.Position().Seq))
	var unread error
	err = gpkg.Report(ctx, s.Path(name), []gpkg.Sheet{{Layer: &d.Layer, Rows: func(yield func([]wire.Row) bool) {
		unread = l.Tx.Rows(&d.Layer, nil, func(rows []wire.Row) error {
			if !yield(rows) {
				return errStopped
			}
			return nil
		})
	}}})
	if err = errors.Join(err, unread); err != nil {
		return "", fmt.Errorf("saving the rows of %s to %s: %w", ly.Name, s.Path(name), err)
	}
	return name, nil
}
