package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/progress"
)

// ErrDryRun, returned by the function given to Do, undoes its work and is no error.
var ErrDryRun = errors.New("dry run")

// errOutdated ends a transaction that has found the state of an earlier release.
var errOutdated = errors.New("the state must be migrated")

// Do runs fn in one transaction. fn may be run again from the start.
func (s *Dir) Do(ctx context.Context, level store.Level, fn func(*ledger.Ledger) error) error {
	var after followUp
	defer func() { after.discard() }()
	err := s.do(ctx, level, &after, fn)
	if errors.Is(err, errOutdated) {
		if err = s.migrate(ctx); err == nil {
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
		s.shelve(ctx)
	}
	if after.conflicts {
		s.mapConflicts(ctx)
	}
	return nil
}

// followUp says which of the folder's copies a transaction has left behind.
type followUp struct {
	journal, conflicts, files bool
	notes                     []ledger.NotesFile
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
	err := s.withLedger(ctx, store.Write, func(l *ledger.Ledger) error {
		if !l.Outdated() {
			return nil // another process has been first
		}
		return l.Migrate()
	})
	if err != nil {
		return fmt.Errorf("bringing the sync state up to this release's format: %w", err)
	}
	return nil
}

func (s *Dir) withLedger(ctx context.Context, level store.Level, fn func(*ledger.Ledger) error) error {
	env, err := s.env(ctx, level)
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
	env.Rescan = time.Since(s.rescanned) > rescanEvery
	err = s.store.Do(ctx, store.Access{Level: level, Judge: s.IsCentral()}, func(tx store.Tx) error {
		l, err := ledger.Open(tx, env)
		if err != nil {
			return err
		}
		if l.Meta.Network != s.Keys().Chain.Network() || l.Meta.Node != s.Keys().Chain.Owner() {
			return l.Close(fmt.Errorf("%s belongs to node %s of network %s, not to this one; put this node's own database back",
				s.Database(), l.Meta.Node.Name, l.Meta.Network))
		}
		// A migration leaves the mark for the transaction after it to check.
		marks := level != store.Read && !l.Outdated()
		err = fn(l)
		rescanned = l.Rescanned
		if marks && !l.Detached() {
			reached = mark{l.Meta.Serial, l.Meta.Head.Seq}
		}
		return l.Close(err)
	})
	if err == nil {
		if s.setMark(reached); rescanned {
			s.rescanned = time.Now()
		}
	}
	return err
}

func (s *Dir) do(ctx context.Context, level store.Level, after *followUp, fn func(*ledger.Ledger) error) error {
	return s.withLedger(ctx, level, func(l *ledger.Ledger) (err error) {
		after.discard()
		switch {
		case l.Outdated():
			return errOutdated
		case level == store.Read:
			return fn(l)
		}
		s.checkMark(l)
		l.Meta.KeyCount = max(l.Meta.KeyCount, s.Keys().Chain.Len())
		kept := 0
		if l.IsCentral() {
			if kept, err = s.checkRevocations(l); err != nil {
				return err
			}
		}
		err = fn(l)
		after.notes = l.SealedNotes
		if err != nil || l.Detached() {
			return err
		}
		if !l.IsCentral() {
			_, spent, current := s.journal(l)
			after.journal = spent != nil || !current
		} else if kept < l.Meta.Revoked {
			after.revocations = l.Revocations()
		}
		after.files = l.FilesChanged
		// The map of conflicts says where their files are.
		after.conflicts = l.ConflictsChanged || after.files && l.CountOpenConflicts() > 0
		return nil
	})
}

func (s *Dir) env(ctx context.Context, level store.Level) (ledger.Env, error) {
	env := ledger.Env{
		Level: level, Spool: s.Path(spoolDir), NotesDir: s.Path(notesDir), Place: s.place, FileLog: s.Path(fileLog),
		Now: s.now(), Random: s.random, Progress: progress.From(ctx), Grow: orders.Grow, LargestBlock: s.largestBlock,
	}
	env.Backup = func(l *ledger.Ledger, ly *ledger.Layer) (string, error) { return s.backUp(ctx, l, ly) }
	return env, os.MkdirAll(env.Spool, 0o700)
}
