package judge_test

import (
	"errors"
	"testing"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

func TestAnEditIsJudgedAgainstWhatOthersDidToItsRow(t *testing.T) {
	const (
		oak     = "1 oak 10 north"
		grown   = "UPDATE trees SET height = 15 WHERE fid = 1"
		deleted = "DELETE FROM trees WHERE fid = 1"
	)
	for _, c := range []struct {
		name, meanwhile, after string
		row                    string
		conflicts              []string
	}{
		{name: "nothing", after: "1 oak 11 north", row: "1 oak 11 north"},
		{name: "another column", meanwhile: grown, after: "1 fir 10 north", row: "1 fir 15 north"},
		{name: "the same value", meanwhile: grown, after: "1 fir 15 north", row: "1 fir 15 north"},
		{name: "another value", meanwhile: grown, after: "1 fir 11 north", row: "1 oak 15 north", conflicts: []string{"trees 1 clash"}},
		{name: "an update of a deleted row", meanwhile: deleted, after: "1 oak 11 north", conflicts: []string{"trees 1 changed-deleted"}},
		{name: "a delete of a changed row", meanwhile: grown, row: "1 oak 15 north", conflicts: []string{"trees 1 deleted-changed"}},
		{name: "a delete of a deleted row", meanwhile: deleted},
	} {
		t.Run(c.name, func(t *testing.T) {
			hq := newCentral(t)
			hq.Edit(c.meanwhile)
			hq.send(replicatest.North,
				edit{layer: "trees", before: oak, after: c.after},
				edit{layer: "trees", before: "4 yew 40 south", after: "4 yew 41 south"})
			hq.wantConflicts(c.conflicts...)
			hq.wantRows("SELECT * FROM trees WHERE fid = 1", c.row)
			// A row that cannot go in holds up no other.
			hq.wantRows("SELECT height FROM trees WHERE fid = 4", "41")
		})
	}
}

func TestEditsOfDifferentColumnsClashInALayerThatMergesByFeature(t *testing.T) {
	hq := newCentral(t)
	hq.ChangeLayer("trees", wire.LayerOrder{ByFeature: new(true)})
	hq.send(replicatest.South, edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 15 north"})
	hq.send(replicatest.North, edit{layer: "trees", before: "1 oak 10 north", after: "1 fir 10 north"})
	hq.wantConflicts("trees 1 feature-clash")
	hq.wantRows("SELECT * FROM trees WHERE fid = 1", "1 oak 15 north")
}

func TestTheFirstNewRowKeepsItsNumberAndReferencesFollowTheOther(t *testing.T) {
	hq := newCentral(t)
	hq.send(replicatest.South, edit{layer: "trees", after: "s#5 fir 1 south"})
	hq.send(replicatest.North, edit{layer: "trees", after: "n#5 box 2 north"}, edit{layer: "visits", after: "n#3 n#5 planted"})
	hq.wantConflicts()
	hq.wantRows("SELECT fid, species FROM trees WHERE fid > 4", "5 fir; 6 box")
	hq.wantRows("SELECT * FROM visits WHERE fid > 2", "3 6 planted")
}

func TestARowThatTheDatabaseRefusesIsRejectedAlone(t *testing.T) {
	hq := newCentral(t)
	hq.send(replicatest.North, edit{layer: "labels", after: "n#3 1 A"}, edit{layer: "labels", after: "n#4 1 C"})
	hq.wantConflicts("labels n#3 refused")
	hq.wantRows("SELECT * FROM labels", "1 3 A; 2 3 B; 4 1 C")
}

func TestRowsMaySwapUniqueValues(t *testing.T) {
	hq := newCentral(t)
	hq.send(replicatest.North, edit{layer: "labels", before: "1 3 A", after: "1 3 B"},
		edit{layer: "labels", before: "2 3 B", after: "2 3 A"})
	hq.wantConflicts()
	hq.wantRows("SELECT * FROM labels", "1 3 B; 2 3 A")
}

func TestARevisionThatNoSealCouldMakeIsAnError(t *testing.T) {
	for name, rows := range map[string][]string{
		"a row twice":                {"n#5 fir 1 north", "n#5 fir 2 north"},
		"a new row with no birth id": {"5 fir 1 north"},
	} {
		hq := newCentral(t)
		hq.Do(func(db *replica.DB) {
			var inserts []wire.Change
			for _, row := range rows {
				inserts = append(inserts, wire.Change{Op: wire.Insert, New: replicatest.Row(row)})
			}
			sent := judge.Sent(db, db.Peers.Get(replicatest.North.ID), hq.next(replicatest.North), wire.Head{})
			docket := judge.New(db, db.NewDraft(), sent)
			if err := docket.Add(replicatest.Layer(t, db, "trees"), inserts); !errors.Is(err, judge.ErrImpossible) {
				t.Errorf("%s: the error is %v", name, err)
			}
		})
	}
}

func TestNoEditOfAParkedRevisionGoesIn(t *testing.T) {
	for why, cause := range map[string]string{"": reason.JoinedOther, reason.Renumbered: reason.Renumbered, reason.Lost: reason.Lost} {
		t.Run(cause, func(t *testing.T) {
			hq := newCentral(t)
			hq.Edit("UPDATE trees SET height = 41 WHERE fid = 4")
			r := hq.next(replicatest.North)
			r.Parked = true
			r.Why = why
			// Central has the second edit's result already, so there is nothing to decide about it.
			edits := []edit{
				{layer: "trees", before: "1 oak 10 north", after: "1 oak 11 north"},
				{layer: "trees", before: "4 yew 40 south", after: "4 yew 41 south"},
			}
			if why == "" {
				// The rows that a unit had before it joined travel whole.
				edits[0].before = ""
				edits[1].before = ""
			}
			hq.judge(replicatest.North, r, edits...)
			hq.wantConflicts("trees 1 " + cause)
			hq.wantRows("SELECT height FROM trees WHERE fid = 1", "10")
		})
	}
}

func TestAnEditThatSeemsToBeThereIsAConflictIfCentralHasLostItsState(t *testing.T) {
	hq := newCentral(t)
	r := hq.next(replicatest.North)
	r.On = wire.Position{Seq: 99, ID: wire.RevisionID{1}}
	hq.judge(replicatest.North, r,
		edit{layer: "trees", before: "1 oak 11 north", after: "1 oak 10 north"},
		edit{layer: "trees", before: "4 yew 40 south", after: "4 yew 41 south"})
	hq.wantConflicts("trees 1 adrift")
	hq.wantRows("SELECT height FROM trees WHERE fid = 4", "41")
}
