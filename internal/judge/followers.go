package judge

import (
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// EachFollower shows fn the features that the authors of a group's conflicts have snapped to their side, in edits that went in.
// Central's side leaves those where they are. The versions are the one before such an edit, and the present one.
func EachFollower(db *replica.DB, records []*ledger.Conflict, fn func(*ledger.Layer, ledger.Versions)) {
	anchors, authors, contested := reshape.Anchors{}, map[wire.NodeID]bool{}, map[feature]bool{}
	var shapes []string
	// The shapes of a group are all in one coordinate system, which is this layer's.
	var drawnIn *ledger.Layer
	for _, c := range records {
		ly := db.Layers.Get(c.Layer)
		contested[feature{layer: ly, id: ly.Identity(c.Key())}] = true
		base, drawn := ly.ShapeOf(c.Base), ly.ShapeOf(c.Unit)
		if base != "" && anchors.Add(base, drawn, ly.ShapeOf(db.Conflicts.Current(c))) {
			shapes = append(shapes, drawn)
			authors[c.Author] = true
			drawnIn = ly
		}
	}
	for _, ly := range db.Layers.Synced() {
		if drawnIn == nil || ly.Geometry() < 0 || !ly.Usable() || !ly.SharesSystem(drawnIn) {
			continue
		}
		tables.EachAround(db.Tables, ly, shapes, func(id string) {
			f := feature{layer: ly, id: id}
			if contested[f] {
				return
			}
			if versions, ok := snapping(db, f, authors, anchors); ok {
				fn(ly, versions)
			}
		})
	}
}

// snapping looks for an edit with which one of some nodes has brought a feature to an anchor, if it is still on one.
func snapping(db *replica.DB, f feature, authors map[wire.NodeID]bool, anchors reshape.Anchors) (ledger.Versions, bool) {
	ly := f.layer
	present := db.Base.Get(ly, f.id).Row
	if !anchors.GainedBy("", ly.ShapeOf(present)) {
		return ledger.Versions{}, false
	}
	for e := range db.Log.History(ly, f.id) {
		r := db.Log.Get(e.Seq)
		if r != nil && authors[r.Author] && e.Reshapes() && anchors.GainedBy(ly.ShapeOf(e.Before), ly.ShapeOf(e.Result())) {
			return ledger.Versions{Before: e.Undo(present), After: present}, true
		}
	}
	return ledger.Versions{}, false
}
