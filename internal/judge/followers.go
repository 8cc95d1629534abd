package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// EachFollower shows fn the features that the author of some conflicts has snapped to its own side of them, in edits that went in.
// Central's side leaves those where they are. The versions are the one before such an edit, and the present one.
func EachFollower(db *replica.DB, records []*ledger.Conflict, fn func(*ledger.Layer, ledger.Versions)) {
	anchors := reshape.Anchors{}
	var (
		shapes []string
		last   *ledger.Conflict
	)
	for _, c := range records {
		ly := db.Layers.Get(c.Layer)
		base, present := ly.ShapeOf(c.Base), ly.ShapeOf(db.Conflicts.Current(c))
		if base != "" && present != "" && anchors.Add(base, ly.ShapeOf(c.Unit), present) {
			shapes, last = append(shapes, ly.ShapeOf(c.Unit)), c
		}
	}
	if last == nil {
		return
	}
	for _, ly := range db.Layers.Synced() {
		if ly.Geometry() < 0 || !ly.Usable() || !ly.SharesSystem(db.Layers.Get(last.Layer)) {
			continue
		}
		db.Tables.EachAround(ly, shapes, func(id string) {
			isContested := slices.ContainsFunc(records, func(c *ledger.Conflict) bool {
				return c.Layer == ly.ID && ly.Identity(c.Key()) == id
			})
			if versions, ok := snapping(db, feature{layer: ly, id: id}, last.Author, anchors); ok && !isContested {
				fn(ly, versions)
			}
		})
	}
}

// snapping looks for an edit with which a node has brought a feature to an anchor, if it is still on one.
func snapping(db *replica.DB, f feature, author wire.NodeID, anchors reshape.Anchors) (ledger.Versions, bool) {
	ly := f.layer
	present := db.Base.Get(ly, f.id).Row
	if !anchors.GainedBy("", ly.ShapeOf(present)) {
		return ledger.Versions{}, false
	}
	for e := range db.Log.History(ly, f.id) {
		r := db.Log.Get(e.Seq)
		if r != nil && r.Author == author && e.Reshapes() && anchors.GainedBy(ly.ShapeOf(e.Before), ly.ShapeOf(e.Result())) {
			return ledger.Versions{Before: e.Undo(present), After: present}, true
		}
	}
	return ledger.Versions{}, false
}
