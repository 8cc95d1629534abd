package judge_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

func TestReferencesAreJudgedOnTheStateAfterTheWholeRevision(t *testing.T) {
	var (
		deleteAsh    = edit{layer: "trees", before: "2 ash 20 north"}
		deleteElm    = edit{layer: "trees", before: "3 elm 30 south"}
		deletePruned = edit{layer: "visits", before: "1 2 pruned"}
	)
	for _, c := range []struct {
		name, meanwhile string
		edits           []edit
		conflicts       []string
		trees, visits   string
	}{
		{
			name:  "a child may come before its parent",
			edits: []edit{{layer: "visits", after: "n#3 n#5 planted"}, {layer: "trees", after: "n#5 fir 1 north"}},
			trees: "1; 2; 3; 4; 5", visits: "1; 2; 3",
		},
		{
			name:      "a child of a deleted row is rejected",
			meanwhile: "DELETE FROM trees WHERE fid = 1",
			edits:     []edit{{layer: "visits", after: "n#3 1 late"}},
			conflicts: []string{"visits n#3 no-parent"},
			trees:     "2; 3; 4", visits: "1; 2",
		},
		{
			name:      "a child falls with a parent that the database refuses",
			meanwhile: "CREATE UNIQUE INDEX one_of_each ON trees (species)",
			edits:     []edit{{layer: "trees", after: "n#5 oak 1 north"}, {layer: "visits", after: "n#3 n#5 planted"}},
			conflicts: []string{"trees n#5 refused", "visits n#3 no-parent"},
			trees:     "1; 2; 3; 4", visits: "1; 2",
		},
		{
			name:  "a delete cascades to children that its author had seen",
			edits: []edit{deleteAsh},
			trees: "1; 3; 4", visits: "",
		},
		{
			name:      "a delete is rejected for a child that was added unseen, and so are the deletes of its children",
			meanwhile: "INSERT INTO visits VALUES (3, 2, 'unseen')",
			edits:     []edit{deleteAsh, deletePruned, {layer: "visits", before: "2 2 watered"}},
			conflicts: []string{"trees 2 unseen-children", "visits 1 parent-stays", "visits 2 parent-stays"},
			trees:     "1; 2; 3; 4", visits: "1; 2; 3",
		},
		{
			name:      "a delete is rejected for a child that was changed unseen",
			meanwhile: "UPDATE visits SET note = 'unseen' WHERE fid = 2",
			edits:     []edit{deleteAsh},
			conflicts: []string{"trees 2 unseen-children"},
			trees:     "1; 2; 3; 4", visits: "1; 2",
		},
		{
			name:      "a delete is rejected with the delete of a child",
			meanwhile: "UPDATE visits SET note = 'unseen' WHERE fid = 1",
			edits:     []edit{deleteAsh, deletePruned},
			conflicts: []string{"trees 2 edited-child", "visits 1 deleted-changed"},
			trees:     "1; 2; 3; 4", visits: "1; 2",
		},
		{
			name:      "a delete that does not cascade is rejected while a child is left",
			edits:     []edit{deleteElm, {layer: "labels", before: "1 3 A"}},
			conflicts: []string{"labels 1 parent-stays", "trees 3 has-children"},
			trees:     "1; 2; 3; 4", visits: "1; 2",
		},
		{
			name:  "a delete that does not cascade goes in once its children are deleted or moved",
			edits: []edit{deleteElm, {layer: "labels", before: "1 3 A"}, {layer: "labels", before: "2 3 B", after: "2 4 B"}},
			trees: "1; 2; 4", visits: "1; 2",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			hq := newCentral(t)
			hq.Edit(c.meanwhile)
			hq.send(replicatest.North, c.edits...)
			hq.wantConflicts(c.conflicts...)
			hq.wantRows("SELECT fid FROM trees ORDER BY fid", c.trees)
			hq.wantRows("SELECT fid FROM visits ORDER BY fid", c.visits)
		})
	}
}

func TestAUnitHasSeenTheChildrenThatItAddedItself(t *testing.T) {
	hq := newCentral(t)
	hq.send(replicatest.North, edit{layer: "visits", after: "n#3 1 own"})
	hq.send(replicatest.North, edit{layer: "trees", before: "1 oak 10 north"})
	hq.wantConflicts()
	hq.wantRows("SELECT fid FROM visits", "1; 2")
}

func TestAUnitHasNotSeenTheChangesThatItPassedOver(t *testing.T) {
	hq := newCentral(t)
	before := hq.seen.Seq
	hq.Edit("INSERT INTO visits VALUES (3, 1, 'passed over')")
	hq.answer()

	r := hq.next(replicatest.North)
	hq.Do(func(db *replica.DB) {
		r.Behind = []wire.Lag{{Layer: replicatest.Layer(t, db, "visits").ID, On: before}}
	})
	hq.judge(replicatest.North, r, edit{layer: "trees", before: "1 oak 10 north"})
	hq.wantConflicts("trees 1 unseen-children")
}
