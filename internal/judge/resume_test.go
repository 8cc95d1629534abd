package judge_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The layer trees is held for as long as its table lacks a column.
const (
	holdTrees    = "ALTER TABLE trees RENAME COLUMN crew TO team;"
	releaseTrees = "ALTER TABLE trees RENAME COLUMN team TO crew;"
)

func (c *central) resume() {
	c.t.Helper()
	c.Do(func(db *replica.DB) { replicatest.Must(c.t, judge.Resume(db)) })
}

func TestEditsOfAHeldLayerWaitAndThenGoInWithThoseThatRestOnThem(t *testing.T) {
	hq := newCentral(t)
	hq.Edit(holdTrees)
	hq.send(replicatest.North,
		edit{layer: "trees", after: "n#5 fir 1 north"},
		edit{layer: "visits", after: "n#3 n#5 planted"},
		edit{layer: "visits", before: "1 2 pruned", after: "1 2 felled"})
	hq.resume()
	hq.wantConflicts("trees n#5 held", "visits n#3 no-parent")
	hq.wantRows("SELECT * FROM visits", "1 2 felled; 2 2 watered")

	hq.Edit(releaseTrees)
	hq.resume()
	hq.wantConflicts()
	hq.wantRows("SELECT species, note FROM visits JOIN trees ON trees.fid = tree WHERE visits.fid = 3", "fir planted")
	hq.Do(func(db *replica.DB) {
		replicatest.Equal(t, "author", db.Log.Get(db.Meta.Head.Seq).Author, replicatest.North.ID)
	})
}

func TestAResumedEditIsJudgedOnWhatItsAuthorHadSeen(t *testing.T) {
	hq := newCentral(t)
	hq.Edit(holdTrees)
	hq.send(replicatest.North,
		edit{layer: "trees", before: "1 oak 10 north", after: "1 oak 11 north"},
		edit{layer: "trees", before: "4 yew 40 south"})
	hq.send(replicatest.South, edit{layer: "visits", after: "s#3 4 unseen"})
	hq.wantConflicts("trees 1 held", "trees 4 held")

	hq.Edit(releaseTrees + "UPDATE trees SET height = 15 WHERE fid = 1")
	hq.resume()
	hq.wantConflicts("trees 1 clash", "trees 4 unseen-children")
	hq.wantRows("SELECT height FROM trees", "15; 20; 30; 40")
}

func TestAnEditThatAskedAboutAColumnGoesInWithTheAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		isReference bool
		want        string
	}{
		"it is a reference":   {isReference: true, want: "6"},
		"it is only a number": {want: "5"},
	} {
		t.Run(name, func(t *testing.T) {
			hq := newCentral(t)
			hq.Edit("ALTER TABLE labels ADD COLUMN tree_id INTEGER")
			hq.answer()
			hq.send(replicatest.South, edit{layer: "trees", after: "s#5 fir 1 south"})
			hq.send(replicatest.North,
				edit{layer: "trees", after: "n#5 box 2 north"},
				edit{layer: "labels", before: "1 3 A NULL", after: "1 3 A 5"})
			hq.wantConflicts("labels 1 suspect")

			answer := wire.LayerOrder{Unrelated: []string{"tree_id"}}
			if c.isReference {
				hq.Do(func(db *replica.DB) {
					trees := replicatest.Layer(t, db, "trees")
					answer = wire.LayerOrder{Refer: []wire.Relation{{Columns: []string{"tree_id"}, Layer: trees.ID}}}
				})
			}
			hq.ChangeLayer("labels", answer)
			hq.resume()
			hq.wantConflicts()
			hq.wantRows("SELECT tree_id FROM labels WHERE fid = 1", c.want)
		})
	}
}

func TestAChildIsNotJoinedToARowThatHasItsParentsNumberInAHeldLayer(t *testing.T) {
	hq := newCentral(t)
	hq.Edit(holdTrees + "DELETE FROM trees WHERE fid = 1; INSERT INTO trees (fid, species) VALUES (1, 'another')")
	hq.send(replicatest.North, edit{layer: "visits", after: "n#3 1 planted"}, edit{layer: "visits", after: "n#4 2 mulched"})
	hq.wantConflicts("visits n#3 no-parent")
	hq.wantRows("SELECT count(*) FROM visits WHERE tree = 1", "0")
}
