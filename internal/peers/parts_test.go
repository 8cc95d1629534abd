package peers_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// part brings north's part up to date, and returns the keys of its rows in a layer.
// It checks that the count and the sum, which the unit compares with its own, are those of these rows.
func part(t *testing.T, hq *replicatest.Node, layer string) string {
	t.Helper()
	var keys []string
	hq.Do(func(db *replica.DB) {
		north, ly := db.Peers.Get(replicatest.North.ID), replicatest.Layer(t, db, layer)
		replicatest.Must(t, db.Parts.Update(north))
		var sum uint64
		for ids := range db.Parts.Members(north, ly) {
			for _, id := range ids {
				row := db.Base.Get(ly, id).Row
				keys = append(keys, db.Numbers.KeyText(ly, row))
				sum += ly.Hash(row, true)
			}
		}
		replicatest.Equal(t, "count", north.Share(ly).Rows, int64(len(keys)))
		replicatest.Equal(t, "sum", north.Share(ly).Sum, sum)
	})
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

// backedUp returns a central at which north gets its own trees, 1 and 2, and those that its visits and labels refer to.
// There are no labels, and both visits are of tree 2.
func backedUp(t *testing.T) *replicatest.Node {
	t.Helper()
	hq := replicatest.NewCentral(t, replicatest.Orchard+"DELETE FROM labels;")
	hq.ChangeLayer("trees", wire.LayerOrder{Mode: policy.Backup, Owner: "crew"})
	hq.AddUnit(replicatest.North)
	replicatest.Equal(t, "trees at first", part(t, hq, "trees"), "1 2")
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
		replicatest.Equal(t, "trees after "+step.sql, part(t, hq, "trees"), step.want)
	}
}

func TestCentralKnowsWhenARowEnteredOrLeftAPart(t *testing.T) {
	hq := backedUp(t)
	hq.Edit("UPDATE trees SET crew = iif(fid IN (2, 4), 'north', 'south'), height = 0")
	replicatest.Equal(t, "trees", part(t, hq, "trees"), "2 4")
	hq.Do(func(db *replica.DB) {
		north, trees, head := db.Peers.Get(replicatest.North.ID), replicatest.Layer(t, db, "trees"), db.Meta.Head.Seq
		crossedAfter := func(seq uint64) (keys []string) {
			for ly, id := range db.Parts.Crossings(north, seq) {
				keys = append(keys, db.Numbers.KeyText(ly, db.Base.Get(ly, id).Row))
			}
			return keys
		}
		replicatest.Equal(t, "crossed in the last revision", crossedAfter(head-1), []string{"1", "4"})
		replicatest.Equal(t, "crossed since", crossedAfter(head), nil)
		replicatest.Equal(t, "had tree 2 before", db.Parts.Had(north, trees, replicatest.ID(trees, "2"), head-1), true)
		replicatest.Equal(t, "had tree 4 before", db.Parts.Had(north, trees, replicatest.ID(trees, "4"), head-1), false)
		replicatest.Equal(t, "has tree 4 now", db.Parts.Had(north, trees, replicatest.ID(trees, "4"), head), true)
	})
}

func TestAUnitGetsItsLayersAndThoseThatTheyReferTo(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.AddUnit(replicatest.North)
	for _, step := range []struct{ given, want string }{
		{given: "visits", want: "trees visits"},
		{given: "trees", want: "trees"},
		{given: "", want: "trees labels visits"},
	} {
		hq.Do(func(db *replica.DB) {
			order := wire.UnitOrder{Peer: replicatest.North, Layers: []wire.LayerID{}}
			if step.given != "" {
				order.Layers = append(order.Layers, replicatest.Layer(t, db, step.given).ID)
			}
			replicatest.Must(t, orders.Submit(db, wire.Order{Unit: &order}))
			north := db.Peers.Get(replicatest.North.ID)
			replicatest.Must(t, db.Parts.Update(north))

			var names []string
			for _, ly := range db.Layers.Synced() {
				if share := north.Share(ly); share != nil && share.Ended == 0 {
					names = append(names, ly.Name)
				}
			}
			replicatest.Equal(t, "layers when given "+step.given, strings.Join(names, " "), step.want)
		})
	}
}
