package peers_test

import (
	"errors"
	"testing"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAFailedTryPutsThePeersBack(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	hq.AddUnit(replicatest.North)
	south := hq.Key.Invite(t, replicatest.South)
	check := func(db *replica.DB, north *peers.Peer) {
		t.Helper()
		replicatest.Equal(t, "imports, counted before the try", north.Imports, 1)
		replicatest.Equal(t, "owed, set in the try", north.Owed, false)
		replicatest.Equal(t, "south is a peer", db.Peers.Get(replicatest.South.ID) != nil, false)
		replicatest.Equal(t, "peers", db.Peers.Count(), 1)
	}
	hq.Do(func(db *replica.DB) {
		north := db.Peers.Get(replicatest.North.ID)
		north.StartImport()
		failure := errors.New("failure")
		err := db.Tables.Try(func() error {
			north.StartImport()
			north.Owe()
			db.Peers.Add(south.Chain, south.Recipient)
			return failure
		})
		replicatest.Equal(t, "error", err, failure)
		// A caller may go on with the peer that it got before.
		replicatest.Equal(t, "north is the same peer", db.Peers.Get(replicatest.North.ID) == north, true)
		check(db, north)
	})
	hq.Do(func(db *replica.DB) { check(db, db.Peers.Get(replicatest.North.ID)) })
}

func TestAUnitStaysOwedAnAnswerIfABundleCameWhileOneWasOnItsWay(t *testing.T) {
	var unit peers.Peer
	unit.Owe()
	planned := unit.Imports
	unit.StartImport()
	unit.Dispatched(peers.Written{}, planned)
	replicatest.Equal(t, "owed after an answer that was planned before", unit.Owed, true)
	unit.Dispatched(peers.Written{}, unit.Imports)
	replicatest.Equal(t, "owed after one that was planned since", unit.Owed, false)
}

func TestCentralKeepsHistoryForItsSlowestUnitThatIsNotRevoked(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	hq.AddUnit(replicatest.North)
	hq.AddUnit(replicatest.South)
	hq.Do(func(db *replica.DB) {
		replicatest.Equal(t, "before any unit has reported", db.Peers.LastConfirmed(), 3)
		db.Peers.Get(replicatest.North.ID).Applied(wire.Head{Position: db.Log.Get(1).Position}, 1, db.Now)
		db.Peers.Get(replicatest.South.ID).Applied(wire.Head{Position: db.Log.Get(2).Position}, 1, db.Now)
		replicatest.Equal(t, "with both", db.Peers.LastConfirmed(), 1)
	})
	hq.Submit(wire.Order{Unit: &wire.UnitOrder{Peer: replicatest.North, Revoke: true}})
	hq.Do(func(db *replica.DB) { replicatest.Equal(t, "with the slower revoked", db.Peers.LastConfirmed(), 2) })
}
