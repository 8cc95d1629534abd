package orders_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAReferenceCannotBeDeclaredToBeNone(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard+"CREATE TABLE notes (fid INTEGER PRIMARY KEY, named INTEGER, guessed INTEGER);")
	trees := layerID(t, hq, "trees")
	hq.ChangeLayer("notes", wire.LayerOrder{Refer: []wire.Relation{
		{Columns: []string{"named"}, Layer: trees},
		{Columns: []string{"guessed"}, Layer: trees, Learned: true},
	}})
	hq.Do(func(db *replica.DB) {
		visits, notes := replicatest.Layer(t, db, "visits"), replicatest.Layer(t, db, "notes")
		unrelate := func(ly *ledger.Layer, column string) error {
			return orders.Submit(db, wire.Order{Layer: &wire.LayerOrder{ID: ly.ID, Unrelated: []string{column}}})
		}
		wantRefusal(t, unrelate(visits, "tree"), "is a reference already")
		wantRefusal(t, unrelate(notes, "named"), "is a reference already")

		// A relation that satchel found in a project, and that no person has confirmed, can.
		guessed := notes.Column("guessed")
		replicatest.Equal(t, "the layer whose keys it holds", db.Layers.KeysIn(notes, guessed), trees)
		replicatest.Must(t, unrelate(notes, "guessed"))
		replicatest.Equal(t, "the layer whose keys it holds afterwards", db.Layers.KeysIn(notes, guessed), 0)
		replicatest.Equal(t, "it is unexplained", notes.Unexplained(guessed), false)
	})
}

func TestAKeyThatIsAForeignKeyHoldsItsParentsNumbers(t *testing.T) {
	const chain = `
		CREATE TABLE details (tree INTEGER PRIMARY KEY REFERENCES trees, girth INTEGER);
		CREATE TABLE cores (fid INTEGER PRIMARY KEY, detail INTEGER REFERENCES details);`
	replicatest.NewCentral(t, replicatest.Orchard+chain).Do(func(db *replica.DB) {
		trees, details, cores := replicatest.Layer(t, db, "trees"), replicatest.Layer(t, db, "details"), replicatest.Layer(t, db, "cores")
		replicatest.Equal(t, "details has numbers of its own", details.Numbered, false)
		replicatest.Equal(t, "numbers in details.tree", details.Columns[0].Numbers, trees.ID)
		replicatest.Equal(t, "numbers in cores.detail", cores.Columns[1].Numbers, trees.ID)
	})
}
