package judge

import (
	"math"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A crew may move a fence one day, and the parcel that it bounds the next. A late save's vantage is known only from the features
// that it has saved, so such a forerunner seems to have been on its new course all along. It is found by its place instead.

// forerunners is the search for those of one save.
type forerunners struct {
	save   *lateSave
	rivals rivals
	// imported has what came in to each saved feature, and index finds that.
	imported *ledger.Set[ledger.Versions]
	index    *shapeIndex
}

// findForerunners puts them among the rivals, as they were before they moved. The rivals must have the saved features already.
func findForerunners(s *lateSave, r rivals, eachClaim func(func(feature, Claim))) {
	layers := s.db.Layers
	search := forerunners{save: s, rivals: r, imported: ledger.NewSet(layers, ledger.VersionsCodec), index: newShapeIndex(layers)}
	eachClaim(func(f feature, claim Claim) {
		if change := shapeChange(f.layer, claim.Base, claim.Present); change != nil && change.Reshapes() {
			search.imported.Put(f.layer, f.id, ledger.Versions{Before: claim.Base, After: claim.Present})
			search.index.add(f, change)
		}
	})
	for ly, items := range search.imported.All() {
		search.lookAround(ly, items)
	}
}

func (fr forerunners) lookAround(ly *ledger.Layer, imported []ledger.Item[ledger.Versions]) {
	var places []string
	areas := false
	for _, it := range imported {
		change := shapeChange(ly, it.Value.Before, it.Value.After)
		places, areas = append(places, change.Diagonal()), areas || change.IsOfAreas()
	}
	for _, other := range fr.save.db.Layers.Synced() {
		// The polygons of one layer have a check of their own, which holds the save.
		if other.Table.Around != nil && other.Geometry() >= 0 && ly.SharesSystem(other) && (other != ly || !areas) {
			tables.EachAround(fr.save.db.Tables, other, places, func(id string) { fr.consider(feature{layer: other, id: id}) })
		}
	}
}

func (fr forerunners) consider(f feature) {
	s, ly := fr.save, f.layer
	if fr.rivals.settled.Contains(ly, f.id) {
		return
	}
	present := s.db.Base.Get(ly, f.id).Row
	_, seq := lastBestVersion(s.db, f, math.MaxUint64, math.MaxInt, func(row wire.Row) int {
		return fr.countLeftTogether(ly, shapeChange(ly, row, present))
	})
	if seq != 0 && seq <= s.drawnOn {
		row, _ := s.db.Log.AsSeen(ly, f.id, ledger.Vantage{Author: s.sealed.Author, Revision: math.MaxUint64, On: seq - 1})
		fr.rivals.settled.Put(ly, f.id, row)
	}
}

// countLeftTogether returns how much of the saved features' old courses a change has left for their new ones.
func (fr forerunners) countLeftTogether(ly *ledger.Layer, change *reshape.Change) (count int) {
	if change == nil {
		return 0
	}
	for saved := range fr.index.near(ly, change) {
		rows, _ := fr.imported.Get(saved.layer, saved.id)
		count += reshape.LeftTogether(change, shapeChange(saved.layer, rows.Before, rows.After))
	}
	return count
}

// lastBestVersion returns the latest of a feature's earlier versions that score best, and the revision that reshaped it, or 0 if
// all score 0. It looks only at the revisions before until, and stops at a score that is enough.
func lastBestVersion(db *replica.DB, f feature, until uint64, enough int, score func(wire.Row) int) (best wire.Row, seq uint64) {
	row, most := db.Base.Get(f.layer, f.id).Row, 0
	for e := range db.Log.History(f.layer, f.id) {
		if row = e.Undo(row); e.Seq >= until || !e.Reshapes() {
			continue
		}
		if points := score(row); points > most {
			best, seq, most = row, e.Seq, points
		}
		if most >= enough {
			break
		}
	}
	return best, seq
}
