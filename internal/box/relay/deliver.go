package relay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
)

func (v *visit) receives(rec *record) bool { return !v.gives(rec.Route) }

// noteTaken ends the bundles whose copies have gone from the box, and marks those that it has.
func (v *visit) noteTaken(ctx context.Context) (err error) {
	sound := map[*record]bool{}
	for rec, files := range v.present {
		sound[rec] = v.receives(rec) && slices.ContainsFunc(files, func(f courier.Bundle) bool { return v.sound(ctx, rec, f) })
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, rec := range v.where(func(rec *record) bool { return v.receives(rec) && rec.Done.IsZero() }) {
		switch given := slices.Index(rec.Given, v.id); {
		case given >= 0 && v.present[rec] == nil && rec.Done.IsZero():
			v.Tell(rec.event(Delivered, v.box.Name))
			err = errors.Join(err, v.finish(rec))
		case given >= 0 && !sound[rec]:
			rec.Given = slices.Delete(rec.Given, given, given+1)
			err = errors.Join(err, v.save(rec))
		case given < 0 && sound[rec]:
			// Another relay was quicker.
			rec.Given = append(rec.Given, v.id)
			err = errors.Join(err, v.save(rec))
		}
	}
	return err
}

// sound reads a copy on a drive once an hour, since a recipient leaves a damaged one there.
func (v *visit) sound(ctx context.Context, rec *record, f courier.Bundle) bool {
	if !f.Whole() || f.Size != rec.Size || v.courier.Remote() {
		return f.Whole() && f.Size == rec.Size
	}
	maps.DeleteFunc(v.box.checked, func(_ string, at time.Time) bool { return v.Now().Sub(at).Abs() >= time.Hour })
	if _, lately := v.box.checked[v.place(f)]; lately {
		return true
	}
	in, err := v.courier.Fetch(ctx, f)
	if err == nil {
		err = errors.Join(matches(in, rec), in.Close())
	}
	if err == nil {
		if v.box.checked == nil {
			v.box.checked = map[string]time.Time{}
		}
		v.box.checked[v.place(f)] = v.Now()
	}
	// If it was taken just now, the next visit sees that.
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

var errChanged = errors.New("it is not the bundle that was checked")

func matches(in io.Reader, rec *record) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, in); err != nil {
		return err
	} else if !bytes.Equal(sum.Sum(nil), rec.Sum) {
		return errChanged
	}
	return nil
}

// deliver puts in the box each bundle that it has not had.
func (v *visit) deliver(ctx context.Context) (failures error) {
	v.mu.Lock()
	due := v.where(func(rec *record) bool {
		return v.receives(rec) && rec.live() && !slices.Contains(rec.Given, v.id) && !v.revoked.Stops(rec.Invites)
	})
	v.mu.Unlock()
	// An answer is no use before the one that it builds on, so each unit's go in order; but no unit waits for another's snapshot.
	load := map[string]int64{}
	for _, rec := range due {
		load[rec.Route.Unit] += rec.Size
	}
	slices.SortStableFunc(due, func(a, b *record) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(load[a.Route.Unit]>>20, load[b.Route.Unit]>>20), cmp.Compare(a.Serial, b.Serial))
	})
	for _, rec := range due {
		// On a full drive a smaller bundle may still fit.
		if err := v.publish(ctx, rec); cut(ctx, err) {
			return err
		} else if failures == nil {
			failures = err
		}
	}
	return failures
}

// rank keeps rows from waiting for files.
func rank(rec *record) int {
	if layout.HoldsFiles(rec.Name) {
		return 1
	}
	return 0
}

// open returns no file if the bundle has left the cache.
func (v *visit) open(rec *record) (*os.File, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !rec.Held {
		v.want(rec)
		return nil, nil
	}
	f, err := os.Open(v.body(rec))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return f, err
}

// want needs r.mu held.
func (r *Relay) want(rec *record) {
	if rec.live() && !rec.Held && !rec.wanted {
		rec.wanted = true
		r.changes++
	}
}

func (v *visit) publish(ctx context.Context, rec *record) error {
	f, err := v.open(rec)
	if f == nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if err := matches(f, rec); err != nil {
		// The cache is damaged, and the original must come again.
		v.mu.Lock()
		defer v.mu.Unlock()
		err := v.evict(rec)
		v.want(rec)
		return err
	}
	name := v.courier.Path(rec.Route, rec.Name)
	if err := v.replace(ctx, rec); err != nil {
		return err
	}
	if err := v.courier.Send(ctx, name, io.NewSectionReader(f, 0, rec.Size), v.files); err != nil {
		return err
	}
	e := rec.event(Published, v.box.Name)
	e.Link = v.courier.Link(name)
	v.mu.Lock()
	defer v.mu.Unlock()
	rec.Given = append(rec.Given, v.id)
	// There may be room now for a bundle that had to be evicted.
	if v.where(v.refetch) != nil {
		v.changes++
	}
	v.Tell(e)
	return v.save(rec)
}

// replace removes damaged copies. Parts on a link stay, since the upload goes on from them.
func (v *visit) replace(ctx context.Context, rec *record) error {
	for _, f := range v.present[rec] {
		if !v.courier.Remote() || f.Size != rec.Size {
			if err := v.courier.Remove(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}
