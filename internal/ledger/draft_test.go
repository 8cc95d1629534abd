package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

// draftRows returns the rows that a draft has under the keys 1 to 4.
func draftRows(d *ledger.Draft, trees *ledger.Layer) (rows []string) {
	for _, key := range []string{"1", "2", "3", "4"} {
		if row := d.Row(trees, rt.ID(trees, key)); row != nil {
			rows = append(rows, rt.Show(row))
		}
	}
	return rows
}

func TestADraftChangesApartFromTheBaseAndFromItsCopy(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		draft := draftOf(db, trees, "1 oak 11 north", "2", "3")
		copied := draft.Copy()
		copied.Put(trees, rt.ID(trees, "4"), nil)

		rt.Equal(t, "draft", draftRows(draft, trees), []string{"1 oak 11 north", "4 yew 40 south"})
		rt.Equal(t, "copy", draftRows(copied, trees), []string{"1 oak 11 north"})
		rt.Equal(t, "base", baseRow(db, trees, "1"), "1 oak 10 north")
	})
}

func TestClearingALayerDeletesTheDraftsOwnRowsToo(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		draft := draftOf(db, trees, "a#5 fir 1 north")
		draft.Clear(trees)
		draft.Adopt()
		rt.Equal(t, "rows", trees.Rows, 0)
		rt.Equal(t, "sum", trees.Sum, 0)
		rt.Equal(t, "rows of another layer", rt.Layer(t, db, "visits").Rows, 2)
	})
}

func TestARecordedDraftHoldsOnlyItsNetChange(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		r := revise(db, 0, trees, "1 oak 11 north", "1 oak 10 north", "2 ash 21 north", "3", "a#5 fir 1 north", "a#6 fir 2 north", "a#6")
		rt.Equal(t, "counts", r.Counts, ledger.Counts{Inserted: 1, Updated: 1, Deleted: 1})
		_, entered := db.Log.Entry(r.Seq, trees, rt.ID(trees, "1"))
		rt.Equal(t, "the row that was put back has an entry", entered, false)
	})
}

func TestARowThatTheTableRefusedBecomesTheBaseAndWaitsToBeMended(t *testing.T) {
	atUnit(t, func(db *replica.DB, trees *ledger.Layer) {
		id := rt.ID(trees, "1")
		draft := draftOf(db, trees, "1 oak 11 north", "2 ash 21 north")
		draft.Skip(trees, id)
		draft.Adopt()
		rt.Equal(t, "base", baseRow(db, trees, "1"), "1 oak 11 north")
		rt.Equal(t, "in the table", rt.Show(db.Base.Get(trees, id).InTable()), "1 oak 10 north")
		rt.Equal(t, "rows behind", db.Base.Behind(trees), 1)

		draftOf(db, trees, "1 oak 11 north").Adopt()
		rt.Equal(t, "rows behind once the table takes it", db.Base.Behind(trees), 0)
	})
}

func TestRewindingShowsCentralsRowsWithoutUnacknowledgedEdits(t *testing.T) {
	atUnit(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, rt.North.ID, trees, "1 oak 11 north", "2", "a#5 fir 1 north")
		revise(db, rt.North.ID, trees, "1 oak 12 north")

		draft := db.NewDraft()
		draft.Rewind(trees)
		rt.Equal(t, "rows", draftRows(draft, trees), []string{"1 oak 10 north", "2 ash 20 north", "3 elm 30 south", "4 yew 40 south"})
		rt.Equal(t, "the new row", rt.Show(draft.Row(trees, rt.ID(trees, "a#5"))), "")
	})
}
