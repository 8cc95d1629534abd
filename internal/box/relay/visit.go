package relay

import (
	"cmp"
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
	// Gives is the way of the bundles that are taken from it. Those that go the other way are put there.
	Gives string
	// Open also returns what tells the box from all others, such as another stick in the same place.
	Open func(context.Context) (c *courier.Courier, id string, err error)

	// incoming marks the uploads to the offered box, which go both ways and are moved, not copied.
	incoming bool
	// refused holds what the last visit reported, and checked when copies on drives were last read.
	refused map[string]bool
	checked map[string]time.Time
}

type visit struct {
	*Relay
	box     *Box
	courier *courier.Courier
	id      string
	files   []courier.Bundle
	// present holds the files that are known bundles.
	present map[*record][]courier.Bundle
	posted  revoked.List
	refused map[string]bool
	// contrary counts the strange bundles that go the way that the box does not give.
	contrary int
	// unserved is a unit whose bundle was passed over.
	unserved string
	// failures are those of single files, which stop no others.
	failures error
}

// Visit takes what is new in a box, puts there what it lacks, and clears away what is spent.
func (r *Relay) Visit(ctx context.Context, box *Box) (err error) {
	v := &visit{Relay: r, box: box, present: map[*record][]courier.Bundle{}, refused: map[string]bool{}}
	if v.courier, v.id, err = box.Open(ctx); err != nil {
		return err
	}
	if v.files, err = v.courier.Files(ctx, ""); err != nil {
		return err
	}
	if err := v.readNotices(ctx); err != nil {
		return err
	}
	if err := v.collect(ctx); err != nil {
		return err
	}
	box.refused = v.refused
	// A sender must find its answer before it misses its bundle, or it would write another.
	err = errors.Join(v.noteTaken(ctx), r.Tidy())
	if failure := v.deliver(ctx); cut(ctx, failure) {
		return failure
	} else if err = errors.Join(err, failure, v.clear(ctx)); failure == nil {
		err = errors.Join(err, v.postNotices(ctx))
	}
	return errors.Join(v.failures, err)
}

func cut(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, transport.ErrInterrupted))
}

// survive returns err only if the visit cannot go on.
func (v *visit) survive(ctx context.Context, f courier.Bundle, err error) error {
	if cut(ctx, err) {
		return err
	}
	// Its sender may have replaced it since it was listed.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.failures = errors.Join(v.failures, fmt.Errorf("%s: %w", f.Name, err))
	}
	return nil
}

type refusal struct {
	outcome Outcome
	reason  string
}

func (r refusal) Error() string { return r.reason }

// refuse reports a file once, though each visit tries it again.
func (v *visit) refuse(f courier.Bundle, why refusal) {
	news := fmt.Sprint(v.id, f.Entry, why.outcome)
	if v.refused[news] = true; !v.box.refused[news] {
		v.Tell(Event{Outcome: why.outcome, Box: v.box.Name, File: f.Name, Bytes: f.Size, Reason: why.reason})
	}
}

func (v *visit) place(f courier.Bundle) string { return v.id + " " + f.Name }

// clear deletes the originals and the copies that no one has a use for.
func (v *visit) clear(ctx context.Context) error {
	v.mu.Lock()
	spent := v.where(v.spent)
	v.mu.Unlock()
	for _, rec := range spent {
		for _, f := range v.present[rec] {
			if err := v.courier.Remove(ctx, f); err != nil {
				return fmt.Errorf("the spent bundle %s could not be deleted, and until it is its sender may not write another: %w", f.Name, err)
			}
			v.mu.Lock()
			rec.Found = slices.DeleteFunc(rec.Found, func(place string) bool { return place == v.place(f) })
			rec.Given = slices.DeleteFunc(rec.Given, func(id string) bool { return id == v.id })
			err := v.save(rec)
			v.mu.Unlock()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// spent leaves a superseded original alone while its successor is under way, or
// a sender with two routes to this relay would write for each in turn.
func (v *visit) spent(rec *record) bool {
	switch {
	case v.present[rec] == nil:
		return false
	case v.box.incoming:
		return rec.Held || !rec.live()
	case rec.Route.Way == v.box.Gives:
		return !rec.Done.IsZero()
	}
	later := cmp.Or(v.records[key(rec.By)], new(record))
	return !rec.Done.IsZero() || slices.Contains(later.Given, v.id) || v.revoked.Stops(rec.Invites)
}
