package nodedir

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/postgis"
	"github.com/satchel-sync/satchel/internal/system/filedir"
)

// rescanEvery is the least time between two scans of all attachments. One run seals many times, and need not look
// at every file each time.
const rescanEvery = time.Minute

// Place returns where the node's attachments are.
func (d *Dir) Place() filedir.Place { return d.place }

func placeOf(dir string, c config) filedir.Place {
	p := filedir.Place{Base: dir, Inbox: filedir.Inbox(filepath.Join(dir, inboxDir))}
	for _, own := range slices.Concat(workingFiles, lastingFiles, []string{lockFile, filepath.Dir(identityFile)}) {
		p.Private = append(p.Private, filepath.Join(dir, own))
	}
	if database := c.database(dir); !postgis.IsURL(database) {
		p.Base = filepath.Dir(database)
		p.Private = append(p.Private, database, database+"-wal", database+"-shm", database+"-journal")
	}
	return p
}

// placeFiles puts attachments under the names that their rows give them, in short transactions. The next seal asks
// again for whatever it leaves undone.
func (d *Dir) placeFiles(ctx context.Context) {
	// A file that is placed or moved aside can be what an earlier name waits for.
	const passes = 3
	for range passes {
		again, err := d.placeFilesOnce(ctx)
		if err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "some files are not in their folders yet; the next run tries again", "error", err)
		}
		if err != nil || !again {
			return
		}
	}
}

// placeFilesOnce goes through the attachments' names once, and reports whether that changed any.
func (d *Dir) placeFilesOnce(ctx context.Context) (changed bool, _ error) {
	for from := ""; ; {
		var last string
		var notices []string
		var after followUp
		err := d.attempt(ctx, store.Seal, &after, func(db *replica.DB) error {
			last, notices = db.Files.PlaceAll(from)
			return nil
		})
		if err != nil {
			return false, err
		}
		for _, notice := range notices {
			slog.WarnContext(ctx, notice)
		}
		from = last
		changed = changed || after.files
		if last == "" {
			return changed, nil
		}
	}
}
