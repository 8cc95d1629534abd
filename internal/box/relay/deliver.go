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

// receives reports whether this box is on the side to which the bundle is going.
func (v *visit) receives(rec *record) bool { return !v.gives(rec.Route) }

// checkCopies brings the records into line with the copies that the box has. A copy that has gone
// counts as delivered, and one that is damaged is due again.
func (v *visit) checkCopies(ctx context.Context) (err error) {
	intact := map[*record]bool{}
	for rec, files := range v.present {
		if v.receives(rec) {
			intact[rec] = slices.ContainsFunc(files, func(f courier.Bundle) bool { return v.isIntact(ctx, rec, f) })
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, rec := range v.where(func(rec *record) bool { return v.receives(rec) && rec.Done.IsZero() }) {
		i := slices.Index(rec.CopiedTo, v.id)
		copied := i >= 0
		switch {
		// Done is looked at again, since finishing a bundle also finishes those that it replaced.
		case copied && v.present[rec] == nil && rec.Done.IsZero():
			v.Tell(rec.event(Delivered, v.box.Name))
			err = errors.Join(err, v.finish(rec))
		case copied && !intact[rec]:
			rec.CopiedTo = slices.Delete(rec.CopiedTo, i, i+1)
			err = errors.Join(err, v.save(rec))
		case !copied && intact[rec]:
			// Another relay was quicker.
			rec.CopiedTo = append(rec.CopiedTo, v.id)
			err = errors.Join(err, v.save(rec))
		}
	}
	return err
}

// isIntact reports whether f is a good copy of the bundle. A recipient deletes a damaged copy in a
// remote box but leaves one on a drive, so a copy on a drive is read, at most once an hour.
func (v *visit) isIntact(ctx context.Context, rec *record, f courier.Bundle) bool {
	if !f.Whole() || f.Size != rec.Size {
		return false
	}
	if v.courier.Remote() {
		return true
	}
	maps.DeleteFunc(v.box.checked, func(_ string, at time.Time) bool { return v.Now().Sub(at).Abs() >= time.Hour })
	if _, lately := v.box.checked[v.location(f)]; lately {
		return true
	}
	in, err := v.courier.Fetch(ctx, f)
	if err == nil {
		err = errors.Join(checkSum(in, rec), in.Close())
	}
	if err == nil {
		if v.box.checked == nil {
			v.box.checked = map[string]time.Time{}
		}
		v.box.checked[v.location(f)] = v.Now()
	}
	// If it was collected just now, the next visit sees that.
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

var errChanged = errors.New("it is not the bundle that was checked")

// checkSum reads in to its end, and returns an error unless it is the bundle of rec.
func checkSum(in io.Reader, rec *record) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, in); err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), rec.Sum) {
		return errChanged
	}
	return nil
}

// deliver puts in the box each bundle that it has not had. It goes on after a failure, since a
// smaller bundle may still fit on a full drive, and returns the first.
func (v *visit) deliver(ctx context.Context) (first error) {
	v.mu.Lock()
	due := v.where(func(rec *record) bool {
		return v.receives(rec) && rec.live() && !slices.Contains(rec.CopiedTo, v.id) && !v.revoked.Stops(rec.Invites)
	})
	v.mu.Unlock()
	sortForDelivery(due)
	for _, rec := range due {
		err := v.publish(ctx, rec)
		if endsVisit(ctx, err) {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// sortForDelivery puts rows before attachments. Within each, the units with the least to carry come
// first, so that none waits for another's snapshot. One unit's bundles stay in the order in which
// they were made, since an answer is of no use before the one that it builds on.
func sortForDelivery(due []*record) {
	bytesDue := map[string]int64{}
	for _, rec := range due {
		bytesDue[rec.Route.Unit] += rec.Size
	}
	slices.SortStableFunc(due, func(a, b *record) int {
		return cmp.Or(
			falseFirst(layout.HoldsFiles(a.Name), layout.HoldsFiles(b.Name)),
			cmp.Compare(wholeMiB(bytesDue[a.Route.Unit]), wholeMiB(bytesDue[b.Route.Unit])),
			cmp.Compare(a.Serial, b.Serial),
		)
	})
}

// falseFirst compares two booleans for sorting.
func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// openCached opens a bundle in the cache. It returns no file and no error if the bundle has left the
// cache, and asks for an evicted one to be fetched again.
func (v *visit) openCached(rec *record) (*os.File, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !rec.Cached {
		v.want(rec)
		return nil, nil
	}
	f, err := os.Open(v.cachePath(rec))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return f, err
}

// publish copies a bundle from the cache into the box.
func (v *visit) publish(ctx context.Context, rec *record) error {
	f, err := v.openCached(rec)
	if f == nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if err := checkSum(f, rec); err != nil {
		// The cache is damaged, and the original must come again.
		v.mu.Lock()
		defer v.mu.Unlock()
		err := v.evict(rec)
		v.want(rec)
		return err
	}
	name := v.courier.Path(rec.Route, rec.Name)
	if err := v.removeBadCopies(ctx, rec); err != nil {
		return err
	}
	if err := v.courier.Send(ctx, name, io.NewSectionReader(f, 0, rec.Size), v.files); err != nil {
		return err
	}
	e := rec.event(Published, v.box.Name)
	e.Link = v.courier.Link(name)
	v.mu.Lock()
	defer v.mu.Unlock()
	rec.CopiedTo = append(rec.CopiedTo, v.id)
	// There may be room now for a bundle that had to be evicted.
	if v.where(v.shouldRefetch) != nil {
		v.changes++
	}
	v.Tell(e)
	return v.save(rec)
}

// removeBadCopies clears the way for a new copy. Parts in a remote box stay, since the upload goes on from them.
func (v *visit) removeBadCopies(ctx context.Context, rec *record) error {
	for _, f := range v.present[rec] {
		if !v.courier.Remote() || f.Size != rec.Size {
			if err := v.courier.Remove(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}
