package orders_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

func TestWhichNamesANewLayerMayHave(t *testing.T) {
	replicatest.NewCentral(t, replicatest.Orchard).Do(func(db *replica.DB) {
		for name, allowed := range map[string]bool{
			"wells": true, "trees_2": true, "my_gpkg_notes": true,
			"trees": false, "TREES": false, "gpkg_notes": false, "SQLite_notes": false, "rtree_notes": false,
		} {
			replicatest.Equal(t, name+" is allowed", orders.ObjectToName(db, name) == "", allowed)
		}
	})
}

func TestARefusedOrderChangesNothing(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	trees := layerID(t, hq, "trees")
	keyRefers := []wire.Relation{{Columns: []string{"fid"}, Layer: trees}}
	smuggled := []wire.Column{{Name: "age", Type: wire.TypeText, Engine: "gpkg", Declared: "TEXT; DROP TABLE visits"}}
	for _, c := range []struct {
		name  string
		order wire.LayerOrder
		words string
	}{
		{name: "dropping the key", order: wire.LayerOrder{Alter: []wire.Altered{drop(0)}}, words: "is the key or the geometry"},
		{name: "a name twice", order: wire.LayerOrder{Alter: []wire.Altered{rename(2, "CREW")}}, words: "cannot have the column"},
		{name: "a place that it lacks", order: wire.LayerOrder{Alter: []wire.Altered{drop(9)}}, words: "has been dropped"},
		{name: "a type that is more than one", order: wire.LayerOrder{Append: smuggled}, words: "a plainer type"},
		{name: "an unknown mode", order: wire.LayerOrder{Mode: "mirror"}, words: "is not a mode"},
		{name: "backup with no owner", order: wire.LayerOrder{Mode: policy.Backup}, words: "needs --owner-column"},
		{name: "an owner that is no text", order: wire.LayerOrder{Mode: policy.Backup, Owner: "height"}, words: "must be a text column"},
		{name: "by area with no geometry", order: wire.LayerOrder{ByArea: new(true)}, words: "has no geometry"},
		{name: "the key as a reference", order: wire.LayerOrder{Refer: keyRefers}, words: "cannot become a reference"},
	} {
		t.Run(c.name, func(t *testing.T) {
			hq.Do(func(db *replica.DB) {
				head := db.Meta.Head
				c.order.ID = trees
				// This part of the order would be accepted on its own.
				c.order.Alter = append([]wire.Altered{rename(1, "kind")}, c.order.Alter...)
				wantRefusal(t, orders.Submit(db, wire.Order{Layer: &c.order}), c.words)
				replicatest.Equal(t, "head", db.Meta.Head, head)
				replicatest.Equal(t, "mode", db.Layers.Get(trees).Mode, policy.Sync)
				replicatest.Equal(t, "second column", db.Layers.Get(trees).Columns[1].Name, "species")
			})
			replicatest.Equal(t, "columns", columns(t, hq, "trees"), "fid species height crew")
		})
	}
}

func TestAnOrderThatFailsHalfwayTakesBackTheTablesThatItMade(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.Submit(hq.Key.Appoint(t, office).Order())
	hq.Edit("CREATE TABLE wells (code TEXT PRIMARY KEY)")
	layer := func(id wire.LayerID, name string) *wire.Layer {
		return &wire.Layer{ID: id, Name: name, Mode: policy.Sync, Key: []int{0}, Columns: textColumn("code")}
	}

	verdict := obey(t, hq, office, wire.Order{Add: []*wire.Layer{layer(20, "ponds"), layer(21, "wells")}})
	replicatest.Equal(t, "why it was refused", verdict.Refused,
		"central has a table wells already; add that there, or give yours another name")
	replicatest.Equal(t, "tables called ponds", hq.Query("SELECT count(*) FROM sqlite_schema WHERE name = 'ponds'"), "0")
	hq.Do(func(db *replica.DB) { replicatest.Equal(t, "layers", len(db.Layers.All()), 3) })

	verdict = obey(t, hq, office, wire.Order{Add: []*wire.Layer{layer(20, "ponds")}})
	replicatest.Equal(t, "what the first layer alone does", verdict.Note, "added ponds")
}

func TestALayerIsNotRemovedWhileAnotherRefersToIt(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.Do(func(db *replica.DB) {
		remove := func(name string) error {
			return orders.Submit(db, wire.Order{Layer: &wire.LayerOrder{ID: replicatest.Layer(t, db, name).ID, Remove: true}})
		}
		replicatest.Must(t, remove("labels"))
		wantRefusal(t, remove("trees"), "layer visits refers to trees")
		replicatest.Must(t, remove("visits"))
		replicatest.Must(t, remove("trees"))
		replicatest.Equal(t, "layers under sync", len(db.Layers.Synced()), 0)
	})
	replicatest.Equal(t, "rows left in the table", hq.Query("SELECT count(*) FROM trees"), "4")
}
