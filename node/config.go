package node

import (
	"context"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
)

// Config is what can be changed about a node after it is made.
type Config struct {
	// Database is a path, or a URL without its password.
	Database string `json:"db"`
	// AllowEdits says that central's layers are open to direct edits.
	AllowEdits bool `json:"allow_edits"`
}

// Config returns the node's settings.
func (n *Node) Config(ctx context.Context) (Config, error) {
	return read(ctx, n, func(l *ledger.Ledger) (Config, error) { return Config{n.site().Database(), l.Meta.AllowEdits}, nil })
}

// SetAllowEdits opens central's layers to direct edits, or locks them.
func (n *Node) SetAllowEdits(ctx context.Context, allow bool) error {
	if !n.site().IsCentral() {
		return errNotCentral
	}
	return n.change(ctx, func(l *ledger.Ledger) error {
		l.Meta.AllowEdits = allow
		_, err := l.Seal() // which brings the triggers up to date
		return err
	})
}

// SetDatabase tells the node in dir that its database has moved. The database
// must be that node's own.
func SetDatabase(ctx context.Context, dir, database string) error {
	return site.Relocate(ctx, dir, database)
}
