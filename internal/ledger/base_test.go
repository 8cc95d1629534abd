package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

func TestALayersCountAndSumFollowItsRows(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "1 oak 11 north", "2", "3", "a#5 fir 1 north")

		var sum uint64
		for _, row := range []string{"1 oak 11 north", "4 yew 40 south", "a#5 fir 1 north"} {
			sum += trees.Hash(replicatest.Row(row), true)
		}
		replicatest.Equal(t, "rows", trees.Rows, 3)
		replicatest.Equal(t, "sum", trees.Sum, sum)
		replicatest.Equal(t, "a recount agrees", db.Base.Recount(trees), true)

		trees.Sum++
		replicatest.Equal(t, "a recount agrees with a wrong sum", db.Base.Recount(trees), false)
		replicatest.Equal(t, "sum after the recount", trees.Sum, sum)
	})
}

func TestARecordOutlivesItsRow(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "1")

		record := db.Base.Get(trees, replicatest.ID(trees, "1"))
		replicatest.Equal(t, "row", replicatest.Show(record.Row), "")
		replicatest.Equal(t, "last version", replicatest.Show(record.Last), "1 oak 10 north")
		replicatest.Equal(t, "known", record.Known(), true)
		replicatest.Equal(t, "one that never existed is known", db.Base.Get(trees, replicatest.ID(trees, "9")).Known(), false)
	})
}
