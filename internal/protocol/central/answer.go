package central

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Plan plans central's answer to a unit. The unit reads it in unit/receive.go.
func (Role) Plan(db *replica.DB, unit *peers.Peer, m *protocol.Message) protocol.Plan {
	m.Head.Every = unit.Every
	m.Head.Window = unit.Window
	census, grades := takeCensus(db, unit)
	housekeeping := fmt.Sprint(" ", unit.Every, unit.Window) + grades
	if unit.ReadsFormat2() {
		housekeeping += fmt.Sprint(" ", db.Meta.Revoked)
	}
	db.Fail(db.Parts.Update(unit))
	content := planAnswer(db, unit, m, census)
	plan := protocol.Plan{Housekeeping: housekeeping, Content: content, Quiet: unit.Sent.Made == 0}
	planReplies(db, unit, m, &plan)
	return plan
}

// answer is central's bundle for one unit: the present state of what was
// touched since the position that the unit last reported.
type answer struct {
	db   *replica.DB
	unit *peers.Peer
	// from is the position that the answer starts from.
	from wire.Position
	// restart says that central cannot build on the unit's position, and sends every layer as a snapshot.
	restart bool
	// sequel says that this answer continues a large one that still waits in the box, and that has all the snapshots
	// which the unit asked for. from is then where that one ends.
	sequel bool
	// layers are those that the unit gets; whole marks those that go as a snapshot.
	layers []*ledger.Layer
	whole  map[*ledger.Layer]bool
	// census is for an admin unit.
	census   []wire.Census
	reports  []wire.LayerReport
	verdicts []wire.Verdict
	// own has an entry for each central revision that judged one of the unit's. It is true if the answer leaves out
	// that revision's edits, because the unit has them.
	own map[uint64]bool
	// touched holds the rows to send. A nil value sends the whole row. Otherwise each cell that is to go holds a
	// splice or [currentValue].
	touched *ledger.Set[wire.Row]
	// born holds the keys of the unit's own new rows, and conflicts the ids of its records.
	born      *ledger.Set[wire.Row]
	conflicts *ledger.Marks
	// blended holds the keys of the rows whose shapes were merged in the unit's own edits, by the revision that judged
	// each and the row.
	blended *ledger.Set[wire.Row]
	// made holds the rows that the unit has because it added them.
	made *ledger.Marks
	// overruled says that an order was refused, so the unit's definitions may be wrong.
	overruled bool
}

// maxLag is how many revisions a unit's position may lag before central asks for it. A unit that has had nothing to
// acknowledge does not report by itself, and central keeps its history back to the slowest unit.
const maxLag = 2000

// planAnswer works out what the answer holds, and fills in m. It returns the text for [protocol.Plan.Content].
func planAnswer(db *replica.DB, unit *peers.Peer, m *protocol.Message, census []wire.Census) string {
	a := &answer{
		db:        db,
		unit:      unit,
		from:      unit.Report.Position,
		whole:     map[*ledger.Layer]bool{},
		own:       map[uint64]bool{},
		census:    census,
		touched:   ledger.NewSet(db.Layers, ledger.RowCodec),
		born:      ledger.NewSet(db.Layers, ledger.RowCodec),
		conflicts: db.Layers.NewMarks(),
		blended:   ledger.NewSet(db.Layers, ledger.RowCodec),
		made:      db.Layers.NewMarks(),
	}
	a.restart = unit.Gap || !db.Log.Has(a.from)
	if m.Waiting != nil {
		a.from = m.Waiting.Head
		a.restart = false
		a.sequel = true
		m.Written.After = m.Waiting.Serial
	}
	ended := a.chooseLayers(m)
	if a.restart {
		a.gatherRestart()
	} else {
		a.gatherRange()
		a.gatherRows()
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
	a.reports = m.Head.Layers
	m.Body = a.write
	m.Afresh = a.from.Seq == 0
	m.Head.Restart = a.restart
	m.Head.Ask = ended || a.lags() || unit.UnheardSinceRestore
	m.Head.Restored = a.restart && db.Log.Lost(a.from)
	m.News = m.Head.Ask || a.hasNews()
	onlyChanges := !a.restart && len(a.whole) == 0 && a.from != db.Meta.Head
	m.Written.Carried = onlyChanges || a.from.Seq == 0
	return fmt.Sprint(a.from, m.Written.After, a.restart, len(a.whole), a.verdicts)
}

// hasNews reports whether the answer holds something that is worth sending unasked.
func (a *answer) hasNews() bool {
	restarts := a.restart && a.from.Seq > 0
	return restarts || slices.ContainsFunc(a.layers, a.defines) || a.tellsRoster() || !a.touched.Empty() || !a.conflicts.Empty()
}

// chooseLayers adds to m a report on each layer that the unit has or had, and decides which go as snapshots. It
// reports whether the unit has yet to hear that one of its layers has ended.
func (a *answer) chooseLayers(m *protocol.Message) (ended bool) {
	for _, ly := range a.db.Layers.All() {
		share := a.unit.Share(ly)
		i := slices.IndexFunc(a.unit.Report.Layers, func(r wire.LayerReport) bool { return r.ID == ly.ID && !r.Ended })
		unitHas := i >= 0
		wantsSnapshot := unitHas && a.unit.Report.Layers[i].Want
		switch {
		case share == nil:
			// The unit got the layer in a time that central has lost.
			if unitHas {
				m.Head.Layers = append(m.Head.Layers, wire.LayerReport{ID: ly.ID, Ended: true})
			}
		case share.Ended != 0:
			endedSince := share.Ended > a.from.Seq
			if a.restart || endedSince || unitHas {
				m.Head.Layers = append(m.Head.Layers, wire.LayerReport{ID: ly.ID, Ended: true})
				ended = ended || endedSince && a.from.Seq > 0 || wantsSnapshot
			}
		default:
			report := wire.LayerReport{ID: ly.ID, Rows: ly.Rows, Sum: ly.Sum, Held: ly.Held}
			if share.Filtered != 0 {
				report.Rows = share.Rows
				report.Sum = share.Sum
			}
			a.layers = append(a.layers, ly)
			m.Head.Layers = append(m.Head.Layers, report)
			if a.restart || share.Since > a.from.Seq || wantsSnapshot && !a.sequel {
				a.whole[ly] = true
			}
		}
	}
	return ended
}

// lags reports whether the unit's position is behind by over [maxLag] revisions, or by a third of the retention.
func (a *answer) lags() bool {
	next := a.db.Log.Get(a.from.Seq + 1)
	if a.restart || next == nil {
		return false
	}
	return a.db.Meta.Head.Seq > a.from.Seq+maxLag || a.db.Since(next.Aged) > a.db.KeepDays()*ledger.Day/3
}

// defines reports whether the answer carries a layer's definition.
func (a *answer) defines(ly *ledger.Layer) bool {
	return a.whole[ly] || ly.Changed > a.from.Seq || a.overruled
}

// tellsRoster reports whether the answer carries the list of units.
func (a *answer) tellsRoster() bool {
	return a.unit.Admin && (a.restart || a.db.Meta.Roster > a.from.Seq)
}

// filtered reports whether the unit gets only some of the rows of a layer.
func (a *answer) filtered(ly *ledger.Layer) bool { return a.unit.Share(ly).Filtered != 0 }

// follows reports whether the unit is sent a layer's changes.
func (a *answer) follows(ly *ledger.Layer) bool { return !a.whole[ly] && slices.Contains(a.layers, ly) }

// include adds a conflict record to the answer, if it is this unit's.
func (a *answer) include(c *ledger.Conflict) {
	if ly := a.db.Layers.Get(c.Layer); c.Author == a.unit.ID && !c.Withheld {
		a.conflicts.Add(ly, c.ID)
	}
}

// gatherRestart collects what a restart holds besides its snapshots: every verdict and conflict record of the unit.
func (a *answer) gatherRestart() {
	for p := range a.db.Exchanges.AllJudged(a.unit) {
		a.verdicts = append(a.verdicts, wire.Verdict{Position: p})
	}
	for c := range a.db.Conflicts.All("") {
		a.include(c)
	}
}

// gatherRange collects the verdicts and conflict records of central's revisions since a.from.
func (a *answer) gatherRange() {
	db := a.db
	for r := range db.Log.After(a.from.Seq) {
		// Edits that had to wait were acknowledged as conflicts, and reach their author like another's.
		if r.Author == a.unit.ID && r.Source.Seq != 0 {
			// Only its last bundle shows what the unit still has: it may have been restored.
			_, inLast := db.Exchanges.Judged(a.unit, r.Source.ID)
			a.verdicts = append(a.verdicts, wire.Verdict{Position: r.Source, LeftOut: inLast, Refused: r.Refused})
			a.own[r.Seq] = inLast
			a.overruled = a.overruled || r.Refused != ""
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
}

// gatherRows notes the rows that changed since a.from. It follows gatherRange, which finds the unit's own revisions.
func (a *answer) gatherRows() {
	db := a.db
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
			if own && follows && e.Blend.From != nil {
				a.blended.Put(ly, state.Num(e.Seq)+e.ID, ly.KeyOf(e.After))
			}
			if filtered && leftOut && e.Op() == wire.Insert {
				a.made.Add(ly, e.ID)
			}
			// The unit can redo an edit that is left out, unless central's result differs from what it sent.
			needed := !leftOut || e.Echo
			if follows && needed && (!filtered || db.Parts.IsMember(a.unit, ly, e.ID)) {
				a.touch(e, own)
			} else if own && follows {
				a.unsplice(e)
			}
		}
	}
}

// gatherCrossings notes the rows that came into the unit's part, which go whole, and those that left it, which go as
// removals. A row that came in only because the unit inserted it need not be sent.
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
				columns[i] = currentValue
			}
		}
	}
	a.touched.Put(e.Layer, e.ID, columns)
}

// currentValue stands, in [answer.touched], for a cell whose value is read from the base when the answer is written.
var currentValue = wire.Value{Kind: wire.Null}

// unsplice has a geometry go whole if an entry that is left out changes it again.
func (a *answer) unsplice(e ledger.Entry) {
	if t, seen := a.touched.Get(e.Layer, e.ID); seen && slices.ContainsFunc(t, wire.Value.IsSplice) {
		a.touch(e, true)
	}
}
