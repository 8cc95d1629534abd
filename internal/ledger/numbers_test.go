package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestRowsHaveNumbersInTheTablesAndBirthIDsOnTheWire(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		visits := replicatest.Layer(t, db, "visits")
		db.Numbers.Occupy(trees, replicatest.Value("a#5"), 7)
		db.Numbers.Occupy(visits, replicatest.Value("b#3"), 3)
		for _, c := range []struct {
			layer         *ledger.Layer
			local, onWire string
		}{
			{layer: trees, local: "1 oak 7 north", onWire: "1 oak 7 north"},
			{layer: trees, local: "7 fir 7 north", onWire: "a#5 fir 7 north"},
			{layer: visits, local: "3 7 new", onWire: "b#3 a#5 new"},
			{layer: visits, local: "7 3 new", onWire: "7 3 new"},
			{layer: visits, local: "1 NULL new", onWire: "1 NULL new"},
		} {
			row := replicatest.Row(c.local)
			db.Numbers.ToWire(c.layer, []wire.Row{row})
			replicatest.Equal(t, "back in the table", replicatest.Show(db.Numbers.Local(c.layer, row)[0]), c.local)
			replicatest.Equal(t, "on the wire", replicatest.Show(row), c.onWire)
		}
		replicatest.Equal(t, "a birth with no number here",
			replicatest.Show(db.Numbers.Local(visits, replicatest.Row("1 z#9 new"))[0]), "1 9 new")
	})
}

func TestAReferenceIsReadAsAJoinWouldReadIt(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		birth := replicatest.Value("a#5")
		db.Numbers.Occupy(trees, birth, 5)
		for cell, want := range map[wire.Value]wire.Value{
			wire.TextValue("5"):  birth,
			wire.FloatValue(5):   birth,
			wire.TextValue("05"): wire.TextValue("05"),
			wire.FloatValue(5.5): wire.FloatValue(5.5),
		} {
			visit := wire.Row{wire.IntValue(1), cell, wire.TextValue("new")}
			db.Numbers.ToWire(replicatest.Layer(t, db, "visits"), []wire.Row{visit})
			replicatest.Equal(t, ledger.Text(cell), visit[1], want)
		}
	})
}

func TestADeletedRowKeepsItsClaimOnANumberThatANewRowBorrows(t *testing.T) {
	atUnit(t, func(db *replica.DB, trees *ledger.Layer) {
		deleted, borrower := replicatest.Value("a#5"), replicatest.Value("b#5")
		db.Numbers.SetNumber(trees, deleted, 5, true)
		db.Numbers.SetHolder(trees, 5, ledger.Holder{Now: deleted, Final: deleted})

		db.Numbers.Occupy(trees, borrower, 5)
		replicatest.Equal(t, "owner while it is borrowed", db.Numbers.Owner(trees, 5), borrower)
		replicatest.Equal(t, "the borrower's number", db.Numbers.Lookup(trees, borrower), ledger.Number{Key: 5, Known: true})
		replicatest.Equal(t, "the tables used it for the borrower", db.Numbers.Vacate(trees, borrower, 5), true)
		replicatest.Equal(t, "owner afterwards", db.Numbers.Owner(trees, 5), deleted)
	})
}

func TestANumberIsUsedIfARowHasHadItOrAnOrphanRefersToIt(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		revise(db, 0, trees, "4")
		revise(db, 0, replicatest.Layer(t, db, "visits"), "1 6 astray")
		used := map[int64]bool{}
		db.Numbers.FindUsed(trees, []int64{1, 4, 5, 6}, used)
		replicatest.Equal(t, "used", used, map[int64]bool{1: true, 4: true, 5: false, 6: true})
	})
}

func TestNumbersAreFoundAloneAndInLists(t *testing.T) {
	for text, want := range map[string][]int64{
		"4": {4}, "{4,5}": {4, 5}, "[4, null, -5]": {4, -5}, `{"4","5"}`: {4, 5},
		"{}": nil, "04": nil, "4,5": nil, "[4.5]": nil, "{a4}": nil,
	} {
		replicatest.Equal(t, text, ledger.NumbersIn(wire.TextValue(text)), want)
	}
}
