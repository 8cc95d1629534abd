package ledger_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAColumnIsNamedAfterALayer(t *testing.T) {
	named := func(name string) *ledger.Layer { return &ledger.Layer{Layer: wire.Layer{Name: name}} }
	for layer, columns := range map[string]map[string]bool{
		"trees":        {"tree": true, "tree_id": true, "TreeID": true, "fk_tree": true, "tree_ids": true, "street_id": false, "id": false},
		"survey.trees": {"tree_fid": true, "survey_id": false},
		"cities":       {"city_id": true, "city_name": false, "parent_id": false},
		"water_points": {"waterpoint_ref": true, "point_id": false},
	} {
		for column, want := range columns {
			replicatest.Equal(t, column+" names "+layer, ledger.NamesLayer(column, named("visits"), named(layer)), want)
		}
	}
	parts := named("parts")
	replicatest.Equal(t, "parent_id names its own layer", ledger.NamesLayer("parent_id", parts, parts), true)
}

func TestWhichColumnsAreSuspectedOfHoldingTheKeysOfTrees(t *testing.T) {
	for _, c := range []struct {
		name, column string
		values       []string
		want         bool
	}{
		{name: "named after them", column: "tree_id", values: []string{"90", "91"}, want: true},
		{name: "named after another layer", column: "visit_id", values: []string{"1", "2"}},
		{name: "three quarters are keys", column: "objekt", values: []string{"1", "2", "4", "90"}, want: true},
		{name: "two thirds are keys", column: "objekt", values: []string{"1", "2", "90"}},
		{name: "zero and less mean none", column: "objekt", values: []string{"3", "0", "-1", "NULL"}, want: true},
		{name: "no values yet", column: "objekt", values: []string{"NULL"}, want: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			notes := fmt.Sprintf("CREATE TABLE notes (fid INTEGER PRIMARY KEY, %s INTEGER); INSERT INTO notes (%[1]s) VALUES (%s);",
				c.column, strings.Join(c.values, "), ("))
			replicatest.NewCentral(t, replicatest.Orchard+notes).Do(func(db *replica.DB) {
				got := db.Suspects.IsSuspect(replicatest.Layer(t, db, "notes"), 1, wire.IntValue(5), replicatest.Layer(t, db, "trees"))
				replicatest.Equal(t, "suspect", got, c.want)
			})
		})
	}
}

func TestKeysAndReferencesNeedNoExplanation(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		visits := replicatest.Layer(t, db, "visits")
		replicatest.Equal(t, "a key is unexplained", trees.Unexplained(trees.Column("fid")), false)
		replicatest.Equal(t, "a reference is unexplained", visits.Unexplained(visits.Column("tree")), false)
		replicatest.Equal(t, "a plain column is unexplained", trees.Unexplained(trees.Column("height")), true)
	})
}
