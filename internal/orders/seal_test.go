package orders_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestASealOrdersANewColumnBeforeItTakesTheEdits(t *testing.T) {
	hq := rt.NewCentral(t, rt.Orchard)
	hq.Edit("ALTER TABLE trees ADD COLUMN bark TEXT DEFAULT 'smooth'; UPDATE trees SET bark = 'rough' WHERE fid = 1")
	hq.Seal()
	hq.Do(func(db *replica.DB) {
		trees := rt.Layer(t, db, "trees")
		rt.Equal(t, "head", db.Meta.Head.Seq, 3)
		rt.Equal(t, "the order", db.Log.Get(2).Note, "trees: added bark")
		rt.Equal(t, "the edits", db.Log.Get(3).Counts, ledger.Counts{Updated: 1})
		rt.Equal(t, "the edited row", rt.Show(db.Base.Get(trees, rt.ID(trees, "1")).Row), "1 oak 10 north rough")
		rt.Equal(t, "another row", rt.Show(db.Base.Get(trees, rt.ID(trees, "2")).Row), "2 ash 20 north smooth")
	})
}

func TestASealLearnsTheForeignKeyOfANewColumn(t *testing.T) {
	hq := rt.NewCentral(t, rt.Orchard)
	hq.Edit("ALTER TABLE visits ADD COLUMN label INTEGER REFERENCES labels")
	hq.Do(func(db *replica.DB) {
		visits := rt.Layer(t, db, "visits")
		rt.Equal(t, "the layer whose keys it holds", db.Layers.KeysIn(visits, visits.Column("label")), rt.Layer(t, db, "labels").ID)
	})
}

func TestASealLeavesAnIgnoredColumnAlone(t *testing.T) {
	hq := rt.NewCentral(t, rt.Orchard)
	hq.ChangeLayer("trees", wire.LayerOrder{Ignore: []string{"scratch"}})
	hq.Edit("ALTER TABLE trees ADD COLUMN scratch TEXT; UPDATE trees SET scratch = 'mine'")
	rt.Equal(t, "columns", columns(t, hq, "trees"), "fid species height crew")
	hq.Do(func(db *replica.DB) { rt.Equal(t, "head", db.Meta.Head.Seq, 2) })
}
