package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/node"
)

// TestLateShapes has one node's editor draw before the others' edits come in, and save afterwards.
func TestLateShapes(t *testing.T) {
	saveUnderImports(t, *seeds/6, 0, "held", "confirmed", "mended", "replaced", "group", "kept unit", "kept central")
}

// TestHalfLateShapes has it draw between two imports.
func TestHalfLateShapes(t *testing.T) { saveUnderImports(t, *seeds/12, 1, "group") }

// TestFreshShapes has it stay open as well, but draw on all that has come in.
func TestFreshShapes(t *testing.T) { saveUnderImports(t, *seeds/12, 2) }

// usualRounds is how many late saves come before the one that is confirmed.
const usualRounds = 4

func saveUnderImports(t *testing.T, seeds uint64, seen int, cases ...string) {
	cases = append(cases, "saved late at central", "saved late at u1")
	eachSeed(t, max(1, seeds), cases, func(t *testing.T, seed uint64, total *tally) { saveInRounds(t, seed, seen, usualRounds, total) })
}

func saveInRounds(t *testing.T, seed uint64, seen, rounds int, total *tally) {
	w := newShapingWorld(t, seed, total)
	w.found("vertex")
	for range rounds {
		w.saveLate(w.members[w.choose(0, 0, 1)], seen)
	}
	w.check()
	w.confirmLate(w.members[w.choose(0, 0, 1)], seen)
}

// drawLate has an editor stay open while each other node's edits come in, draw when it has seen so many of those, and save after all.
func (w shapingWorld) drawLate(late *member, seen int) (before, after coverage) {
	w.now = w.now.Add(time.Hour)
	_, err := late.db.Exec("PRAGMA journal_mode = WAL; SELECT count(*) FROM parcel")
	must(w.t, err)
	others := slices.DeleteFunc(slices.Clone(w.members), func(m *member) bool { return m == late })
	w.drawAndExchange(others[:seen])
	before = readCoverage(w.t, late.db)
	after = w.drawOn(before)
	w.drawAndExchange(others[seen:])
	// As in QGIS, the edit of a feature that has gone changes no row, and the others are saved.
	w.log(late.name, " saves late: ", before.changedIn(after))
	must(w.t, w.save(late, before, after))
	w.noteEdit(after, readCoverage(w.t, late.db))
	w.tally.add("saved late at "+late.name, 1)
	return before, after
}

// confirmLate demands that confirming ends a hold, and that the network then agrees and has lost no corner.
// It must come last, since the person may have confirmed a gap. Half of them first mend the map to what they had drawn.
// A map that is whole when it is confirmed must stay so.
func (w shapingWorld) confirmLate(late *member, seen int) {
	_, drawn := w.drawLate(late, seen)
	if !w.isHeld(late) {
		return
	}
	if w.rand.IntN(2) == 0 {
		w.mendTo(late, drawn)
	}
	w.torn = readCoverage(w.t, late.db).fault() != ""
	if w.isHeld(late) {
		w.confirm(late)
	}
	w.inspect(late)
	w.exchangeAll()
	w.countReplaced()
	w.settleAll()
	w.check()
}

func (w shapingWorld) countReplaced() {
	open, err := w.members[0].node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	if slices.ContainsFunc(open, func(c node.Conflict) bool { return c.Code == "replaced" }) {
		w.tally.add("replaced", 1)
	}
}

// mendTo redraws a node's coverage as a whole one, which may have other numbers for some polygons.
func (w shapingWorld) mendTo(m *member, drawn coverage) {
	torn, mended := readCoverage(w.t, m.db), coverage{}
	spare := slices.Max(slices.Concat(torn.fids(), drawn.fids()))
	for _, fid := range drawn.fids() {
		place := fid
		if torn[fid] == nil {
			spare++
			place = spare
			for _, other := range torn.fids() {
				if drawn[other] == nil && slices.Equal(torn[other], drawn[fid]) {
					place = other
				}
			}
		}
		mended[place] = drawn[fid]
	}
	w.log(m.name, " mends: ", torn.changedIn(mended))
	must(w.t, w.save(m, torn, mended))
	w.tally.add("mended", 1)
}

func (w shapingWorld) confirm(late *member) {
	must(w.t, late.node.ConfirmLayer(w.t.Context(), "parcel"))
	if w.isHeld(late) {
		w.t.Fatal("the layer is still held")
	}
	w.tally.add("confirmed", 1)
}

func (w shapingWorld) isHeld(m *member) bool {
	status, err := m.node.Status(w.t.Context())
	must(w.t, err)
	return strings.Contains(fmt.Sprint(status.Problems), "is held")
}

func (w shapingWorld) saveLate(late *member, seen int) {
	before, after := w.drawLate(late, seen)
	w.discardIfHeld(late, before, after)
	_, err := late.db.Exec("PRAGMA journal_mode = DELETE")
	must(w.t, err)
	// A unit can see a conflict coming, and settle it ahead of central's verdict.
	if !late.central && w.rand.IntN(2) == 0 {
		w.take(late, w.send(w.members[0], late))
		w.settleOne(late)
	}
	w.exchangeAll()
	w.settleAll()
}

// settleAll has any node settle one conflict, and central the rest.
func (w shapingWorld) settleAll() {
	w.settleOne(w.members[w.rand.IntN(3)])
	w.exchangeAll()
	for w.settleOne(w.members[0]) {
		w.exchangeAll()
	}
}

func (w shapingWorld) drawAndExchange(members []*member) {
	for _, m := range members {
		theirs := readCoverage(w.t, m.db)
		drawn := w.drawOn(theirs)
		w.log(m.name, ": ", theirs.changedIn(drawn))
		must(w.t, w.save(m, theirs, drawn))
		w.exchangeAll()
	}
}

// discardIfHeld gives up a save that may not fit what came in.
func (w shapingWorld) discardIfHeld(m *member, before, after coverage) {
	if w.isHeld(m) {
		w.log(m.name, " discards that")
		must(w.t, m.node.DiscardLayer(w.t.Context(), "parcel"))
		w.noteEdit(after, before)
		w.tally.add("held", 1)
	}
}

func (w shapingWorld) drawOn(c coverage) coverage {
	for range 3 {
		c, _ = c.edited(w.rand)
	}
	return c
}

// TestRareLateShapes runs seeds from beyond the usual range, each of which has a save that is hard to trace.
func TestRareLateShapes(t *testing.T) {
	for seen, rare := range [][]uint64{{83, 100, 298, 341, 386, 460, 782, 1479, 1791, 1923, 2057, 3590}, {330, 628, 843, 1607}, {212}} {
		for _, seed := range rare {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				saveInRounds(t, seed, seen, usualRounds, &tally{counts: map[string]int{}})
			})
		}
	}
}

// TestRareMends runs stories of one round, after which the mend is hard to tell from the late save.
func TestRareMends(t *testing.T) {
	for seen, rare := range [][]uint64{{3, 18, 29, 128, 357, 776, 935, 1454, 1619, 1737}, {118, 120, 410, 570}} {
		for _, seed := range rare {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				total := &tally{counts: map[string]int{}}
				saveInRounds(t, seed, seen, 1, total)
				if total.counts["mended"] != 1 {
					t.Fatal("the story has no mend")
				}
			})
		}
	}
}
