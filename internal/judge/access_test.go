package judge_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

func TestOnlyAnAdminUnitEditsAPublishedLayer(t *testing.T) {
	office := wire.Peer{ID: 13, Name: "office"}
	hq := newCentral(t)
	hq.Submit(hq.Key.Appoint(t, office).Order())
	hq.ChangeLayer("trees", wire.LayerOrder{Mode: policy.Publish})
	hq.answer()

	hq.send(replicatest.North, edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 11 north"})
	hq.send(office, edit{layer: "trees", before: "2 ash 20 north", after: "2 ash 21 north"})
	hq.wantConflicts("trees 1 published")
	hq.wantRows("SELECT height FROM trees WHERE fid <= 2", "10; 21")
}

func TestAUnitEditsOnlyItsOwnRowsOfABackupLayer(t *testing.T) {
	hq := newCentral(t)
	hq.ChangeLayer("trees", wire.LayerOrder{Mode: policy.Backup, Owner: "crew"})
	hq.answer()

	hq.send(replicatest.North,
		edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 11 north"},
		edit{layer: "trees", before: "2 ash 20 north", after: "2 ash 20 south"},
		edit{layer: "trees", before: "4 yew 40 south", after: "4 yew 40 north"},
		edit{layer: "trees", after: "n#5 fir 1 south"},
		edit{layer: "visits", after: "n#3 3 trespassing"})
	hq.wantConflicts("trees 2 wrong-owner", "trees 4 not-own", "trees n#5 wrong-owner", "visits n#3 foreign-parent")
	hq.wantRows("SELECT height, crew FROM trees", "11 north; 20 north; 30 south; 40 south")
}

func TestAUnitEditsNoLayerThatItWasNeverGiven(t *testing.T) {
	east := wire.Peer{ID: 13, Name: "east"}
	hq := newCentral(t)
	order := hq.Key.Invite(t, east).Order()
	hq.Do(func(db *replica.DB) { order.Unit.Layers = []wire.LayerID{replicatest.Layer(t, db, "trees").ID} })
	hq.Submit(order)
	hq.answer()

	hq.send(east, edit{layer: "visits", before: "1 2 pruned", after: "1 2 felled"})
	hq.wantConflicts("visits 1 not-subscribed")
}

func TestADeleteDoesNotCascadeToRowsThatItsAuthorMayNotEdit(t *testing.T) {
	hq := newCentral(t)
	hq.ChangeLayer("visits", wire.LayerOrder{Mode: policy.Publish})
	hq.answer()

	hq.send(replicatest.North, edit{layer: "trees", before: "2 ash 20 north"})
	hq.wantConflicts("trees 2 foreign-children")
	hq.wantRows("SELECT fid FROM visits", "1; 2")
}
