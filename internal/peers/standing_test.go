package peers_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func wantStanding(t *testing.T, db *replica.DB, whose string, key rt.Key, want peers.Standing) {
	t.Helper()
	_, got := db.Peers.Standing(key.Chain)
	rt.Equal(t, "standing of "+whose, got, want)
}

// hear has central take up a key, as it does from the first bundle that is signed with it.
func hear(db *replica.DB, key rt.Key) {
	db.Peers.Get(key.Chain.Owner().ID).Rotated(wire.Label{Keys: key.Chain}, wire.Head{Recipient: key.Recipient})
}

func TestTheStandingOfAUnitsKeys(t *testing.T) {
	hq := rt.NewCentral(t, "")
	invite := hq.AddUnit(rt.North)
	joined := invite.Rotate(t)
	rotated := joined.Rotate(t)
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "the invite", invite, peers.Uninvited)
		wantStanding(t, db, "the key made on joining", joined, peers.Admitted)
		wantStanding(t, db, "a unit that was never added", hq.Key.Invite(t, rt.South).Rotate(t), peers.Unknown)
		wantStanding(t, db, "its id under another name", hq.Key.Invite(t, wire.Peer{ID: rt.North.ID, Name: "east"}), peers.Unknown)

		hear(db, rotated)
		wantStanding(t, db, "the present key", rotated, peers.Admitted)
		wantStanding(t, db, "a later one", rotated.Rotate(t), peers.Admitted)
		wantStanding(t, db, "an earlier one", joined, peers.Superseded)
		wantStanding(t, db, "a second use of the invite", invite.Rotate(t), peers.Forked)
		wantStanding(t, db, "another rotation of an earlier key", joined.Rotate(t), peers.Forked)
	})

	hq.Submit(wire.Order{Unit: &wire.UnitOrder{Peer: rt.North, Revoke: true}})
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "a revoked unit's next key", rotated.Rotate(t), peers.Revoked)
	})

	reinvited := hq.AddUnit(rt.North)
	hq.Do(func(db *replica.DB) {
		wantStanding(t, db, "the old machine", rotated, peers.Replaced)
		wantStanding(t, db, "the new machine", reinvited.Rotate(t), peers.Admitted)
	})
}

func TestAnInviteLapsesNinetyDaysAfterItExpiresUnlessItWasAnswered(t *testing.T) {
	hq := rt.NewCentral(t, "")
	join := func(unit wire.Peer) rt.Key {
		invite := hq.Key.Invite(t, unit)
		order := invite.Order()
		order.Unit.Expires = hq.Now.Unix()
		hq.Submit(order)
		return invite.Rotate(t)
	}
	silent, heard := join(rt.North), join(rt.South)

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
	hq := rt.NewCentral(t, "")
	restored := hq.AddUnit(rt.North).Rotate(t)
	lost := restored.Rotate(t)
	hq.Do(func(db *replica.DB) {
		hear(db, lost)
		claim := peers.Claim{Keys: restored.Chain, Recipient: restored.Recipient}
		db.Peers.PutClaim(claim)
		rt.Equal(t, "claims", len(db.Peers.Claims()), 1)

		north := db.Peers.Get(rt.North.ID)
		db.Peers.Trust(north, claim)
		rt.Equal(t, "claims afterwards", len(db.Peers.Claims()), 0)
		rt.Equal(t, "recipient", north.Recipient, restored.Recipient)
		wantStanding(t, db, "the restored key", restored, peers.Admitted)
		wantStanding(t, db, "the lost key", lost, peers.Admitted)
		rt.Equal(t, "the lost key is abandoned", db.Peers.Abandoned(north, lost.Chain), true)
		rt.Equal(t, "the restored key is abandoned", db.Peers.Abandoned(north, restored.Chain), false)
	})
}

func TestAClaimIsKeptForThirtyDays(t *testing.T) {
	hq := rt.NewCentral(t, "")
	stranger := hq.Key.Invite(t, rt.North).Rotate(t)
	hq.Do(func(db *replica.DB) { db.Peers.PutClaim(peers.Claim{Keys: stranger.Chain}) })
	hq.Now = hq.Now.AddDate(0, 0, 30)
	hq.Do(func(db *replica.DB) { rt.Equal(t, "claims on the last day", len(db.Peers.Claims()), 1) })
	hq.Now = hq.Now.AddDate(0, 0, 1)
	hq.Do(func(db *replica.DB) { rt.Equal(t, "claims a day later", len(db.Peers.Claims()), 0) })
}
