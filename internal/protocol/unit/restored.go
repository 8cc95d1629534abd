package unit

import (
	"github.com/satchel-sync/satchel/internal/wire"
)

// markNumbers sets r.before. If central has been restored, it first makes an empty revision:
// the record of which row had which number is kept by revision, and must tell this answer's moves from earlier ones.
func (r *reception) markNumbers() {
	db := r.db
	if r.restored && db.Peers.Get(wire.CentralID).ReadsFormat2() && db.Moves.HasFormerNumbers() {
		db.Log.Begin(db.Meta.Node.ID, wire.Position{})
		db.Log.End(true)
	}
	r.before = db.Meta.Head.Seq
}

// backUpTables copies to the unit's folder each table that differs from a restored central's, before the answer
// overwrites it. It may hold what no unit will send again, such as central's own lost edits. It also notes which
// layers owe central an offer.
func (r *reception) backUpTables() (err error) {
	if r.in.Head.Restored {
		r.db.NoticeRestore(0)
	}
	for _, ly := range r.db.Layers.Synced() {
		if r.restored && !ly.Absent {
			ly.OweOffer(r.db.Meta.Acked, r.before)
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

// findLost sets r.lost to the versions that the unit has and a restored central lacks. It must run before r.upstream
// replaces them.
func (r *reception) findLost() error {
	var acked uint64
	for _, ly := range r.unoffered {
		acked = max(acked, ly.AckedThen)
		r.before = min(r.before, ly.NumberedThen)
		ly.Offered()
	}
	if r.unoffered != nil && r.db.Peers.Get(wire.CentralID).ReadsFormat2() {
		r.lost = r.upstream.Lost(r.unoffered, r.partial, r.hadColumns, acked)
	}
	return nil
}

// offerLost puts r.lost into a revision for central. Central cannot tell those versions from forgeries, so they
// arrive as conflicts.
func (r *reception) offerLost() error {
	if r.lost != nil && !r.lost.Empty() {
		r.db.Log.OfferLost(r.lost, r.before)
	}
	return nil
}
