package tables

import (
	"errors"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
)

// RecordDraft makes a draft that was written part of the open revision. At central
// it reads the rows back, and takes what cascades and triggers did as part of it.
func (ts *Tables) RecordDraft(d *ledger.Draft) error {
	if ts.Log.Author() != ts.Meta.Node.ID {
		unsaved{ts}.keepShown(d)
	}
	d.Record()
	if !ts.IsCentral() {
		return ts.readBackAtUnit()
	}
	if _, err := ts.readBack(asEffects); err != nil {
		return err
	}
	return ts.renameFiles()
}

// AdoptDraft makes the rows of a draft that was written the base, without recording a revision.
func (ts *Tables) AdoptDraft(d *ledger.Draft) error {
	unsaved{ts}.keepShown(d)
	d.Adopt()
	return ts.readBackAtUnit()
}

// Force writes the draft, but for the rows that the tables will not take. Those
// become the base all the same, and every later import tries them again.
func (ts *Tables) Force(d *ledger.Draft) error {
	for {
		refused, err := ts.Write(d)
		if err != nil || refused.Empty() {
			return err
		}
		if widened, err := ts.Rules.widenFor(refused); err != nil {
			return err
		} else if widened {
			continue
		}
		for ly, items := range refused.All() {
			for _, it := range items {
				d.Skip(ly, it.ID)
				ts.Rules.noteRefusal(ly, it.Value)
			}
		}
	}
}

// readBackAtUnit reads back what a unit wrote. If its triggers added or removed rows of a
// layer it undoes that, since central's own triggers decide what is there.
func (ts *Tables) readBackAtUnit() error {
	needsMend, err := ts.readBack(asNoise)
	if err != nil || !needsMend {
		return err
	}
	return ts.Mend()
}

// Mend gives the tables, once more, the base rows that they lack or hold inexactly.
func (ts *Tables) Mend() error {
	d := ts.NewDraft()
	for _, ly := range ts.Layers.Synced() {
		if ly.Frozen() || !ly.Usable() {
			continue
		}
		waits := false
		for ids := range ts.Base.ToMend(ly) {
			ts.TrimCaches()
			ts.Base.Prefetch(ly, ids)
			for _, id := range ids {
				if rec := ts.Base.Get(ly, id); (unsaved{ts}).mayConvert(ly, rec) {
					d.Put(ly, id, rec.Row)
				} else {
					waits = true
				}
			}
		}
		ly.SetUnconverted(waits)
	}
	return ts.writeBaseRows(d)
}

// writeBaseRows writes a draft that holds only base rows.
func (ts *Tables) writeBaseRows(d *ledger.Draft) error {
	if d.Empty() {
		return nil
	}
	if err := ts.Force(d); err != nil {
		return err
	}
	d.Adopt()
	_, err := ts.readBack(asNoise)
	return err
}

// readBack reads back the rows that were noted while satchel wrote. It reports
// whether the tables gained or lost rows that they should not have.
func (ts *Tables) readBack(mode scanMode) (needsMend bool, err error) {
	s := ts.newScan(mode)
	for _, ly := range ts.Layers.Synced() {
		if ly.Held == "" && ly.Usable() {
			if err := s.gather(ly, false); err != nil {
				return false, err
			}
		}
	}
	err = s.compareAll()
	if err != nil || mode != asEffects {
		return s.needsMend, err
	}
	return false, s.numberBirths()
}

// PutBack writes the base of a layer into its table.
func (ts *Tables) PutBack(ly *ledger.Layer) error {
	// The table itself may be what was lost.
	err := ts.tx.Create(&ly.Layer, ts.Layers.Definitions())
	if errors.Is(err, store.ErrExists) {
		err = ts.addColumns(ly)
	}
	ly.Reshaped(false)
	ly.DoubtRules()
	ly.SpeltFor(ts.Meta.Zone)
	if err != nil {
		return err
	}
	if err := ts.Track(ly); err != nil {
		return err
	}
	s := ts.newScan(asDamage)
	if err := s.gather(ly, true); err != nil {
		return err
	}
	if err := s.compareAll(); err != nil {
		return err
	}
	ly.Release()
	ly.AcceptTypes(nil)
	ts.spreadHolds()
	if err := ts.Mend(); err != nil {
		return err
	}
	return ts.numbering.Advance()
}
