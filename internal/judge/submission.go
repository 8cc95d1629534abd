package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// Submission says whose edits a docket holds, and what that author had seen.
// Every edit is judged under one, and only the functions here make them.
type Submission struct {
	// author is nil for central, which may edit anything.
	author *wire.Unit
	sight  Sight
	// peer is the author, at central.
	peer    *peers.Peer
	vantage ledger.Vantage
	// interpreted says that the edits' numbers are already this node's.
	interpreted bool
	// parked is the code of the reason why no edit is to go in, if none is.
	parked string
	// adrift says that the edits were made on a state that central has lost. One
	// that seems to be there already may then be undoing one that is still to come back.
	adrift bool
	// diverged lists the layers in which the author has columns that central has lost.
	diverged []wire.LayerID
	echoes   *peers.Echoes
	// follows reports whether the edits were made after that of a record, in the same copy of the database.
	// It is nil if they are not to take the place of earlier ones.
	follows func(*ledger.Conflict) bool
}

// Sight reports whether the author of an edit knew another row as it is now.
type Sight func(edit Case, ly *ledger.Layer, id string) bool

// SawAll is the sight of a person who has the tables before them.
func SawAll(Case, *ledger.Layer, string) bool { return true }

// SawNothing is the sight of an edit that is to touch no row but its own.
func SawNothing(Case, *ledger.Layer, string) bool { return false }

// sightOf is, at central, that of a unit's edits.
func sightOf(db *replica.DB, unit *peers.Peer, v ledger.Vantage) Sight {
	return func(_ Case, ly *ledger.Layer, id string) bool {
		r, seen := db.Base.Get(ly, id), v.SeenIn(ly)
		return r.SeenBy(unit.ID, seen) && (r.By == unit.ID && r.Seq > seen || db.Parts.Had(unit, ly, id, seen))
	}
}

// Chosen is the sight of a person who makes a conflict's edit after all. At a unit that
// is an edit like any other. At central it takes along only the rows that the record told of.
func Chosen(db *replica.DB, c *ledger.Conflict) Sight {
	switch {
	case !db.IsCentral():
		return SawAll
	case c.Cause.Code == reason.UnseenChildren:
		return func(_ Case, ly *ledger.Layer, id string) bool {
			return db.Base.Get(ly, id).Seq <= max(c.Opened, c.Retried)
		}
	}
	return asOf(db, c, func(_ Case, ly *ledger.Layer, id string) bool { return db.Base.Get(ly, id).SeenBy(c.Author, c.Seen) })
}

// asOf limits a sight to the rows as they were when a record was made. Its author may have added more since.
func asOf(db *replica.DB, c *ledger.Conflict, sight Sight) Sight {
	return func(edit Case, ly *ledger.Layer, id string) bool {
		return db.Base.Get(ly, id).Seq <= c.Opened && sight(edit, ly, id)
	}
}

func parkedFor(r *wire.Revision) string {
	switch {
	case !r.Parked:
		return ""
	case r.Why == reason.Renumbered || r.Why == reason.TwoCopies || r.Why == reason.Lost:
		return r.Why
	}
	return reason.JoinedExtra
}

// Sent is a unit's revision at central, which must have opened one for it and
// scoped the unit. reports are those of the bundle that it came in.
func Sent(db *replica.DB, unit *peers.Peer, r *wire.Revision, reports []wire.LayerReport) Submission {
	s := Submission{
		author: &unit.Unit, peer: unit, vantage: ledger.Vantage{Author: unit.ID, Revision: r.Seq, On: r.On.Seq, Behind: r.Behind},
		parked: parkedFor(r), echoes: db.Exchanges.Echoes(unit, r),
	}
	if !db.Log.Has(r.On) && !db.Log.Forgotten(r.On.Seq) {
		s.adrift, s.vantage.On = true, 0
	}
	s.vantage.ID = r.ID
	if forked := r.Parent != unit.Tip || unit.Left != (wire.RevisionID{}); forked {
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
	for _, report := range reports {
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

// Vantage returns where the edits were made.
func (s Submission) Vantage() ledger.Vantage { return s.vantage }

// Replayed is a unit's own revision, on top of an answer that has brought the rows in arrived.
func Replayed(db *replica.DB, r *ledger.Revision, arrived *ledger.Marks) Submission {
	self := db.Self()
	s := Submission{author: &self, vantage: ledger.Vantage{Author: self.ID, Revision: r.Seq, On: r.On.Seq}, parked: parkedFor(&r.Revision)}
	s.sight = func(_ Case, ly *ledger.Layer, id string) bool {
		return !arrived.Contains(ly, id)
	}
	if db.Peers.Get(0).ReadsFormat2() {
		s.follows = func(c *ledger.Conflict) bool { return c.Revision.Seq < r.Seq && db.Log.Has(c.Revision) }
	}
	return s
}

// resumed is, at central, the edits of a unit's revision that had to wait. c is the record of one.
func resumed(db *replica.DB, unit *peers.Peer, c *ledger.Conflict) Submission {
	v := ledger.Vantage{Author: unit.ID, Revision: c.Revision.Seq, On: c.Seen}
	return Submission{author: &unit.Unit, peer: unit, sight: asOf(db, c, sightOf(db, unit, v)), interpreted: true, vantage: v}
}

// ordered is what a person at this node has asked for.
func ordered(db *replica.DB, sight Sight) Submission {
	s := Submission{sight: sight, interpreted: true, vantage: ledger.Vantage{Author: db.Meta.Node.ID, Revision: db.Log.Open().Seq}}
	if self := db.Self(); !db.IsCentral() {
		s.author = &self
	}
	return s
}

// beforeRestore reports whether these are a unit's edits, made with numbers that central has forgotten since.
func (s Submission) beforeRestore() bool {
	return s.peer != nil && (s.adrift || s.parked == reason.Lost)
}

// objection says why the author may not turn before into after, if so.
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

func (s Submission) hadLayer(ly *ledger.Layer) bool {
	share := s.peer.Share(ly)
	return share != nil && (share.Ended == 0 || share.Ended > s.vantage.On)
}
