// Package orders changes a network's layers and units. A change is an order:
// central carries out its own at once, and an admin unit's when it arrives.
package orders

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// ErrNotAdmin is the answer to an order at an ordinary unit.
var ErrNotAdmin = errors.New("this node is an ordinary unit; run this at central, or at an admin unit")

// refuse is the error for an order that cannot be carried out.
func refuse(format string, args ...any) error {
	return &store.UnfitError{Reason: fmt.Sprintf(format, args...)}
}

// Submit makes an order this node's next revision. Seal again afterwards, so
// that the triggers follow.
func Submit(db *replica.DB, o wire.Order) error {
	if !db.MayGiveOrders() {
		return ErrNotAdmin
	}
	return db.Tables.Try(func() error {
		db.Log.Begin(db.Meta.Node.ID, wire.Position{})
		note, err := execute(db, o, db.Self())
		db.Log.Describe(note)
		if !db.IsCentral() {
			db.Log.Carry(&o)
		}
		db.Log.End(true)
		return err
	})
}

// Obey carries out, in central's open revision, an order that a unit sent. One
// that cannot be carried out changes nothing, and the revision says why.
func Obey(db *replica.DB, o wire.Order, from *peers.Peer) error {
	err := refuse("%s is not an admin unit", from.Name)
	if from.Admin {
		err = db.Tables.Try(func() error {
			note, err := execute(db, o, from.Unit)
			db.Log.Describe(note)
			return err
		})
	}
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		db.Log.Decline(unfit.Reason)
		return nil
	}
	return err
}

// execute returns what the order did, for the log. At an admin unit it makes the
// same checks, and changes only what cannot wait for central's answer.
func execute(db *replica.DB, o wire.Order, by wire.Unit) (string, error) {
	switch {
	case o.Unit != nil:
		return orderUnit(db, o.Unit, by)
	case o.Layer != nil:
		return orderLayer(db, o.Layer)
	case len(o.Add) > 0:
		return orderLayers(db, o.Add, by)
	}
	return "", refuse("the order is of a kind that needs a newer satchel at central")
}

// pending returns the orders that an admin unit has made after its revision acked. Central has none.
func pending(db *replica.DB, acked uint64) (orders []*wire.Order) {
	if !db.IsCentral() {
		for r := range db.Log.After(acked) {
			if r.Order != nil {
				orders = append(orders, r.Order)
			}
		}
	}
	return orders
}

// clone returns a copy of a layer's definition that an order can change.
func clone(ly *ledger.Layer) *wire.Layer {
	def := ly.Layer
	def.Columns = slices.Clone(def.Columns)
	def.References = slices.Clone(def.References)
	def.Ignored = slices.Clone(def.Ignored)
	def.Pointers = slices.Clone(def.Pointers)
	return &def
}
