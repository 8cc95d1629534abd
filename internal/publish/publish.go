// Package publish carries QGIS projects and other files from where an administrator keeps them to where a crew opens them.
//
// A publisher reads a project or a folder into pieces (gather.go, project.go), and reads it again when it changes (refresh.go).
// Central lists for each unit what that may have (offer.go). The unit puts the files in place (deliver.go), and points
// the project at its own database (database.go). Files are read and written outside of any transaction.
package publish

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Store returns the folder of a node's pieces.
func Store(d *nodedir.Dir) pieces.Store {
	return pieces.Store{Inbox: filedir.Inbox(d.Path(nodedir.PiecesDir))}
}

// Stock returns the pieces that a node has, in its store and in the files that it has put in place.
func Stock(d *nodedir.Dir, db *replica.DB) *pieces.Stock {
	stock := pieces.NewStock(Store(d))
	for path, p := range db.Shelf.AllPlaced() {
		if p.Found != nil {
			list, _ := db.Shelf.Pieces(*p.Found)
			stock.SetFile(d.Place().Path(path), list)
		}
	}
	return stock
}

// Distrust has the files read again that stock has found to be changed.
func Distrust(d *nodedir.Dir, db *replica.DB, stock *pieces.Stock) {
	for path, p := range db.Shelf.AllPlaced() {
		if stock.Changed[d.Place().Path(path)] {
			p.Stamp = ""
			db.Shelf.PutPlaced(path, p)
		}
	}
}

// Due reports whether [Tend] may have anything to do.
func Due(d *nodedir.Dir, db *replica.DB) bool {
	return db.Meta.Shelf || !db.IsCentral() && db.Meta.ProjectSetup != setupSum(d, db)
}

// Tend brings the node's shelf up to date with its disk. It reads again what the node publishes and has changed, puts in
// place what has arrived, and records what is lacking. A file that is at fault is reported by status, and is no error.
func Tend(ctx context.Context, d *nodedir.Dir) error {
	return exclusively(ctx, d, func() error {
		if d.IsCentral() || d.Keys().Chain.Admin() {
			if err := refresh(ctx, d); err != nil {
				return err
			}
		}
		if !d.IsCentral() {
			if err := deliver(ctx, d); err != nil {
				return err
			}
		}
		return d.Do(ctx, store.Seal, func(db *replica.DB) error {
			takeStock(d, db)
			return nil
		})
	})
}

// exclusively keeps other runs from the store and the published files, so that none sweeps up what another has just read.
func exclusively(ctx context.Context, d *nodedir.Dir, fn func() error) error {
	release, err := d.Job("publishing").Await(ctx)
	if err != nil {
		return err
	}
	defer release()
	return fn()
}

// isOwn reports whether this node reads an entry from its own disk or database.
func isOwn(e *shelf.Entry) bool { return e.Origin.Path != "" }

// inside returns a path relative to a folder, with slashes. ok is false if it lies outside.
func inside(folder, path string) (relative string, ok bool) {
	relative, err := filepath.Rel(realPath(folder), realPath(path))
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// realPath follows the links in a path that exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a working folder nothing can be opened either
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// sets returns the name of each set among files, once.
func sets(files []wire.PublishedFile) (names []string) {
	for _, f := range files {
		names = append(names, f.Set())
	}
	slices.Sort(names)
	return slices.Compact(names)
}
