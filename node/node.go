// Package node makes and opens satchel nodes, and manages their layers, units
// and conflicts. To move data, give a node and a box to the packages export and
// importer.
package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

// Node is a folder and one database. Its methods may be called concurrently,
// and other processes may have the same node open.
type Node nodedir.Dir

// Open opens the node in dir.
func Open(dir string) (*Node, error) {
	d, err := nodedir.Open(dir)
	return (*Node)(d), err
}

// Close closes the node's database.
func (n *Node) Close() error { return n.dir().Close() }

// Name returns the node's name: "central", or the unit's.
func (n *Node) Name() string { return n.dir().Keys().Chain.Owner().Name }

// Network returns the id of the node's network.
func (n *Node) Network() string { return n.dir().Keys().Chain.Network() }

func (n *Node) dir() *nodedir.Dir { return (*nodedir.Dir)(n) }

var errNotCentral = errors.New("this node is a unit; run this at central")

// change seals the editors' changes, and then runs fn in the same transaction, which may write to the layers.
func (n *Node) change(ctx context.Context, fn func(*replica.DB) error) error {
	return n.dir().Do(ctx, store.Write, func(db *replica.DB) error {
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		if err := db.Tables.Attribute(db.Meta.Node.Name); err != nil {
			return err
		}
		return fn(db)
	})
}

// preview runs fn on the state as it would be after a seal, and then undoes everything.
func (n *Node) preview(ctx context.Context, fn func(*replica.DB) error) error {
	return n.previewFrom(ctx, func(db *replica.DB, _ uint64) error { return fn(db) })
}

// previewFrom is like preview, and tells fn the last revision from before the seal. If an impatient caller meets an editor
// who is saving, fn gets the state as it was last sealed, in a transaction that only reads.
func (n *Node) previewFrom(ctx context.Context, fn func(db *replica.DB, sealed uint64) error) error {
	err := n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		db.StartPreview()
		sealed := db.Meta.Head.Seq
		if _, err := orders.Seal(db); err != nil && !errors.Is(err, store.ErrInUse) {
			return err
		}
		return cmp.Or(fn(db, sealed), nodedir.ErrDryRun)
	})
	if !errors.Is(err, store.ErrLocked) || !store.IsImpatient(ctx) {
		return err
	}
	return n.dir().Do(ctx, store.Read, func(db *replica.DB) error { return fn(db, db.Meta.Head.Seq) })
}

// changeSetup is like change, for the network's layers and units. It seals again afterwards, which brings the
// triggers up to date.
func (n *Node) changeSetup(ctx context.Context, fn func(*replica.DB) error) error {
	if !n.mayChangeSetup() {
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

// mayChangeSetup reports whether the node is central or an admin unit.
func (n *Node) mayChangeSetup() bool { return n.dir().IsCentral() || n.dir().Keys().Chain.Admin() }

// read returns what fn makes of the state as it was last committed.
func read[T any](ctx context.Context, n *Node, fn func(*replica.DB) (T, error)) (result T, err error) {
	err = n.dir().Do(ctx, store.Read, func(db *replica.DB) (err error) {
		result, err = fn(db)
		return err
	})
	return result, err
}
