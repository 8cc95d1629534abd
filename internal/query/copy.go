package query

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/query/spatial"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

const (
	// turn is how long one transaction copies. While it does, no editor can save to a GeoPackage.
	turn = 200 * time.Millisecond
	// lastTry is the one that copies in a single transaction, since the rows changed during those before.
	lastTry = 4
)

var errMoved = errors.New("the rows changed while they were copied")

// copier copies the inputs of a run.
type copier struct {
	*run
	view view
	// left are the inputs that are not complete, and after is how far the first has come.
	left  []*spatial.Input
	after string
}

func newCopier(r *run, v view) *copier { return &copier{run: r, view: v, left: r.Inputs} }

func (c *copier) inTurns(ctx context.Context, d *nodedir.Dir) error {
	for len(c.left) > 0 {
		err := d.Do(ctx, store.Read, func(db *replica.DB) (err error) {
			if c.view.basis(db, c.layers) != c.basis {
				return errMoved
			}
			for end := time.Now().Add(turn); len(c.left) > 0 && err == nil && time.Now().Before(end); {
				err = c.step(db)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// finish copies all that is left.
func (c *copier) finish(db *replica.DB) (err error) {
	for len(c.left) > 0 && err == nil {
		err = c.step(db)
	}
	return err
}

func (c *copier) step(db *replica.DB) (err error) {
	in := c.left[0]
	db.TrimCaches()
	for _, row := range in.Rows {
		if err := in.Add("", row); err != nil {
			return err
		}
	}
	if in.Layer != 0 {
		c.after, err = c.view.copy(db, in, c.after)
	}
	if c.after == "" {
		c.left = c.left[1:]
	}
	return errors.Join(err, db.Err())
}
