package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// makeOrHold writes an amendment that makes neighbours fit a late save. If one's edit is refused, as by a trigger, it returns an error
// that holds its layer. Once that is confirmed the feature stays as it is, and the others are written without it.
func (a *Amendment) makeOrHold(confirmed []*ledger.Layer) error {
	for {
		rejected, err := a.make()
		if err != nil {
			return err
		}
		again := false
		for c := range rejected {
			// These were rejected only for the sake of another edit, which is among the cases too.
			if c.Cause.Code == reason.Tied || c.Layer.Same(a.Row(c.Layer, c.ID), a.db.Base.Get(c.Layer, c.ID).Row) {
				continue
			}
			if !slices.Contains(confirmed, c.Layer) {
				return a.holdAt(c)
			}
			a.withdraw(c)
			again = true
		}
		if !again {
			return nil
		}
	}
}

func (a *Amendment) holdAt(c Case) error {
	row := a.Row(c.Layer, c.ID)
	if row == nil {
		row = a.db.Base.Get(c.Layer, c.ID).Row
	}
	return tables.HoldTorn(c.Layer, a.db.Numbers.KeyText(c.Layer, row))
}

// withdraw leaves a feature as it is. Its label is the id of the conflict that shows it as central's version, if there is one.
func (a *Amendment) withdraw(c Case) {
	present := a.db.Base.Get(c.Layer, c.ID).Row
	if record := a.db.Conflicts.Get(a.label(c)); record != nil && record.Resolution == "" {
		record.Central = present
		a.db.Conflicts.Mention(record)
	}
	a.rows.Put(c.Layer, c.ID, amended{row: present})
}
