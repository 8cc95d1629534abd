package orders_test

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAColumnKeepsItsPlaceForLife(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	for _, step := range []struct {
		order        wire.LayerOrder
		columns, row string
	}{
		{order: wire.LayerOrder{Alter: []wire.Altered{rename(1, "kind")}}, columns: "fid kind height crew", row: "1 oak 10 north"},
		{order: wire.LayerOrder{Alter: []wire.Altered{drop(2)}}, columns: "fid kind (height) crew", row: "1 oak north"},
		{order: wire.LayerOrder{Append: textColumn("height")}, columns: "fid kind (height) crew height", row: "1 oak north NULL"},
		// Central and an admin unit may both order the same column.
		{order: wire.LayerOrder{Append: textColumn("HEIGHT")}, columns: "fid kind (height) crew height", row: "1 oak north NULL"},
		// An ignored column leaves the layer, and stays in the table.
		{order: wire.LayerOrder{Ignore: []string{"crew"}}, columns: "fid kind (height) (crew) height", row: "1 oak north NULL"},
	} {
		hq.ChangeLayer("trees", step.order)
		replicatest.Equal(t, "columns", columns(t, hq, "trees"), step.columns)
		replicatest.Equal(t, "row in the table", hq.Query("SELECT * FROM trees WHERE fid = 1"), step.row)
	}
}

func TestAnOrderAboutAColumnThatCentralHasLostGoesByItsName(t *testing.T) {
	hq := replicatest.NewCentral(t, replicatest.Orchard)
	hq.ChangeLayer("trees", wire.LayerOrder{Append: textColumn("bark")})
	hq.ChangeLayer("trees", wire.LayerOrder{Append: textColumn("soil")})
	// Tags are odd, so no column has this one.
	lost := wire.Altered{Place: 4, Tag: 2, Was: "soil", Column: wire.Column{Name: "ground"}}
	hq.ChangeLayer("trees", wire.LayerOrder{Alter: []wire.Altered{lost}})
	replicatest.Equal(t, "columns", columns(t, hq, "trees"), "fid species height crew bark ground")

	hq.Do(func(db *replica.DB) {
		again := wire.LayerOrder{ID: replicatest.Layer(t, db, "trees").ID, Alter: []wire.Altered{lost}}
		wantRefusal(t, orders.Submit(db, wire.Order{Layer: &again}), "central has lost the column soil")
	})
}

func TestWhatBecameOfAColumnIsWorkedOutFromTheTable(t *testing.T) {
	const (
		dropHeight = "ALTER TABLE trees DROP COLUMN height;"
		addGirth   = "ALTER TABLE trees ADD COLUMN girth INTEGER;"
	)
	renamed := []wire.Altered{{Place: 2, Was: "height", Column: wire.Column{Name: "girth"}}}
	dropped := []wire.Altered{{Place: 2, Was: "height", Column: wire.Column{Dropped: true}}}
	for _, c := range []struct {
		name, sql string
		hints     orders.Hints
		want      []wire.Altered
		failure   string
	}{
		{name: "renamed", sql: "ALTER TABLE trees RENAME COLUMN height TO girth", want: renamed},
		{name: "dropped", sql: dropHeight, want: dropped},
		{name: "gone, beside one with other values", sql: dropHeight + addGirth, failure: "--rename height=girth, or --drop height"},
		{name: "said to be dropped", sql: dropHeight + addGirth, hints: orders.Hints{Dropped: []string{"height"}}, want: dropped},
		{name: "said to be dropped, but there", hints: orders.Hints{Dropped: []string{"height"}}, failure: "still has the column height"},
	} {
		t.Run(c.name, func(t *testing.T) {
			hq := replicatest.NewCentral(t, replicatest.Orchard)
			hq.Edit(c.sql)
			hq.Do(func(db *replica.DB) {
				got, err := orders.Alterations(db, replicatest.Layer(t, db, "trees"), c.hints)
				if c.failure == "" {
					replicatest.Must(t, err)
				} else if err == nil || !strings.Contains(err.Error(), c.failure) {
					t.Errorf("the error is %v, want one with %q", err, c.failure)
				}
				replicatest.Equal(t, "changes", got, c.want)
			})
		})
	}
}
