package orders_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestASealOrdersANewColumnBeforeItTakesTheEdits(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.Edit("ALTER TABLE trees ADD COLUMN bark TEXT DEFAULT 'smooth'; UPDATE trees SET bark = 'rough' WHERE fid = 1")
	hq.Seal()
	hq.Do(func(db *replica.DB) {
		trees := replicatest.Layer(t, db, "trees")
		replicatest.Equal(t, "head", db.Meta.Head.Seq, 3)
		replicatest.Equal(t, "the order", db.Log.Get(2).Note, "trees: added bark")
		replicatest.Equal(t, "the edits", db.Log.Get(3).Counts, ledger.Counts{Updated: 1})
		replicatest.Equal(t, "the edited row", replicatest.Show(db.Base.Get(trees, replicatest.ID(trees, "1")).Row), "1 oak 10 north rough")
		replicatest.Equal(t, "another row", replicatest.Show(db.Base.Get(trees, replicatest.ID(trees, "2")).Row), "2 ash 20 north smooth")
	})
}

func TestASealLearnsTheForeignKeyOfANewColumn(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.Edit("ALTER TABLE visits ADD COLUMN label INTEGER REFERENCES labels")
	hq.Do(func(db *replica.DB) {
		visits := replicatest.Layer(t, db, "visits")
		replicatest.Equal(t, "the layer whose keys it holds", db.Layers.KeysIn(visits, visits.Column("label")),
			replicatest.Layer(t, db, "labels").ID)
	})
}

func TestASealLeavesAnIgnoredColumnAlone(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.ChangeLayer("trees", wire.LayerOrder{Ignore: []string{"scratch"}})
	hq.Edit("ALTER TABLE trees ADD COLUMN scratch TEXT; UPDATE trees SET scratch = 'mine'")
	replicatest.Equal(t, "columns", columns(t, hq, "trees"), "fid species height crew")
	hq.Do(func(db *replica.DB) {
		// The one new revision has the table's SQL, from which later units make the column without its values.
		replicatest.Equal(t, "head", db.Meta.Head.Seq, 3)
		replicatest.Equal(t, "the edits", db.Log.Get(3).Counts, ledger.Counts{})
	})
}
