package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// routes returns a central with a layer that holds plain numbers: stops is a list of
// trees, tree_id is a suspect, and nothing links the text in remark to any layer.
func routes(t *testing.T) *replicatest.Node {
	t.Helper()
	n := replicatest.NewCentral(t,
		replicatest.Orchard+"CREATE TABLE routes (fid INTEGER PRIMARY KEY, stops TEXT, tree_id INTEGER, remark TEXT);")
	var trees wire.LayerID
	n.Do(func(db *replica.DB) { trees = replicatest.Layer(t, db, "trees").ID })
	n.ChangeLayer("routes", wire.LayerOrder{Refer: []wire.Relation{{Columns: []string{"stops"}, Layer: trees, List: true}}})
	return n
}

// moveTree records that a tree was north's number 5 from its revision 3 on, and that central's revision 10 made it number 8.
func moveTree(db *replica.DB, trees *ledger.Layer) {
	birth := replicatest.Value("a#5")
	db.Numbers.SetNumber(trees, birth, 8, true)
	db.Moves.AddTenure(replicatest.North.ID, trees, 5, ledger.Tenure{Birth: birth, From: 3, Until: ledger.Forever, Told: 10})
}

// meant returns the cells that must replace those of a route which was made from a vantage.
func meant(t *testing.T, db *replica.DB, v ledger.Vantage, route string) string {
	t.Helper()
	cells, _ := db.Interpreter(v).Interpret(replicatest.Layer(t, db, "routes"), replicatest.Row(route))
	return replicatest.Show(cells)
}

func TestAMovedNumberMeansTheRowThatHadItForTheAuthor(t *testing.T) {
	routes(t).Do(func(db *replica.DB) {
		trees := replicatest.Layer(t, db, "trees")
		moveTree(db, trees)
		const rewritten = "_ {1,8} _ _"
		north, behind := replicatest.North.ID, []wire.Lag{{Layer: trees.ID, On: 9}}
		for _, c := range []struct {
			name string
			from ledger.Vantage
			want string
		}{
			{name: "in the revision that made the row", from: ledger.Vantage{Author: north, Revision: 3, On: 9}, want: rewritten},
			{name: "in a later one", from: ledger.Vantage{Author: north, Revision: 7, On: 9}, want: rewritten},
			{name: "before the row was made", from: ledger.Vantage{Author: north, Revision: 2, On: 9}},
			{name: "after hearing of the move", from: ledger.Vantage{Author: north, Revision: 7, On: 10}},
			{name: "with that layer behind", from: ledger.Vantage{Author: north, Revision: 7, On: 10, Behind: behind}, want: rewritten},
			{name: "at another unit", from: ledger.Vantage{Author: replicatest.South.ID, Revision: 3, On: 9}},
		} {
			replicatest.Equal(t, c.name, meant(t, db, c.from, "1 {1,5} NULL NULL"), c.want)
		}
	})
}

func TestCentralFollowsARowFromOneProvisionalNumberToAnother(t *testing.T) {
	routes(t).Do(func(db *replica.DB) {
		trees := replicatest.Layer(t, db, "trees")
		moveTree(db, trees)
		in := func(revision uint64) ledger.Vantage {
			return ledger.Vantage{Author: replicatest.North.ID, Revision: revision, On: 9}
		}
		db.Moves.TakeMoves(&wire.Moves{Layer: trees.ID, Births: replicatest.Row("a#5"), From: []int64{5}, To: []int64{6}}, in(5))

		replicatest.Equal(t, "before the unit moved it", meant(t, db, in(4), "1 {5,6} NULL NULL"), "_ {8,6} _ _")
		replicatest.Equal(t, "afterwards", meant(t, db, in(5), "1 {5,6} NULL NULL"), "_ {5,8} _ _")
	})
}

func TestAMovedNumberInASuspectColumnIsAGuessAndIsNotRewritten(t *testing.T) {
	routes(t).Do(func(db *replica.DB) {
		trees := replicatest.Layer(t, db, "trees")
		moveTree(db, trees)
		route := wire.Row{wire.IntValue(1), replicatest.Value("NULL"), wire.IntValue(5), wire.TextValue("5")}

		in := db.Interpreter(ledger.Vantage{Author: replicatest.North.ID, Revision: 3, On: 9})
		cells, guesses := in.Interpret(replicatest.Layer(t, db, "routes"), route)
		replicatest.Equal(t, "rewritten cells", replicatest.Show(cells), "")
		replicatest.Equal(t, "guesses", guesses,
			[]wire.Guess{{Column: 2, Layer: trees.ID, Numbers: []int64{5}, Births: replicatest.Row("a#5")}})
	})
}
