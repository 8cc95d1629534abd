package nodedir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol/unit"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/system/version"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A unit keeps its unacknowledged revisions in its folder too, as a bundle for
// central that is named after the last of them. If an older database is put in
// the newer one's place, that bundle still leaves.

const journalName = "%d-%x.bundle"

// Stray is a journal bundle whose revisions the database has lost.
type Stray struct {
	Path string
	Last wire.Position
}

// journal returns the strays that central has yet to judge, and the files that are spent.
func (s *Dir) journal(db *replica.DB) (strays []Stray, spent []string, current bool) {
	entries, _ := os.ReadDir(s.Path(journalDir)) // there is none before the first edit
	for _, e := range entries {
		var last wire.Position
		var id []byte
		if _, err := fmt.Sscanf(e.Name(), journalName, &last.Seq, &id); err != nil || copy(last.ID[:], id) != len(last.ID) {
			continue
		}
		path := filepath.Join(s.Path(journalDir), e.Name())
		if last == db.Meta.Head && last.Seq > db.Meta.Acked {
			current = true
		} else if judged, _ := db.Exchanges.Judged(db.Peers.Get(0), last.ID); judged || db.Log.Has(last) {
			spent = append(spent, path)
		} else {
			strays = append(strays, Stray{Path: path, Last: last})
		}
	}
	return strays, spent, current || db.Meta.Head.Seq == db.Meta.Acked
}

// Strays returns the bundles that a unit must send besides its own.
func (s *Dir) Strays(db *replica.DB) []Stray {
	if db.IsCentral() {
		return nil
	}
	strays, _, _ := s.journal(db)
	return strays
}

// keepJournal follows a commit. The database has all that it writes, so a failure is only a warning.
func (s *Dir) keepJournal(ctx context.Context) (kept bool) {
	err := s.transact(ctx, store.Read, func(db *replica.DB) (err error) {
		_, spent, current := s.journal(db)
		if !current {
			if err := s.writeJournal(db); err != nil {
				return err
			}
		}
		for _, path := range spent {
			if failure := os.Remove(path); !errors.Is(failure, os.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "the spare copy of the unacknowledged edits is out of date", "error", err)
	}
	return err == nil
}

// keepNotes follows a seal whose revision is safe in the journal. Only then may a
// copy of the database take those notes for sealed. A failure lets it seal them again.
func (s *Dir) keepNotes(ctx context.Context, files []tables.NotesFile) {
	for _, f := range files {
		err := errors.Join(os.MkdirAll(s.Path(notesDir), 0o700), os.Rename(f.Path, filepath.Join(s.Path(notesDir), f.Name)))
		if err != nil {
			slog.WarnContext(ctx, "the record of sealed edits is out of date", "error", err)
		}
	}
}

func (s *Dir) writeJournal(db *replica.DB) error {
	if err := os.MkdirAll(s.Path(journalDir), 0o700); err != nil {
		return err
	}
	central := db.Peers.Get(0)
	r, w := io.Pipe()
	done := make(chan error)
	path := filepath.Join(s.Path(journalDir), fmt.Sprintf(journalName, db.Meta.Head.Seq, db.Meta.Head.ID))
	go func() {
		err := disk.Write(path, 0o600, r)
		_ = r.CloseWithError(err)
		done <- err
	}()
	_ = w.CloseWithError(s.WriteBundle(w, db, central, s.Head(db, central), nil, func(write func(wire.Section)) { unit.Unacknowledged(db, 0, write) }))
	return <-done
}

// Head returns the head of a bundle for peer, but for its reports on the layers.
func (s *Dir) Head(db *replica.DB, peer *peers.Peer) wire.Head {
	head := wire.Head{
		Made: db.Now.Unix(), Version: version.String(), Position: db.Position(),
		KnownKeys: peer.KeyCount, Conflicts: db.Conflicts.CountOpen(), Error: s.LastError(), Recipient: s.Keys().Recipient(),
		Reads: wire.Format, Revoked: db.Meta.Revoked, Revocations: s.revocationsFor(db, peer),
	}
	if !db.IsCentral() && db.Meta.Pruned > 0 && db.Meta.Acked == db.Meta.Pruned {
		head.Oldest = db.Meta.Acked + 1
	}
	return head
}
