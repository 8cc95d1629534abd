package relay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// wholeMiB is a size as transfers are ordered by it. Small ones count as equal, and so keep their order.
func wholeMiB(bytes int64) int64 { return bytes >> 20 }

// collect looks at each bundle in the box, and takes those that are new into the cache.
func (v *visit) collect(ctx context.Context) error {
	files := slices.DeleteFunc(slices.Clone(v.files), func(f courier.Bundle) bool { return layout.HoldsRevocations(f.Name) })
	// Small bundles go first, so that a slow link does not keep a few rows waiting behind a snapshot.
	slices.SortStableFunc(files, func(a, b courier.Bundle) int { return cmp.Compare(wholeMiB(a.Size), wholeMiB(b.Size)) })
	for _, f := range files {
		err := v.consider(ctx, f)
		if !f.Whole() && errors.Is(err, wire.ErrInvalid) {
			err = refusal{outcome: Incomplete, reason: f.Lack(err)}
		}
		why, refused := errors.AsType[refusal](err)
		if errors.Is(err, wire.ErrInvalid) {
			why = refusal{outcome: Forged, reason: err.Error()}
			refused = true
		}
		if refused {
			v.tellOnce(f, why.outcome, why.reason)
			err = v.discard(ctx, f, errors.Is(err, wire.ErrDamaged))
		}
		if err := v.noteFailure(ctx, f, err); err != nil {
			return err
		}
	}
	v.warnIfMisconfigured(ctx)
	return nil
}

// warnIfMisconfigured warns, once for each box, if the relay has only ever skipped bundles.
func (v *visit) warnIfMisconfigured(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.records) > 0 {
		return
	}
	switch {
	case v.unserved != "" && !v.spool.Told("unserved"+v.id):
		slog.WarnContext(ctx, "this relay has carried nothing yet, and passes over a unit that is not in --units", "unit", v.unserved)
	case v.unserved == "" && v.wrongWay > 0 && !v.spool.Told("contrary"+v.id):
		slog.WarnContext(ctx, "are --from (the units' side) and --to (central's) swapped? A box has only bundles that go the other way",
			"box", v.box.Name)
	}
}

// discard deletes a refused file in two cases. One is a whole upload to the relay's own box. The other
// is a damaged bundle in a unit's folder of a remote box: its sender does not read it back, and
// writes another only once it has gone.
func (v *visit) discard(ctx context.Context, f courier.Bundle, damaged bool) error {
	wholeUpload := v.box.incoming && f.Whole()
	damagedOnRoute := damaged && v.courier.Remote() && layout.RouteOf(f.Name).Way != ""
	if wholeUpload || damagedOnRoute {
		return v.courier.Remove(ctx, f)
	}
	return nil
}

// gives reports whether the relay takes bundles on that route from this box, rather than putting them in it.
func (v *visit) gives(route layout.Route) bool { return v.box.incoming || route.Way == v.box.Gives }

// consider takes one file into the cache, unless it is known, is to be skipped, or earns a refusal.
// It reads as little of the file as it can to decide.
func (v *visit) consider(ctx context.Context, f courier.Bundle) error {
	folder := layout.RouteOf(f.Name)
	onRoute := folder.Way != ""
	if known, err := v.recognise(f, folder); known || err != nil {
		return err
	}
	if !f.Whole() && v.courier.Remote() {
		return nil // its upload is still under way
	}
	if !f.MayBeWhole() {
		return refusal{outcome: Incomplete, reason: f.Lack(nil)}
	}
	if v.courier.Remote() && onRoute && v.skip(folder) {
		return nil
	}
	label, err := v.courier.Label(ctx, f)
	if err != nil {
		return err
	}
	if label.Keys.Network() == v.Network && !onRoute && v.skip(layout.RouteFor(label)) {
		return nil
	}
	if err := v.check(label, f); err != nil {
		return err
	}
	return v.take(ctx, f)
}

// skip reports whether this visit leaves a bundle on that route alone, and notes why for warnIfMisconfigured.
func (v *visit) skip(route layout.Route) bool {
	switch {
	case !v.gives(route):
		v.wrongWay++
		return true
	case !v.Serves(route.Unit):
		v.unserved = route.Unit
		return true
	}
	return false
}

// recognise reports whether a file is a known bundle that need not be read again. It goes by the
// name, which holds the start of the bundle's hash. folder is the route on which the file lies, if any.
func (v *visit) recognise(f courier.Bundle, folder layout.Route) (known bool, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	rec := v.records[recordKey(f.File())]
	if rec == nil {
		return false, nil
	}
	if folder.Way != "" && folder != rec.Route {
		return false, nil
	}
	if v.gives(rec.Route) {
		if v.box.incoming {
			// The upload is not kept where it is, so an evicted bundle must go back in the cache.
			rec.wanted = true
		}
		differs := rec.Size != f.Size || !f.Whole()
		if differs || rec.recovered() || v.shouldRefetch(rec) || v.revoked.Stops(rec.Invites) {
			return false, nil
		}
	}
	return true, v.noteSeen(rec, f, true)
}

// noteSeen notes that the file f is the bundle of rec. If the relay knew the bundle before and f is a
// further original, that is reported as a repeat. The caller holds v.mu.
func (v *visit) noteSeen(rec *record, f courier.Bundle, knownBefore bool) error {
	v.present[rec] = append(v.present[rec], f)
	newOriginal := v.gives(rec.Route) && !slices.Contains(rec.Originals, v.location(f))
	if !newOriginal && v.Now().Sub(rec.LastSeen) < 24*time.Hour {
		return nil
	}
	rec.LastSeen = v.Now()
	if newOriginal {
		rec.Originals = append(rec.Originals, v.location(f))
		if knownBefore {
			e := rec.event(Repeated, v.box.Name)
			e.File = f.Name
			v.Tell(e)
		}
	}
	return v.save(rec)
}

// check returns a refusal if the relay must not carry a file with that label.
func (v *visit) check(label wire.Label, f courier.Bundle) error {
	sender := label.Keys.Owner()
	fromCentral := sender.ID == 0
	toCentral := label.To.ID == 0
	namesCentral := label.To.Name == wire.CentralName
	folder := layout.RouteOf(f.Name)
	route := layout.RouteFor(label)
	switch {
	case label.Keys.Network() != v.Network:
		return refusef(Foreign, "it belongs to another network, %s", label.Keys.Network())
	case fromCentral == toCentral || toCentral != namesCentral:
		return refusef(Misplaced, "it is from %s to %s, and bundles go only between a unit and central", sender.Name, label.To.Name)
	case folder.Way != "" && folder != route:
		return refusef(Misplaced, "it is from %s to %s, and so belongs in %s", sender.Name, label.To.Name, route.Of(""))
	case v.Stops(label.Keys):
		return refusef(Revoked, "central has revoked the keys of its sender, %s", sender.Name)
	case f.Size > v.MaxSize:
		return refusef(Oversized, "its %s are more than the cache may hold; raise --cache-size", humanize.Bytes(uint64(f.Size)))
	}
	return nil
}

func refusef(outcome Outcome, format string, args ...any) refusal {
	return refusal{outcome: outcome, reason: fmt.Sprintf(format, args...)}
}

// take copies a bundle into the cache. It verifies the very bytes that it copies, so that whoever
// can write to the box cannot change the file in between.
func (v *visit) take(ctx context.Context, f courier.Bundle) error {
	file, remove, err := v.spool.File()
	if err != nil {
		return err
	}
	defer remove()
	good, sum, err := v.verify(ctx, f, file)
	if err == nil {
		err = v.check(good.Label, f)
	}
	if err != nil {
		if !errors.Is(err, transport.ErrInterrupted) && ctx.Err() == nil {
			v.courier.Forget(f) // the fault may be in the download
		}
		return err
	}
	if good.Repair != "" {
		v.tellOnce(f, Repaired, good.Repair)
	}
	rec := newRecord(good.Label, sum, good.Size, isRecovered(f.File()))
	if recordKey(rec.Name) == recordKey(f.File()) && !rec.recovered() {
		// Later visits know the file by its name, and do not need the download.
		v.courier.Forget(f)
	}
	if err := disk.Close(file); err != nil || !v.gives(rec.Route) {
		return err
	}
	return v.admit(rec, f, file.Name())
}

// verify copies a bundle to file, mending it if need be, and returns the hash of that file too.
func (v *visit) verify(ctx context.Context, f courier.Bundle, file *os.File) (good courier.Verified, sum [sha256.Size]byte, err error) {
	hash := sha256.New()
	source, err := v.courier.Fetch(ctx, f)
	if err == nil {
		good.Size = f.Size
		good.Label, good.Sum, err = wire.Verify(io.TeeReader(source, io.MultiWriter(file, hash)))
		_ = source.Close()
	}
	if err != nil {
		if good, err = v.courier.Mend(ctx, f, file, err); err != nil {
			return good, sum, err
		}
		hash.Reset()
		_, err = io.Copy(hash, io.NewSectionReader(file, 0, good.Size))
	}
	return good, [sha256.Size]byte(hash.Sum(nil)), err
}

// resendAfter is how long after its delivery a recovered bundle may be carried again, in case the copy
// was lost rather than collected.
const resendAfter = time.Hour

// admit enters a verified bundle in the records, and in the cache unless it is a repeat. It came from
// the file f, and its bytes are in the closed file at path.
func (v *visit) admit(rec *record, f courier.Bundle, path string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	earlier := v.records[recordKey(rec.Name)]
	known := earlier != nil && !v.isResent(earlier, f)
	if known {
		rec = earlier
	}
	if !known || v.shouldRefetch(rec) {
		if err := v.keep(rec, path, v.box.Name); err != nil {
			// The record on disk may now differ from the one in memory, so the bundle must be taken afresh.
			delete(v.records, recordKey(rec.Name))
			return err
		}
	}
	return v.noteSeen(rec, f, known)
}

// isResent reports whether f is a recovered bundle that its sender has written again, well after its
// delivery. It then counts as new. The caller holds v.mu.
func (v *visit) isResent(rec *record, f courier.Bundle) bool {
	if !rec.recovered() || rec.Done.IsZero() {
		return false
	}
	return v.Now().Sub(rec.Done) >= resendAfter && !slices.Contains(rec.Originals, v.location(f))
}
