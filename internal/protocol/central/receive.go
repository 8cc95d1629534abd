package central

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Take imports a unit's bundle, which unit/revisions.go wrote. It seals central's own edits first, and then judges
// each revision that is new. It reports whether the unit is owed an answer.
func (Role) Take(db *replica.DB, unit *peers.Peer, in *protocol.Stream, report *protocol.Report) (asked bool, err error) {
	unit.StartImport()
	noticeRestores(db, unit, in.Head, in.Label.Serial > unit.Serial)
	if _, err := orders.Seal(db); err != nil {
		return false, err
	}
	if err := judge.Resume(db); err != nil {
		return false, err
	}
	if err := db.Tables.Attribute(unit.Name); err != nil {
		return false, err
	}
	r := &reception{db: db, unit: unit, in: in, report: report, splices: &unsplicer{db: db, lastChance: in.Orphaned}}
	r.awaitsRestart = diverges(db, in.Head)
	unit.SetGap(r.awaitsRestart)
	revisions := protocol.Each(in, r.takeRevision)
	questions := r.takeQuestions()
	if err := in.End(); err != nil {
		return false, err
	}
	db.Exchanges.Prove(unit, in.Head)
	asked = revisions+questions > 0 || in.Head.Ask || unit.Gap || db.Log.Lost(in.Head.Position)
	return asked, db.Numbering.Advance()
}

// reception is central's import of one bundle.
type reception struct {
	db      *replica.DB
	unit    *peers.Peer
	in      *protocol.Stream
	report  *protocol.Report
	splices *unsplicer
	// awaitsRestart says that all revisions from here on wait until the unit has had a restart.
	awaitsRestart bool
}

// takeRevision reads one revision and its sections. It skips one that has been judged before or must wait, and
// otherwise has it judged (verdict.go).
func (r *reception) takeRevision(revision *wire.Revision) error {
	db, unit := r.db, r.unit
	if judged, _ := db.Exchanges.Judged(unit, revision.ID); judged {
		db.Exchanges.MarkJudged(unit, revision.Position, revision.Parent)
		return r.in.SkipRevision()
	}
	if r.awaitsRestart || r.lacksParent(revision) {
		unit.SetGap(true)
		return r.in.SkipRevision()
	}
	v := verdict{db: db, unit: unit, revision: revision, head: r.in.Head, splices: r.splices, result: r.report}
	v.restartMayMend = r.restartMayMend(revision)
	err := v.judgeRevision(r.in)
	if errors.Is(err, errNeedsRestart) || v.restartMayMend && errors.As(err, new(protocol.Refusal)) {
		r.awaitsRestart = true
		unit.SetGap(true)
		db.Log.Abandon()
		r.in.Resume()
		return r.in.SkipRevision()
	}
	db.Exchanges.MarkJudged(unit, revision.Position, revision.Parent)
	forked := unit.Judged(revision, db.Meta.Head.Seq, db.Now)
	if forked {
		db.NoticeRestore(unit.ID)
	}
	if err != nil || revision.Order != nil {
		return err
	}
	opened, err := judge.RecordReplaced(db, db.Log.Get(db.Meta.Head.Seq))
	r.report.Conflicts += opened
	return err
}

// restartMayMend reports whether a revision was made on a state which central has lost, and its unit has yet to hear so.
// It may have birth ids in a column that central no longer knows for a reference. A restart has its unit replace those.
func (r *reception) restartMayMend(revision *wire.Revision) bool {
	beforeRestart := r.db.Log.Lost(r.in.Head.Position) || r.db.Log.Lost(revision.On) && !revision.Explained
	return beforeRestart && !r.in.Orphaned && r.unit.ReadsFormat2()
}

// lacksParent reports whether a revision has to wait because the one before it has not been judged. That means that
// central has been restored, and the unit will send both after its restart.
func (r *reception) lacksParent(revision *wire.Revision) bool {
	judged, _ := r.db.Exchanges.Judged(r.unit, revision.Parent)
	return !judged && !r.in.Orphaned && revision.Seq > max(1, r.in.Head.Oldest)
}

// noticeRestores tells from a unit's position whether either end has been restored. newest says that no later bundle has been taken.
func noticeRestores(db *replica.DB, unit *peers.Peer, head wire.Head, newest bool) {
	before := unit.Report
	// The dates, both by the unit's clock, tell a unit that has gone back from an old bundle that has come late.
	wentBack := head.Made > before.Made && head.Position.Seq < before.Position.Seq
	switch {
	case db.Log.Lost(head.Position):
		// A position that was reached after every restore that central knows of was lost in a further one.
		further := head.Restores >= db.Meta.Restores
		// A unit on the first release does not repeat that count.
		firstSign := newest && !unit.UnheardSinceRestore && !db.Log.Lost(before.Position)
		db.Meta.RestoresLost(head.Restores)
		db.NoticeLostPosition(further || firstSign)
	case wentBack && db.Log.Has(before.Position):
		db.NoticeRestore(unit.ID)
	}
	unit.Located()
}

// diverges reports whether a unit has layers or columns that central has lost. Its edits must then wait until it has
// taken central's definitions.
func diverges(db *replica.DB, head wire.Head) bool {
	lost := db.Log.Lost(head.Position)
	return slices.ContainsFunc(head.Layers, func(r wire.LayerReport) bool {
		ly := db.Layers.Get(r.ID)
		return !r.Ended && (ly == nil && lost || ly != nil && ly.Diverges(r))
	})
}
