package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

// draftRows returns the rows that a draft has under the keys 1 to 4.
func draftRows(d *ledger.Draft, trees *ledger.Layer) (rows []string) {
	for _, key := range []string{"1", "2", "3", "4"} {
		if row := d.Row(trees, replicatest.ID(trees, key)); row != nil {
			rows = append(rows, replicatest.Show(row))
		}
	}
	return rows
}

func TestADraftChangesApartFromTheBaseAndFromItsCopy(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		draft := draftOf(db, trees, "1 oak 11 north", "2", "3")
		copied := draft.Copy()
		copied.Put(trees, replicatest.ID(trees, "4"), nil)

		replicatest.Equal(t, "draft", draftRows(draft, trees), []string{"1 oak 11 north", "4 yew 40 south"})
		replicatest.Equal(t, "copy", draftRows(copied, trees), []string{"1 oak 11 north"})
		replicatest.Equal(t, "base", baseRow(db, trees, "1"), "1 oak 10 north")
	})
}

func TestClearingALayerDeletesTheDraftsOwnRowsToo(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		draft := draftOf(db, trees, "a#5 fir 1 north")
		draft.Clear(trees)
		draft.Adopt()
		replicatest.Equal(t, "rows", trees.Rows, 0)
		replicatest.Equal(t, "sum", trees.Sum, 0)
		replicatest.Equal(t, "rows of another layer", replicatest.Layer(t, db, "visits").Rows, 2)
	})
}

func TestARecordedDraftHoldsOnlyItsNetChange(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		r := revise(db, 0, trees, "1 oak 11 north", "1 oak 10 north", "2 ash 21 north", "3", "a#5 fir 1 north", "a#6 fir 2 north", "a#6")
		replicatest.Equal(t, "counts", r.Counts, ledger.Counts{Inserted: 1, Updated: 1, Deleted: 1})
		_, entered := db.Log.Entry(r.Seq, trees, replicatest.ID(trees, "1"))
		replicatest.Equal(t, "the row that was put back has an entry", entered, false)
	})
}

func TestARowThatTheTableRefusedBecomesTheBaseAndWaitsToBeMended(t *testing.T) {
	atUnit(t, func(db *replica.DB, trees *ledger.Layer) {
		id := replicatest.ID(trees, "1")
		draft := draftOf(db, trees, "1 oak 11 north", "2 ash 21 north")
		draft.Skip(trees, id)
		draft.Adopt()
		replicatest.Equal(t, "base", baseRow(db, trees, "1"), "1 oak 11 north")
		replicatest.Equal(t, "in the table", replicatest.Show(db.Base.Get(trees, id).InTable()), "1 oak 10 north")
		replicatest.Equal(t, "rows behind", db.Base.Count(trees, ledger.Behind), 1)

		draftOf(db, trees, "1 oak 11 north").Adopt()
		replicatest.Equal(t, "rows behind once the table takes it", db.Base.Count(trees, ledger.Behind), 0)
	})
}

func TestRewindingShowsCentralsRowsWithoutUnacknowledgedEdits(t *testing.T) {
	atUnit(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, replicatest.North.ID, trees, "1 oak 11 north", "2", "a#5 fir 1 north")
		revise(db, replicatest.North.ID, trees, "1 oak 12 north")

		draft := db.NewDraft()
		draft.Rewind(trees)
		replicatest.Equal(t, "rows", draftRows(draft, trees),
			[]string{"1 oak 10 north", "2 ash 20 north", "3 elm 30 south", "4 yew 40 south"})
		replicatest.Equal(t, "the new row", replicatest.Show(draft.Row(trees, replicatest.ID(trees, "a#5"))), "")
	})
}
