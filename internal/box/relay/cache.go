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

// maxUncached bounds the records of bundles that are not in the cache. A bundle whose record is
// forgotten is at worst delivered again.
const maxUncached = 10_000

// cachePath returns where a bundle is in the cache, which is laid out as a remote box is.
func (r *Relay) cachePath(rec *record) string {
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

func isCached(rec *record) bool { return rec.Cached }

func totalSize(records []*record) (bytes int64) {
	for _, rec := range records {
		bytes += rec.Size
	}
	return bytes
}

// Size returns the bytes in the cache.
func (r *Relay) Size() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return totalSize(r.where(isCached))
}

// release takes a bundle out of the cache, and keeps its record. The record is saved first, since
// Tidy takes a cached bundle whose file is missing for one that a node has collected.
func (r *Relay) release(rec *record) error {
	rec.Cached = false
	rec.wanted = false
	err := r.save(rec)
	if err == nil {
		_ = os.Remove(r.cachePath(rec)) // Windows refuses while it is read, and a sweep then sees to it
	}
	return err
}

// finish marks a bundle as delivered, along with those that it superseded.
func (r *Relay) finish(rec *record) (err error) {
	r.changes++
	for _, ended := range r.where(func(o *record) bool { return o == rec || o.ReplacedBy == rec.Name }) {
		ended.Done = r.Now()
		err = errors.Join(err, r.release(ended))
	}
	return err
}

// supersede drops old in favour of by, or of the bundle that has superseded by in turn. The bundles
// that old had superseded pass to the same successor.
func (r *Relay) supersede(old, by *record) (err error) {
	if later := r.records[recordKey(by.ReplacedBy)]; later != nil {
		by = later
	}
	r.changes++
	r.Tell(old.event(Superseded, ""))
	for _, rec := range r.where(func(o *record) bool { return o == old || o.ReplacedBy == old.Name }) {
		rec.ReplacedBy = by.Name
		rec.Done = by.Done
		err = errors.Join(err, r.release(rec))
	}
	return err
}

// evict drops a bundle from the cache before its delivery. Unless a box has a copy, it may never be
// found again, so the bundles that it superseded become live once more.
func (r *Relay) evict(rec *record) error {
	r.Tell(rec.event(Evicted, ""))
	err := r.release(rec)
	for _, old := range r.where(func(o *record) bool { return o.ReplacedBy == rec.Name && !rec.passedOn() }) {
		old.ReplacedBy = ""
		err = errors.Join(err, r.save(old))
	}
	return err
}

// trim evicts what is too old, and enough to leave room bytes free. Bundles that have been passed on
// go first, and then the oldest.
func (r *Relay) trim(room int64) (err error) {
	all := r.where(isCached)
	slices.SortStableFunc(all, func(a, b *record) int { return falseFirst(!a.passedOn(), !b.passedOn()) })
	size := totalSize(all)
	for _, rec := range all {
		if size+room > r.MaxSize || r.Now().Sub(rec.Taken) > r.MaxAge {
			size -= rec.Size
			err = errors.Join(err, r.evict(rec))
		}
	}
	return err
}

// want notes that a box lacks an evicted bundle, so that a visit fetches it again.
func (r *Relay) want(rec *record) {
	if rec.live() && !rec.Cached && !rec.wanted {
		rec.wanted = true
		r.changes++
	}
}

// shouldRefetch reports whether an evicted bundle is to be taken into the cache again. It must fit
// beside those that have yet to be passed on, or two bundles would evict each other for ever.
func (r *Relay) shouldRefetch(rec *record) bool {
	if !rec.live() || rec.Cached || !rec.wanted {
		return false
	}
	waiting := r.where(func(o *record) bool { return o.Cached && !o.passedOn() })
	return rec.Size+totalSize(waiting) <= r.MaxSize
}

// successor returns a known bundle that supersedes rec, or nil. One that was evicted before it went
// anywhere does not count, since it may never come back.
func (r *Relay) successor(rec *record) *record {
	later := r.where(func(o *record) bool {
		dependable := o.Cached || o.passedOn() || !o.live()
		return dependable && o.replaces(rec) && o.ReplacedBy != rec.Name
	})
	if later == nil {
		return nil
	}
	return later[0]
}

// keep moves a verified bundle from the closed file at path into the cache, unless it is superseded
// already. box names where it came from.
func (r *Relay) keep(rec *record, path, box string) error {
	r.records[recordKey(rec.Name)] = rec
	rec.Taken = r.Now()
	if later := r.successor(rec); later != nil {
		return r.supersede(rec, later)
	}
	if err := os.MkdirAll(filepath.Dir(r.cachePath(rec)), 0o700); err != nil {
		return err
	}
	if err := os.Rename(path, r.cachePath(rec)); err != nil {
		return err
	}
	disk.SyncFolder(os.Open(filepath.Dir(r.cachePath(rec))))
	var err error
	for _, old := range r.where(func(o *record) bool { return o.live() && rec.replaces(o) }) {
		err = errors.Join(err, r.supersede(old, rec))
	}
	err = errors.Join(err, r.trim(rec.Size))
	rec.Cached = true
	rec.wanted = false
	r.changes++
	e := rec.event(Taken, box)
	e.Link = rec.Route.Of(rec.Name)
	r.Tell(e)
	return errors.Join(err, r.save(rec))
}

// Tidy drops the bundles of revoked senders, notices those that nodes have collected over HTTPS, and
// keeps the cache within its limits. Once an hour it also deletes old records and stray files.
func (r *Relay) Tidy() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range r.where(isCached) {
		if r.revoked.Stops(rec.Invites) {
			err = errors.Join(err, r.release(rec))
		} else if _, failure := os.Stat(r.cachePath(rec)); errors.Is(failure, fs.ErrNotExist) {
			r.Tell(rec.event(Delivered, offerName))
			err = errors.Join(err, r.finish(rec))
		}
	}
	err = errors.Join(err, r.trim(0))
	if r.Now().Sub(r.swept).Abs() < time.Hour {
		return err
	}
	r.swept = r.Now()
	r.forgetOld()
	r.spool.Sweep(24*time.Hour, r.Path(logDir), r.Path(incomingDir))
	return errors.Join(err, r.removeOrphans())
}

// forgetOld deletes the records of bundles that are not in the cache, if no box has had them for a long
// time or there are too many.
func (r *Relay) forgetOld() {
	uncached := r.where(func(rec *record) bool { return !rec.Cached })
	slices.SortStableFunc(uncached, func(a, b *record) int { return a.LastSeen.Compare(b.LastSeen) })
	for i, rec := range uncached {
		surplus := i < len(uncached)-maxUncached
		expired := r.Now().Sub(rec.LastSeen) > max(r.MaxAge, DefaultMaxAge)
		if surplus || expired {
			delete(r.records, recordKey(rec.Name))
			_ = os.Remove(r.recordFile(rec)) // it is forgotten again after the next start
		}
	}
	for _, rec := range r.records {
		if r.records[recordKey(rec.ReplacedBy)] == nil {
			rec.ReplacedBy = ""
		}
	}
}

// removeOrphans deletes the files in the cache that no record accounts for.
func (r *Relay) removeOrphans() error {
	cache, err := dir.Open(r.Path(cacheDir))
	if err != nil {
		return err
	}
	files, err := cache.List(context.Background(), "")
	for _, f := range files {
		rec := r.records[recordKey(filepath.Base(f.Name))]
		if rec == nil || !rec.Cached || layout.RouteOf(f.Name) != rec.Route {
			_ = cache.Delete(context.Background(), f.Name) // the next sweep tries again
		}
	}
	return err
}
