package ledger_test

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// atCentral runs fn in a transaction of a new central that has the orchard's layers. Its head is revision 1.
func atCentral(t *testing.T, fn func(db *replica.DB, trees *ledger.Layer)) {
	t.Helper()
	replicatest.NewCentral(t, replicatest.Orchard).Do(func(db *replica.DB) { fn(db, replicatest.Layer(t, db, "trees")) })
}

// atUnit runs fn in a transaction of the unit north. It has central's trees in its base, and no revision yet.
func atUnit(t *testing.T, fn func(db *replica.DB, trees *ledger.Layer)) {
	t.Helper()
	central := replicatest.NewCentral(t, replicatest.Orchard)
	var def wire.Layer
	central.Do(func(db *replica.DB) { def = replicatest.Layer(t, db, "trees").Layer })
	replicatest.NewUnit(t, central.Key, central.Key.Invite(t, replicatest.North)).Do(func(db *replica.DB) {
		db.Define([]*wire.Layer{&def})
		trees := replicatest.Layer(t, db, "trees")
		draftOf(db, trees, "1 oak 10 north", "2 ash 20 north", "3 elm 30 south", "4 yew 40 south").Adopt()
		fn(db, trees)
	})
}

// draftOf returns a draft in which the rows replace those with their keys. A key alone deletes its row.
func draftOf(db *replica.DB, ly *ledger.Layer, rows ...string) *ledger.Draft {
	d := db.NewDraft()
	for _, text := range rows {
		key, _, whole := strings.Cut(text, " ")
		if whole {
			d.Put(ly, replicatest.ID(ly, key), replicatest.Row(text))
		} else {
			d.Put(ly, replicatest.ID(ly, key), nil)
		}
	}
	return d
}

// revise makes a revision of the rows, which are as for draftOf. It changes the ledger alone, not the tables.
func revise(db *replica.DB, author wire.NodeID, ly *ledger.Layer, rows ...string) ledger.Revision {
	db.Log.Begin(author, wire.Position{})
	draftOf(db, ly, rows...).Record()
	return db.Log.End(false)
}

func baseRow(db *replica.DB, ly *ledger.Layer, key string) string {
	return replicatest.Show(db.Base.Get(ly, replicatest.ID(ly, key)).Row)
}
