package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// growOlder moves the node's own clock on, which would otherwise take many runs.
func growOlder(db *replica.DB, days int64) { db.Meta.Age += days * ledger.Day }

func TestPruningIsDueOnceADay(t *testing.T) {
	atCentral(t, func(db *replica.DB, _ *ledger.Layer) {
		cutoff, due := db.StartPruning()
		rt.Equal(t, "due at first", due, true)
		rt.Equal(t, "days kept", db.Since(cutoff)/ledger.Day, 90)
		_, due = db.StartPruning()
		rt.Equal(t, "due again that day", due, false)
		growOlder(db, 1)
		_, due = db.StartPruning()
		rt.Equal(t, "due the next day", due, true)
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
				for e := range db.Log.History(trees, rt.ID(trees, "1")) {
					history = append(history, e.Seq)
				}
				rt.Equal(t, "pruned up to", db.Meta.Pruned, c.pruned)
				rt.Equal(t, "history", history, c.history)
				rt.Equal(t, "row", baseRow(db, trees, "1"), "1 oak 13 north")
				rt.Equal(t, "an old position is taken for one that a restore lost", db.Log.Lost(second.Position), false)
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
		rt.Equal(t, "deleted long ago", rt.Show(db.Base.Get(trees, rt.ID(trees, "1")).Last), "1 _ _ _")
		rt.Equal(t, "deleted lately", rt.Show(db.Base.Get(trees, rt.ID(trees, "4")).Last), "4 yew 40 south")
	})
}

func TestOnlyConflictsThatWereClosedLongAgoArePruned(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		put := func(id, resolution string) {
			record := wire.Conflict{ID: id, Layer: trees.ID, Author: rt.North.ID, Unit: rt.Row("1 oak 11 north"), Resolution: resolution}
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
		rt.Equal(t, "kept", kept, []string{"lately closed", "old and open"})
	})
}
