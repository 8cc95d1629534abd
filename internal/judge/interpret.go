package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// interpret judges again the edits that hold plain numbers of rows which have moved.
// That has to wait for the whole revision, since only then are its new rows numbered.
func (d *Docket) interpret() {
	if d.by.interpreted {
		return
	}
	in := d.db.Interpreter(d.by.vantage)
	predatesRestore := d.by.predatesRestore()
	concerned := slices.DeleteFunc(slices.Clone(d.db.Layers.Synced()), func(ly *ledger.Layer) bool {
		return !in.Concerns(ly) && !predatesRestore
	})
	for ly, cases := range d.casesOf(concerned) {
		for _, c := range cases {
			// The cells of a wholly inferred edit come from central's own history, and need no interpreting.
			if c.inferred && c.echo.Saves == (ledger.Saves{}) {
				continue
			}
			goesIn := !c.rejected() && d.by.parked == ""
			if predatesRestore && (goesIn || c.Cause.Code == reason.Lost) {
				if unclear := d.findUnclear(in, c); unclear.Likely {
					d.reject(c, unclear.Cause)
					continue
				}
			}
			meant, guesses := in.Interpret(ly, c.Edit.New)
			meantOld, _ := in.Interpret(ly, c.Edit.Old)
			if meant != nil || meantOld != nil {
				c = d.rewrite(c, meant, meantOld)
			}
			if guesses != nil && yieldsToQuestion(c.Cause) {
				d.reject(c, d.db.Suspects.Question(ly, guesses[0]))
			}
		}
	}
}

// yieldsToQuestion reports whether an edit's cause is to be replaced by the question of whether a suspect column is a
// reference. Other causes stay, and the guesses in the record still keep a wrong number from being written.
func yieldsToQuestion(cause wire.Cause) bool {
	return cause.IsZero() || cause.Code == reason.KeyTaken || cause.Code == reason.ChangedDeleted
}

// rewrite puts into an edit the cells that its author meant, keeps those that it sent in c.sent, and merges it again.
func (d *Docket) rewrite(c Case, meant, meantOld wire.Row) Case {
	c = c.patched(meant)
	c.Edit.Old = c.Edit.Old.Patched(meantOld)
	return d.mergeAgain(c)
}
