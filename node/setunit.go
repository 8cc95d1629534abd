package node

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// UnitSettings say what a unit gets, and when. A nil field is left as it is; an
// empty or zero value ends the setting.
type UnitSettings struct {
	// Layers is its subscription. The layers that those refer to come along.
	Layers *[]string
	// Area is a GeoJSON file, a GeoPackage, or W,S,E,N in longitude and latitude.
	Area *string
	// MayAsk names the layers that its queries may reach beyond its part, or is just "all".
	MayAsk *[]string
	// Every is how often it is expected; Window, at what time of day, such as 22:00-04:00.
	Every  *time.Duration
	Window *string
}

// UnitOptions describe a new unit.
type UnitOptions struct {
	UnitSettings
	// Invite is the file to write. It must not exist.
	Invite string
	// Admin lets the unit edit published layers, and change the network's set-up.
	Admin bool
	// Passphrase, unless it is empty, encrypts the invite.
	Passphrase string
	// Life is how long the invite can be used. If it is 0, that is 90 days.
	Life time.Duration
}

const inviteLife = 90 * 24 * time.Hour

// AddUnit makes a unit known to the network, and writes its invite. The invite
// is a secret, and should travel apart from the bundles.
func (n *Node) AddUnit(ctx context.Context, name string, opts UnitOptions) error {
	name = norm.NFC.String(name)
	if err := wire.CheckName(name); err != nil {
		return err
	}
	return n.invite(ctx, opts, func(db *replica.DB) (wire.Unit, error) {
		id := wire.NodeID(binary.BigEndian.Uint64(db.RandomBytes(8)) | 1)
		return wire.Unit{Peer: wire.Peer{ID: id, Name: name}, Admin: opts.Admin}, nil
	})
}

// ReinviteUnit writes an invite with which a new machine becomes the unit, with
// its name and rows. Bundles from the old one are refused from then on.
func (n *Node) ReinviteUnit(ctx context.Context, name string, opts UnitOptions) error {
	return n.invite(ctx, opts, func(db *replica.DB) (wire.Unit, error) { return orders.FindUnit(db, name) })
}

// SetUnit changes what a unit gets, and when.
func (n *Node) SetUnit(ctx context.Context, name string, settings UnitSettings) error {
	return n.orderUnit(ctx, settings, func(db *replica.DB, o *wire.UnitOrder) error {
		unit, err := orders.FindUnit(db, name)
		o.Peer = unit.Peer
		return err
	})
}

// RevokeUnit ends a unit: central refuses its bundles, whatever their date, and writes it none.
func (n *Node) RevokeUnit(ctx context.Context, name string) error {
	return n.orderUnit(ctx, UnitSettings{}, func(db *replica.DB, o *wire.UnitOrder) error {
		unit, err := orders.FindUnit(db, name)
		o.Peer = unit.Peer
		o.Revoke = true
		return err
	})
}

// invite orders new keys for the unit that whom returns, and writes its invite.
func (n *Node) invite(ctx context.Context, opts UnitOptions, whom func(*replica.DB) (wire.Unit, error)) error {
	if _, err := os.Stat(opts.Invite); err == nil {
		return fmt.Errorf("%s exists already; name another file for the invite", opts.Invite)
	}
	keys := n.dir().Keys()
	wrote := false
	err := n.orderUnit(ctx, opts.UnitSettings, func(db *replica.DB, o *wire.UnitOrder) error {
		unit, err := whom(db)
		if err != nil {
			return err
		}
		grant := keys.Grant
		if unit.Admin && !db.IsCentral() {
			return fmt.Errorf("only central can make or reinvite an admin unit, such as %s", unit.Name)
		}
		if unit.Admin {
			grant = keys.Appoint
		}
		// Such a name is refused by the order, in words that say why.
		o.Peer = unit.Peer
		if unit.Name == wire.CentralName {
			return nil
		}
		invite := &nodedir.Invite{
			Central:   keys.Chain,
			Recipient: keys.Recipient(),
			Expires:   db.Now.Add(cmp.Or(opts.Life, inviteLife)).UTC(),
		}
		o.Expires = invite.Expires.Unix()
		o.Reads = wire.Format
		invite.Keys, err = grant(unit.Peer)
		if err != nil {
			return err
		}
		o.Keys = &invite.Keys.Chain
		o.Recipient = invite.Keys.Recipient()
		if o.Layers != nil {
			unit.Layers = o.Layers
		}
		if err := completeInvite(db, invite, unit); err != nil {
			return err
		}
		if err := invite.Write(opts.Invite, opts.Passphrase); err != nil {
			return fmt.Errorf("writing the invite %s: %w", opts.Invite, err)
		}
		wrote = true
		return nil
	})
	if err != nil && wrote {
		_ = os.Remove(opts.Invite) // it names a unit that does not exist
	}
	return err
}

// completeInvite gives an invite the unit's tables and, at an admin unit, central's keys.
func completeInvite(db *replica.DB, invite *nodedir.Invite, unit wire.Unit) error {
	subscribed := db.Layers.Subscribed(unit)
	for _, ly := range db.Layers.Synced() {
		if o := ly.Origin; subscribed[ly] {
			invite.Tables = append(invite.Tables, nodedir.InviteTable{
				Layer:    ly.Name,
				Engine:   o.Engine,
				Table:    o.Table,
				Schema:   o.Schema,
				Relation: o.Relation,
			})
		}
	}
	if db.IsCentral() {
		return nil
	}
	invite.Central = db.Peers.Keys(db.Peers.Get(wire.CentralID))
	invite.Recipient = db.Peers.Get(wire.CentralID).Recipient
	return db.Err()
}

// orderUnit submits the order that settings make. It calls address to fill in which unit the order is about.
func (n *Node) orderUnit(ctx context.Context, settings UnitSettings, address func(*replica.DB, *wire.UnitOrder) error) error {
	if !n.mayChangeSetup() {
		return orders.ErrNotAdmin
	}
	given, err := settings.order(ctx)
	if err != nil {
		return err
	}
	return n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		o := given
		if err := settings.nameLayers(db, &o); err != nil {
			return err
		}
		if err := address(db, &o); err != nil {
			return err
		}
		return orders.Submit(db, wire.Order{Unit: &o})
	})
}

// nameLayers adds to an order the settings that name layers.
func (s UnitSettings) nameLayers(db *replica.DB, o *wire.UnitOrder) (err error) {
	ids := func(names []string) []wire.LayerID {
		found := []wire.LayerID{}
		for _, name := range names {
			ly, failure := db.Layers.Find(name)
			if err = cmp.Or(err, failure); failure == nil {
				found = append(found, ly.ID)
			}
		}
		return found
	}
	if s.Layers != nil {
		o.Layers = ids(*s.Layers)
	}
	if s.MayAsk != nil {
		o.MayAsk = &wire.MayAsk{All: len(*s.MayAsk) == 1 && strings.EqualFold((*s.MayAsk)[0], "all")}
		if !o.MayAsk.All {
			o.MayAsk.Layers = ids(*s.MayAsk)
		}
	}
	return err
}

func (s UnitSettings) order(ctx context.Context) (o wire.UnitOrder, err error) {
	if s.Every != nil {
		o.Every = new(int64((*s.Every + time.Second - 1) / time.Second))
	}
	o.Window = s.Window
	if s.Window != nil && *s.Window != "" {
		window, err := peers.CheckWindow(*s.Window)
		o.Window = &window
		if err != nil {
			return o, err
		}
	}
	if s.Area != nil {
		o.Area = new(wire.Area)
		if *s.Area != "" {
			o.Area, err = area.Read(ctx, *s.Area)
		}
	}
	return o, err
}
