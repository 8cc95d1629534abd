package judge

import (
	"strconv"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// TakeMeanings takes a unit's word for the rows that its plain numbers meant. It must come before Add.
func (d *Docket) TakeMeanings(section *wire.Meanings) {
	d.db.Moves.TakeMeanings(section, d.by.vantage, d.births)
}

// NeedsMeanings reports whether the edits were made before central's restore, and hold plain
// numbers that only their unit can explain. It does so once it has heard of the restore.
func (d *Docket) NeedsMeanings() bool {
	if !d.by.beforeRestore() || d.by.vantage.Meanings != nil || !d.by.peer.ReadsFormat2() {
		return false
	}
	in := d.db.Interpreter(d.by.vantage)
	for _, cases := range d.casesOf(d.db.Layers.Synced()) {
		for _, c := range cases {
			if !d.findUnclear(in, c).Cause.IsZero() {
				return true
			}
		}
	}
	return false
}

func (d *Docket) findUnclear(in *ledger.Interpreter, c Case) ledger.Unclear {
	isOwn := func(ly *ledger.Layer, number int64) bool {
		return d.bornWith.Contains(ly, strconv.FormatInt(number, 10))
	}
	return in.FindUnclear(c.Layer, c.Edit.New, d.by.peer.Proof.Seq, isOwn)
}

// noteBorn remembers the number of a new row, which the other edits of its revision can only have meant for that row.
func (d *Docket) noteBorn(ly *ledger.Layer, birth wire.Value) {
	if d.by.adrift && d.by.parked == "" {
		d.bornWith.Add(ly, strconv.FormatInt(birth.Num, 10))
	}
}
