package relay

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/transport/dir"
)

// The functions in this file need r.mu held, unless they are exported.

// maxEnded bounds the records of bundles that are of no more use. One that is forgotten is at worst delivered again.
const maxEnded = 10_000

func (r *Relay) body(rec *record) string {
	return filepath.Join(r.Path(cacheDir), filepath.FromSlash(rec.Route.Of(rec.Name)))
}

// where returns the records that pass a test, oldest first.
func (r *Relay) where(test func(*record) bool) (found []*record) {
	for _, rec := range r.records {
		if test(rec) {
			found = append(found, rec)
		}
	}
	slices.SortFunc(found, func(a, b *record) int {
		return cmp.Or(a.Taken.Compare(b.Taken), cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.Name, b.Name))
	})
	return found
}

func held(rec *record) bool { return rec.Held }

func total(records []*record) (bytes int64) {
	for _, rec := range records {
		bytes += rec.Size
	}
	return bytes
}

// Size returns the bytes in the cache.
func (r *Relay) Size() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return total(r.where(held))
}

// release saves first, since a held bundle with no file counts as delivered.
func (r *Relay) release(rec *record) error {
	rec.Held, rec.wanted = false, false
	err := r.save(rec)
	if err == nil {
		_ = os.Remove(r.body(rec)) // Windows refuses while it is read, and a sweep then sees to it
	}
	return err
}

// finish ends a bundle, with those whose place it took.
func (r *Relay) finish(rec *record) (err error) {
	r.changes++
	for _, ended := range r.where(func(o *record) bool { return o == rec || o.By == rec.Name }) {
		ended.Done = r.Now()
		err = errors.Join(err, r.release(ended))
	}
	return err
}

func (r *Relay) supersede(old, by *record) (err error) {
	if later := r.records[key(by.By)]; later != nil {
		by = later
	}
	r.changes++
	r.Tell(old.event(Superseded, ""))
	for _, rec := range r.where(func(o *record) bool { return o == old || o.By == old.Name }) {
		rec.By, rec.Done = by.Name, by.Done
		err = errors.Join(err, r.release(rec))
	}
	return err
}

// evict gives up a bundle that may never be found again, so those that it replaced count once more.
func (r *Relay) evict(rec *record) error {
	r.Tell(rec.event(Evicted, ""))
	err := r.release(rec)
	for _, old := range r.where(func(o *record) bool { return o.By == rec.Name && !rec.passedOn() }) {
		old.By = ""
		err = errors.Join(err, r.save(old))
	}
	return err
}

// trim makes room for so many bytes. Bundles that have been passed on go first.
func (r *Relay) trim(room int64) (err error) {
	all := r.where(held)
	slices.SortStableFunc(all, func(a, b *record) int { return min(len(b.Given), 1) - min(len(a.Given), 1) })
	size := total(all)
	for _, rec := range all {
		if size+room > r.MaxSize || r.Now().Sub(rec.Taken) > r.MaxAge {
			size, err = size-rec.Size, errors.Join(err, r.evict(rec))
		}
	}
	return err
}

// refetch reports whether an evicted bundle is to come back. It displaces none that
// has yet to be passed on, or two would take turns for ever.
func (r *Relay) refetch(rec *record) bool {
	return rec.live() && !rec.Held && rec.wanted && rec.Size+total(r.where(func(o *record) bool { return o.Held && !o.passedOn() })) <= r.MaxSize
}

// keep takes in a checked bundle, which is in the closed file at path.
func (r *Relay) keep(rec *record, path, box string) error {
	r.records[key(rec.Name)], rec.Taken = rec, r.Now()
	// A later bundle that was evicted before it went anywhere may never come back.
	if later := r.where(func(o *record) bool {
		return o.replaces(rec) && (o.Held || o.passedOn() || !o.live()) && o.By != rec.Name
	}); later != nil {
		return r.supersede(rec, later[0])
	}
	if err := os.MkdirAll(filepath.Dir(r.body(rec)), 0o700); err != nil {
		return err
	}
	if err := os.Rename(path, r.body(rec)); err != nil {
		return err
	}
	disk.SyncFolder(os.Open(filepath.Dir(r.body(rec))))
	var err error
	for _, old := range r.where(func(o *record) bool { return o.live() && rec.replaces(o) }) {
		err = errors.Join(err, r.supersede(old, rec))
	}
	err = errors.Join(err, r.trim(rec.Size))
	rec.Held, rec.wanted = true, false
	r.changes++
	e := rec.event(Taken, box)
	e.Link = rec.Route.Of(rec.Name)
	r.Tell(e)
	return errors.Join(err, r.save(rec))
}

// Tidy notices what has been taken from the offered cache, and keeps that within its limits.
func (r *Relay) Tidy() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range r.where(held) {
		if r.revoked.Stops(rec.Invites) {
			err = errors.Join(err, r.release(rec))
		} else if _, failure := os.Stat(r.body(rec)); errors.Is(failure, fs.ErrNotExist) {
			r.Tell(rec.event(Delivered, offerName))
			err = errors.Join(err, r.finish(rec))
		}
	}
	if err = errors.Join(err, r.trim(0)); r.Now().Sub(r.swept).Abs() < time.Hour {
		return err
	}
	r.swept = r.Now()
	r.forget()
	r.spool.Sweep(24*time.Hour, r.Path(logDir), r.Path(incomingDir))
	return errors.Join(err, r.removeOrphans())
}

func (r *Relay) forget() {
	idle := r.where(func(rec *record) bool { return !rec.Held })
	slices.SortStableFunc(idle, func(a, b *record) int { return a.Sighted.Compare(b.Sighted) })
	for i, rec := range idle {
		if i < len(idle)-maxEnded || r.Now().Sub(rec.Sighted) > max(r.MaxAge, DefaultMaxAge) {
			delete(r.records, key(rec.Name))
			_ = os.Remove(r.recordFile(rec)) // it is forgotten again after the next start
		}
	}
	for _, rec := range r.records {
		if r.records[key(rec.By)] == nil {
			rec.By = ""
		}
	}
}

func (r *Relay) removeOrphans() error {
	cache, err := dir.Open(r.Path(cacheDir))
	if err != nil {
		return err
	}
	files, err := cache.List(context.Background(), "")
	for _, f := range files {
		if rec := r.records[key(filepath.Base(f.Name))]; rec == nil || !rec.Held || layout.RouteOf(f.Name) != rec.Route {
			_ = cache.Delete(context.Background(), f.Name) // the next sweep tries again
		}
	}
	return err
}
