package peers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	rt "github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// part brings north's part up to date, and returns the keys of its rows in a layer.
// It checks that the count and the sum, which the unit compares with its own, are those of these rows.
func part(t *testing.T, hq *rt.Node, layer string) string {
	t.Helper()
	var keys []string
	hq.Do(func(db *replica.DB) {
		north, ly := db.Peers.Get(rt.North.ID), rt.Layer(t, db, layer)
		rt.Must(t, db.Parts.Update(north))
		var sum uint64
		for ids := range db.Parts.Members(north, ly) {
			for _, id := range ids {
				row := db.Base.Get(ly, id).Row
				keys = append(keys, db.Numbers.KeyText(ly, row))
				sum += ly.Hash(row, true)
			}
		}
		rt.Equal(t, "count", north.Share(ly).Rows, int64(len(keys)))
		rt.Equal(t, "sum", north.Share(ly).Sum, sum)
	})
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

// backedUp returns a central at which north gets its own trees, 1 and 2, and those that its visits and labels refer to.
// There are no labels, and both visits are of tree 2.
func backedUp(t *testing.T) *rt.Node {
	t.Helper()
	hq := rt.NewCentral(t, rt.Orchard+"DELETE FROM labels;")
	hq.ChangeLayer("trees", wire.LayerOrder{Mode: policy.Backup, Owner: "crew"})
	hq.AddUnit(rt.North)
	rt.Equal(t, "trees at first", part(t, hq, "trees"), "1 2")
	return hq
}

func TestAUnitsPartFollowsTheEdits(t *testing.T) {
	hq := backedUp(t)
	for _, step := range []struct{ sql, want string }{
		{sql: "UPDATE trees SET height = height + 1", want: "1 2"},
		{sql: "UPDATE trees SET crew = 'NORTH' WHERE fid = 4", want: "1 2 4"},
		{sql: "UPDATE trees SET crew = 'south' WHERE fid = 1", want: "2 4"},
		{sql: "DELETE FROM trees WHERE fid = 4", want: "2"},
		// A tree comes along for as long as any row that the unit gets refers to it.
		{sql: "UPDATE visits SET tree = 3", want: "2 3"},
		{sql: "DELETE FROM visits WHERE fid = 1", want: "2 3"},
		{sql: "DELETE FROM visits WHERE fid = 2", want: "2"},
	} {
		hq.Edit(step.sql)
		rt.Equal(t, "trees after "+step.sql, part(t, hq, "trees"), step.want)
	}
}

func TestCentralKnowsWhenARowEnteredOrLeftAPart(t *testing.T) {
	hq := backedUp(t)
	hq.Edit("UPDATE trees SET crew = iif(fid IN (2, 4), 'north', 'south'), height = 0")
	rt.Equal(t, "trees", part(t, hq, "trees"), "2 4")
	hq.Do(func(db *replica.DB) {
		north, trees, head := db.Peers.Get(rt.North.ID), rt.Layer(t, db, "trees"), db.Meta.Head.Seq
		crossedAfter := func(seq uint64) (keys []string) {
			for ly, id := range db.Parts.Crossings(north, seq) {
				keys = append(keys, db.Numbers.KeyText(ly, db.Base.Get(ly, id).Row))
			}
			return keys
		}
		rt.Equal(t, "crossed in the last revision", crossedAfter(head-1), []string{"1", "4"})
		rt.Equal(t, "crossed since", crossedAfter(head), nil)
		rt.Equal(t, "had tree 2 before", db.Parts.Had(north, trees, rt.ID(trees, "2"), head-1), true)
		rt.Equal(t, "had tree 4 before", db.Parts.Had(north, trees, rt.ID(trees, "4"), head-1), false)
		rt.Equal(t, "has tree 4 now", db.Parts.Had(north, trees, rt.ID(trees, "4"), head), true)
	})
}

func TestAUnitGetsItsLayersAndThoseThatTheyReferTo(t *testing.T) {
	hq := rt.NewCentral(t, rt.Orchard)
	hq.AddUnit(rt.North)
	for _, step := range []struct{ given, want string }{
		{given: "visits", want: "trees visits"},
		{given: "trees", want: "trees"},
		{given: "", want: "trees labels visits"},
	} {
		hq.Do(func(db *replica.DB) {
			order := wire.UnitOrder{Peer: rt.North, Layers: []wire.LayerID{}}
			if step.given != "" {
				order.Layers = append(order.Layers, rt.Layer(t, db, step.given).ID)
			}
			rt.Must(t, orders.Submit(db, wire.Order{Unit: &order}))
			north := db.Peers.Get(rt.North.ID)
			rt.Must(t, db.Parts.Update(north))

			var names []string
			for _, ly := range db.Layers.Synced() {
				if share := north.Share(ly); share != nil && share.Ended == 0 {
					names = append(names, ly.Name)
				}
			}
			rt.Equal(t, "layers when given "+step.given, strings.Join(names, " "), step.want)
		})
	}
}
