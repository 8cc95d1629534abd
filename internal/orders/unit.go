package orders

import (
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Units returns the network's units by name. An admin unit sees them as they
// will be once central has its orders.
func Units(db *replica.DB) []wire.Unit {
	units := db.Peers.Units()
	for _, o := range pending(db, db.Meta.Acked) {
		if o.Unit == nil {
			continue
		}
		i := slices.IndexFunc(units, func(u wire.Unit) bool { return u.ID == o.Unit.ID })
		if i < 0 {
			i = len(units)
			units = append(units, wire.Unit{Peer: o.Unit.Peer})
		}
		amendUnit(&units[i], o.Unit)
	}
	slices.SortFunc(units, func(a, b wire.Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}

// FindUnit returns the unit that a person named.
func FindUnit(db *replica.DB, name string) (wire.Unit, error) {
	units := Units(db)
	names := make([]string, len(units))
	for i, u := range units {
		names[i] = u.Name
	}
	i, err := spelling.PickName("unit", name, names, "`satchel unit list` shows them")
	if err != nil {
		return wire.Unit{}, err
	}
	return units[i], nil
}

// amendUnit applies an order to a unit's settings.
func amendUnit(u *wire.Unit, o *wire.UnitOrder) {
	if o.Keys != nil {
		u.Admin = o.Keys.Admin()
		u.Revoked = false
	}
	if o.Layers != nil {
		u.Layers = o.Layers
	}
	if o.Area != nil {
		u.Area = o.Area
		if len(o.Area.Shape) == 0 {
			u.Area = nil
		}
	}
	if o.MayAsk != nil {
		u.MayAsk = o.MayAsk
		if !o.MayAsk.All && len(o.MayAsk.Layers) == 0 {
			u.MayAsk = nil
		}
	}
	if o.Every != nil {
		u.Every = max(*o.Every, 0)
	}
	if o.Window != nil {
		u.Window = *o.Window
	}
	u.Revoked = u.Revoked || o.Revoke
}

// orderUnit carries out an order to add, reinvite, revoke or change a unit, and returns a note for the log.
func orderUnit(db *replica.DB, o *wire.UnitOrder, by wire.Unit) (string, error) {
	units := Units(db)
	unit := wire.Unit{Peer: o.Peer}
	verb := "added"
	// Names end up in file names, where case may not count.
	i := slices.IndexFunc(units, func(u wire.Unit) bool { return u.ID == o.ID || strings.EqualFold(u.Name, o.Name) })
	switch {
	case strings.EqualFold(o.Name, wire.CentralName) || i >= 0 && units[i].Peer != o.Peer:
		return "", refuse("the name %s is taken; choose another", o.Name)
	case i < 0 && o.Keys == nil:
		return "", refuse("there is no unit %s", o.Name)
	case i < 0:
	case o.Keys != nil:
		unit = units[i]
		verb = "reinvited"
	case o.Revoke:
		unit = units[i]
		verb = "revoked"
	default:
		unit = units[i]
		verb = "changed"
	}
	endsAdmin := unit.Admin && (o.Revoke || o.Keys != nil)
	makesAdmin := o.Keys != nil && o.Keys.Admin()
	if by.ID != 0 && (endsAdmin || makesAdmin) {
		return "", refuse("only central can make, reinvite or revoke an admin unit, such as %s", o.Name)
	}
	amendUnit(&unit, o)
	if err := checkUnit(db, unit, o); err != nil {
		return "", err
	}
	if db.IsCentral() {
		db.Peers.Enrol(unit, o)
	}
	return verb + " unit " + o.Name, nil
}

func checkUnit(db *replica.DB, unit wire.Unit, o *wire.UnitOrder) error {
	if o.Keys != nil {
		_, err := age.ParseX25519Recipient(o.Recipient)
		if err != nil || o.Keys.Owner() != o.Peer || o.Keys.Network() != db.Meta.Network {
			return refuse("the keys for %s are not valid", o.Name)
		}
	}
	if _, err := peers.CheckWindow(unit.Window); err != nil && unit.Window != "" {
		return refuse("%s", err.Error())
	}
	if slices.ContainsFunc(o.Layers, func(id wire.LayerID) bool { return db.Layers.Get(id) == nil }) {
		return refuse("unit %s is to get a layer that does not exist", o.Name)
	}
	if o.MayAsk != nil && !db.IsCentral() && !db.Peers.Get(wire.CentralID).ReadsFormat2() {
		return errOldCentral
	}
	for _, ly := range db.Layers.Synced() {
		if o.MayAsk != nil && ly.Mode == policy.Backup && slices.Contains(o.MayAsk.Layers, ly.ID) {
			return refuse("%s is a backup layer, in which a unit can only ever ask about its own rows; leave it out", ly.Name)
		}
		if _, err := peers.Filter(unit, &ly.Layer); err != nil && o.Area != nil {
			return refuse("unit %s: %s", o.Name, err.Error())
		}
	}
	return nil
}

// Readmit makes a unit known to central again, by the key that it has claimed.
func Readmit(db *replica.DB, c peers.Claim) error {
	o := &wire.UnitOrder{Peer: c.Keys.Owner(), Keys: &c.Keys, Recipient: c.Recipient}
	if err := Submit(db, wire.Order{Unit: o}); err != nil {
		return err
	}
	db.Peers.Get(c.Keys.Owner().ID).Readmitted()
	return nil
}

// RevokeAgain repeats, at a restored central, the revocations of these keys that the restore has lost.
func RevokeAgain(db *replica.DB, keys [][]byte) error {
	for _, p := range db.Peers.RestoreRevocations(keys) {
		if err := Submit(db, wire.Order{Unit: &wire.UnitOrder{Peer: p.Peer, Revoke: true}}); err != nil {
			return err
		}
	}
	return nil
}
