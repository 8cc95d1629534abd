package ledger_test

import (
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
)

// children returns the keys of the rows in a draft that refer to a parent's key.
func children(d *ledger.Draft, k ledger.Link, parent string) []string {
	var keys []string
	for m := range d.Children(k, []string{replicatest.ID(k.Parent, parent)}) {
		keys = append(keys, replicatest.Show(m.Row[:1]))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func TestTheChildrenOfARowAreFoundInADraftAndOnceItIsRecorded(t *testing.T) {
	for _, c := range []struct {
		name, visit      string
		ofTree1, ofTree2 []string
	}{
		{name: "another column changes", visit: "1 2 felled", ofTree2: []string{"1", "2"}},
		{name: "moved", visit: "1 1 pruned", ofTree1: []string{"1"}, ofTree2: []string{"2"}},
		{name: "cleared", visit: "1 NULL pruned", ofTree2: []string{"2"}},
		{name: "deleted", visit: "2", ofTree2: []string{"1"}},
		{name: "added", visit: "a#3 1 new", ofTree1: []string{"a#3"}, ofTree2: []string{"1", "2"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			atCentral(t, func(db *replica.DB, _ *ledger.Layer) {
				visits := replicatest.Layer(t, db, "visits")
				link := db.Layers.Outbound(visits)[0]

				draft := draftOf(db, visits, c.visit)
				replicatest.Equal(t, "tree 1 in the draft", children(draft, link, "1"), c.ofTree1)
				replicatest.Equal(t, "tree 2 in the draft", children(draft, link, "2"), c.ofTree2)
				replicatest.Equal(t, "tree 2 in the base meanwhile", children(db.NewDraft(), link, "2"), []string{"1", "2"})

				revise(db, 0, visits, c.visit)
				replicatest.Equal(t, "tree 1 in the base", children(db.NewDraft(), link, "1"), c.ofTree1)
				replicatest.Equal(t, "tree 2 in the base", children(db.NewDraft(), link, "2"), c.ofTree2)
			})
		})
	}
}

func TestAParentIsFoundByAColumnThatIsNotItsKey(t *testing.T) {
	const scans = "CREATE TABLE scans (fid INTEGER PRIMARY KEY, code TEXT REFERENCES labels (code));"
	replicatest.NewCentral(t, replicatest.Orchard+scans).Do(func(db *replica.DB) {
		labels := replicatest.Layer(t, db, "labels")
		link := db.Layers.Outbound(replicatest.Layer(t, db, "scans"))[0]
		target := func(code string) string { return link.Refers(replicatest.Row("1 " + code)) }
		revise(db, 0, labels, "1 3 C")

		base := db.NewDraft()
		found := base.Parents(link, []string{target("A"), target("B"), target("C")})
		replicatest.Equal(t, "parents", found,
			map[string]string{target("B"): replicatest.ID(labels, "2"), target("C"): replicatest.ID(labels, "1")})
		replicatest.Equal(t, "some label has had A", base.EverOffered(link, target("A")), true)
		replicatest.Equal(t, "some label has had Z", base.EverOffered(link, target("Z")), false)
	})
}

func TestOrphansAreRowsWhoseReferenceLeadsNowhere(t *testing.T) {
	atCentral(t, func(db *replica.DB, trees *ledger.Layer) {
		visits := replicatest.Layer(t, db, "visits")
		link := db.Layers.Outbound(visits)[0]
		revise(db, 0, visits, "a#3 NULL loose", "a#4 99 astray")
		replicatest.Equal(t, "orphans", db.Orphans(link), 1)
		revise(db, 0, trees, "2")
		replicatest.Equal(t, "orphans once tree 2 is gone", db.Orphans(link), 3)
	})
}

func TestParentsAreListedBeforeTheirChildren(t *testing.T) {
	atCentral(t, func(db *replica.DB, _ *ledger.Layer) {
		var names []string
		for _, ly := range db.Layers.Synced() {
			names = append(names, ly.Name)
		}
		replicatest.Equal(t, "layers", names, []string{"trees", "labels", "visits"})
	})
}
