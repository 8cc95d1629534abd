package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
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
	return read(ctx, n, func(l *ledger.Ledger) (Config, error) {
		return Config{n.site().Database(), l.Meta.AllowEdits, l.KeepDays()}, nil
	})
}

// SetAllowEdits opens central's layers to direct edits, or locks them.
func (n *Node) SetAllowEdits(ctx context.Context, allow bool) error {
	if !n.site().IsCentral() {
		return errNotCentral
	}
	return n.change(ctx, func(l *ledger.Ledger) error {
		l.Meta.AllowEdits = allow
		// This brings the triggers up to date.
		if _, err := l.Seal(); err != nil {
			return err
		}
		return l.Advance()
	})
}

// SetKeepDays sets how long history is kept, and forgets what is older.
func (n *Node) SetKeepDays(ctx context.Context, days int64) error {
	if days < 1 || days > 36500 {
		return fmt.Errorf("history is kept for 1 to 36500 days, not %d", days)
	}
	return n.site().Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		l.Meta.KeepDays, l.Meta.PrunedOn = days, 0
		l.Prune()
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
	err = n.change(ctx, func(l *ledger.Ledger) error {
		if reason := n.undelivered(l); reason != "" && !opts.Force {
			return fmt.Errorf("%s, or give --force to detach all the same", reason)
		}
		return l.Detach()
	})
	if release(); err != nil {
		return err
	}
	return n.site().Erase()
}

// undelivered says what would be lost with the node's state.
func (n *Node) undelivered(l *ledger.Ledger) string {
	s := n.describe(l)
	held := slices.IndexFunc(l.Layers(), func(ly *ledger.Layer) bool { return ly.Held != "" && !ly.Absent })
	switch {
	case s.Unsent > 0:
		return fmt.Sprintf("edits are unsent (%d); run `satchel sync` first", s.Unsent)
	case !l.IsCentral() && (s.Unacknowledged > 0 || n.site().Strays(l) != nil):
		return "central has not acknowledged every edit, and their bundle may be lost; run `satchel sync` when the answer is in"
	case held >= 0:
		return fmt.Sprintf("layer %s is held, so its edits are unsent; run `satchel layer confirm` or `discard`", l.Layers()[held].Name)
	case l.IsCentral() && s.Conflicts > 0:
		return fmt.Sprintf("open conflicts (%d) hold edits that are in no table; resolve them first", s.Conflicts)
	}
	return ""
}

// SetDatabase tells the node in dir that its database has moved. The database
// must be that node's own.
func SetDatabase(ctx context.Context, dir, database string) error {
	return nodedir.Relocate(ctx, dir, database)
}
