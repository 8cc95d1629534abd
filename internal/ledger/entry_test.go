package ledger_test

import (
	"fmt"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAnEntryIsUndoneAndRedoneOnAnyVersionOfItsRow(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		op                  wire.Op
		row, undone, redone string
	}{
		{name: "insert", after: "1 oak 10", op: wire.Insert, row: "1 ash 20", undone: "", redone: "1 oak 10"},
		{name: "delete", before: "1 oak 10", op: wire.Delete, row: "1 ash 20", undone: "1 oak 10", redone: ""},
		{name: "update", before: "1 _ 10", after: "1 _ 11", op: wire.Update, row: "1 ash 20", undone: "1 ash 10", redone: "1 ash 11"},
		{name: "update of no row", before: "1 _ 10", after: "1 _ 11", op: wire.Update, row: "", undone: "1 _ 10", redone: ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := ledger.Entry{Before: replicatest.Row(c.before), After: replicatest.Row(c.after)}
			replicatest.Equal(t, "operation", e.Op(), c.op)
			replicatest.Equal(t, "undone", replicatest.Show(e.Undo(replicatest.Row(c.row))), c.undone)
			replicatest.Equal(t, "redone", replicatest.Show(e.Redo(replicatest.Row(c.row))), c.redone)
		})
	}
}

func TestCentralKeepsTheChangedCellsOfAnUpdateAndAUnitTheWholeRow(t *testing.T) {
	check := func(before string) func(*replica.DB, *ledger.Layer) {
		return func(db *replica.DB, trees *ledger.Layer) {
			r := revise(db, db.Meta.Node.ID, trees, "1 oak 11 north")
			e, _ := db.Log.Entry(r.Seq, trees, replicatest.ID(trees, "1"))
			replicatest.Equal(t, "before", replicatest.Show(e.Before), before)
			replicatest.Equal(t, "after", replicatest.Show(e.After), "1 _ 11 _")
		}
	}
	atCentral(t, check("1 _ 10 _"))
	atUnit(t, check("1 oak 10 north"))
}

func TestHistoryGivesBackEveryVersionOfARow(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "1 oak 11 north")
		revise(db, 0, trees, "4 yew 41 south")
		revise(db, 0, trees, "1")
		revise(db, 0, trees, "1 fir 1 south")

		id := replicatest.ID(trees, "1")
		var revisions []uint64
		for e := range db.Log.History(trees, id) {
			revisions = append(revisions, e.Seq)
		}
		replicatest.Equal(t, "revisions that changed it", revisions, []uint64{5, 4, 2})
		versions := map[uint64]string{1: "1 oak 10 north", 2: "1 oak 11 north", 3: "1 oak 11 north", 4: "", 5: "1 fir 1 south"}
		for seq, want := range versions {
			replicatest.Equal(t, fmt.Sprint("after revision ", seq), replicatest.Show(db.Log.RowAfter(seq, trees, id)), want)
		}
	})
}

func TestTwoWritesOfARowInOneRevisionMakeOneEntry(t *testing.T) {
	for _, c := range []struct {
		name, key, first, second string
		before, after            string
		counts                   ledger.Counts
	}{
		{
			name: "two updates", key: "1", first: "1 oak 11 north", second: "1 fir 11 north",
			before: "1 oak 10 _", after: "1 fir 11 _", counts: ledger.Counts{Updated: 1},
		},
		{
			name: "an update and a delete", key: "1", first: "1 oak 11 north", second: "1",
			before: "1 oak 10 north", after: "", counts: ledger.Counts{Deleted: 1},
		},
		{
			name: "an insert and an update", key: "a#5", first: "a#5 fir 1 north", second: "a#5 fir 2 north",
			before: "", after: "a#5 fir 2 north", counts: ledger.Counts{Inserted: 1},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
				db.Log.Begin(0, wire.Position{})
				draftOf(db, trees, c.first).Record()
				draftOf(db, trees, c.second).Record()
				r := db.Log.End(false)

				e, _ := db.Log.Entry(r.Seq, trees, replicatest.ID(trees, c.key))
				replicatest.Equal(t, "before", replicatest.Show(e.Before), c.before)
				replicatest.Equal(t, "after", replicatest.Show(e.After), c.after)
				replicatest.Equal(t, "counts", r.Counts, c.counts)
			})
		})
	}
}

func TestRevisionsFormAChainThatLeavesOutEmptyOnes(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		first := revise(db, 0, trees, "1 oak 11 north")
		empty := revise(db, 0, trees, "1 oak 11 north")
		replicatest.Equal(t, "head after an empty revision", db.Meta.Head, first.Position)

		second := revise(db, 0, trees, "1 oak 12 north")
		replicatest.Equal(t, "number", second.Seq, first.Seq+1)
		replicatest.Equal(t, "parent", second.Parent, first.ID)
		replicatest.Equal(t, "has the second", db.Log.Has(second.Position), true)
		replicatest.Equal(t, "has another with its number", db.Log.Has(empty.Position), false)
	})
}

func TestAUnitKnowsItsOwnEditsButNotThoseOfOthersSinceItsPosition(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, replicatest.South.ID, trees, "1 oak 11 north") // revision 2
		revise(db, replicatest.North.ID, trees, "1 oak 12 north")
		revise(db, replicatest.North.ID, trees, "1 oak 13 north") // revision 4

		record := db.Base.Get(trees, replicatest.ID(trees, "1"))
		replicatest.Equal(t, "north at 1", record.SeenBy(replicatest.North.ID, 1), false)
		replicatest.Equal(t, "north at 2", record.SeenBy(replicatest.North.ID, 2), true)
		replicatest.Equal(t, "south at 3", record.SeenBy(replicatest.South.ID, 3), false)
		replicatest.Equal(t, "south at 4", record.SeenBy(replicatest.South.ID, 4), true)
	})
}
