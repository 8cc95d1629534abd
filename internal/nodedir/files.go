package nodedir

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/postgis"
)

// rescanEvery spares the many seals of one run from each looking at every file.
const rescanEvery = time.Minute

// Place returns where the node's attachments are.
func (s *Dir) Place() filedir.Place { return s.place }

func placeOf(dir string, c config) filedir.Place {
	p := filedir.Place{Base: dir, Inbox: filedir.Inbox(filepath.Join(dir, inboxDir))}
	for _, own := range slices.Concat(workingFiles, lastingFiles, []string{lockFile, filepath.Dir(identityFile)}) {
		p.Private = append(p.Private, filepath.Join(dir, own))
	}
	if database := c.database(dir); !postgis.IsURL(database) {
		p.Base, p.Private = filepath.Dir(database), append(p.Private, database, database+"-wal", database+"-shm", database+"-journal")
	}
	return p
}

// placeFiles puts files in their places, in short transactions. What it leaves undone, the next seal asks for again.
func (s *Dir) placeFiles(ctx context.Context) {
	// A file that is placed or moved aside can be what an earlier name waits for.
	const passes = 3
	for range passes {
		again, err := s.shelveAll(ctx)
		if err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "some files are not in their folders yet; the next run tries again", "error", err)
		}
		if err != nil || !again {
			return
		}
	}
}

// shelveAll goes through the names once, and reports whether that changed any.
func (s *Dir) shelveAll(ctx context.Context) (changed bool, _ error) {
	for from := ""; ; {
		var last string
		var notices []string
		var after followUp
		err := s.do(ctx, store.Seal, &after, func(db *replica.DB) error {
			last, notices = db.Files.PlaceAll(from)
			return nil
		})
		if err != nil {
			return false, err
		}
		for _, notice := range notices {
			slog.WarnContext(ctx, notice)
		}
		from, changed = last, changed || after.files
		if last == "" {
			return changed, nil
		}
	}
}
