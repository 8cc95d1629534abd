// Package node makes and opens satchel nodes, and manages their layers, units
// and conflicts. To move data, give a node and a box to the packages export and
// importer.
package node

import (
	"context"
	"errors"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
)

// Node is a folder and one database. Its methods may be called concurrently,
// and other processes may have the same node open.
type Node site.Site

// InitOptions are the choices for a new central.
type InitOptions struct {
	// AllowEdits leaves central's layers open to direct edits.
	AllowEdits bool
}

// Init starts a network: it makes central in dir, for a database that exists.
func Init(ctx context.Context, dir, database string, opts InitOptions) (*Node, error) {
	keys, err := site.NewNetwork()
	if err != nil {
		return nil, err
	}
	s, err := site.Create(ctx, dir, database, keys, func(l *ledger.Ledger) error {
		l.Meta.AllowEdits = opts.AllowEdits
		return nil
	})
	return (*Node)(s), err
}

// JoinOptions are the choices for a new unit.
type JoinOptions struct{}

// Join makes a unit in dir from an invite file, and its GeoPackage if there is
// none. The layers arrive with central's first bundle.
func Join(ctx context.Context, dir, inviteFile, database string, _ JoinOptions) (*Node, error) {
	invite, err := site.ReadInvite(inviteFile)
	if err != nil {
		return nil, err
	}
	keys, err := invite.Keys.Successor()
	if err != nil {
		return nil, err
	}
	s, err := site.Create(ctx, dir, database, keys, func(l *ledger.Ledger) error {
		l.PutPeer(l.NewPeer(invite.Central, invite.Recipient))
		return nil
	})
	return (*Node)(s), err
}

// Open opens the node in dir.
func Open(dir string) (*Node, error) {
	s, err := site.Open(dir)
	return (*Node)(s), err
}

// Close closes the node's database.
func (n *Node) Close() error { return n.site().Close() }

// Name returns the node's name: "central", or the unit's.
func (n *Node) Name() string { return n.site().Keys().Chain.Owner().Name }

// Network returns the id of the node's network.
func (n *Node) Network() string { return n.site().Keys().Chain.Network() }

func (n *Node) site() *site.Site { return (*site.Site)(n) }

var errNotCentral = errors.New("this node is a unit; run this at central")

// change runs fn on a sealed ledger, with the layers open to writes.
func (n *Node) change(ctx context.Context, fn func(*ledger.Ledger) error) error {
	return n.site().Do(ctx, store.Write, func(l *ledger.Ledger) error {
		if _, err := l.Seal(); err != nil {
			return err
		}
		if err := l.Tx.Attribute(l.Meta.Node.Name); err != nil {
			return err
		}
		return fn(l)
	})
}

// read returns what fn makes of the state as it was last committed.
func read[T any](ctx context.Context, n *Node, fn func(*ledger.Ledger) (T, error)) (result T, err error) {
	err = n.site().Do(ctx, store.Read, func(l *ledger.Ledger) (err error) {
		result, err = fn(l)
		return err
	})
	return result, err
}
