package courier

import (
	"context"

	"github.com/satchel-sync/satchel/transport"
)

// A program gets a courier, with the settings of its remote, as a plain box, and may wrap it in one of
// its own. The settings must still hold. So they are asked for through the box's List, which any wrapper passes on.

// askerKey is the context's key for where a courier is to put itself.
type askerKey struct{}

// Of returns the courier for a box that a program has given. If the box is a courier or wraps
// one, the result has that one's settings, and still goes through the wrapper. Any other box
// gets the defaults, at the cost of one listing of folder, which must be one that the node may list.
func Of(ctx context.Context, box transport.Box, spool, folder string) (*Courier, error) {
	bare := New(box, spool)
	var inner *Courier
	asking := context.WithValue(ctx, askerKey{}, &inner)
	err := bare.retry(ctx, func() (bool, error) {
		_, err := box.List(asking, folder)
		return false, err
	})
	switch {
	case err != nil:
		return nil, err
	case inner == nil:
		return bare, nil
	case box == transport.Box(inner):
		return inner, nil
	}
	outer := *inner
	outer.Box = box
	return &outer, nil
}

// List is the box's, unless [Of] is asking.
func (c *Courier) List(ctx context.Context, folder string) ([]transport.Entry, error) {
	if asker, asking := ctx.Value(askerKey{}).(**Courier); asking {
		*asker = c
		return nil, nil
	}
	return c.Box.List(ctx, folder)
}
