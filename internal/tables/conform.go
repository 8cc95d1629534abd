package tables

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Rules gives a unit's tables the defaults and constraints of central's, so that an editor meets them at the form. None
// of them may keep out a row that central holds.
type Rules struct{ *Tables }

// conform gives a unit's table the rules of its definition, if it may lack some.
func (r Rules) conform(ly *ledger.Layer) error {
	// A layer that an admin unit has added has no table of central's to follow.
	if ly.Conformed || r.IsCentral() || ly.Origin.Engine == "" || ly.Absent || ly.OldColumns != nil {
		return nil
	}
	return r.ifFit(func() error {
		complete, err := r.tx.Conform(&ly.Layer, r.Layers.Definitions(), ly.Constraints)
		ly.Conform(complete)
		return err
	})
}

// ifFit runs fn, which changes a layer's table. If that is unfit it changes nothing, and leaves it to the seal to say why.
func (r Rules) ifFit(fn func() error) error {
	if r.Level != store.Write {
		return store.ErrNeedsWrite
	}
	err := r.Try(fn)
	if isGoneOrUnfit(err) {
		return nil
	}
	return err
}

// Tighten gives a unit's tables the constraints that their rows broke before an import.
func (r Rules) Tighten() error {
	for _, ly := range r.Layers.Synced() {
		if ly.Held != "" {
			continue
		}
		if ly.Lax {
			ly.DoubtRules()
		}
		if err := r.conform(ly); err != nil {
			return err
		}
	}
	return nil
}

// AwaitsCommit reports whether a table may take, in the next transaction, rows that it has refused in this one.
// PostgreSQL lets no row use a label that an enum has only just gained.
func (r Rules) AwaitsCommit() bool { return r.refusedWhileLax }

// noteRefusal records that a table will not take a row from central.
func (r Rules) noteRefusal(ly *ledger.Layer, refused Write) {
	ly.NoteRefusal(fmt.Sprintf("row %s: %s", r.Numbers.KeyText(ly, refused.Row), refused.Refusal))
	r.refusedWhileLax = r.refusedWhileLax || slices.ContainsFunc(r.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Lax })
}

// widen changes a unit's table so that it can hold a row from central, and reports whether it has.
func (r Rules) widen(ly *ledger.Layer, row wire.Row) (bool, error) {
	if r.IsCentral() {
		return false, nil
	}
	widened, err := r.tx.Widen(&ly.Layer, row)
	if widened {
		ly.AcceptTypes(nil)
		ly.DoubtRules()
	}
	return widened, err
}

// widenFor is widen for the first of each layer's refused rows, up to a batch.
func (r Rules) widenFor(refused *ledger.Set[Write]) (widened bool, err error) {
	for _, ly := range r.Layers.Synced() {
		for items := range refused.Batches(ly) {
			for _, it := range items {
				changed, err := r.widen(ly, it.Value.Row)
				if err == nil && changed {
					// The new type holds values in other ways.
					err = r.Track(ly)
				}
				if err != nil || changed {
					return changed, err
				}
			}
			break
		}
	}
	return false, nil
}

// SetZone names the zone in which the node's editors work, and rewrites the times that its tables show.
func (r Rules) SetZone(here *time.Location) error {
	for _, ly := range r.Layers.Synced() {
		// An unsealed time with no zone can only be read in the zone that it was typed in.
		if ly.Zone != "" && ly.Held != "" && !ly.Absent {
			return fmt.Errorf("layer %s is held, and its times are those of %s; release it first", ly.Name, ly.Zone)
		}
	}
	r.Meta.SetZone(here)
	r.tx.SetZone(here)
	for _, ly := range r.Layers.Synced() {
		if err := r.respell(ly); err != nil {
			return err
		}
	}
	return nil
}

// respell rewrites a table's times, if they are spelt for another zone than the node's.
func (r Rules) respell(ly *ledger.Layer) error {
	if ly.Zone == r.Meta.Zone || ly.OldColumns != nil {
		return nil
	}
	return r.ifFit(func() (err error) {
		if !ly.Absent {
			err = r.tx.Respell(&ly.Layer, zone.Named(ly.Zone))
		}
		ly.SpeltFor(r.Meta.Zone)
		return err
	})
}

// IndexKey gives the key of a table that is to be added the unique index that it lacks.
func (r Rules) IndexKey(def *wire.Layer) error { return r.tx.RestoreKey(def, nil, true) }

// RestoreKey makes a held layer's key that of its table again, if a program has replaced the table. Unless keepRows
// is set, it may empty the table.
func (r Rules) RestoreKey(ly *ledger.Layer, keepRows bool) error {
	if ly.View && r.IsCentral() {
		return nil
	}
	err := r.Try(func() error { return r.tx.RestoreKey(&ly.Layer, r.Layers.Definitions(), keepRows) })
	if unfit, ok := errors.AsType[*store.UnfitError](err); errors.Is(err, store.ErrNoTable) || ok && unfit.Column != "" {
		// The caller deals with a table or a column that is gone.
		return nil
	}
	return err
}
