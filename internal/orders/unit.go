package orders

import (
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/schedule"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Units returns the network's units by name. An admin unit sees them as they
// will be once central has its orders.
func Units(l *ledger.Ledger) []wire.Unit {
	units := l.Units()
	for _, o := range pending(l, l.Meta.Acked) {
		if o.Unit == nil {
			continue
		}
		i := slices.IndexFunc(units, func(u wire.Unit) bool { return u.ID == o.Unit.ID })
		if i < 0 {
			i, units = len(units), append(units, wire.Unit{Peer: o.Unit.Peer})
		}
		amendUnit(&units[i], o.Unit)
	}
	slices.SortFunc(units, func(a, b wire.Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}

// FindUnit returns the unit that a person named.
func FindUnit(l *ledger.Ledger, name string) (wire.Unit, error) {
	units := Units(l)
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

func amendUnit(u *wire.Unit, o *wire.UnitOrder) {
	if o.Keys != nil {
		u.Admin, u.Revoked = o.Keys.Admin(), false
	}
	if o.Layers != nil {
		u.Layers = o.Layers
	}
	if o.Area != nil {
		if u.Area = o.Area; len(o.Area.Shape) == 0 {
			u.Area = nil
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

func orderUnit(l *ledger.Ledger, o *wire.UnitOrder, by wire.Unit) (string, error) {
	units := Units(l)
	unit, verb := wire.Unit{Peer: o.Peer}, "added"
	// Names end up in file names, where case may not count.
	switch i := slices.IndexFunc(units, func(u wire.Unit) bool { return u.ID == o.ID || strings.EqualFold(u.Name, o.Name) }); {
	case strings.EqualFold(o.Name, wire.CentralName) || i >= 0 && units[i].Peer != o.Peer:
		return "", refuse("the name %s is taken; choose another", o.Name)
	case i < 0 && o.Keys == nil:
		return "", refuse("there is no unit %s", o.Name)
	case i < 0:
	case o.Keys != nil:
		unit, verb = units[i], "reinvited"
	case o.Revoke:
		unit, verb = units[i], "revoked"
	default:
		unit, verb = units[i], "changed"
	}
	if by.ID != 0 && (unit.Admin && (o.Revoke || o.Keys != nil) || o.Keys != nil && o.Keys.Admin()) {
		return "", refuse("only central can make, reinvite or revoke an admin unit, such as %s", o.Name)
	}
	amendUnit(&unit, o)
	if err := checkUnit(l, unit, o); err != nil {
		return "", err
	}
	if l.IsCentral() {
		enrol(l, unit, o)
	}
	return verb + " unit " + o.Name, nil
}

func checkUnit(l *ledger.Ledger, unit wire.Unit, o *wire.UnitOrder) error {
	if o.Keys != nil {
		if _, err := age.ParseX25519Recipient(o.Recipient); err != nil || o.Keys.Owner() != o.Peer || o.Keys.Network() != l.Meta.Network {
			return refuse("the keys for %s are not valid", o.Name)
		}
	}
	if _, err := schedule.CheckWindow(unit.Window); err != nil && unit.Window != "" {
		return refuse("%s", err.Error())
	}
	if slices.ContainsFunc(o.Layers, func(id wire.LayerID) bool { return l.Layer(id) == nil }) {
		return refuse("unit %s is to get a layer that does not exist", o.Name)
	}
	for _, ly := range l.Layers() {
		if _, err := ledger.Filter(unit, &ly.Layer); err != nil {
			return refuse("unit %s: %s", o.Name, err.Error())
		}
	}
	return nil
}

func enrol(l *ledger.Ledger, unit wire.Unit, o *wire.UnitOrder) {
	p := l.Peer(unit.ID)
	if p != nil && (o.Revoke || o.Keys != nil) {
		l.Revoke(p)
	}
	if o.Keys != nil {
		// A new machine starts from nothing, and keeps only the unit's rows and record.
		fresh := l.NewPeer(*o.Keys, o.Recipient)
		if fresh.Invited, fresh.InvitedAt = fresh.KeyCount, l.Open().Seq; p != nil {
			fresh.Shares, fresh.Scoped, fresh.Rescope, fresh.Imports, fresh.Reinvited = p.Shares, p.Scoped, p.Rescope, p.Imports, true
		}
		p, fresh.Expires, fresh.Reads = fresh, o.Expires, o.Reads
	}
	p.Unit, p.Rescope = unit, p.Rescope || o.Area != nil
	l.PutPeer(p)
	l.Meta.Roster = l.Open().Seq
}

// Readmit makes a unit known to central again, by the key that it has claimed.
func Readmit(l *ledger.Ledger, c ledger.Claim) error {
	if err := Submit(l, wire.Order{Unit: &wire.UnitOrder{Peer: c.Keys.Owner(), Keys: &c.Keys, Recipient: c.Recipient}}); err != nil {
		return err
	}
	// The key is the unit's own, and no invite's.
	p := l.Peer(c.Keys.Owner().ID)
	p.Invited--
	l.PutPeer(p)
	return nil
}

// RevokeAgain ends, at a restored central, the invites with these keys, which it had ended before.
func RevokeAgain(l *ledger.Ledger, keys [][]byte) error {
	for _, p := range l.RestoreRevocations(keys) {
		p.Reinstated = true
		l.PutPeer(p)
		if err := Submit(l, wire.Order{Unit: &wire.UnitOrder{Peer: p.Peer, Revoke: true}}); err != nil {
			return err
		}
	}
	return nil
}
