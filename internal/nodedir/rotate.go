package nodedir

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

// Rotate gives the node new keys. Every later bundle announces them, so none has to arrive.
func (d *Dir) Rotate(ctx context.Context) error {
	ctx, release, err := d.Lock(ctx)
	if err != nil {
		return err
	}
	defer release()
	err = d.Do(ctx, store.Read, func(db *replica.DB) error {
		if d.Journal().HasStrays(db) {
			return errors.New("edits that the database has lost are still on their way, under the present key; " +
				"rotate once `satchel status` no longer tells of them")
		}
		return nil
	})
	if err != nil {
		return err
	}
	next, err := d.Keys().Successor()
	if err != nil {
		return fmt.Errorf("%w; a unit gets a new chain from `satchel unit reinvite`", err)
	}
	if err := next.write(d.path); err != nil {
		return err
	}
	return d.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Meta.KeysRotated(next.Chain.Len())
		if db.IsCentral() || db.Meta.Head.Seq == db.Meta.Acked {
			return nil
		}
		return d.Journal().writeJournal(db)
	})
}
