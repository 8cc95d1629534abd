package courier

import (
	"cmp"
	"context"
	"errors"

	"github.com/satchel-sync/satchel/transport"
)

// The public API hands a program a courier, with the settings of its remote, as a plain box. The
// program may wrap that in a box of its own, for example to log, and the settings must still hold.
// A type assertion cannot see through the wrapper, but any wrapper passes List on with its context.
// So [Of] calls List with a special context, and a courier that gets this call identifies itself.

// probeKey is the context key of a **Courier, in which a courier stores itself instead of listing.
type probeKey struct{}

// errProbed answers that call. An empty listing would not do, since a wrapper might keep it.
var errProbed = errors.New("satchel only asked for the box's settings")

// Of returns the courier for a box that a program has given. If the box is a courier or wraps
// one, the result has that one's settings, and still goes through the wrapper. Any other box
// gets the defaults, at the cost of one listing of folder.
func Of(ctx context.Context, box transport.Box, spool, folder string) (*Courier, error) {
	bare := New(box, spool)
	var inner *Courier
	probe := context.WithValue(ctx, probeKey{}, &inner)
	err := bare.retry(ctx, func() error {
		_, err := box.List(probe, folder)
		return err
	})
	switch {
	case inner == nil && (errors.Is(err, transport.ErrInterrupted) || ctx.Err() != nil):
		return nil, cmp.Or(ctx.Err(), err)
	case inner == nil:
		// Any other failure is for the real listing to report, which may be of another folder.
		return bare, nil
	case box == transport.Box(inner):
		return inner, nil
	}
	outer := *inner
	outer.Box = box
	return &outer, nil
}

// List lists the box, unless the call is the probe that [Of] makes.
func (c *Courier) List(ctx context.Context, folder string) ([]transport.Entry, error) {
	if found, ok := ctx.Value(probeKey{}).(**Courier); ok {
		*found = c
		return nil, errProbed
	}
	return c.Box.List(ctx, folder)
}
