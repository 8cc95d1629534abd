package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// growOlder moves the node's own clock on, which would otherwise take many runs.
func growOlder(db *replica.DB, days int64) { db.Meta.Age += days * ledger.Day }

func TestPruningIsDueOnceADay(t *testing.T) {
	atCentral(t, func(db *replica.DB, _ *ledger.Layer) {
		cutoff, due := db.StartPruning()
		replicatest.Equal(t, "due at first", due, true)
		replicatest.Equal(t, "days kept", db.Since(cutoff)/ledger.Day, 90)
		_, due = db.StartPruning()
		replicatest.Equal(t, "due again that day", due, false)
		growOlder(db, 1)
		_, due = db.StartPruning()
		replicatest.Equal(t, "due the next day", due, true)
	})
}

func TestOnlyRevisionsThatAreOldAndConfirmedArePruned(t *testing.T) {
	for _, c := range []struct {
		name              string
		days              int64
		confirmed, pruned uint64
		history           []uint64
	}{
		{name: "all within keeping", days: 90, confirmed: 4, pruned: 0, history: []uint64{4, 3, 2}},
		{name: "all but the last past keeping", days: 91, confirmed: 4, pruned: 3, history: []uint64{4}},
		{name: "a peer lags", days: 91, confirmed: 2, pruned: 2, history: []uint64{4, 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
				second := revise(db, 0, trees, "1 oak 11 north")
				revise(db, 0, trees, "1 oak 12 north")
				growOlder(db, c.days)
				revise(db, 0, trees, "1 oak 13 north")
				db.PruneRevisions(c.confirmed)

				var history []uint64
				for e := range db.Log.History(trees, replicatest.ID(trees, "1")) {
					history = append(history, e.Seq)
				}
				replicatest.Equal(t, "pruned up to", db.Meta.Pruned, c.pruned)
				replicatest.Equal(t, "history", history, c.history)
				replicatest.Equal(t, "row", baseRow(db, trees, "1"), "1 oak 13 north")
				replicatest.Equal(t, "an old position is taken for one that a restore lost", db.Log.Lost(second.Position), false)
			})
		})
	}
}

func TestARowThatWasDeletedLongAgoKeepsOnlyItsKey(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "1")
		growOlder(db, 100)
		revise(db, 0, trees, "4")
		db.Prune()
		replicatest.Equal(t, "deleted long ago", replicatest.Show(db.Base.Get(trees, replicatest.ID(trees, "1")).Last), "1 _ _ _")
		replicatest.Equal(t, "deleted lately", replicatest.Show(db.Base.Get(trees, replicatest.ID(trees, "4")).Last), "4 yew 40 south")
	})
}

func TestOnlyConflictsThatWereClosedLongAgoArePruned(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		put := func(id, resolution string) {
			record := wire.Conflict{
				ID: id, Layer: trees.ID, Author: replicatest.North.ID,
				Unit: replicatest.Row("1 oak 11 north"), Resolution: resolution,
			}
			db.Conflicts.Put(&ledger.Conflict{Conflict: record})
		}
		put("old and open", "")
		put("old and closed", ledger.KeptCentral)
		growOlder(db, 91)
		put("lately closed", ledger.KeptCentral)
		db.Conflicts.Prune()

		var kept []string
		for c := range db.Conflicts.All("") {
			kept = append(kept, c.ID)
		}
		replicatest.Equal(t, "kept", kept, []string{"lately closed", "old and open"})
	})
}
