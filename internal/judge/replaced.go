package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// A confirmed mend goes in as an ordinary edit, though it may replace another node's, which the person never saw.

// mend is a revision at central that may hold one.
type mend struct {
	*lateSave
	// edges marks those that its author has named. rows has, for each feature that has lost some, the row without them and with them.
	edges *ledger.Marks
	rows  *ledger.Set[ledger.Versions]
}

// RecordReplaced makes conflicts of the edits that a revision has replaced, and takes their vertices out of other layers too, in a
// revision of its own. It returns the number of conflicts. At a unit it does nothing.
func RecordReplaced(db *replica.DB, made *ledger.Revision) (opened int, err error) {
	if !db.IsCentral() || made.Counts.Total() == 0 {
		return 0, nil
	}
	m := mend{
		lateSave: newLateSave(db, made, db.Layers.NewMarks()),
		edges:    db.ReplacedIn(made),
		rows:     ledger.NewSet(db.Layers, ledger.VersionsCodec),
	}
	if m.edges.Empty() {
		return 0, nil
	}
	if db.Level != store.Write {
		return 0, store.ErrNeedsWrite
	}
	m.drawnOn = made.Seq - 1
	for entries := range db.Log.Entries(made.Seq, made.Seq) {
		for _, e := range slices.DeleteFunc(entries, func(e ledger.Entry) bool { return !e.Reshapes() }) {
			m.findLoss(e)
		}
	}
	if m.rows.Empty() {
		return 0, nil
	}
	m.cause = reason.New(reason.Replaced, db.Peers.NameOf(made.Author))
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Log.Describe("kept as conflicts the edits that a confirmed mend has replaced")
	a := NewAmendment(db, func(string) Sight { return SawNothing })
	m.startOverruling(a, m.eachClaim)
	m.eachClaim(m.claim)
	m.overruling.spreadOutside(func(f feature) bool { return m.isBesidePrevailing(f) || !m.mayEdit(f) })
	m.overruling.Apply("")
	err = m.write(a)
	return m.opened, err
}

// findLoss notes a feature if its edit has changed some of the edges.
func (m mend) findLoss(e ledger.Entry) {
	ly := e.Layer
	before, after := m.db.Log.RowAfter(e.Seq-1, ly, e.ID), m.db.Log.RowAfter(e.Seq, ly, e.ID)
	changed := ledger.MarkedEdges(m.edges, ly, reshape.ChangedEdges(ly.ShapeOf(before), ly.ShapeOf(after)))
	if before == nil || len(changed) == 0 {
		return
	}
	origin, seq := m.originOf(e, before, changed)
	if origin != nil {
		origin = ly.WithShape(before, reshape.WithoutRuns(ly.ShapeOf(origin), ly.ShapeOf(before), changed))
	}
	if ly.ShapeOf(origin) != ly.ShapeOf(before) {
		m.drawnOn = min(m.drawnOn, seq)
		m.prevailing.Add(ly, e.ID)
		m.rows.Put(ly, e.ID, ledger.Versions{Before: origin, After: before})
	}
}

// originOf returns the latest of a row's earlier versions that differs from before in most of some edges, and the last revision
// that had it. That is nil if the row came with them.
func (m mend) originOf(e ledger.Entry, before wire.Row, edges map[uint64]bool) (origin wire.Row, seq uint64) {
	ly, row, most := e.Layer, before, 0
	origin = before
	for earlier := range m.db.Log.History(ly, e.ID) {
		if earlier.Seq >= e.Seq {
			continue
		}
		row = earlier.Undo(row)
		differing := 0
		for edge := range reshape.ChangedEdges(ly.ShapeOf(row), ly.ShapeOf(before)) {
			if edges[edge] {
				differing++
			}
		}
		if differing > most {
			origin, seq, most = row, earlier.Seq-1, differing
		}
		if most == len(edges) {
			break
		}
	}
	return origin, seq
}

// eachClaim shows fn those features, each as an edit that keeps nothing of the replaced runs.
func (m mend) eachClaim(fn func(feature, Claim)) {
	for ly, items := range m.rows.All() {
		for _, it := range items {
			claim := Claim{Base: it.Value.Before, Wanted: m.db.Base.Get(ly, it.ID).Row, Present: it.Value.After, Whole: true}
			claim.Record = m.asRecord(wire.Conflict{Layer: ly.ID, Base: claim.Present, Unit: claim.Wanted})
			fn(feature{layer: ly, id: it.ID}, claim)
		}
	}
}

// mayEdit reports whether the mend's author could have changed a feature itself.
func (m mend) mayEdit(f feature) bool {
	if m.sealed.Author == m.db.Meta.Node.ID {
		return true
	}
	unit, row := m.db.Peers.Get(m.sealed.Author), m.db.Base.Get(f.layer, f.id).Row
	return m.db.Parts.Had(unit, f.layer, f.id, m.sealed.Seq) && policy.Objection(&f.layer.Layer, unit.Unit, row, row).IsZero()
}
