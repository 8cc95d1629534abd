package judge_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// edit is a unit's change of one row, in the notation of [rt.Row]. An insert has no before, and a delete no after.
type edit struct{ layer, before, after string }

// central is a central with the orchard's layers, and with the units north and south.
type central struct {
	*replicatest.Node
	t *testing.T
	// seen is the revision that the units make their edits on.
	seen wire.Position
	// last holds each unit's last revision.
	last map[wire.NodeID]wire.Position
}

func newCentral(t *testing.T) *central {
	t.Helper()
	c := &central{Node: replicatest.NewCentral(t, replicatest.Orchard), t: t, last: map[wire.NodeID]wire.Position{}}
	c.AddUnit(replicatest.North)
	c.AddUnit(replicatest.South)
	c.answer()
	return c
}

// answer stands for an answer to every unit: their later edits are made on central's present revision.
func (c *central) answer() {
	c.t.Helper()
	c.Do(func(db *replica.DB) {
		for _, unit := range db.Peers.All() {
			replicatest.Must(c.t, db.Parts.Update(unit))
		}
		c.seen = db.Meta.Head
	})
}

// next returns a unit's next revision.
func (c *central) next(unit wire.Peer) *wire.Revision {
	parent := c.last[unit.ID]
	r := &wire.Revision{Position: wire.Position{Seq: parent.Seq + 1}, Parent: parent.ID, On: c.seen}
	copy(r.ID[:], fmt.Sprint(unit.Name, r.Seq))
	c.last[unit.ID] = r.Position
	return r
}

// send has central judge the edits as a unit's next revision.
func (c *central) send(unit wire.Peer, edits ...edit) {
	c.t.Helper()
	c.judge(unit, c.next(unit), edits...)
}

// judge takes the steps with which the import of a bundle judges a revision.
func (c *central) judge(from wire.Peer, r *wire.Revision, edits ...edit) {
	c.t.Helper()
	c.Do(func(db *replica.DB) {
		unit := db.Peers.Get(from.ID)
		replicatest.Must(c.t, db.Parts.Update(unit))
		db.Log.Begin(unit.ID, r.Position)
		docket := judge.New(db, db.NewDraft(), judge.Sent(db, unit, r, wire.Head{}))
		records := map[string]*ledger.Conflict{}
		for _, e := range edits {
			ly := replicatest.Layer(c.t, db, e.layer)
			before, after := replicatest.Row(e.before), replicatest.Row(e.after)
			change := policy.Edit(&ly.Layer, before, after)
			replicatest.Must(c.t, docket.Add(ly, []wire.Change{change}))
			id := ledger.ConflictID(r.ID, ly, ly.Identity(change.New))
			records[id] = &ledger.Conflict{Conflict: wire.Conflict{
				ID: id, Layer: ly.ID, Author: unit.ID, Revision: r.Position, Base: before, Unit: after,
			}}
		}
		replicatest.Must(c.t, docket.Commit())
		docket.RecordConflicts(func(rejected judge.Case) *ledger.Conflict {
			record := records[ledger.ConflictID(r.ID, rejected.Layer, rejected.ID)]
			record.Cause = rejected.Cause
			record.Central = rejected.Prior
			return record
		})
		db.Log.End(true)
		db.Exchanges.MarkJudged(unit, r.Position, r.Parent)
		unit.Judged(r, db.Meta.Head.Seq, db.Now)
	})
}

// wantOpen checks the open conflict records, each worded by words, in sorted order.
func (c *central) wantOpen(words func(*ledger.Layer, *ledger.Conflict) string, want []string) {
	c.t.Helper()
	var got []string
	c.Do(func(db *replica.DB) {
		for _, ly := range db.Layers.All() {
			for record := range db.Conflicts.Open(ly) {
				got = append(got, words(ly, record))
			}
		}
	})
	slices.Sort(got)
	replicatest.Equal(c.t, "open conflicts", got, want)
}

// wantConflicts checks the open records by layer, key and cause, as in "trees 1 clash".
func (c *central) wantConflicts(want ...string) {
	c.t.Helper()
	c.wantOpen(func(ly *ledger.Layer, record *ledger.Conflict) string {
		return fmt.Sprintf("%s %s %s", ly.Name, replicatest.Show(record.Key()[:1]), record.Cause.Code)
	}, want)
}

// wantRows checks what a query of central's tables returns.
func (c *central) wantRows(query, want string) {
	c.t.Helper()
	replicatest.Equal(c.t, query, c.Query(query), want)
}
