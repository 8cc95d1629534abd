package unit

import (
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A row from central may hold, in a suspect column, the number of a row that was rejected or deleted,
// and that this unit has never had. Where numbers are dense, a new row of the unit's may sit on that
// number, and would seem to be the one meant. It has to move in any case, so it moves now.

// noteMentioned gathers the numbers of that kind in rows from central.
func (r *reception) noteMentioned(ly *ledger.Layer, rows []wire.Row) {
	db := r.db
	if db.Meta.Acked == db.Meta.Head.Seq {
		return
	}
	dense := slices.DeleteFunc(slices.Clone(db.Layers.Synced()), func(parent *ledger.Layer) bool {
		return !parent.Dense || parent.Paused() || !db.Upstream.HasEdits(parent)
	})
	for _, row := range rows {
		for n := range db.Suspects.PlainNumbers(ly, row, dense) {
			if n.Number < n.Parent.NextKey && db.Suspects.MayHoldKeys(n, r.suspects) {
				r.mentioned.Put(n.Parent, strconv.FormatInt(n.Number, 10), n.Number)
			}
		}
	}
}

// leaveMentioned follows the answer's last number, by when only rows that central has yet to judge are provisional.
func (r *reception) leaveMentioned() error {
	for ly, items := range r.mentioned.All() {
		keys := make([]int64, len(items))
		for i, it := range items {
			keys[i] = it.Value
		}
		if err := r.db.Numbering.Leave(ly, keys); err != nil {
			return err
		}
	}
	return nil
}
