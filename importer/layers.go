package importer

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/wire"
)

func (r *reception) takeRoster() error {
	first := true
	each(r.in, func(s *wire.Roster) error {
		if first {
			r.l.ClearRoster()
		}
		r.l.Enrol(s.Unit)
		first, r.asked = false, true
		return nil
	})
	each(r.in, func(c *wire.Census) error {
		r.l.PutCensus(c)
		return nil
	})
	return r.in.failure()
}

// takeLayers brings the unit's tables to central's definitions.
func (r *reception) takeLayers() error {
	l := r.l
	var defs []*wire.Layer
	var returning []*ledger.Layer
	each(r.in, func(def *wire.Layer) error {
		orders.Anticipate(l, def, r.acked)
		if ly := l.Layer(def.ID); ly != nil && ly.Retired && !ly.Absent {
			returning = append(returning, ly)
		}
		defs = append(defs, def)
		return nil
	})
	if err := r.in.failure(); err != nil {
		return err
	}
	// A layer that a restore took from central may have been added again, as a new one.
	var again []wire.LayerID
	for _, def := range defs {
		if i := slices.IndexFunc(l.Layers(), func(ly *ledger.Layer) bool { return r.isTwin(ly, def) }); i >= 0 {
			again = append(again, def.ID)
			if err := l.Retire(l.Layers()[i]); err != nil {
				return err
			}
		}
	}
	if err := r.endLayers(); err != nil {
		return err
	}
	if defs != nil {
		r.asked = true
		l.Define(defs)
		for _, id := range again {
			l.Layer(id).Existing = ledger.AdoptRows
		}
		if err := r.reshape(returning); err != nil {
			return err
		}
	}
	for _, ly := range l.Layers() {
		if ly.Absent && ly.Held == "" {
			var err error
			if r.fresh[ly], err = l.Make(ly); err != nil {
				return err
			}
		}
		// Central passed over the edits that were sent while it lacked the layer.
		if _, ok := r.report(ly); ok && ly.Dropped && !ly.Absent {
			var err error
			if ly.Backup, err = l.Backup(l, ly); err != nil {
				return err
			}
		}
		if report, ok := r.report(ly); ok || !ly.Unheard {
			ly.NextKey, ly.Stale, ly.Dropped, ly.Unheard = max(ly.NextKey, report.NextKey), ly.Stale || !ok, !ok, false
		}
	}
	return nil
}

func (r *reception) isTwin(ly *ledger.Layer, def *wire.Layer) bool {
	_, reported := r.report(ly)
	return !reported && !ly.Unheard && ly.Name == def.Name && r.l.Layer(def.ID) == nil
}

// endLayers retires those that are no longer the unit's, and those that it added in vain.
func (r *reception) endLayers() error {
	for _, ly := range slices.Clone(r.l.Layers()) {
		report, ok := r.report(ly)
		// The edits of a held layer must reach central first. It says again that the layer has ended.
		if report.Ended && r.l.HoldsBack(ly) {
			ly.Stale = true
		} else if report.Ended || !ok && ly.Unheard && ly.Ordered <= r.acked {
			if err := r.l.Retire(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// reshape seals again afterwards, since a local column that has become the layer's holds edits.
func (r *reception) reshape(returning []*ledger.Layer) error {
	l := r.l
	for _, ly := range l.Layers() {
		if !slices.Contains(returning, ly) {
			if err := l.Reshape(ly, ly.Held == ""); err != nil {
				return err
			}
		}
	}
	for _, ly := range returning {
		ly.Held = "it is being reinstated"
	}
	if _, err := l.Reseal(); err != nil {
		return err
	}
	for _, ly := range l.Layers() {
		if slices.Contains(returning, ly) {
			if err := l.Reinstate(ly); err != nil {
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
