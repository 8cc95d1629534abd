package relay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
)

// collect sorts the files of the box, and takes in those that are new.
func (v *visit) collect(ctx context.Context) error {
	files := slices.DeleteFunc(slices.Clone(v.files), func(f courier.Bundle) bool { return layout.HoldsRevocations(f.Name) })
	// A slow link must not keep a few rows waiting behind a snapshot.
	slices.SortStableFunc(files, func(a, b courier.Bundle) int { return cmp.Compare(a.Size>>20, b.Size>>20) })
	for _, f := range files {
		err := v.consider(ctx, f)
		why, refused := errors.AsType[refusal](err)
		if errors.Is(err, wire.ErrInvalid) {
			why, refused = refusal{Forged, err.Error()}, true
		}
		if refused {
			v.refuse(f, why)
			err = v.discard(ctx, f, errors.Is(err, wire.ErrDamaged))
		}
		if err := v.survive(ctx, f, err); err != nil {
			return err
		}
	}
	v.doubt(ctx)
	return nil
}

// doubt warns of a relay that has only ever passed bundles over, as it would if set up wrongly.
func (v *visit) doubt(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case len(v.records) > 0:
	case v.unserved != "" && !v.spool.Told("unserved"+v.id):
		slog.WarnContext(ctx, "this relay has carried nothing yet, and passes over a unit that is not in --units", "unit", v.unserved)
	case v.unserved == "" && v.contrary > 0 && !v.spool.Told("contrary"+v.id):
		slog.WarnContext(ctx, "are --from (the units' side) and --to (central's) swapped? A box has only bundles that go the other way", "box", v.box.Name)
	}
}

// discard deletes a damaged bundle on a link, as its recipient would, since its sender does not read it back.
func (v *visit) discard(ctx context.Context, f courier.Bundle, damaged bool) error {
	if v.box.incoming && f.Whole() || damaged && v.courier.Remote() && layout.RouteOf(f.Name).Way != "" {
		return v.courier.Remove(ctx, f)
	}
	return nil
}

func (v *visit) gives(route layout.Route) bool { return v.box.incoming || route.Way == v.box.Gives }

func (v *visit) consider(ctx context.Context, f courier.Bundle) error {
	place := layout.RouteOf(f.Name)
	if known, err := v.recognise(f, place); known || err != nil {
		return err
	}
	if v.courier.Remote() && (!f.Whole() || place.Way != "" && v.passes(place)) {
		return nil // on a link, missing parts are an upload under way
	}
	if !f.Whole() {
		return refusal{Incomplete, fmt.Sprintf("its part from byte %d of %d is missing; bring all of its parts together", f.Present, f.Size)}
	}
	label, err := v.courier.Label(ctx, f)
	if err != nil {
		return err
	}
	if label.Keys.Network() == v.Network && place.Way == "" && v.passes(layout.RouteFor(label)) {
		return nil
	}
	if err := v.check(label, f); err != nil {
		return err
	}
	return v.take(ctx, f)
}

// passes reports whether bundles on a route are none of this visit's business.
func (v *visit) passes(route layout.Route) bool {
	if !v.gives(route) {
		v.contrary++
	} else if !v.Serves(route.Unit) {
		v.unserved = route.Unit
	}
	return !v.gives(route) || !v.Serves(route.Unit)
}

// recognise spares reading a bundle again. Its name holds its hash.
func (v *visit) recognise(f courier.Bundle, place layout.Route) (known bool, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	rec := v.records[key(f.File())]
	if rec == nil || place.Way != "" && place != rec.Route {
		return false, nil
	}
	if v.gives(rec.Route) {
		if rec.wanted = rec.wanted || v.box.incoming; rec.Size != f.Size || !f.Whole() || rec.recovered() || v.refetch(rec) || v.revoked.Stops(rec.Invites) {
			return false, nil
		}
	}
	return true, v.sight(rec, f, true)
}

// sight notes that a file is a known bundle. It needs v.mu held.
func (v *visit) sight(rec *record, f courier.Bundle, before bool) error {
	v.present[rec] = append(v.present[rec], f)
	fresh := v.gives(rec.Route) && !slices.Contains(rec.Found, v.place(f))
	if !fresh && v.Now().Sub(rec.Sighted) < 24*time.Hour {
		return nil
	}
	if rec.Sighted = v.Now(); fresh {
		if rec.Found = append(rec.Found, v.place(f)); before {
			e := rec.event(Repeated, v.box.Name)
			e.File = f.Name
			v.Tell(e)
		}
	}
	return v.save(rec)
}

func (v *visit) check(label wire.Label, f courier.Bundle) error {
	sender, place := label.Keys.Owner(), layout.RouteOf(f.Name)
	switch {
	case label.Keys.Network() != v.Network:
		return refusal{Foreign, "it belongs to another network, " + label.Keys.Network()}
	case (sender.ID == 0) == (label.To.ID == 0) || (label.To.ID == 0) != (label.To.Name == wire.CentralName):
		return refusal{Misplaced, fmt.Sprintf("it is from %s to %s, and bundles go only between a unit and central", sender.Name, label.To.Name)}
	case place.Way != "" && place != layout.RouteFor(label):
		return refusal{Misplaced, fmt.Sprintf("it is from %s to %s, and so belongs in %s", sender.Name, label.To.Name, layout.RouteFor(label).Of(""))}
	case v.Stops(label.Keys):
		return refusal{Revoked, fmt.Sprintf("central has revoked the keys of its sender, %s", sender.Name)}
	case f.Size > v.MaxSize:
		return refusal{Oversized, fmt.Sprintf("its %s are more than the cache may hold; raise --cache-size", humanize.Bytes(uint64(f.Size)))}
	}
	return nil
}

// take checks a bundle while copying it, so that no carrier can change it between the two.
func (v *visit) take(ctx context.Context, f courier.Bundle) error {
	file, remove, err := v.spool.File()
	if err != nil {
		return err
	}
	defer remove()
	source, err := v.courier.Fetch(ctx, f)
	if err != nil {
		return err
	}
	sum := sha256.New()
	label, _, err := wire.Verify(io.TeeReader(source, io.MultiWriter(file, sum)))
	if _ = source.Close(); err == nil {
		err = v.check(label, f)
	}
	if err != nil {
		v.courier.Forget(f) // the fault may be in the download
		return err
	}
	rec := newRecord(label, [sha256.Size]byte(sum.Sum(nil)), f.Size, isRecovered(f.File()))
	if key(rec.Name) == key(f.File()) && !rec.recovered() {
		v.courier.Forget(f)
	}
	if err := disk.Close(file); err != nil || !v.gives(rec.Route) {
		return err
	}
	return v.admit(rec, f, file.Name())
}

// resendAfter is when a delivered bundle that its sender cannot make anew may pass again. Its copy may have been lost.
const resendAfter = time.Hour

func (v *visit) admit(rec *record, f courier.Bundle, path string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	known := v.records[key(rec.Name)]
	if known != nil && known.recovered() && !known.Done.IsZero() && v.Now().Sub(known.Done) >= resendAfter && !slices.Contains(known.Found, v.place(f)) {
		known = nil
	}
	if rec = cmp.Or(known, rec); known == nil || v.refetch(known) {
		if err := v.keep(rec, path, v.box.Name); err != nil {
			// It is not on disk as it is in memory, so it must be taken afresh.
			delete(v.records, key(rec.Name))
			return err
		}
	}
	return v.sight(rec, f, known != nil)
}
