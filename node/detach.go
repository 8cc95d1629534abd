package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
)

// DetachOptions are the choices for [Node.Detach].
type DetachOptions struct {
	// Force gives up edits that have not been delivered.
	Force bool
}

// Detach removes satchel from the database and the folder, and leaves the data.
// Only Close may follow.
func (n *Node) Detach(ctx context.Context, opts DetachOptions) error {
	ctx, release, err := n.dir().Lock(ctx)
	if err != nil {
		return err
	}
	err = n.change(ctx, func(db *replica.DB) error {
		if reason := undelivered(n, db); reason != "" && !opts.Force {
			return fmt.Errorf("%s, or give --force to detach all the same", reason)
		}
		return db.Tables.Detach()
	})
	release()
	if err != nil {
		return err
	}
	return n.dir().Erase()
}

// undelivered says what would be lost with the node's state.
func undelivered(n *Node, db *replica.DB) string {
	s := n.describe(db)
	held := slices.IndexFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Held != "" && !ly.Absent })
	switch {
	case s.Unsent > 0:
		return fmt.Sprintf("edits are unsent (%d); run `satchel sync` first", s.Unsent)
	case !db.IsCentral() && (s.Unacknowledged > 0 || n.dir().Journal().HasStrays(db)):
		return "central has not acknowledged every edit, and their bundle may be lost; " +
			"run `satchel sync` when the answer is in"
	case held >= 0:
		return fmt.Sprintf("layer %s is held, so its edits are unsent; run `satchel layer confirm` or `discard`",
			db.Layers.Synced()[held].Name)
	case db.IsCentral() && s.Conflicts > 0:
		return fmt.Sprintf("open conflicts (%d) hold edits that are in no table; resolve them first", s.Conflicts)
	}
	return ""
}
