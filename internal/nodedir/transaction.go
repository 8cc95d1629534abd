package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/tables"
)

// ErrDryRun, returned by the function given to Do, undoes its work and is no error.
var ErrDryRun = errors.New("dry run")

// errOutdated ends a transaction that has found the state of an earlier release.
var errOutdated = errors.New("the state must be migrated")

// Do runs fn in one transaction. fn may be run again from the start.
func (s *Dir) Do(ctx context.Context, level store.Level, fn func(*replica.DB) error) error {
	var after followUp
	defer func() { after.discard() }()
	err := s.do(ctx, level, &after, fn)
	if errors.Is(err, errOutdated) {
		err = s.migrate(ctx)
		if err == nil {
			err = s.do(ctx, level, &after, fn)
		}
	}
	if errors.Is(err, store.ErrNeedsWrite) {
		err = s.do(ctx, store.Write, &after, fn)
	}
	switch {
	case errors.Is(err, ErrDryRun):
		return nil
	case errors.Is(err, store.ErrNotInstalled):
		return fmt.Errorf("%s holds no satchel state, so it is not this node's database; put the node's own database back", s.Database())
	case err != nil || level == store.Read:
		return err
	}
	if !after.journal || s.keepJournal(ctx) {
		s.keepNotes(ctx, after.notes)
	}
	if after.revocations.Revoked != nil {
		s.keepRevocations(ctx, after.revocations)
	}
	if after.files {
		s.placeFiles(ctx)
	}
	if after.conflicts {
		s.mapConflicts(ctx)
	}
	return nil
}

// followUp says which of the folder's copies a transaction has left behind.
type followUp struct {
	journal, conflicts, files bool
	notes                     []tables.NotesFile
	revocations               revoked.List
}

// discard forgets a try, and deletes those of its files that were not kept.
func (f *followUp) discard() {
	for _, file := range f.notes {
		_ = os.Remove(file.Path) // the spool is swept
	}
	*f = followUp{}
}

// migrate brings the state up to this release's format, in a transaction of its own.
func (s *Dir) migrate(ctx context.Context) error {
	err := s.transact(ctx, store.Write, func(db *replica.DB) error {
		if !db.Outdated() {
			return nil // another process has been first
		}
		return db.Migrate()
	})
	if err != nil {
		return fmt.Errorf("bringing the sync state up to this release's format: %w", err)
	}
	return nil
}

func (s *Dir) transact(ctx context.Context, level store.Level, fn func(*replica.DB) error) error {
	config, err := s.configure(ctx, level)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.loadKeys(); err != nil {
		return err
	}
	var reached mark
	rescanned := false
	config.Files.RescanAll = time.Since(s.rescanned) > rescanEvery
	err = s.store.Do(ctx, store.Access{Level: level, Judge: s.IsCentral()}, func(tx store.Tx) error {
		db, err := replica.Open(tx, config)
		if err != nil {
			return err
		}
		if db.Meta.Network != s.Keys().Chain.Network() || db.Meta.Node != s.Keys().Chain.Owner() {
			return db.Close(fmt.Errorf("%s belongs to node %s of network %s, not to this one; put this node's own database back",
				s.Database(), db.Meta.Node.Name, db.Meta.Network))
		}
		// A migration leaves the mark for the transaction after it to check.
		marks := level != store.Read && !db.Outdated()
		err = fn(db)
		rescanned = db.Files.Rescanned()
		if marks && !db.Tables.Detached() {
			reached = mark{serial: db.Meta.Serial, head: db.Meta.Head.Seq}
		}
		return db.Close(err)
	})
	if err == nil {
		s.setMark(reached)
		if rescanned {
			s.rescanned = time.Now()
		}
	}
	return err
}

func (s *Dir) do(ctx context.Context, level store.Level, after *followUp, fn func(*replica.DB) error) error {
	return s.transact(ctx, level, func(db *replica.DB) (err error) {
		after.discard()
		switch {
		case db.Outdated():
			return errOutdated
		case level == store.Read:
			return fn(db)
		}
		s.checkMark(db)
		db.Meta.KeysSeen(s.Keys().Chain.Len())
		kept := 0
		if db.IsCentral() {
			kept, err = s.checkRevocations(db)
			if err != nil {
				return err
			}
		}
		err = fn(db)
		after.notes = db.Tables.SealedNotes()
		if err != nil || db.Tables.Detached() {
			return err
		}
		if !db.IsCentral() {
			_, spent, current := s.journal(db)
			after.journal = spent != nil || !current
		} else if kept < db.Meta.Revoked {
			after.revocations = db.Peers.Revocations()
		}
		after.files = db.Citations.Changed()
		// The map of conflicts says where their files are.
		after.conflicts = db.Conflicts.Changed() || after.files && db.Conflicts.CountOpen() > 0
		return nil
	})
}

// configure returns what a transaction takes from the folder and the world.
func (s *Dir) configure(ctx context.Context, level store.Level) (replica.Config, error) {
	config := replica.Config{
		Env:   ledger.Env{Level: level, Now: s.now(), Random: s.random, Progress: progress.From(ctx)},
		Files: files.Config{Place: s.place, LogPath: s.Path(fileLog)},
		Tables: tables.Config{
			Spool: s.Path(spoolDir), NotesDir: s.Path(notesDir), LargestBlock: s.largestBlock,
			Backups: tables.Backups{Home: s.dir, Dir: backupDir, Context: ctx},
		},
	}
	return config, os.MkdirAll(config.Tables.Spool, 0o700)
}

// AsEditor runs fn in a transaction of which the ledger knows nothing, as a person's GIS would. The demo edits that way.
func (s *Dir) AsEditor(ctx context.Context, fn func(store.Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.Do(ctx, store.Access{Level: store.Write}, fn)
}
