package peers_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func wantStanding(t *testing.T, db *replica.DB, whose string, key replicatest.Key, want peers.Standing) {
	t.Helper()
	_, got := db.Peers.Standing(key.Chain)
	replicatest.Equal(t, "standing of "+whose, got, want)
}

// hear has central take up a key, as it does from the first bundle that is signed with it.
func hear(db *replica.DB, key replicatest.Key) {
	db.Peers.Get(key.Chain.Owner().ID).Rotated(wire.Label{Keys: key.Chain}, wire.Head{Recipient: key.Recipient})
}

func TestTheStandingOfAUnitsKeys(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	invite := hq.AddUnit(replicatest.North)
	joined := invite.Rotate(t)
	rotated := joined.Rotate(t)
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "the invite", invite, peers.Uninvited)
		wantStanding(t, db, "the key made on joining", joined, peers.Admitted)
		wantStanding(t, db, "a unit that was never added", hq.Key.Invite(t, replicatest.South).Rotate(t), peers.Unknown)
		wantStanding(t, db, "its id under another name", hq.Key.Invite(t, wire.Peer{ID: replicatest.North.ID, Name: "east"}), peers.Unknown)

		hear(db, rotated)
		wantStanding(t, db, "the present key", rotated, peers.Admitted)
		wantStanding(t, db, "a later one", rotated.Rotate(t), peers.Admitted)
		wantStanding(t, db, "an earlier one", joined, peers.Superseded)
		wantStanding(t, db, "a second use of the invite", invite.Rotate(t), peers.Forked)
		wantStanding(t, db, "another rotation of an earlier key", joined.Rotate(t), peers.Forked)
	})

	hq.Submit(wire.Order{Unit: &wire.UnitOrder{Peer: replicatest.North, Revoke: true}})
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "a revoked unit's next key", rotated.Rotate(t), peers.Revoked)
	})

	reinvited := hq.AddUnit(replicatest.North)
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "the old machine", rotated, peers.Replaced)
		wantStanding(t, db, "the new machine", reinvited.Rotate(t), peers.Admitted)
	})
}

func TestAnInviteLapsesNinetyDaysAfterItExpiresUnlessItWasAnswered(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	join := func(unit wire.Peer) replicatest.Key {
		invite := hq.Key.Invite(t, unit)
		order := invite.Order()
		order.Unit.Expires = hq.Now.Unix()
		hq.Submit(order)
		return invite.Rotate(t)
	}
	silent, heard := join(replicatest.North), join(replicatest.South)

	hq.Now = hq.Now.AddDate(0, 0, 90)
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "a unit on the last day", silent, peers.Admitted)
		hear(db, heard)
	})
	hq.Now = hq.Now.AddDate(0, 0, 1)
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "a silent unit", silent, peers.Expired)
		wantStanding(t, db, "one that was heard in time", heard, peers.Admitted)
	})
}

func TestTrustingAnEarlierKeyStillAdmitsWhatTheLostOneSigned(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	restored := hq.AddUnit(replicatest.North).Rotate(t)
	lost := restored.Rotate(t)
	hq.Do(func(db *replica.DB) {
		hear(db, lost)
		claim := peers.Claim{Keys: restored.Chain, Recipient: restored.Recipient}
		db.Peers.PutClaim(claim)
		replicatest.Equal(t, "claims", len(db.Peers.Claims()), 1)

		north := db.Peers.Get(replicatest.North.ID)
		db.Peers.Trust(north, claim)
		replicatest.Equal(t, "claims afterwards", len(db.Peers.Claims()), 0)
		replicatest.Equal(t, "recipient", north.Recipient, restored.Recipient)
		wantStanding(t, db, "the restored key", restored, peers.Admitted)
		wantStanding(t, db, "the lost key", lost, peers.Admitted)
		replicatest.Equal(t, "the lost key is abandoned", db.Peers.Abandoned(north, lost.Chain), true)
		replicatest.Equal(t, "the restored key is abandoned", db.Peers.Abandoned(north, restored.Chain), false)
	})
}

func TestAClaimIsKeptForThirtyDays(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	stranger := hq.Key.Invite(t, replicatest.North).Rotate(t)
	hq.Do(func(db *replica.DB) { db.Peers.PutClaim(peers.Claim{Keys: stranger.Chain}) })
	hq.Now = hq.Now.AddDate(0, 0, 30)
	hq.Do(func(db *replica.DB) { replicatest.Equal(t, "claims on the last day", len(db.Peers.Claims()), 1) })
	hq.Now = hq.Now.AddDate(0, 0, 1)
	hq.Do(func(db *replica.DB) { replicatest.Equal(t, "claims a day later", len(db.Peers.Claims()), 0) })
}
