package nodedir

import (
	"cmp"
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

// lockKey marks a context whose caller holds the lock on a folder.
type lockKey struct{ dir *Dir }

// Lock keeps other runs from exchanging bundles until release is called. A call
// with the context that it returns does not wait again.
func (d *Dir) Lock(ctx context.Context) (_ context.Context, release func(), err error) {
	if ctx.Value(lockKey{dir: d}) != nil {
		return ctx, func() {}, nil
	}
	lock := flock.New(d.Path(lockFile))
	if err := d.acquire(ctx, lock.TryLockContext); err != nil {
		return nil, nil, err
	}
	d.Sweep(0)
	return context.WithValue(ctx, lockKey{dir: d}, lock), func() { _ = lock.Unlock() }, nil
}

// Unlocked lets other runs exchange bundles while fn runs. The caller must have no working file in the spool. A lock on one
// unit is kept, since it holds up no other.
func (d *Dir) Unlocked(ctx context.Context, fn func() error) error {
	lock, held := ctx.Value(lockKey{dir: d}).(*flock.Flock)
	if !held {
		return fn()
	}
	if err := lock.Unlock(); err != nil {
		return err
	}
	err := fn()
	return cmp.Or(d.acquire(ctx, lock.TryLockContext), err)
}

// LockUnit is like [Dir.Lock], but only for work on one unit. Work on other units can go on meanwhile.
func (d *Dir) LockUnit(ctx context.Context, unit string) (_ context.Context, release func(), err error) {
	if err := os.MkdirAll(d.Path(lockDir), 0o700); err != nil {
		return nil, nil, err
	}
	all := flock.New(d.Path(lockFile))
	one := flock.New(filepath.Join(d.Path(lockDir), disk.Hashed(unit)))
	release = func() {
		_ = one.Unlock()
		_ = all.Unlock()
	}
	err = d.acquire(ctx, all.TryRLockContext)
	if err == nil {
		err = d.acquire(ctx, one.TryLockContext)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return context.WithValue(ctx, lockKey{dir: d}, true), release, nil
}

// Job is work that only one run may do at a time, and that holds up no other.
type Job struct {
	dir  *Dir
	name string
}

// Job returns the job of that name.
func (d *Dir) Job(name string) Job { return Job{dir: d, name: name} }

func (j Job) lock() (*flock.Flock, error) {
	return flock.New(filepath.Join(j.dir.Path(lockDir), j.name)), os.MkdirAll(j.dir.Path(lockDir), 0o700)
}

// Claim takes the job until release is called. That is nil if another run has it.
func (j Job) Claim() (release func(), err error) {
	lock, err := j.lock()
	if err != nil {
		return nil, err
	}
	if free, err := lock.TryLock(); !free {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// Await is like [Job.Claim], and waits for the other run.
func (j Job) Await(ctx context.Context) (release func(), err error) {
	lock, err := j.lock()
	if err == nil {
		err = j.dir.acquire(ctx, lock.TryLockContext)
	}
	return func() { _ = lock.Unlock() }, err
}

func (d *Dir) acquire(ctx context.Context, try func(context.Context, time.Duration) (bool, error)) error {
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	_, err := try(wait, 50*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another satchel has been working on %s for over %v; let it finish, and run this again",
			folderName(d.path), lockWait)
	}
	return err
}
