// Package node makes and opens satchel nodes, and manages their layers, units
// and conflicts. To move data, give a node and a box to the packages export and
// importer.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
)

// Node is a folder and one database. Its methods may be called concurrently,
// and other processes may have the same node open.
type Node nodedir.Dir

// InitOptions are the choices for a new central.
type InitOptions struct {
	// AllowEdits leaves central's layers open to direct edits.
	AllowEdits bool
}

// Init starts a network: it makes central in dir, for a database that exists.
func Init(ctx context.Context, dir, database string, opts InitOptions) (*Node, error) {
	keys, err := nodedir.NewNetwork()
	if err != nil {
		return nil, err
	}
	s, err := nodedir.Create(ctx, dir, database, keys, func(db *replica.DB) error {
		db.Meta.SetAllowEdits(opts.AllowEdits)
		return nil
	})
	return (*Node)(s), err
}

// JoinOptions are the choices for a new unit.
type JoinOptions struct {
	// Existing says what becomes of tables that hold rows before their layers
	// arrive: "adopt" keeps the rows that equal central's and parks the others as
	// conflicts, and "replace" saves them and takes central's. If it is empty,
	// Join refuses such tables.
	Existing string
	// Passphrase is called if the invite is sealed.
	Passphrase func() (string, error)
}

// Join makes a unit in dir from an invite file, and its GeoPackage if there is
// none. The layers arrive with central's first bundle.
func Join(ctx context.Context, dir, inviteFile, database string, opts JoinOptions) (*Node, error) {
	if opts.Existing != "" && opts.Existing != tables.AdoptRows && opts.Existing != tables.ReplaceRows {
		return nil, fmt.Errorf("%q is nothing to do with existing rows; use adopt or replace", opts.Existing)
	}
	invite, err := nodedir.ReadInvite(inviteFile, opts.Passphrase)
	if err != nil {
		return nil, err
	}
	if time.Now().After(invite.Expires) {
		return nil, fmt.Errorf("the invite %s expired on %s; check this machine's clock, or ask for another, which `satchel unit reinvite %s` writes",
			inviteFile, invite.Expires.Local().Format("2006-01-02 15:04"), invite.Keys.Chain.Owner().Name)
	}
	keys, err := invite.Keys.Successor()
	if err != nil {
		return nil, err
	}
	s, err := nodedir.Create(ctx, dir, database, keys, func(db *replica.DB) error {
		db.Peers.Add(invite.Central, invite.Recipient)
		db.Meta.Joined(keys.Chain.Admin(), opts.Existing)
		if opts.Existing != "" {
			return nil
		}
		return checkEmpty(db, invite.Tables)
	})
	return (*Node)(s), err
}

func checkEmpty(db *replica.DB, tables []nodedir.InviteTable) error {
	var occupied []string
	for _, t := range tables {
		if at, err := db.Tables.Catalog().Locate(t.Definition()); err != nil {
			return err
		} else if at.Occupied {
			occupied = append(occupied, at.Name)
		}
	}
	if occupied == nil {
		return nil
	}
	return fmt.Errorf("the database already has rows in %s; give --existing adopt to keep those that equal central's and park the others as conflicts, "+
		"or --existing replace to save them and take central's", strings.Join(occupied, ", "))
}

// Open opens the node in dir.
func Open(dir string) (*Node, error) {
	s, err := nodedir.Open(dir)
	return (*Node)(s), err
}

// Close closes the node's database.
func (n *Node) Close() error { return n.site().Close() }

// Name returns the node's name: "central", or the unit's.
func (n *Node) Name() string { return n.site().Keys().Chain.Owner().Name }

// Network returns the id of the node's network.
func (n *Node) Network() string { return n.site().Keys().Chain.Network() }

func (n *Node) site() *nodedir.Dir { return (*nodedir.Dir)(n) }

var errNotCentral = errors.New("this node is a unit; run this at central")

// change runs fn on a sealed ledger, with the layers open to writes.
func (n *Node) change(ctx context.Context, fn func(*replica.DB) error) error {
	return n.site().Do(ctx, store.Write, func(db *replica.DB) error {
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		if err := db.Tables.Attribute(db.Meta.Node.Name); err != nil {
			return err
		}
		return fn(db)
	})
}

// glance runs fn on a ledger that has seen the unsealed edits too, and changes nothing.
func (n *Node) glance(ctx context.Context, fn func(*replica.DB) error) error {
	return n.site().Do(ctx, store.Seal, func(db *replica.DB) error {
		db.StartPreview()
		if _, err := orders.Seal(db); err != nil && !errors.Is(err, store.ErrInUse) {
			return err
		}
		return cmp.Or(fn(db), nodedir.ErrDryRun)
	})
}

// direct is change for the network's set-up. It seals again, so that the triggers follow.
func (n *Node) direct(ctx context.Context, fn func(*replica.DB) error) error {
	if !n.directs() {
		return orders.ErrNotAdmin
	}
	return n.change(ctx, func(db *replica.DB) error {
		if err := fn(db); err != nil {
			return err
		}
		_, err := orders.Reseal(db)
		return err
	})
}

func (n *Node) directs() bool { return n.site().IsCentral() || n.site().Keys().Chain.Admin() }

// read returns what fn makes of the state as it was last committed.
func read[T any](ctx context.Context, n *Node, fn func(*replica.DB) (T, error)) (result T, err error) {
	err = n.site().Do(ctx, store.Read, func(db *replica.DB) (err error) {
		result, err = fn(db)
		return err
	})
	return result, err
}
