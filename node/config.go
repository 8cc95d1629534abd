package node

import (
	"context"
	"fmt"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/zone"
)

// Config is what can be changed about a node after it is made.
type Config struct {
	// Database is a path, or a URL without its password.
	Database string `json:"db"`
	// AllowEdits says that central's layers are open to direct edits.
	AllowEdits bool `json:"allow_edits"`
	// KeepDays is how long history is kept, or [KeepForever].
	KeepDays int64 `json:"keep_days"`
	// TimeZone names the zone in which the node's editors work.
	TimeZone string `json:"time_zone"`
	// UnsavedDays is how long an editor that satchel cannot see may leave an edit unsaved.
	UnsavedDays int64 `json:"unsaved_days"`
}

// Config returns the node's settings.
func (n *Node) Config(ctx context.Context) (Config, error) {
	return read(ctx, n, func(db *replica.DB) (Config, error) {
		c := Config{
			Database: n.dir().Database(), AllowEdits: db.Meta.AllowEdits, KeepDays: db.KeepDays(),
			TimeZone: zone.Named(db.Meta.Zone).String(), UnsavedDays: db.Meta.UnsavedFor() / 24,
		}
		if db.Meta.KeepsAll {
			c.KeepDays = KeepForever
		}
		return c, nil
	})
}

// SetAllowEdits opens central's layers to direct edits, or locks them.
func (n *Node) SetAllowEdits(ctx context.Context, allow bool) error {
	if !n.dir().IsCentral() {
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

// KeepForever is the most days for which history can be kept. With it nothing is ever forgotten.
const KeepForever = 36500

// SetKeepDays sets how long history is kept, and forgets what is older.
func (n *Node) SetKeepDays(ctx context.Context, days int64) error {
	if days < 1 || days > KeepForever {
		return fmt.Errorf("history is kept for 1 to 36500 days, not %d", days)
	}
	return n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Meta.SetKeepDays(days)
		if days == KeepForever {
			db.Meta.KeepAll()
		}
		db.Prune()
		return nil
	})
}

// SetUnsavedDays sets how long an editor that satchel cannot see may leave an edit unsaved.
// A later save of such an edit replaces what has come in, with no conflict.
func (n *Node) SetUnsavedDays(ctx context.Context, days int64) error {
	const most = 3650
	if days < 1 || days > most {
		return fmt.Errorf("an edit may stay unsaved for 1 to %d days, not %d", most, days)
	}
	return n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Meta.SetUnsavedDays(days)
		return nil
	})
}

// SetTimeZone names the zone in which the node's editors work, such as Europe/Zurich.
func (n *Node) SetTimeZone(ctx context.Context, name string) error {
	here, err := zone.Load(name)
	if err != nil {
		return err
	}
	return n.dir().Do(ctx, store.Write, func(db *replica.DB) error {
		// UTC is the zone of a node that was never told one, so its unsealed edits are taken as made in the new zone.
		if db.Meta.Zone != "" {
			if _, err := orders.Seal(db); err != nil {
				return err
			}
		}
		if err := db.Tables.Rules.SetZone(here); err != nil {
			return err
		}
		// This brings the triggers up to date.
		_, err := orders.Seal(db)
		return err
	})
}

// SetDatabase tells the node in dir that its database has moved. The database
// must be that node's own.
func SetDatabase(ctx context.Context, dir, database string) error {
	return nodedir.Relocate(ctx, dir, database)
}
