package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// takeRoster reads the list of units and how each stands, which only an admin unit is sent.
func (r *reception) takeRoster() error {
	first := true
	protocol.Each(r.in, func(s *wire.Roster) error {
		if first {
			r.db.Peers.ClearRoster()
		}
		r.db.Peers.PutInRoster(s.Unit)
		first = false
		r.asked = true
		return nil
	})
	protocol.Each(r.in, func(c *wire.Census) error {
		r.db.Peers.PutCensus(c)
		return nil
	})
	return r.in.Failure()
}

// takeLayers reads the answer's layer definitions, and brings the unit's tables into line with them.
func (r *reception) takeLayers() error {
	db := r.db
	var defs []*wire.Layer
	var returning []*ledger.Layer
	protocol.Each(r.in, func(def *wire.Layer) error {
		orders.Anticipate(db, def, r.acked)
		if ly := db.Layers.Get(def.ID); ly != nil && ly.Retired && !ly.Absent {
			returning = append(returning, ly)
		}
		if ly := db.Layers.Get(def.ID); ly != nil {
			r.hadColumns[def.ID] = ly.Columns
		}
		defs = append(defs, def)
		return nil
	})
	if err := r.in.Failure(); err != nil {
		return err
	}
	// A layer that a restore took from central may have been added again, as a new one.
	var again []wire.LayerID
	for _, def := range defs {
		i := slices.IndexFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return r.isAddedAgain(ly, def) })
		if i >= 0 {
			again = append(again, def.ID)
			if err := db.Tables.Retire(db.Layers.Synced()[i]); err != nil {
				return err
			}
		}
	}
	if err := r.endLayers(); err != nil {
		return err
	}
	if defs != nil {
		r.asked = true
		db.Define(defs)
		for _, id := range again {
			db.Layers.Get(id).ChooseForExisting(tables.AdoptRows)
		}
		if err := r.reshape(returning); err != nil {
			return err
		}
	}
	return r.prepareTables()
}

// prepareTables makes the tables that are missing, and notes for each layer whether central has reported on it.
func (r *reception) prepareTables() error {
	db := r.db
	for _, ly := range db.Layers.Synced() {
		if ly.Absent && ly.Held == "" {
			var err error
			r.fresh[ly], err = db.Tables.Make(ly)
			if err != nil {
				return err
			}
		}
		// Central passed over the edits that were sent while it lacked the layer.
		if _, ok := r.report(ly); ok && ly.Dropped && !ly.Absent {
			if err := db.Tables.BackUp(ly); err != nil {
				return err
			}
		}
		if report, ok := r.report(ly); ok {
			ly.Reported(report.NextKey)
		} else if !ly.AwaitsCentral {
			ly.Unreported()
		}
	}
	return nil
}

// isAddedAgain reports whether def is a new layer under the name of ly, which central no longer knows.
func (r *reception) isAddedAgain(ly *ledger.Layer, def *wire.Layer) bool {
	_, reported := r.report(ly)
	return !reported && !ly.AwaitsCentral && ly.Name == def.Name && r.db.Layers.Get(def.ID) == nil
}

// endLayers retires the layers that are no longer the unit's, and those that it added by an order which central has
// not carried out.
func (r *reception) endLayers() error {
	for _, ly := range slices.Clone(r.db.Layers.Synced()) {
		report, ok := r.report(ly)
		addedInVain := !ok && ly.AwaitsCentral && ly.Ordered <= r.acked
		// The edits of a held layer must reach central first. A later answer says again that the layer has ended.
		if report.Ended && r.db.Tables.HoldsBack(ly) {
			ly.MissChanges()
		} else if report.Ended || addedInVain {
			if err := r.db.Tables.Retire(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// reshape gives the tables their new columns, and reinstates the retired layers in returning. It seals again in
// between, since a local column that has become part of the layer holds edits.
func (r *reception) reshape(returning []*ledger.Layer) error {
	db := r.db
	for _, ly := range db.Layers.Synced() {
		if !slices.Contains(returning, ly) {
			if err := db.Tables.Reshape(ly, ly.Held == ""); err != nil {
				return err
			}
		}
	}
	for _, ly := range returning {
		ly.Hold("it is being reinstated")
	}
	if _, err := orders.Reseal(db); err != nil {
		return err
	}
	for _, ly := range db.Layers.Synced() {
		if slices.Contains(returning, ly) {
			if err := db.Tables.Reinstate(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// report returns what the answer's head says of a layer, and whether it names the layer at all.
func (r *reception) report(ly *ledger.Layer) (wire.LayerReport, bool) {
	for _, report := range r.in.Head.Layers {
		if report.ID == ly.ID {
			return report, true
		}
	}
	return wire.LayerReport{}, false
}
