package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

func TestALayersCountAndSumFollowItsRows(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "1 oak 11 north", "2", "3", "a#5 fir 1 north")

		var sum uint64
		for _, row := range []string{"1 oak 11 north", "4 yew 40 south", "a#5 fir 1 north"} {
			sum += trees.Hash(rt.Row(row), true)
		}
		rt.Equal(t, "rows", trees.Rows, 3)
		rt.Equal(t, "sum", trees.Sum, sum)
		rt.Equal(t, "a recount agrees", db.Base.Recount(trees), true)

		trees.Sum++
		rt.Equal(t, "a recount agrees with a wrong sum", db.Base.Recount(trees), false)
		rt.Equal(t, "sum after the recount", trees.Sum, sum)
	})
}

func TestARecordOutlivesItsRow(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "1")

		record := db.Base.Get(trees, rt.ID(trees, "1"))
		rt.Equal(t, "row", rt.Show(record.Row), "")
		rt.Equal(t, "last version", rt.Show(record.Last), "1 oak 10 north")
		rt.Equal(t, "known", record.Known(), true)
		rt.Equal(t, "one that never existed is known", db.Base.Get(trees, rt.ID(trees, "9")).Known(), false)
	})
}
