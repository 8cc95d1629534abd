package tables

import (
	"github.com/satchel-sync/satchel/internal/ledger"
)

// RecordDraft makes a draft that was written part of the open revision. At central
// it reads the rows back, and takes what cascades and triggers did as part of it.
func (ts *Tables) RecordDraft(d *ledger.Draft) error {
	d.Record()
	if !ts.IsCentral() {
		return ts.tidy()
	}
	if _, err := ts.settle(effects); err != nil {
		return err
	}
	return ts.renameFiles()
}

// AdoptDraft makes a draft that was written the base, in no revision.
func (ts *Tables) AdoptDraft(d *ledger.Draft) error {
	d.Adopt()
	return ts.tidy()
}

// Force writes the draft, but for the rows that the tables will not take. Those
// become the base all the same, and every later import tries them again.
func (ts *Tables) Force(d *ledger.Draft) error {
	for {
		refused, err := ts.Write(d)
		if err != nil || refused.Empty() {
			return err
		}
		for ly, items := range refused.All() {
			for _, it := range items {
				d.Skip(ly, it.ID)
				ly.NoteRefusal(it.Value.Refusal)
			}
		}
	}
}

// tidy reads back what a unit wrote. If its triggers added or removed rows of a
// layer it undoes that, since central's own triggers decide what is there.
func (ts *Tables) tidy() error {
	astray, err := ts.settle(noise)
	if err != nil || !astray {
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
		for ids := range ts.Base.ToMend(ly) {
			ts.TrimCaches()
			ts.Base.Prefetch(ly, ids)
			for _, id := range ids {
				d.Put(ly, id, ts.Base.Get(ly, id).Row)
			}
		}
	}
	return ts.mend(d)
}

// mend writes a draft that holds only base rows.
func (ts *Tables) mend(d *ledger.Draft) error {
	if d.Empty() {
		return nil
	}
	if err := ts.Force(d); err != nil {
		return err
	}
	d.Adopt()
	_, err := ts.settle(noise)
	return err
}
