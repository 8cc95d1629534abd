package node

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// RotateKeys gives the node new keys. Its peers take them from any later bundle,
// and from then on apply nothing that is signed with the old ones.
func (n *Node) RotateKeys(ctx context.Context) error { return n.dir().Rotate(ctx) }

// BackUpKeys writes the node's keys to a new file, encrypted with a passphrase.
func (n *Node) BackUpKeys(ctx context.Context, file, passphrase string) error {
	return n.dir().BackUpKeys(ctx, file, passphrase)
}

// RestoreOptions are the choices for [RestoreKeys].
type RestoreOptions struct {
	// Passphrase is called for the passphrase of the backup.
	Passphrase func() (string, error)
	// Database names the node's database. It is needed if the whole folder was lost.
	Database string
}

// RestoreKeys puts the keys in a backup into dir. It keeps any newer ones that are there.
func RestoreKeys(ctx context.Context, dir, file string, opts RestoreOptions) (*Node, error) {
	d, err := nodedir.RestoreKeys(ctx, dir, file, opts.Database, opts.Passphrase)
	return (*Node)(d), err
}

// TrustKey accepts the key for which a bundle of the named node was last refused.
// At central, settings apply to that unit, which it makes known if a restore has lost it.
func (n *Node) TrustKey(ctx context.Context, name string, settings UnitSettings) error {
	trust := func(db *replica.DB, o *wire.UnitOrder) error {
		c, err := findClaim(db, name)
		if err != nil {
			return err
		}
		o.Peer = c.Keys.Owner()
		if db.Peers.Get(o.ID) != nil {
			db.Peers.Trust(db.Peers.Get(o.ID), c)
			return nil
		}
		return orders.Readmit(db, c)
	}
	if n.dir().IsCentral() {
		return n.orderUnit(ctx, settings, trust)
	}
	if settings != (UnitSettings{}) {
		return errNotCentral
	}
	return n.dir().Do(ctx, store.Seal, func(db *replica.DB) error { return trust(db, new(wire.UnitOrder)) })
}

// findClaim returns the key for which a bundle of the named node was last refused.
func findClaim(db *replica.DB, name string) (peers.Claim, error) {
	claims := db.Peers.Claims()
	if claims == nil {
		return peers.Claim{}, errors.New("no bundle has been refused here for its key; import the bundle first")
	}
	// The newest goes first, since two nodes that are unknown here may share a name.
	slices.SortFunc(claims, func(a, b peers.Claim) int { return int(b.Noticed - a.Noticed) })
	names := make([]string, len(claims))
	for i, c := range claims {
		names[i] = c.Keys.Owner().Name
	}
	i, err := spelling.PickName("refused node", name, names, "`satchel status` shows them")
	if err != nil {
		return peers.Claim{}, err
	}
	return claims[i], nil
}
