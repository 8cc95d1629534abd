package importer

import (
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// takeRevisions judges, at central, the revisions of a unit's bundle that are
// new. It reports whether the bundle asks for an answer.
func takeRevisions(l *ledger.Ledger, unit *ledger.Peer, in *stream, orphaned bool, result *Result) (asked bool, err error) {
	if _, err := l.Seal(); err != nil {
		return false, err
	}
	// This may change the unit's shares.
	l.PutPeer(unit)
	if err := judge.Resume(l); err != nil {
		return false, err
	}
	*unit = *l.Peer(unit.ID)
	if err := l.Tx.Attribute(unit.Name); err != nil {
		return false, err
	}
	unit.Imports++
	unit.Gap = diverges(l, unit, in.Head, in.Label.Serial > unit.Serial)
	deferred, splices := unit.Gap, &unsplicer{l: l, last: orphaned}
	revisions := each(in, func(r *wire.Revision) error {
		judged, _ := l.Judged(unit, r.ID)
		// A revision can only be judged after its parent. If that is missing,
		// central was restored, and the unit will send both.
		if parent, _ := l.Judged(unit, r.Parent); !judged && (deferred || !parent && !orphaned && r.Seq > max(1, in.Head.Oldest)) {
			unit.Gap = true
		} else if judged {
			l.MarkJudged(unit, r.Position, r.Parent)
		} else if err := (hearing{l, unit, r, in.Head.Layers, splices, result}).hold(in); errors.Is(err, errNeedsRestart) {
			in.err, unit.Gap, deferred = nil, true, true
			l.End(false)
		} else {
			l.MarkJudged(unit, r.Position, r.Parent)
			follow(l, unit, r)
			return err
		}
		return in.skipRevision()
	})
	if err := in.end(); err != nil {
		return false, err
	}
	l.Prove(unit, in.Head)
	return revisions > 0 || in.Head.Ask || unit.Gap || l.Lost(in.Head.Position), l.Advance()
}

// diverges notices restores at either end. It reports whether the unit has layers or
// columns that central has lost, so that its edits must wait until it has central's.
func diverges(l *ledger.Ledger, unit *ledger.Peer, head wire.Head, newest bool) bool {
	lost := l.Lost(head.Position)
	if lost {
		l.NoticeLostPosition(newest && !unit.Doubt && !l.Lost(unit.Report.Position))
	}
	if unit.Doubt = false; !lost && head.Made > unit.Report.Made && head.Position.Seq < unit.Report.Position.Seq && l.Has(unit.Report.Position) {
		l.NoticeRestore(unit.ID)
	}
	return slices.ContainsFunc(head.Layers, func(r wire.LayerReport) bool {
		ly := l.Layer(r.ID)
		return !r.Ended && (ly == nil && lost || ly != nil && ly.Diverges(r))
	})
}

// follow tells a copy from a restore. Both fork the unit's line of revisions, but
// only with a copy does the old line go on afterwards. The clocks decide only a warning.
func follow(l *ledger.Ledger, unit *ledger.Peer, r *wire.Revision) {
	if r.Parent != unit.Tip {
		if r.Parent == unit.Left && r.Seq > 1 && unit.LeftMade <= unit.Forked && unit.Forked <= r.Made {
			unit.Warned = l.Now.Unix()
			unit.Warning = "two copies of it are in use; no edit is lost, but each takes the other's answers; give one an invite of its own (this warning ends 30 days after the last sign of it)"
		}
		if unit.Tip != (wire.RevisionID{}) {
			l.NoticeRestore(unit.ID)
		}
		unit.Left, unit.LeftMade, unit.Forked, unit.LineFrom = unit.Tip, unit.TipMade, r.Made, l.Meta.Head.Seq
	}
	unit.Tip, unit.TipMade = r.ID, r.Made
}
