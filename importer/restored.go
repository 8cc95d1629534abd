package importer

import "github.com/satchel-sync/satchel/internal/reason"

// saveTables keeps what a restored central has lost and no unit may send again, such as its own edits.
func (r *reception) saveTables() (err error) {
	if !r.in.Head.Restored {
		return nil
	}
	r.l.NoticeRestore(0)
	for _, ly := range r.l.Layers() {
		if report, ok := r.report(ly); ok && !report.Ended && report.Sum != ly.UpstreamSum && ly.Held == "" && !ly.Absent && err == nil {
			ly.Backup, err = r.l.Backup(r.l, ly)
		}
	}
	return err
}

// findLost looks for what a restored central lacks, while the unit still has it.
func (r *reception) findLost() error {
	if r.restored && r.l.Peer(0).ReadsFormat2() {
		r.lost = r.upstream.Lost(r.current, r.partial, r.ackedBefore)
	}
	return nil
}

// offerLost sends that back. Central cannot tell it from a forgery, so it arrives as conflicts.
func (r *reception) offerLost() error {
	if r.lost != nil && !r.lost.Empty() {
		r.l.SetAside(reason.Lost, r.lost)
	}
	return nil
}
