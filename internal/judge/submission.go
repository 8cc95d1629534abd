package judge

import (
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// Submission says whose edits a docket holds, and what that author had seen. Every edit is judged under one. [Sent]
// and [Replayed] make them for other packages.
type Submission struct {
	// author is nil for central, which may edit anything.
	author *wire.Unit
	sight  Sight
	// peer is the author, at central.
	peer    *peers.Peer
	vantage ledger.Vantage
	// engine and zone are the author's kind of database and its editors' time zone, as far as they are known.
	engine string
	zone   *time.Location
	// interpreted says that the edits' numbers are already this node's.
	interpreted bool
	// replayed says that they are a unit's own, at that unit. untied says that its central does not keep shapes together.
	replayed, untied bool
	// numbered says that the edits' new rows got their numbers when they were first judged.
	numbered bool
	// parked is the cause code with which every edit is to become a conflict, or empty if the edits may go in.
	parked string
	// adrift says that the edits were made on a state that central has lost in a restore. An edit that seems to
	// change nothing may then be undoing another, which is still to come back.
	adrift bool
	// diverged lists the layers in which the author has columns that central has lost.
	diverged []wire.LayerID
	// echoes tells which of the edits come from saves that central has judged before. It is nil unless [Sent] set it.
	echoes *peers.Echoes
	// follows reports whether these edits were made after the edit in a record, in the same copy of the database. It
	// is nil if they are not to supersede earlier records.
	follows func(*ledger.Conflict) bool
}

// Sent returns the submission for a unit's revision at central. The caller must have brought the unit's part up to
// date, and opened the central revision that will hold the verdict. head is that of the unit's bundle.
func Sent(db *replica.DB, unit *peers.Peer, r *wire.Revision, head wire.Head) Submission {
	s := Submission{
		author:  &unit.Unit,
		peer:    unit,
		vantage: ledger.Vantage{Author: unit.ID, Revision: r.Seq, On: r.On.Seq, Behind: r.Behind},
		parked:  parkedCode(r),
		engine:  head.Engine,
		zone:    zone.Named(head.Zone),
		echoes:  db.Exchanges.Echoes(unit, r),
	}
	if !db.Log.Has(r.On) && !db.Log.Forgotten(r.On.Seq) {
		s.adrift = true
		s.vantage.On = 0
	}
	s.vantage.ID = r.ID
	if forked := r.Parent != unit.Tip || unit.OldTip != (wire.RevisionID{}); forked {
		s.vantage.Follows = db.Exchanges.Ancestry(unit, r)
	}
	if r.Explained {
		s.vantage.Meanings = ledger.NewSet(db.Layers, ledger.ValueCodec)
	}
	// What the unit has sent from another copy of its database, this one knows only from an answer.
	lineFrom := unit.LineFrom
	if r.Parent != unit.Tip {
		lineFrom = db.Log.Open().Seq
	}
	sight := sightOf(db, unit, s.vantage)
	s.sight = func(edit Case, ly *ledger.Layer, id string) bool {
		changed := db.Base.Get(ly, id).Seq
		return (changed <= s.vantage.SeenIn(ly) || changed >= lineFrom) && sight(edit, ly, id)
	}
	for _, report := range head.Layers {
		if ly := db.Layers.Get(report.ID); ly != nil && ly.Diverges(report) {
			s.diverged = append(s.diverged, ly.ID)
		}
	}
	// A unit that reads format 1 would show, and resolve, only the last of the edits in a record.
	if unit.ReadsFormat2() {
		s.follows = func(c *ledger.Conflict) bool { return r.Parent == unit.Tip && c.Opened >= unit.LineFrom }
	}
	return s
}

// Replayed returns the submission for a unit's own revision, which the unit judges again on top of central's answer.
// arrived marks the rows that the answer has brought, which the revision's author cannot have seen.
func Replayed(db *replica.DB, r *ledger.Revision, arrived *ledger.Marks) Submission {
	self := db.Self()
	s := Submission{
		author:   &self,
		vantage:  ledger.Vantage{Author: self.ID, Revision: r.Seq, On: r.On.Seq},
		parked:   parkedCode(&r.Revision),
		replayed: true,
		untied:   !db.Peers.Get(wire.CentralID).ReadsFormat2(),
	}
	s.sight = func(_ Case, ly *ledger.Layer, id string) bool {
		return !arrived.Contains(ly, id)
	}
	if db.Peers.Get(wire.CentralID).ReadsFormat2() {
		s.follows = func(c *ledger.Conflict) bool { return c.Revision.Seq < r.Seq && db.Log.Has(c.Revision) }
	}
	return s
}

// resumed returns, at central, the submission for the edits of a unit's revision that had to wait. c is the record of
// one of them.
func resumed(db *replica.DB, unit *peers.Peer, c *ledger.Conflict) Submission {
	v := ledger.Vantage{Author: unit.ID, Revision: c.Revision.Seq, On: c.Seen, ID: c.Revision.ID}
	sight := asOf(db, c, sightOf(db, unit, v))
	return Submission{
		author: &unit.Unit, peer: unit, sight: sight, vantage: v, interpreted: true, numbered: true,
		engine: unit.Report.Engine, zone: zone.Named(unit.Report.Zone),
	}
}

// ordered returns the submission for edits that a person at this node has asked for.
func ordered(db *replica.DB, sight Sight) Submission {
	s := Submission{
		sight:       sight,
		zone:        zone.Named(db.Meta.Zone),
		interpreted: true,
		vantage:     ledger.Vantage{Author: db.Meta.Node.ID, Revision: db.Log.Open().Seq},
	}
	if self := db.Self(); !db.IsCentral() {
		s.author = &self
	}
	return s
}

// parkedCode returns the cause code of a parked revision's conflicts, or "" if it is not parked.
func parkedCode(r *wire.Revision) string {
	switch {
	case !r.Parked:
		return ""
	case reason.SetAsideBySeal(r.Why) || r.Why == reason.Lost:
		return r.Why
	}
	return reason.JoinedExtra
}

// Vantage returns where the edits were made.
func (s Submission) Vantage() ledger.Vantage { return s.vantage }

// predatesRestore reports whether these are a unit's edits, made with numbers that central has forgotten since.
func (s Submission) predatesRestore() bool {
	return s.peer != nil && (s.adrift || s.parked == reason.Lost)
}

// objection returns why the author may not turn the row before into after, or zero if it may.
func (s Submission) objection(ly *ledger.Layer, before, after wire.Row) wire.Cause {
	switch {
	case ly.Retired:
		return reason.New(reason.LayerRemoved, ly.Name)
	case s.author == nil:
		return wire.Cause{}
	case s.peer != nil && !s.hadLayer(ly):
		return reason.New(reason.NotSubscribed, ly.Name, s.author.Name)
	case slices.Contains(s.diverged, ly.ID):
		return reason.New(reason.LostColumns)
	}
	return policy.Objection(&ly.Layer, *s.author, before, after)
}

// hadLayer reports whether the layer was in the author's part when the edits were made.
func (s Submission) hadLayer(ly *ledger.Layer) bool {
	share := s.peer.Share(ly)
	return share != nil && (share.Ended == 0 || share.Ended > s.vantage.On)
}
