package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/satchel-sync/satchel/internal/system/disk"
)

// lockWait is how long a run waits for another on the same node.
const lockWait = 10 * time.Minute

type lockKey struct{ site *Dir }

// Lock keeps other runs from exchanging bundles until release is called. A call
// with the context that it returns does not wait again.
func (s *Dir) Lock(ctx context.Context) (_ context.Context, release func(), err error) {
	if ctx.Value(lockKey{s}) != nil {
		return ctx, func() {}, nil
	}
	lock := flock.New(s.Path(lockFile))
	if err := s.acquire(ctx, lock.TryLockContext); err != nil {
		return nil, nil, err
	}
	s.Sweep(0)
	return context.WithValue(ctx, lockKey{s}, true), func() { _ = lock.Unlock() }, nil
}

// LockUnit is Lock for work on one unit, and lets work on the others go on.
func (s *Dir) LockUnit(ctx context.Context, unit string) (_ context.Context, release func(), err error) {
	if err := os.MkdirAll(s.Path(lockDir), 0o700); err != nil {
		return nil, nil, err
	}
	all, one := flock.New(s.Path(lockFile)), flock.New(filepath.Join(s.Path(lockDir), disk.Hashed(unit)))
	release = func() { _, _ = one.Unlock(), all.Unlock() }
	err = s.acquire(ctx, all.TryRLockContext)
	if err == nil {
		err = s.acquire(ctx, one.TryLockContext)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return context.WithValue(ctx, lockKey{s}, true), release, nil
}

func (s *Dir) acquire(ctx context.Context, try func(context.Context, time.Duration) (bool, error)) error {
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	_, err := try(wait, 50*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another satchel has been working on %s for over %v; let it finish, and run this again", shown(s.dir), lockWait)
	}
	return err
}
