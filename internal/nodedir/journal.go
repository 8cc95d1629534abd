package nodedir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol/unit"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/system/version"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Journal is a spare copy of a unit's unacknowledged revisions, kept in its folder. It is a bundle for
// central, named after the last revision in it. If an older database is put in the newer one's place, that bundle
// can still be sent. Beside the notes, an empty file of the same name tells that there should be such a bundle.
type Journal struct{ *Dir }

// Journal returns that of the node. Central's is always empty.
func (d *Dir) Journal() Journal { return Journal{d} }

const journalName = "%d-%x.bundle"

// journalState is how the bundles in the journal compare with the database.
type journalState struct {
	// strays are the bundles that the database has lost, and that central has yet to judge.
	strays []Stray
	// spent holds the names of the bundles that are no longer needed.
	spent []string
	// current says that the journal has every unacknowledged revision of the database.
	current bool
}

func (d Journal) readJournal(db *replica.DB) journalState {
	j := journalState{current: db.Meta.Head.Seq == db.Meta.Acked}
	present := d.bundlesIn(journalDir)
	all := d.bundlesIn(notesDir)
	maps.Copy(all, present)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		last := all[name]
		if last == db.Meta.Head && last.Seq > db.Meta.Acked {
			_, j.current = present[name]
		} else if judged, _ := db.Exchanges.Judged(db.Peers.Get(wire.CentralID), last.ID); judged || db.Log.Has(last) {
			j.spent = append(j.spent, name)
		} else {
			j.strays = append(j.strays, Stray{Path: filepath.Join(d.Path(journalDir), name), Last: last})
		}
	}
	return j
}

// bundlesIn returns the files in one of the node's folders that are named as the journal's are, with their last revisions.
func (d Journal) bundlesIn(folder string) map[string]wire.Position {
	found := map[string]wire.Position{}
	entries, _ := os.ReadDir(d.Path(folder)) // there is none before the first edit
	for _, e := range entries {
		if last, ok := parseJournalName(e.Name()); ok {
			found[e.Name()] = last
		}
	}
	return found
}

// tagOf returns the path of the empty file that tells of a journal bundle.
func (d Journal) tagOf(bundle string) string {
	return filepath.Join(d.Path(notesDir), filepath.Base(bundle))
}

// ifThere drops the error that a file is missing.
func ifThere(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// parseJournalName returns the position of the last revision in the journal bundle of this name.
func parseJournalName(name string) (last wire.Position, ok bool) {
	var id []byte
	if _, err := fmt.Sscanf(name, journalName, &last.Seq, &id); err != nil || len(id) < len(last.ID) {
		return last, false
	}
	copy(last.ID[:], id)
	return last, true
}

// updateJournal brings the journal up to date after a commit, and reports whether it could. The database has
// everything that the journal does, so a failure is only a warning.
func (d Journal) updateJournal(ctx context.Context) (kept bool) {
	err := d.transact(ctx, store.Read, func(db *replica.DB) (err error) {
		j := d.readJournal(db)
		if !j.current {
			if err := d.writeJournal(db); err != nil {
				return err
			}
		}
		for _, name := range j.spent {
			// The tag goes first, or the bundle would seem lost.
			err = errors.Join(err, ifThere(os.Remove(d.tagOf(name))), ifThere(os.Remove(filepath.Join(d.Path(journalDir), name))))
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "the spare copy of the unacknowledged edits is out of date", "error", err)
	}
	return err == nil
}

// saveNotes moves the records of which trigger notes were sealed into the folder. With them, a copy of the
// database does not seal the same edits again, so call it only once their revision is safe in the journal. After a
// failure a copy may seal them again.
func (d *Dir) saveNotes(ctx context.Context, files []tables.NotesFile) {
	for _, f := range files {
		err := errors.Join(os.MkdirAll(d.Path(notesDir), 0o700), os.Rename(f.Path, filepath.Join(d.Path(notesDir), f.Name)))
		if err != nil {
			slog.WarnContext(ctx, "the record of sealed edits is out of date", "error", err)
		}
	}
}

func (d Journal) writeJournal(db *replica.DB) error {
	if err := errors.Join(os.MkdirAll(d.Path(journalDir), 0o700), os.MkdirAll(d.Path(notesDir), 0o700)); err != nil {
		return err
	}
	central := db.Peers.Get(wire.CentralID)
	r, w := io.Pipe()
	done := make(chan error)
	path := filepath.Join(d.Path(journalDir), fmt.Sprintf(journalName, db.Meta.Head.Seq, db.Meta.Head.ID))
	go func() {
		err := disk.Write(path, 0o600, r)
		_ = r.CloseWithError(err)
		done <- err
	}()
	_ = w.CloseWithError(d.WriteBundle(w, db, RowBundle{
		To:       central,
		Head:     d.Head(db, central),
		Sections: func(write func(wire.Section)) { unit.Unacknowledged(db, 0, write) },
	}))
	if err := <-done; err != nil {
		return err
	}
	return os.WriteFile(d.tagOf(path), nil, 0o600)
}

// Head returns the head of a bundle for peer. The reports on the layers are left for the caller to add.
func (d *Dir) Head(db *replica.DB, peer *peers.Peer) wire.Head {
	head := wire.Head{
		Made:        db.Now.Unix(),
		Version:     version.String(),
		Position:    db.Position(),
		Restores:    db.Meta.Restores,
		KnownKeys:   peer.KeyCount,
		Conflicts:   db.Conflicts.CountOpen(),
		Error:       d.LastError(),
		Recipient:   d.Keys().Recipient(),
		Reads:       wire.Format,
		Revoked:     db.Meta.Revoked,
		Revocations: d.revocationsFor(db, peer),
	}
	// Central needs these only to fill the defaults of new rows.
	if !db.IsCentral() && db.Meta.Head.Seq > db.Meta.Acked {
		head.Engine = db.Tables.Engine()
		head.Zone = db.Meta.Zone
	}
	if !db.IsCentral() && db.Meta.Pruned > 0 && db.Meta.Acked == db.Meta.Pruned {
		head.Oldest = db.Meta.Acked + 1
	}
	return head
}
