package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"sync"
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

// Do runs fn in one transaction. fn may be run again from the start. After a commit, Do updates what the folder
// keeps beside the database: the journal, the revocations, the attachments and the map of conflicts.
func (d *Dir) Do(ctx context.Context, level store.Level, fn func(*replica.DB) error) error {
	var after followUp
	defer func() { after.discard() }()
	err := d.attempt(ctx, level, &after, fn)
	if errors.Is(err, errOutdated) {
		err = d.migrate(ctx)
		if err == nil {
			err = d.attempt(ctx, level, &after, fn)
		}
	}
	if errors.Is(err, store.ErrNeedsWrite) {
		err = d.attempt(ctx, store.Write, &after, fn)
	}
	switch {
	case errors.Is(err, ErrDryRun):
		return nil
	case errors.Is(err, store.ErrNotInstalled):
		return fmt.Errorf("%s holds no satchel state, so it is not this node's database; put the node's own database back",
			d.Database())
	case err != nil || level == store.Read:
		return err
	}
	if !after.journal || d.Journal().updateJournal(ctx) {
		d.saveNotes(ctx, after.notes)
	}
	if after.revocations.Revoked != nil {
		d.saveRevocations(ctx, after.revocations)
	}
	if after.files {
		d.placeFiles(ctx)
	}
	if after.conflicts {
		d.writeConflictMap(ctx)
	}
	return nil
}

// followUp says what in the folder must be brought up to date once a transaction has committed.
type followUp struct {
	journal, conflicts, files bool
	notes                     []tables.NotesFile
	revocations               revoked.List
}

// discard forgets an attempt, and deletes those of its files that were not saved.
func (f *followUp) discard() {
	for _, file := range f.notes {
		_ = os.Remove(file.Path) // the spool is swept
	}
	*f = followUp{}
}

// migrate brings the state up to this release's format, in a transaction of its own.
func (d *Dir) migrate(ctx context.Context) error {
	err := d.transact(ctx, store.Write, func(db *replica.DB) error {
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

// transact runs fn in one transaction, once it has checked that the database is this node's. It does no follow-up.
func (d *Dir) transact(ctx context.Context, level store.Level, fn func(*replica.DB) error) error {
	config, err := d.configure(ctx, level)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.loadKeys(); err != nil {
		return err
	}
	var reached mark
	rescanned := false
	config.Files.RescanAll = time.Since(d.rescanned) > rescanEvery
	err = d.store.Do(ctx, store.Access{Level: level, Judge: d.IsCentral()}, func(tx store.Tx) error {
		db, err := replica.Open(tx, config)
		if err != nil {
			return err
		}
		if db.Meta.Network != d.Keys().Chain.Network() || db.Meta.Node != d.Keys().Chain.Owner() {
			return db.Close(fmt.Errorf("%s belongs to node %s of network %s, not to this one; put this node's own database back",
				d.Database(), db.Meta.Node.Name, db.Meta.Network))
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
		d.setMark(reached)
		if rescanned {
			d.rescanned = time.Now()
		}
	}
	return err
}

// attempt is one try of [Dir.Do]. It records in after what must follow the commit.
func (d *Dir) attempt(ctx context.Context, level store.Level, after *followUp, fn func(*replica.DB) error) error {
	return d.transact(ctx, level, func(db *replica.DB) (err error) {
		after.discard()
		switch {
		case db.Outdated():
			return errOutdated
		case level == store.Read:
			return fn(db)
		}
		d.checkMark(db)
		d.Journal().sealDamagedAgain(db)
		db.Meta.KeysSeen(d.Keys().Chain.Len())
		kept := 0
		if db.IsCentral() {
			kept, err = d.checkRevocations(db)
			if err != nil {
				return err
			}
		}
		err = fn(db)
		after.notes = db.Tables.NoteFiles.SealedNotes()
		if err != nil || db.Tables.Detached() {
			return err
		}
		if !db.IsCentral() {
			j := d.Journal().readJournal(db)
			after.journal = j.spent != nil || !j.current
		} else if kept < db.Meta.Revoked {
			after.revocations = db.Peers.Revocations()
		}
		after.files = db.Citations.Changed()
		// The map of conflicts says where their files are.
		after.conflicts = db.Conflicts.Changed() || after.files && db.Conflicts.CountOpen() > 0
		return nil
	})
}

// login is empty where the system has no name for the user, as in some containers.
var login = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
})

// configure returns what a transaction needs from outside the database: paths, the clock and the source of ids.
func (d *Dir) configure(ctx context.Context, level store.Level) (replica.Config, error) {
	config := replica.Config{
		Env:   ledger.Env{Level: level, Now: d.now(), Login: login(), Random: d.random, Progress: progress.From(ctx)},
		Files: files.Config{Place: d.place, LogPath: d.Path(fileLog)},
		Tables: tables.Config{
			Spool: d.Path(spoolDir), NotesDir: d.Path(notesDir), LargestBlock: d.largestBlock,
			Backups: tables.Backups{Home: d.path, Dir: backupDir, Context: ctx},
		},
	}
	return config, os.MkdirAll(config.Tables.Spool, 0o700)
}

// AsEditor runs fn in a plain transaction that bypasses the sync state, as a person's GIS would. The demo edits
// that way.
func (d *Dir) AsEditor(ctx context.Context, fn func(store.Tx) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.store.Do(ctx, store.Access{Level: store.Write}, fn)
}
