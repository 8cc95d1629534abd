package judge

import (
	"strconv"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// TakeMeanings records which row each plain number in the revision meant, as its unit says. It must come before
// [Docket.Add].
func (d *Docket) TakeMeanings(section *wire.Meanings) {
	d.db.Moves.TakeMeanings(section, d.by.vantage, d.births)
}

// NeedsMeanings reports whether the edits were made before central's restore, and hold plain numbers that only their
// unit can explain. The revision should then wait: the unit sends it again with the explanation once it has heard of
// the restore.
func (d *Docket) NeedsMeanings() bool {
	if !d.by.predatesRestore() || d.by.vantage.Meanings != nil || !d.by.peer.ReadsFormat2() {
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

// findUnclear looks in an edit for a plain number whose row a restored central cannot tell.
func (d *Docket) findUnclear(in *ledger.Interpreter, c Case) ledger.Unclear {
	isOwn := func(ly *ledger.Layer, number int64) bool {
		return d.bornNumbers.Contains(ly, strconv.FormatInt(number, 10))
	}
	return in.FindUnclear(c.Layer, c.Edit.New, d.by.peer.Proof.Seq, isOwn)
}

// noteBorn remembers the number that a new row was made with. Where another edit of the same revision holds that
// number, it can only mean this row.
func (d *Docket) noteBorn(ly *ledger.Layer, birth wire.Value) {
	if d.by.adrift && d.by.parked == "" {
		d.bornNumbers.Add(ly, strconv.FormatInt(birth.Num, 10))
	}
}
