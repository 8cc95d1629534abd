package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

// Config is what can be changed about a node after it is made.
type Config struct {
	// Database is a path, or a URL without its password.
	Database string `json:"db"`
	// AllowEdits says that central's layers are open to direct edits.
	AllowEdits bool `json:"allow_edits"`
	// KeepDays is how long history is kept.
	KeepDays int64 `json:"keep_days"`
}

// Config returns the node's settings.
func (n *Node) Config(ctx context.Context) (Config, error) {
	return read(ctx, n, func(db *replica.DB) (Config, error) {
		return Config{Database: n.site().Database(), AllowEdits: db.Meta.AllowEdits, KeepDays: db.KeepDays()}, nil
	})
}

// SetAllowEdits opens central's layers to direct edits, or locks them.
func (n *Node) SetAllowEdits(ctx context.Context, allow bool) error {
	if !n.site().IsCentral() {
		return errNotCentral
	}
	return n.change(ctx, func(db *replica.DB) error {
		db.Meta.SetAllowEdits(allow)
		// This brings the triggers up to date.
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		return db.Numbering.Advance()
	})
}

// SetKeepDays sets how long history is kept, and forgets what is older.
func (n *Node) SetKeepDays(ctx context.Context, days int64) error {
	if days < 1 || days > 36500 {
		return fmt.Errorf("history is kept for 1 to 36500 days, not %d", days)
	}
	return n.site().Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Meta.SetKeepDays(days)
		db.Prune()
		return nil
	})
}

// DetachOptions are the choices for [Node.Detach].
type DetachOptions struct {
	// Force gives up edits that have not been delivered.
	Force bool
}

// Detach removes satchel from the database and the folder, and leaves the data.
// Only Close may follow.
func (n *Node) Detach(ctx context.Context, opts DetachOptions) error {
	ctx, release, err := n.site().Lock(ctx)
	if err != nil {
		return err
	}
	err = n.change(ctx, func(db *replica.DB) error {
		if reason := n.undelivered(db); reason != "" && !opts.Force {
			return fmt.Errorf("%s, or give --force to detach all the same", reason)
		}
		return db.Tables.Detach()
	})
	release()
	if err != nil {
		return err
	}
	return n.site().Erase()
}

// undelivered says what would be lost with the node's state.
func (n *Node) undelivered(db *replica.DB) string {
	s := n.describe(db)
	held := slices.IndexFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Held != "" && !ly.Absent })
	switch {
	case s.Unsent > 0:
		return fmt.Sprintf("edits are unsent (%d); run `satchel sync` first", s.Unsent)
	case !db.IsCentral() && (s.Unacknowledged > 0 || n.site().Strays(db) != nil):
		return "central has not acknowledged every edit, and their bundle may be lost; run `satchel sync` when the answer is in"
	case held >= 0:
		return fmt.Sprintf("layer %s is held, so its edits are unsent; run `satchel layer confirm` or `discard`", db.Layers.Synced()[held].Name)
	case db.IsCentral() && s.Conflicts > 0:
		return fmt.Sprintf("open conflicts (%d) hold edits that are in no table; resolve them first", s.Conflicts)
	}
	return ""
}

// SetDatabase tells the node in dir that its database has moved. The database
// must be that node's own.
func SetDatabase(ctx context.Context, dir, database string) error {
	return nodedir.Relocate(ctx, dir, database)
}
