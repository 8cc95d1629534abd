package ledger_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// routes returns a central with a layer that holds plain numbers: stops is a list of
// trees, tree_id is a suspect, and nothing links the text in remark to any layer.
func routes(t *testing.T) *rt.Node {
	t.Helper()
	n := rt.NewCentral(t, rt.Orchard+"CREATE TABLE routes (fid INTEGER PRIMARY KEY, stops TEXT, tree_id INTEGER, remark TEXT);")
	var trees wire.LayerID
	n.Do(func(db *replica.DB) { trees = rt.Layer(t, db, "trees").ID })
	n.ChangeLayer("routes", wire.LayerOrder{Refer: []wire.Relation{{Columns: []string{"stops"}, Layer: trees, List: true}}})
	return n
}

// moveTree records that a tree was north's number 5 from its revision 3 on, and that central's revision 10 made it number 8.
func moveTree(db *replica.DB, trees *ledger.Layer) {
	birth := rt.Value("a#5")
	db.Numbers.SetNumber(trees, birth, 8, true)
	db.Moves.AddTenure(rt.North.ID, trees, 5, ledger.Tenure{Birth: birth, From: 3, Until: ledger.Forever, Told: 10})
}

// meant returns the cells that must replace those of a route which was made from a vantage.
func meant(t *testing.T, db *replica.DB, v ledger.Vantage, route string) string {
	t.Helper()
	cells, _ := db.Interpreter(v).Interpret(rt.Layer(t, db, "routes"), rt.Row(route))
	return rt.Show(cells)
}

func TestAMovedNumberMeansTheRowThatHadItForTheAuthor(t *testing.T) {
	routes(t).Do(func(db *replica.DB) {
		trees := rt.Layer(t, db, "trees")
		moveTree(db, trees)
		const rewritten = "_ {1,8} _ _"
		north, behind := rt.North.ID, []wire.Lag{{Layer: trees.ID, On: 9}}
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
			{name: "at another unit", from: ledger.Vantage{Author: rt.South.ID, Revision: 3, On: 9}},
		} {
			rt.Equal(t, c.name, meant(t, db, c.from, "1 {1,5} NULL NULL"), c.want)
		}
	})
}

func TestCentralFollowsARowFromOneProvisionalNumberToAnother(t *testing.T) {
	routes(t).Do(func(db *replica.DB) {
		trees := rt.Layer(t, db, "trees")
		moveTree(db, trees)
		in := func(revision uint64) ledger.Vantage {
			return ledger.Vantage{Author: rt.North.ID, Revision: revision, On: 9}
		}
		db.Moves.TakeMoves(&wire.Moves{Layer: trees.ID, Births: rt.Row("a#5"), From: []int64{5}, To: []int64{6}}, in(5))

		rt.Equal(t, "before the unit moved it", meant(t, db, in(4), "1 {5,6} NULL NULL"), "_ {8,6} _ _")
		rt.Equal(t, "afterwards", meant(t, db, in(5), "1 {5,6} NULL NULL"), "_ {5,8} _ _")
	})
}

func TestAMovedNumberInASuspectColumnIsAGuessAndIsNotRewritten(t *testing.T) {
	routes(t).Do(func(db *replica.DB) {
		trees := rt.Layer(t, db, "trees")
		moveTree(db, trees)
		route := wire.Row{wire.IntValue(1), rt.Value("NULL"), wire.IntValue(5), wire.TextValue("5")}

		in := db.Interpreter(ledger.Vantage{Author: rt.North.ID, Revision: 3, On: 9})
		cells, guesses := in.Interpret(rt.Layer(t, db, "routes"), route)
		rt.Equal(t, "rewritten cells", rt.Show(cells), "")
		rt.Equal(t, "guesses", guesses, []wire.Guess{{Column: 2, Layer: trees.ID, Numbers: []int64{5}, Births: rt.Row("a#5")}})
	})
}
