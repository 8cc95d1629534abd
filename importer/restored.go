package importer

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// markNumbers makes an empty revision if the answer may lead to an offer. The record of who had
// which number counts in revisions, and must tell this answer's moves from those of earlier ones.
func (r *reception) markNumbers() {
	l := r.l
	mayOffer := r.restored || slices.ContainsFunc(l.Layers(), func(ly *ledger.Layer) bool { return ly.Unoffered && !ly.Frozen() })
	if mayOffer && l.Peer(0).ReadsFormat2() && l.HasFormerNumbers() {
		l.Begin(l.Meta.Node.ID, wire.Position{})
		l.End(true)
	}
	r.before = l.Meta.Head.Seq
}

// saveTables keeps what a restored central has lost and no unit may send again, such as its own edits.
func (r *reception) saveTables() (err error) {
	if r.in.Head.Restored {
		r.l.NoticeRestore(0)
	}
	for _, ly := range r.l.Layers() {
		if r.restored && !ly.Absent {
			ly.Unoffered, ly.AckedThen = true, max(ly.AckedThen, r.l.Meta.Acked)
		}
		report, ok := r.report(ly)
		differs := ok && !report.Ended && report.Sum != ly.UpstreamSum
		if differs && (r.in.Head.Restored || ly.Unoffered) && !ly.Frozen() && !ly.Absent {
			if ly.Backup, err = r.l.Backup(r.l, ly); err != nil {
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
		ly.Unoffered, ly.AckedThen = false, 0
	}
	if r.unoffered != nil && r.l.Peer(0).ReadsFormat2() {
		r.lost = r.upstream.Lost(r.unoffered, r.partial, acked)
	}
	return nil
}

// offerLost sends that back. Central cannot tell it from a forgery, so it arrives as conflicts.
func (r *reception) offerLost() error {
	if r.lost != nil && !r.lost.Empty() {
		r.l.OfferLost(r.lost, r.before)
	}
	return nil
}
