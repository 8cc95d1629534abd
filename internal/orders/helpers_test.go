package orders_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// office is the admin unit in these tests.
var office = wire.Peer{ID: 13, Name: "office"}

// columns returns the names of a layer's columns in their places. A dropped one is in brackets.
func columns(t *testing.T, n *replicatest.Node, layer string) string {
	t.Helper()
	var names []string
	n.Do(func(db *replica.DB) {
		for _, c := range replicatest.Layer(t, db, layer).Columns {
			if c.Dropped {
				c.Name = "(" + c.Name + ")"
			}
			names = append(names, c.Name)
		}
	})
	return strings.Join(names, " ")
}

// wantRefusal checks that err is the refusal of an order, and that its reason has the words.
func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	refusal, ok := errors.AsType[*store.UnfitError](err)
	if !ok || !strings.Contains(refusal.Reason, words) {
		t.Errorf("the error is %v, want a refusal with %q", err, words)
	}
}

// obey has central carry out an order from a unit, and returns the revision that is its verdict.
func obey(t *testing.T, hq *replicatest.Node, from wire.Peer, o wire.Order) (verdict ledger.Revision) {
	t.Helper()
	hq.Do(func(db *replica.DB) {
		db.Log.Begin(from.ID, wire.Position{})
		replicatest.Must(t, orders.Obey(db, o, db.Peers.Get(from.ID)))
		verdict = db.Log.End(true)
	})
	return verdict
}

func layerID(t *testing.T, n *replicatest.Node, name string) (id wire.LayerID) {
	t.Helper()
	n.Do(func(db *replica.DB) { id = replicatest.Layer(t, db, name).ID })
	return id
}

func rename(place int, to string) wire.Altered {
	return wire.Altered{Place: place, Column: wire.Column{Name: to}}
}

func drop(place int) wire.Altered {
	return wire.Altered{Place: place, Column: wire.Column{Dropped: true}}
}

func textColumn(name string) []wire.Column { return []wire.Column{{Name: name, Type: wire.TypeText}} }
