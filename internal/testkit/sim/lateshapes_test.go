package sim

import (
	"testing"
	"time"

	"github.com/satchel-sync/satchel/node"
)

// TestLateShapes has central's editor draw before the units' edits come in, and save afterwards.
func TestLateShapes(t *testing.T) {
	eachSeed(t, max(1, *seeds/6), []string{"tied to a late save", "kept unit", "kept central"}, func(t *testing.T, seed uint64, total *tally) {
		w := newShapingWorld(t, seed, total)
		w.found("vertex")
		for range 4 {
			w.saveLate()
		}
		w.check()
	})
}

func (w shapingWorld) saveLate() {
	central := w.members[0]
	w.now = w.now.Add(time.Hour)
	_, err := central.db.Exec("PRAGMA journal_mode = WAL; SELECT count(*) FROM parcel")
	must(w.t, err)
	before := readCoverage(w.t, central.db)
	after := w.drawOn(before, 3)
	for _, m := range w.members[1:] {
		theirs := readCoverage(w.t, m.db)
		drawn := w.drawOn(theirs, 3)
		w.log(m.name, ": ", theirs.changedIn(drawn))
		must(w.t, w.save(m, theirs, drawn))
		w.exchangeAll()
	}
	w.log("central saves late: ", before.changedIn(after))
	must(w.t, w.save(central, before, after))
	w.exchangeAll()
	open, err := central.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	for _, c := range open {
		w.log("  conflict ", c.Unit, " ", c.Key, " ", c.Code, " ", c.Group)
		if c.Code == "tied" {
			w.tally.add("tied to a late save", 1)
		}
	}
	_, err = central.db.Exec("PRAGMA journal_mode = DELETE")
	must(w.t, err)
	w.exchangeAll()
	for w.settleOne(central) {
		w.exchangeAll()
	}
}

// drawOn makes some edits that add and delete no polygon.
func (w shapingWorld) drawOn(c coverage, edits int) coverage {
	for edits > 0 {
		if next, name := c.edited(w.rand); name == "moved" || name == "added" || name == "removed" {
			c = next
			edits--
		}
	}
	return c
}
