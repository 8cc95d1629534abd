package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// markNumbers makes an empty revision if the answer may lead to an offer. The record of who had
// which number counts in revisions, and must tell this answer's moves from those of earlier ones.
func (r *reception) markNumbers() {
	db := r.db
	mayOffer := r.restored || slices.ContainsFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Unoffered && !ly.Frozen() })
	if mayOffer && db.Peers.Get(0).ReadsFormat2() && db.Moves.HasFormerNumbers() {
		db.Log.Begin(db.Meta.Node.ID, wire.Position{})
		db.Log.End(true)
	}
	r.before = db.Meta.Head.Seq
}

// saveTables keeps what a restored central has lost and no unit may send again, such as its own edits.
func (r *reception) saveTables() (err error) {
	if r.in.Head.Restored {
		r.db.NoticeRestore(0)
	}
	for _, ly := range r.db.Layers.Synced() {
		if r.restored && !ly.Absent {
			ly.OweOffer(r.db.Meta.Acked)
		}
		report, ok := r.report(ly)
		differs := ok && !report.Ended && report.Sum != ly.UpstreamSum
		if differs && (r.in.Head.Restored || ly.Unoffered) && !ly.Frozen() && !ly.Absent {
			if err := r.db.Tables.BackUp(ly); err != nil {
				return err
			}
		}
	}
	return nil
}

// findLost looks for what a restored central lacks, while the unit still has it.
func (r *reception) findLost() error {
	var acked uint64
	for _, ly := range r.unoffered {
		acked = max(acked, ly.AckedThen)
		ly.Offered()
	}
	if r.unoffered != nil && r.db.Peers.Get(0).ReadsFormat2() {
		r.lost = r.upstream.Lost(r.unoffered, r.partial, acked)
	}
	return nil
}

// offerLost sends that back. Central cannot tell it from a forgery, so it arrives as conflicts.
func (r *reception) offerLost() error {
	if r.lost != nil && !r.lost.Empty() {
		r.db.Log.OfferLost(r.lost, r.before, r.db.Peers.Get(0).Report.Made)
	}
	return nil
}
