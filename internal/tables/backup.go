package tables

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

var errStopped = errors.New("the backup stopped")

// Backups is a folder for the rows of tables that are replaced.
type Backups struct {
	// Home is the node's folder.
	Home string
	// Dir is the name of the backups' folder within Home. If it is empty, no backup is made.
	Dir string
	// Context stops the writing of a backup when it is cancelled.
	Context context.Context
}

// SkipBackups has BackUp do nothing, in a transaction that will be undone.
func (ts *Tables) SkipBackups() { ts.config.Backups = Backups{} }

// BackUp copies a layer's table, with all its columns, to a GeoPackage in the node's folder.
func (ts *Tables) BackUp(ly *ledger.Layer) error {
	to := ts.config.Backups
	if to.Dir == "" {
		return nil
	}
	d, err := ts.tx.Describe(ts.NameOf(ly), nil)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(to.Home, to.Dir), 0o777); err != nil {
		return err
	}
	// The layer's name may not be one that a file can have.
	file := fmt.Sprintf("%s-%08x-%d.gpkg", ts.Now.Format("2006-01-02-150405"), uint32(ly.ID), ts.Position().Seq)
	name := filepath.Join(to.Dir, file)
	// An import that was postponed may have saved the table in this same second.
	for n := 2; exists(filepath.Join(to.Home, name)); n++ {
		name = filepath.Join(to.Dir, fmt.Sprintf("%s-%d.gpkg", strings.TrimSuffix(file, ".gpkg"), n))
	}
	var readErr error
	rows := func(yield func([]wire.Row) bool) {
		readErr = ts.tx.Rows(&d.Layer, nil, func(rows []wire.Row) error {
			if !yield(rows) {
				return errStopped
			}
			return nil
		})
	}
	path := filepath.Join(to.Home, name)
	err = gpkg.Report(to.Context, path, []gpkg.Sheet{{Layer: &d.Layer, Rows: rows, Exact: true}})
	err = errors.Join(err, readErr)
	if err != nil {
		return fmt.Errorf("saving the rows of %s to %s: %w", ly.Name, path, err)
	}
	ly.BackedUp(name)
	return nil
}

// BackUpApart saves each table that has rows which are no edits to send, and which the next answer takes out.
func (ts *Tables) BackUpApart() error {
	for _, ly := range ts.Layers.Synced() {
		if ts.Base.Count(ly, ledger.Apart) == 0 || ly.Frozen() || ly.Absent {
			continue
		}
		if err := ts.BackUp(ly); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
