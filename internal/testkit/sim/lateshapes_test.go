package sim

import (
	"slices"
	"testing"
	"time"
)

// TestLateShapes has one node's editor draw before the others' edits come in, and save afterwards.
func TestLateShapes(t *testing.T) {
	cases := []string{"saved late at central", "saved late at u1", "group", "kept unit", "kept central"}
	eachSeed(t, max(1, *seeds/6), cases, func(t *testing.T, seed uint64, total *tally) {
		w := newShapingWorld(t, seed, total)
		w.found("vertex")
		for range 4 {
			w.saveLate(w.members[w.choose(0, 0, 1)])
		}
		w.check()
	})
}

func (w shapingWorld) saveLate(late *member) {
	w.now = w.now.Add(time.Hour)
	_, err := late.db.Exec("PRAGMA journal_mode = WAL; SELECT count(*) FROM parcel")
	must(w.t, err)
	before := readCoverage(w.t, late.db)
	after := w.drawOn(before)
	for _, m := range w.members {
		if m != late {
			theirs := readCoverage(w.t, m.db)
			drawn := w.drawOn(theirs)
			w.log(m.name, ": ", theirs.changedIn(drawn))
			must(w.t, w.save(m, theirs, drawn))
			w.exchangeAll()
		}
	}
	// QGIS cannot save the edit of a feature that has gone, so that editor gives up.
	now := readCoverage(w.t, late.db)
	isLost := func(fid int64) bool { return now[fid] == nil && !slices.Equal(before[fid], after[fid]) }
	if !slices.ContainsFunc(before.fids(), isLost) {
		w.log(late.name, " saves late: ", before.changedIn(after))
		must(w.t, w.save(late, before, after))
		w.tally.add("saved late at "+late.name, 1)
	}
	_, err = late.db.Exec("PRAGMA journal_mode = DELETE")
	must(w.t, err)
	// A unit can see a conflict coming, and settle it ahead of central's verdict.
	if !late.central && w.rand.IntN(2) == 0 {
		w.take(late, w.send(w.members[0], late))
		w.settleOne(late)
	}
	w.exchangeAll()
	w.settleOne(w.members[w.rand.IntN(3)])
	w.exchangeAll()
	for w.settleOne(w.members[0]) {
		w.exchangeAll()
	}
}

func (w shapingWorld) drawOn(c coverage) coverage {
	for range 3 {
		c, _ = c.edited(w.rand)
	}
	return c
}
