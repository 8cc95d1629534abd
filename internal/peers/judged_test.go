package peers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/testkit/replicatest"
	"github.com/satchel-sync/satchel/internal/wire"
)

// revision returns a unit's revision from its line of ancestors, with a letter for each: "abc" is
// the third revision, whose parent is "ab".
func revision(line string, made int64) *wire.Revision {
	r := &wire.Revision{Position: wire.Position{Seq: uint64(len(line))}, Made: made}
	copy(r.ID[:], line)
	copy(r.Parent[:], line[:len(line)-1])
	return r
}

func TestAForkIsARestoreUntilTheOldLineGoesOn(t *testing.T) {
	for _, c := range []struct {
		name string
		// judged are the revisions in the order in which they were made and judged.
		judged, forks []string
		warns         bool
	}{
		{name: "one line", judged: []string{"a", "ab", "abc"}},
		{name: "a restore", judged: []string{"a", "ab", "ax", "axy"}, forks: []string{"ax"}},
		{name: "a restore to before the first revision", judged: []string{"a", "ab", "x"}, forks: []string{"x"}},
		{name: "two restores", judged: []string{"a", "ab", "ax", "az"}, forks: []string{"ax", "az"}},
		{name: "two copies", judged: []string{"a", "ab", "ax", "abc"}, forks: []string{"ax", "abc"}, warns: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var unit peers.Peer
			var forks []string
			for i, line := range c.judged {
				if unit.Judged(revision(line, int64(i)), uint64(i+1), time.Time{}) {
					forks = append(forks, line)
				}
			}
			replicatest.Equal(t, "forks", forks, c.forks)
			replicatest.Equal(t, "warns of two copies", strings.Contains(unit.Warning, "two copies"), c.warns)
		})
	}
}

func TestALateBundleFromBeforeARestoreIsNoSignOfACopy(t *testing.T) {
	var unit peers.Peer
	for i, r := range []*wire.Revision{revision("a", 10), revision("ab", 20), revision("ax", 40), revision("abc", 30)} {
		unit.Judged(r, uint64(i+1), time.Time{})
	}
	replicatest.Equal(t, "warning", unit.Warning, "")
}

func TestCentralKnowsWhichJudgedRevisionsLeadToAnother(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	hq.AddUnit(replicatest.North)
	hq.Do(func(db *replica.DB) {
		north := db.Peers.Get(replicatest.North.ID)
		ancestors := map[string]bool{"a": true, "ab": false, "abc": false, "ax": true, "axy": true}
		for line := range ancestors {
			r := revision(line, 0)
			db.Exchanges.MarkJudged(north, r.Position, r.Parent)
		}
		leads := db.Exchanges.Ancestry(north, revision("axyz", 0))
		for line, want := range ancestors {
			replicatest.Equal(t, line+" leads to axyz", leads(revision(line, 0).Position), want)
		}
	})
}

func TestARevisionIsJudgedOnceAndForOneUnit(t *testing.T) {
	hq := replicatest.NewCentral(t, "")
	hq.AddUnit(replicatest.North)
	hq.AddUnit(replicatest.South)
	hq.Do(func(db *replica.DB) {
		north, r := db.Peers.Get(replicatest.North.ID), revision("a", 0)
		db.Exchanges.MarkJudged(north, r.Position, r.Parent)
		_, inLast := db.Exchanges.Judged(north, r.ID)
		replicatest.Equal(t, "in the last bundle", inLast, true)

		north.StartImport()
		judged, inLast := db.Exchanges.Judged(north, r.ID)
		replicatest.Equal(t, "judged, a bundle later", judged, true)
		replicatest.Equal(t, "in the last bundle, a bundle later", inLast, false)
		judged, _ = db.Exchanges.Judged(db.Peers.Get(replicatest.South.ID), r.ID)
		replicatest.Equal(t, "judged for another unit", judged, false)
	})
}
