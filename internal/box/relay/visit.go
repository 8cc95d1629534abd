package relay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/transport"
)

// Box is a box as a relay visits it.
type Box struct {
	Name string
	// URL is the box as other machines name it, or is empty.
	URL string
	// Gives is the way of the bundles that the relay takes from this box: layout.Up on the units'
	// side, and layout.Down on central's. Bundles that go the other way are put in it.
	Gives string
	// Open is called for each visit. The id tells the box from all others, even from another stick
	// that was in the same place.
	Open func(context.Context) (c *courier.Courier, id string, err error)

	// incoming marks the folder of uploads to the relay's own HTTPS box; see [Relay.Offer]. Its
	// bundles go both ways, and are deleted as soon as they are in the cache.
	incoming bool
	// refused holds the refusals of the last visit, so that the next does not report them again.
	refused map[string]bool
	// checked says, by location, when a copy on a drive was last read and found intact.
	checked map[string]time.Time
}

// visit is the state of one call of [Relay.Visit].
type visit struct {
	*Relay
	box     *Box
	courier *courier.Courier
	// id is the box's id, from its Open.
	id string
	// files is what the box held when the visit began.
	files []courier.Bundle
	// present holds, for each known bundle, those of the files that are that bundle.
	present map[*record][]courier.Bundle
	// posted is the sum of the lists of revocations that are in the box.
	posted revoked.List
	// refused becomes the box's, once all files have been looked at.
	refused map[string]bool
	// wrongWay counts the unknown bundles that were skipped since they go the way that the box does not give.
	wrongWay int
	// unserved is a unit whose bundle was skipped since it is not among Config.Units.
	unserved string
	// failures are those of single files, which stop no others.
	failures error
}

// Visit takes what is new in a box, puts there what it lacks, and deletes what is of no more use.
func (r *Relay) Visit(ctx context.Context, box *Box) (err error) {
	v := &visit{Relay: r, box: box, present: map[*record][]courier.Bundle{}, refused: map[string]bool{}}
	v.courier, v.id, err = box.Open(ctx)
	if err != nil {
		return err
	}
	v.files, err = v.courier.Files(ctx, "")
	if err != nil {
		return err
	}
	v.courier.SweepParity(ctx, v.hasCopied)
	if err := v.readNotices(ctx); err != nil {
		return err
	}
	if err := v.collect(ctx); err != nil {
		return err
	}
	box.refused = v.refused
	err = errors.Join(v.checkCopies(ctx), r.Tidy())

	// Copies are put before originals are deleted. A sender that missed its bundle before it found
	// the answer would write another.
	undelivered := v.deliver(ctx)
	if endsVisit(ctx, undelivered) {
		return undelivered
	}
	err = errors.Join(err, undelivered, v.deleteSpent(ctx))
	if undelivered == nil {
		err = errors.Join(err, v.postNotices(ctx))
	}
	return errors.Join(v.failures, err)
}

// hasCopied reports whether the relay puts the bundle of that name in this box.
func (v *visit) hasCopied(bundle string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	rec := v.records[recordKey(bundle)]
	return rec != nil && v.receives(rec)
}

// endsVisit reports whether err leaves no point in trying other files: the link is down, or ctx is done.
func endsVisit(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, transport.ErrInterrupted))
}

// noteFailure adds the failure of one file to the visit's. It returns err only if the visit cannot go on.
func (v *visit) noteFailure(ctx context.Context, f courier.Bundle, err error) error {
	if endsVisit(ctx, err) {
		return err
	}
	// Its sender may have replaced it since it was listed.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.failures = errors.Join(v.failures, fmt.Errorf("%s: %w", f.Name, err))
	}
	return nil
}

// refusal is the error for a file that the relay will not carry.
type refusal struct {
	outcome Outcome
	reason  string
}

func (r refusal) Error() string { return r.reason }

// tellOnce reports what is wrong with a file once, though each visit tries it again.
func (v *visit) tellOnce(f courier.Bundle, outcome Outcome, reason string) {
	which := fmt.Sprint(v.id, f.Entry, outcome)
	v.refused[which] = true
	if !v.box.refused[which] {
		v.Tell(Event{Outcome: outcome, Box: v.box.Name, File: f.Name, Bytes: f.Size, Reason: reason})
	}
}

// location tells a file in this box from every file in any other.
func (v *visit) location(f courier.Bundle) string { return v.id + " " + f.Name }

// deleteSpent deletes the originals and the copies that no one has a use for.
func (v *visit) deleteSpent(ctx context.Context) error {
	v.mu.Lock()
	spent := v.where(v.isSpent)
	v.mu.Unlock()
	for _, rec := range spent {
		for _, f := range v.present[rec] {
			if err := v.courier.Remove(ctx, f); err != nil {
				return fmt.Errorf("the spent bundle %s could not be deleted, and until it is its sender may not write another: %w",
					f.Name, err)
			}
			if err := v.noteDeleted(rec, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteDeleted records that this box no longer has the file f of a bundle.
func (v *visit) noteDeleted(rec *record, f courier.Bundle) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	rec.Originals = slices.DeleteFunc(rec.Originals, func(at string) bool { return at == v.location(f) })
	rec.CopiedTo = slices.DeleteFunc(rec.CopiedTo, func(id string) bool { return id == v.id })
	return v.save(rec)
}

// isSpent reports whether this box has files of a bundle that are to be deleted. The caller holds v.mu.
func (v *visit) isSpent(rec *record) bool {
	delivered := !rec.Done.IsZero()
	switch {
	case v.present[rec] == nil:
		return false
	case v.box.incoming:
		return rec.Cached || !rec.live()
	case rec.Route.Way == v.box.Gives:
		// It is an original. Even a superseded one stays while its successor is under way, or a
		// sender with two routes to this relay would write for each in turn.
		return delivered
	}
	// It is a copy.
	later := v.records[recordKey(rec.ReplacedBy)]
	hasSuccessor := later != nil && slices.Contains(later.CopiedTo, v.id)
	return delivered || hasSuccessor || v.revoked.Stops(rec.Invites)
}
