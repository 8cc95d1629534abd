package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

func (r *reception) takeRoster() error {
	first := true
	protocol.Each(r.in, func(s *wire.Roster) error {
		if first {
			r.db.Peers.ClearRoster()
		}
		r.db.Peers.PutInRoster(s.Unit)
		first, r.asked = false, true
		return nil
	})
	protocol.Each(r.in, func(c *wire.Census) error {
		r.db.Peers.PutCensus(c)
		return nil
	})
	return r.in.Failure()
}

// takeLayers brings the unit's tables to central's definitions.
func (r *reception) takeLayers() error {
	db := r.db
	var defs []*wire.Layer
	var returning []*ledger.Layer
	protocol.Each(r.in, func(def *wire.Layer) error {
		orders.Anticipate(db, def, r.acked)
		if ly := db.Layers.Get(def.ID); ly != nil && ly.Retired && !ly.Absent {
			returning = append(returning, ly)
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
		if i := slices.IndexFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return r.isTwin(ly, def) }); i >= 0 {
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
		} else if !ly.Unheard {
			ly.Unreported()
		}
	}
	return nil
}

func (r *reception) isTwin(ly *ledger.Layer, def *wire.Layer) bool {
	_, reported := r.report(ly)
	return !reported && !ly.Unheard && ly.Name == def.Name && r.db.Layers.Get(def.ID) == nil
}

// endLayers retires those that are no longer the unit's, and those that it added in vain.
func (r *reception) endLayers() error {
	for _, ly := range slices.Clone(r.db.Layers.Synced()) {
		report, ok := r.report(ly)
		// The edits of a held layer must reach central first. It says again that the layer has ended.
		if report.Ended && r.db.Tables.HoldsBack(ly) {
			ly.MissChanges()
		} else if report.Ended || !ok && ly.Unheard && ly.Ordered <= r.acked {
			if err := r.db.Tables.Retire(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// reshape seals again afterwards, since a local column that has become the layer's holds edits.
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

// report returns what central says of a layer, if it has it.
func (r *reception) report(ly *ledger.Layer) (wire.LayerReport, bool) {
	for _, report := range r.in.Head.Layers {
		if report.ID == ly.ID {
			return report, true
		}
	}
	return wire.LayerReport{}, false
}
