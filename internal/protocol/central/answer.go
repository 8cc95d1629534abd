package central

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// answer is central's bundle for one unit: the present state of what was
// touched since the position that the unit last reported.
type answer struct {
	db      *replica.DB
	unit    *peers.Peer
	from    wire.Position
	restart bool
	// sequel says that from is where a waiting answer ends, which has all that the unit asked for.
	sequel bool
	// layers are those that the unit gets; whole marks those that go as a snapshot.
	layers []*ledger.Layer
	whole  map[*ledger.Layer]bool
	// census is for an admin unit.
	census   []wire.Census
	reports  []wire.LayerReport
	verdicts []wire.Verdict
	// own marks central's revisions that judged the unit's: true if they are left out.
	own map[uint64]bool
	// touched holds, for each row, whether it goes whole, and else the columns that go.
	touched *ledger.Set[wire.Row]
	// born holds the keys of the unit's own new rows, and conflicts the ids of its records.
	born      *ledger.Set[wire.Row]
	conflicts *ledger.Marks
	// made holds the rows that the unit has because it added them.
	made *ledger.Marks
	// overruled says that an order was refused, so the unit's definitions may be wrong.
	overruled bool
}

// A unit that has had nothing to acknowledge is asked where it is once it lags by
// this many revisions, or by a third of the history that is kept.
const maxLag = 2000

// planAnswer plans it, and returns what sets its content apart.
func planAnswer(db *replica.DB, unit *peers.Peer, m *protocol.Message, census []wire.Census) string {
	a := &answer{
		db: db, unit: unit, from: unit.Report.Position, whole: map[*ledger.Layer]bool{}, own: map[uint64]bool{},
		census: census, touched: ledger.NewSet(db.Layers, ledger.RowCodec), born: ledger.NewSet(db.Layers, ledger.RowCodec), conflicts: db.Layers.NewMarks(), made: db.Layers.NewMarks(),
	}
	a.restart = unit.Gap || !db.Log.Has(a.from)
	if m.Waiting != nil {
		a.from, a.restart, a.sequel = m.Waiting.Head, false, true
		m.Written.After = m.Waiting.Serial
	}
	ended := a.chooseLayers(m)
	if a.restart {
		a.gatherAll()
	} else {
		a.gatherRange()
		a.gatherCrossings()
	}
	for _, v := range a.verdicts {
		if v.LeftOut {
			m.Written.LeftOut = v.ID
		}
	}
	if len(a.whole) == 0 && a.touched.Empty() && !a.sequel {
		unit.HasAllUpTo(db.Meta.Head.Seq)
	}
	m.Head.Restart, m.Head.Ask, m.Body = a.restart, ended || a.lags() || unit.Doubt, a.write
	m.Afresh = a.from.Seq == 0
	a.reports, m.Head.Restored = m.Head.Layers, a.restart && db.Log.Lost(a.from)
	m.News = m.Head.Ask || a.restart && a.from.Seq > 0 || slices.ContainsFunc(a.layers, a.defines) || a.tellsRoster() || !a.touched.Empty() || !a.conflicts.Empty()
	m.Written.Carried = !a.restart && len(a.whole) == 0 && a.from != db.Meta.Head || a.from.Seq == 0
	return fmt.Sprint(a.from, m.Written.After, a.restart, len(a.whole), a.verdicts)
}

// chooseLayers reports on each layer that the unit has or had, and whether it has yet to hear of one's end.
func (a *answer) chooseLayers(m *protocol.Message) (ended bool) {
	for _, ly := range a.db.Layers.All() {
		share := a.unit.Share(ly)
		i := slices.IndexFunc(a.unit.Report.Layers, func(r wire.LayerReport) bool { return r.ID == ly.ID && !r.Ended })
		switch {
		case share == nil:
			// The unit got the layer in a time that central has lost.
			if i >= 0 {
				m.Head.Layers = append(m.Head.Layers, wire.LayerReport{ID: ly.ID, Ended: true})
			}
		case share.Ended != 0:
			if a.restart || share.Ended > a.from.Seq || i >= 0 {
				m.Head.Layers = append(m.Head.Layers, wire.LayerReport{ID: ly.ID, Ended: true})
				ended = ended || share.Ended > a.from.Seq && a.from.Seq > 0 || i >= 0 && a.unit.Report.Layers[i].Want
			}
		default:
			report := wire.LayerReport{ID: ly.ID, Rows: ly.Rows, Sum: ly.Sum, Held: ly.Held}
			if share.Filtered != 0 {
				report.Rows, report.Sum = share.Rows, share.Sum
			}
			a.layers, m.Head.Layers = append(a.layers, ly), append(m.Head.Layers, report)
			if a.restart || share.Since > a.from.Seq || i >= 0 && a.unit.Report.Layers[i].Want && !a.sequel {
				a.whole[ly] = true
			}
		}
	}
	return ended
}

func (a *answer) lags() bool {
	next := a.db.Log.Get(a.from.Seq + 1)
	return !a.restart && next != nil && (a.db.Meta.Head.Seq > a.from.Seq+maxLag || a.db.Since(next.Aged) > a.db.KeepDays()*24*60*60/3)
}

func (a *answer) defines(ly *ledger.Layer) bool {
	return a.whole[ly] || ly.Changed > a.from.Seq || a.overruled
}

func (a *answer) tellsRoster() bool {
	return a.unit.Admin && (a.restart || a.db.Meta.Roster > a.from.Seq)
}

// filtered reports whether the unit gets only the members of a layer.
func (a *answer) filtered(ly *ledger.Layer) bool { return a.unit.Share(ly).Filtered != 0 }

// follows reports whether the unit is sent a layer's changes.
func (a *answer) follows(ly *ledger.Layer) bool { return !a.whole[ly] && slices.Contains(a.layers, ly) }

func (a *answer) include(c *ledger.Conflict) {
	if ly := a.db.Layers.Get(c.Layer); c.Author == a.unit.ID {
		a.conflicts.Add(ly, c.ID)
	}
}

func (a *answer) gatherAll() {
	for p := range a.db.Exchanges.AllJudged(a.unit) {
		a.verdicts = append(a.verdicts, wire.Verdict{Position: p})
	}
	for c := range a.db.Conflicts.All("") {
		a.include(c)
	}
}

func (a *answer) gatherRange() {
	db := a.db
	for r := range db.Log.After(a.from.Seq) {
		// Edits that had to wait were acknowledged as conflicts, and reach their author like another's.
		if r.Author == a.unit.ID && r.Source.Seq != 0 {
			// Only its last bundle shows what the unit still has: it may have been restored.
			_, inLast := db.Exchanges.Judged(a.unit, r.Source.ID)
			a.verdicts = append(a.verdicts, wire.Verdict{Position: r.Source, LeftOut: inLast, Refused: r.Refused})
			a.own[r.Seq], a.overruled = inLast, a.overruled || r.Refused != ""
		}
		for c := range db.Conflicts.Mentioned(r) {
			a.include(c)
		}
	}
	// A unit that was restored or reinvited may have had the layer before.
	for ly := range a.whole {
		for c := range db.Conflicts.Open(ly) {
			a.include(c)
		}
	}
	for entries := range db.Log.Entries(a.from.Seq+1, db.Meta.Head.Seq) {
		ly := entries[0].Layer
		leftOut, own := a.own[entries[0].Seq]
		follows := a.follows(ly)
		filtered := follows && a.filtered(ly)
		if filtered {
			db.Parts.PrefetchMembers(a.unit, ly, ledger.EntryIDs(entries))
		}
		for _, e := range entries {
			if own && ly.Numbered && e.Op() == wire.Insert && a.unit.Share(ly) != nil {
				a.born.Put(ly, e.ID, ly.KeyOf(e.After))
			}
			if filtered && leftOut && e.Op() == wire.Insert {
				a.made.Add(ly, e.ID)
			}
			if follows && (!leftOut || e.Echo) && (!filtered || db.Parts.IsMember(a.unit, ly, e.ID)) {
				a.touch(e, own)
			} else if own && follows {
				a.unsplice(e)
			}
		}
	}
}

// gatherCrossings sends whole, or takes away, the rows that came into the unit's
// part or left it. It need not hear of its own insert, if that is all.
func (a *answer) gatherCrossings() {
	for ly, id := range a.db.Parts.Crossings(a.unit, a.from.Seq) {
		if !a.follows(ly) {
			continue
		}
		if a.made.Contains(ly, id) {
			a.made.Delete(ly, id)
			if a.db.Parts.IsMember(a.unit, ly, id) {
				continue
			}
		}
		a.touched.Put(ly, id, nil)
	}
}

// touch notes what an entry changed. The unit may be anywhere in the range, so a
// geometry goes as a splice only if it changed once, and not by the unit's own
// edit: then the unit has what the splice was made from, or already its result.
func (a *answer) touch(e ledger.Entry, own bool) {
	var columns wire.Row
	if t, seen := a.touched.Get(e.Layer, e.ID); e.Op() == wire.Update && (!seen || t != nil) {
		columns = make(wire.Row, len(e.After))
		if seen {
			columns = t
		}
		for i, v := range e.After {
			if v.Kind == wire.Unset {
				continue
			}
			if columns[i].Kind == wire.Unset && !own {
				v = e.Layer.Columns[i].Splice(e.Before[i], v)
			}
			columns[i] = v
			if v.Kind != wire.Splice {
				columns[i] = present
			}
		}
	}
	a.touched.Put(e.Layer, e.ID, columns)
}

// present marks a cell that goes as it is now.
var present = wire.Value{Kind: wire.Null}

// unsplice has a geometry go whole if an entry that is left out changes it again.
func (a *answer) unsplice(e ledger.Entry) {
	if t, seen := a.touched.Get(e.Layer, e.ID); seen && slices.ContainsFunc(t, wire.Value.IsSplice) {
		a.touch(e, true)
	}
}
