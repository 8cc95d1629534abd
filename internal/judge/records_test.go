package judge_test

import (
	"fmt"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

func TestAUnitsEditsOfOneRowShareOneRecord(t *testing.T) {
	// In each case central has made the tree's height 15, which the unit has not heard.
	for _, c := range []struct {
		name string
		// versions are the unit's row after each of its revisions.
		versions []string
		records  []string
		row      string
	}{
		{
			name:     "two rejected edits become one",
			versions: []string{"1 fir 11 north", "1 fir 12 north"},
			records:  []string{"1 oak 10 north -> 1 fir 12 north: clash"},
			row:      "1 oak 15 north",
		},
		{
			name:     "a column that goes in later leaves the record",
			versions: []string{"1 oak 11 north", "1 oak 11 south"},
			records:  []string{"1 oak 10 south -> 1 oak 11 south: clash"},
			row:      "1 oak 15 south",
		},
		{
			name:     "a rejected delete takes the place of an update",
			versions: []string{"1 oak 11 north", ""},
			records:  []string{"1 oak 10 north -> : deleted-changed"},
			row:      "1 oak 15 north",
		},
		{name: "the unit comes to central's value", versions: []string{"1 oak 11 north", "1 oak 15 north"}, row: "1 oak 15 north"},
		{name: "the unit takes its edit back", versions: []string{"1 oak 11 north", "1 oak 10 north"}, row: "1 oak 15 north"},
	} {
		t.Run(c.name, func(t *testing.T) {
			hq := newCentral(t)
			hq.Edit("UPDATE trees SET height = 15 WHERE fid = 1")
			before := "1 oak 10 north"
			for _, after := range c.versions {
				hq.send(replicatest.North, edit{layer: "trees", before: before, after: after})
				before = after
			}
			hq.wantOpen(versionsAndCause, c.records)
			hq.wantRows("SELECT * FROM trees WHERE fid = 1", c.row)
		})
	}
}

func versionsAndCause(_ *ledger.Layer, record *ledger.Conflict) string {
	return fmt.Sprintf("%s -> %s: %s", replicatest.Show(record.Base), replicatest.Show(record.Unit), record.Cause.Code)
}

func TestTheRecordOfARejectedInsertFollowsItsRow(t *testing.T) {
	hq := newCentral(t)
	hq.send(replicatest.North, edit{layer: "labels", after: "n#3 1 A"})
	hq.send(replicatest.North, edit{layer: "labels", before: "n#3 1 A", after: "n#3 2 A"})
	hq.wantOpen(versionsAndCause, []string{" -> n#3 2 A: refused"})

	hq.send(replicatest.North, edit{layer: "labels", before: "n#3 2 A"})
	hq.wantConflicts()
}

func TestEachUnitHasARecordOfItsOwn(t *testing.T) {
	hq := newCentral(t)
	hq.Edit("UPDATE trees SET height = 15 WHERE fid = 1")
	hq.send(replicatest.North, edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 11 north"})
	hq.send(replicatest.South, edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 12 north"})
	hq.wantOpen(versionsAndCause, []string{"1 oak 10 north -> 1 oak 11 north: clash", "1 oak 10 north -> 1 oak 12 north: clash"})
}

func TestAUnitOfTheFirstReleaseGetsARecordForEachEdit(t *testing.T) {
	hq := newCentral(t)
	hq.Do(func(db *replica.DB) { db.Peers.Get(replicatest.North.ID).SaysItReads(1, 1) })
	hq.Edit("UPDATE trees SET height = 15 WHERE fid = 1")
	hq.send(replicatest.North, edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 11 north"})
	hq.send(replicatest.North, edit{layer: "trees", before: "1 oak 11 north", after: "1 oak 12 north"})
	hq.wantConflicts("trees 1 clash", "trees 1 clash")
}
