package orders_test

import (
	"errors"
	"testing"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func unitNames(db *replica.DB) (names []string) {
	for _, u := range orders.Units(db) {
		names = append(names, u.Name)
	}
	return names
}

func TestOrdersAboutUnitsThatAreRefused(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.AddUnit(replicatest.North)
	invite := func(id wire.NodeID, name string) wire.UnitOrder {
		return *hq.Key.Invite(t, wire.Peer{ID: id, Name: name}).Order().Unit
	}
	othersKeys := invite(20, "east")
	othersKeys.Peer = replicatest.South
	for _, c := range []struct {
		name  string
		order wire.UnitOrder
		words string
	}{
		{name: "a name in use", order: invite(20, "north"), words: "the name north is taken"},
		{name: "a name in use but for its case", order: invite(20, "North"), words: "the name North is taken"},
		{name: "an id in use", order: invite(replicatest.North.ID, "east"), words: "is taken"},
		{name: "central's name", order: invite(20, "Central"), words: "the name Central is taken"},
		{name: "an unknown unit", order: wire.UnitOrder{Peer: replicatest.South, Revoke: true}, words: "there is no unit south"},
		{name: "another unit's keys", order: othersKeys, words: "are not valid"},
		{
			name: "another network's keys", order: *replicatest.NewNetwork(t).Invite(t, replicatest.South).Order().Unit,
			words: "are not valid",
		},
		{
			name: "an unknown layer", order: wire.UnitOrder{Peer: replicatest.North, Layers: []wire.LayerID{99}},
			words: "layer that does not exist",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			hq.Do(func(db *replica.DB) {
				head := db.Meta.Head
				wantRefusal(t, orders.Submit(db, wire.Order{Unit: &c.order}), c.words)
				replicatest.Equal(t, "head", db.Meta.Head, head)
				replicatest.Equal(t, "units", orders.Units(db), []wire.Unit{{Peer: replicatest.North}})
			})
		})
	}
}

func TestAnOrderChangesOnlyTheSettingsThatItNames(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.AddUnit(replicatest.North)
	layers := []wire.LayerID{layerID(t, hq, "trees")}
	hq.Submit(wire.Order{Unit: &wire.UnitOrder{Peer: replicatest.North, Layers: layers}})
	hq.Submit(wire.Order{Unit: &wire.UnitOrder{Peer: replicatest.North, Every: new(int64(3600))}})
	hq.Submit(wire.Order{Unit: &wire.UnitOrder{Peer: replicatest.North, Revoke: true}})
	hq.Do(func(db *replica.DB) {
		replicatest.Equal(t, "revoked", orders.Units(db),
			[]wire.Unit{{Peer: replicatest.North, Layers: layers, Every: 3600, Revoked: true}})
	})

	hq.AddUnit(replicatest.North)
	hq.Do(func(db *replica.DB) {
		replicatest.Equal(t, "reinvited", orders.Units(db), []wire.Unit{{Peer: replicatest.North, Layers: layers, Every: 3600}})
	})
}

func TestWhoMayGiveWhichOrder(t *testing.T) {
	const onlyCentral = "only central can make, reinvite or revoke an admin unit, such as "
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.AddUnit(replicatest.North)
	officeKey := hq.Key.Appoint(t, office)
	hq.Submit(officeKey.Order())
	revoke := func(unit wire.Peer) wire.Order { return wire.Order{Unit: &wire.UnitOrder{Peer: unit, Revoke: true}} }
	for _, c := range []struct {
		from          wire.Peer
		order         wire.Order
		note, refused string
	}{
		{from: replicatest.North, order: revoke(office), refused: "north is not an admin unit"},
		{from: office, order: hq.Key.Appoint(t, replicatest.South).Order(), refused: onlyCentral + "south"},
		{from: office, order: revoke(office), refused: onlyCentral + "office"},
		{from: office, order: hq.Key.Invite(t, office).Order(), refused: onlyCentral + "office"},
		{from: office, order: wire.Order{}, refused: "the order is of a kind that needs a newer satchel at central"},
		{from: office, order: officeKey.Invite(t, replicatest.South).Order(), note: "added unit south"},
		{from: office, order: revoke(replicatest.North), note: "revoked unit north"},
	} {
		verdict := obey(t, hq, c.from, c.order)
		replicatest.Equal(t, "what was done", verdict.Note, c.note)
		replicatest.Equal(t, "why it was refused", verdict.Refused, c.refused)
	}
	hq.Do(func(db *replica.DB) {
		want := []wire.Unit{{Peer: replicatest.North, Revoked: true}, {Peer: office, Admin: true}, {Peer: replicatest.South}}
		replicatest.Equal(t, "units", orders.Units(db), want)
	})
}

func TestAnOrdinaryUnitGivesNoOrders(t *testing.T) {
	central := replicatest.NewNetwork(t)
	replicatest.NewUnit(t, central, central.Invite(t, replicatest.North)).Do(func(db *replica.DB) {
		if err := orders.Submit(db, central.Invite(t, replicatest.South).Order()); !errors.Is(err, orders.ErrNotAdmin) {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestAnAdminUnitCarriesItsOrderAndCountsOnIt(t *testing.T) {
	central := replicatest.NewNetwork(t)
	key := central.Appoint(t, office)
	unit := replicatest.NewUnit(t, central, key)
	unit.Submit(key.Invite(t, replicatest.South).Order())
	unit.Do(func(db *replica.DB) {
		replicatest.Equal(t, "the unit in the revision's order", db.Log.Get(1).Order.Unit.Peer, replicatest.South)
		replicatest.Equal(t, "units", unitNames(db), []string{"south"})
		replicatest.Equal(t, "south is a peer here", db.Peers.Get(replicatest.South.ID) != nil, false)
		wantRefusal(t, orders.Submit(db, key.Invite(t, wire.Peer{ID: 20, Name: "south"}).Order()), "is taken")

		// Once central has judged the order, only its roster counts.
		db.Meta.Answered(1, wire.Head{})
		replicatest.Equal(t, "units once central has judged it", unitNames(db), nil)
	})
}
